"""A deploy renames the node at which a run is to go on, and is then rolled back."""

import pytest

from tests.engine.interrupts import situations
from tests.engine.interrupts.steps import (
    ASKED,
    BOTH,
    GO,
    WIRE,
    decide,
    last_run,
    paid,
    part,
    pause,
    record_of,
    still_open,
)
from tests.support.checks import check_thread
from tests.support.events import ids, marks, outcome
from tests.support.waiting import PATIENCE_SECONDS, wait_until

PAUSED = {
    **dict.fromkeys(("moved_node", "moved_send", "moved_inside", "moved_called"), GO),
    **dict.fromkeys(("moved_subgraph", "moved_before", "moved_after"), GO),
    "moved_tools": WIRE,
}
DUE = ("due_node", "due_send", "due_inside")


def deploy(chat):
    chat.probe.record("name", "renamed")


def roll_back(chat):
    chat.probe.record("name", "confirm")


def check_failed_by_name(chat):
    run = last_run(chat)
    assert (run["status"], run["error"]["code"], paid(chat)) == ("failed", "node_missing", [])
    assert "'confirm'" in run["error"]["message"]


def approved_after_a_deploy(chat):
    (asked,) = pause(chat, PAUSED[chat.agent])
    deploy(chat)
    assert decide(chat, "approve", asked, actor="cy") == [asked]
    check_failed_by_name(chat)
    return asked


@pytest.mark.parametrize("again", ["approve", "retry"])
@pytest.mark.parametrize("agent", PAUSED)
def test_an_approval_is_not_used_up_and_works_after_the_rollback(thread, agent, again):
    chat = thread(agent)
    asked = approved_after_a_deploy(chat)
    assert part(chat.approvals()[0], "delivered", "outcome", "usedArgs") == (False, None, None)

    roll_back(chat)
    chat.apply(again, **({"interruptId": asked["id"]} if again == "approve" else {}))

    assert (still_open(chat), paid(chat), last_run(chat)["status"]) == ([], [ASKED], "succeeded")
    assert record_of(chat, asked)["outcome"] == "delivered"


def test_a_stock_client_sees_the_error_and_can_answer_again(thread):
    chat = thread("moved_node")
    tab = chat.tab().send(GO)
    asked = ids(tab.interrupts)
    deploy(chat)

    assert outcome(tab.resume(True).events) == "error"

    roll_back(chat)
    assert ids(tab.load().interrupts) == asked
    assert (outcome(tab.resume(True).events), paid(chat)) == ("success", [ASKED])
    check_thread(chat, tab)


@pytest.mark.parametrize("agent", ["moved_node", "moved_before", "moved_tools"])
@pytest.mark.parametrize("way_out", ["stop", "deny"])
def test_with_no_rollback_the_thread_can_leave_the_question_behind(thread, agent, way_out):
    chat = thread(agent)
    asked = approved_after_a_deploy(chat)

    chat.apply(way_out, **({"interruptId": asked["id"]} if way_out == "deny" else {}))

    assert (still_open(chat), paid(chat)) == ([], [])
    assert part(record_of(chat, asked), "delivered", "usedArgs") == (False, None)
    assert chat.say("hello")[-1].event["type"] == "RUN_FINISHED"
    assert (last_run(chat)["status"], paid(chat)) == ("succeeded", [])


def test_a_denial_is_not_taken_back_by_the_failure(thread):
    chat = thread("moved_tools")
    denied, approved = pause(chat, BOTH)
    deploy(chat)
    decide(chat, "deny", denied)

    assert decide(chat, "approve", approved) == [approved]

    assert chat.refuse("approve", interruptId=denied["id"])["code"] == "already_decided"
    roll_back(chat)
    assert (decide(chat, "approve", approved), paid(chat)) == ([], [marks(approved)["args"]])


def test_a_run_that_is_handed_over_fails_by_name_and_goes_on_after_the_rollback(serve, new_chat):
    targets = [f"{situations.__name__}:{name}" for name in DUE]
    old = serve(targets, drain_seconds=600)
    chats = [new_chat(agent, old) for agent in DUE]
    for chat in chats:
        chat.submit(GO)
        chat.probe.reached("first")
        deploy(chat)
    old.process.terminate()
    wait_until(lambda: old.http.get("/readyz").status_code == 503, "the node to be unready")
    for chat in chats:
        chat.probe.open("first")
    assert old.process.wait(PATIENCE_SECONDS) == 0

    new = serve(targets)

    for chat in (chat.via(new) for chat in chats):
        still_open(chat)
        check_failed_by_name(chat)
        roll_back(chat)
        chat.apply("retry")
        assert (still_open(chat), last_run(chat)["status"]) == ([], "succeeded")
        assert (paid(chat), chat.probe.values("held")) == ([ASKED], ["first"])
        check_thread(chat)
