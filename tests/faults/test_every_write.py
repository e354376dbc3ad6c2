"""A kill -9 after each write that a graph makes to its saver."""

from itertools import count

import pytest

from tests.faults import stalls
from tests.faults.services import end_leases
from tests.support.checks import check_agreement, check_thread
from tests.support.events import texts
from tests.support.judge import user
from tests.support.script import call, echo, script
from tests.support.thorough import thorough
from tests.support.waiting import wait_until

LOOKUP = script(["Looking.", call("lookup", key="a")], "Found it.")
MAIL = script(["Writing.", call("send_mail", to="ann", body="hi")], "Finished.")


@pytest.fixture
def cut_off(start, chat_with):
    """Give one thread for each write that `act` leads to, whose worker died after that write."""

    def cut_off(agent, prepare, act):
        doomed, chats = start(prepare=stalls.install), []
        for writes in count(1):
            chat = chat_with(agent)
            prepare(chat)
            chat.settled()
            stalls.stall_after(chat, writes)
            act(chat)
            wait_until(
                lambda c=chat: stalls.has_stalled(c) or c.view()["status"] != "running", "a write"
            )
            if not stalls.has_stalled(chat):
                break
            chats.append(chat)
        doomed.kill()
        end_leases(doomed.database)
        assert chats
        return chats

    return cut_off


def saying(text):
    return lambda chat: chat.submit(text)


def put(key, value):
    return [{"op": "add", "path": f"/{key}", "value": value}]


def send(chat, kind, **fields):
    """Send a command, with no wait for the run that it starts."""
    assert chat.socket.ack(chat.socket.send(chat.command(kind, **fields)))["status"] != "rejected"


def approve(chat):
    (asked,) = chat.view()["interrupts"]
    send(chat, "approve", interruptId=asked["id"])


@pytest.mark.parametrize("agent", [thorough("remembering"), "calling"])
def test_a_waiting_steer_reaches_the_model_where_it_is_shown(start, cut_off, agent):
    chats = cut_off(agent, saying("first"), saying(LOOKUP))
    steers = {chat: chat.offer("steer", message=user("steered")) for chat in chats}

    start()

    for chat, steer in steers.items():
        assert chat.socket.final(steer)["status"] == "applied"
        shown = texts(chat.settled()["messages"])
        assert shown[-2:] == ["steered", echo("steered")]
        check_thread(chat)
        assert texts(chat.probe.inputs[-1]) == [*shown, "one more"]


@pytest.mark.thorough
def test_a_subgraph_with_a_memory_takes_its_input_and_a_waiting_edit(start, cut_off):
    chats = cut_off("remembering", saying("first"), saying(LOOKUP))
    edits = {chat: chat.offer("edit_state", patch=put("plan", "new")) for chat in chats}

    start()

    for chat, edit in edits.items():
        assert chat.socket.final(edit)["status"] == "applied"
        view = chat.settled()
        assert texts(view["messages"])[3:] == ["Looking.", "value of a", "Found it."]
        assert len(chat.probe.tools) == 1
        chat.say("one more")
        assert view["state"]["plan"] == chat.probe.values("state")[-1]["plan"] == "new"


@pytest.mark.thorough
def test_a_run_stops_at_a_breakpoint_in_a_subgraph(start, cut_off):
    chats = cut_off("before_inside", saying("first"), saying(MAIL))

    start()

    for chat in chats:
        assert (len(chat.settled()["interrupts"]), chat.probe.tools) == (1, [])
        check_thread(chat)


@pytest.mark.thorough
def test_an_approval_in_a_subgraph_with_a_memory_counts_once(start, cut_off):
    def ask(chat):
        chat.say("first")
        chat.say(MAIL)

    chats = cut_off("remembering_batched", ask, approve)

    start()

    for chat in chats:
        assert texts(chat.settled()["messages"])[3:] == ["Writing.", "sent to ann", "Finished."]
        assert len(chat.probe.tools) == 1
        check_thread(chat)


@pytest.mark.parametrize(
    ("agent", "amount", "asked"), [("quote", 500, ["Charge 500?"]), thorough("late_quote", 0, [])]
)
def test_a_question_that_an_edit_outdates_gets_no_answer(start, cut_off, agent, amount, asked):
    def ask(chat):
        chat.post(chat.body("charge me", state={"count": 5})).finish()

    def edit(chat):
        send(chat, "edit_state", patch=put("count", amount))

    def ask_and_edit(chat):
        ask(chat)
        edit(chat)

    # A question behind a model call is checked only once it is answered.
    chats = cut_off(agent, *((ask, edit) if agent == "quote" else (ask_and_edit, approve)))

    start()

    for chat in chats:
        assert [question["message"] for question in chat.settled()["interrupts"]] == asked
        [old] = chat.approvals("decided")
        due = ("withdrawn", "question_changed") if asked else ("resolved", "not_asked")
        assert (old["status"], old["outcome"]) in (due, ("resolved", "unknown"))
        assert chat.probe.tools == []
        check_agreement(chat)
