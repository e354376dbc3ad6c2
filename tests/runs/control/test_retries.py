"""A turn that failed goes on from the step that failed."""

import pytest

from tests.support.checks import check_agreement, check_thread
from tests.support.events import marks, outcome, texts
from tests.support.script import call, echo, fail, gate, script

WAYS = ("command", "as it stands", "without its answer")


def try_again(chat, tab, way):
    if way == "command":
        chat.apply("retry")
        return tab.load()
    if way == "without its answer":
        last = max(i for i, message in enumerate(tab.messages) if message["role"] == "user")
        tab.set(tab.messages[: last + 1])
    return tab.send()


def did(chat):
    return chat.probe.values("did")


@pytest.mark.parametrize("way", WAYS[:2])
@pytest.mark.parametrize(
    "agent", ["billing", "billing_inside", "billing_side_by_side", "billing_tasks"]
)
def test_a_step_that_finished_is_not_repeated(repeating, agent, way):
    chat = repeating(agent)
    tab = chat.tab().send("bill me")
    assert outcome(tab.events) == "error"

    try_again(chat, tab, way)

    assert did(chat) == ["charge", "mail"]
    assert texts(tab.messages) == ["bill me", echo("bill me")]
    assert [(r["kind"], r["status"]) for r in chat.runs()] == [
        ("turn", "failed"),
        ("retry", "succeeded"),
    ]
    check_thread(chat, tab)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("agent", ["shop", "shop_inside", "created"])
def test_only_the_call_that_failed_is_made_again(repeating, agent, way):
    chat = repeating(agent)
    turn = script(call("refund", order="a"), [call("refund", order="b"), call("notify", who="cy")])
    tab = chat.tab().send("hello").send(turn)
    assert outcome(tab.events) == "error"

    try_again(chat, tab, way)

    results = ["refunded a", "refunded b", "notified cy"]
    assert did(chat) == texts(tab.messages, "tool") == results
    assert texts(chat.probe.inputs[-1], "tool") == results
    assert {marks(m)["status"] for m in tab.messages if m["role"] == "tool"} == {"succeeded"}
    assert len(chat.probe.inputs) == 4
    check_thread(chat, tab)


def test_a_retry_that_fails_can_be_retried(repeating):
    chat = repeating("billing")
    tab = chat.tab().set(state={"count": 3}).send("bill me")

    endings = [outcome(tab.send().events) for _ in range(3)]

    assert endings == ["error", "error", "success"]
    assert did(chat) == ["charge", "mail"]
    assert tab.state["notes"] == ["charged", "mailed"]


def test_half_a_reply_gives_way_to_the_new_one(repeating):
    chat = repeating("shop")
    tab = chat.tab().send(script(call("refund", order="a"), ["Half", fail()]))

    tab.send()

    assert texts(tab.messages, "assistant") == ["", "Half"]
    assert chat.probe.inputs[2] == chat.probe.inputs[1]
    assert did(chat) == ["refunded a"]
    check_thread(chat, tab)


@pytest.mark.parametrize("way", ["command", "post"])
def test_an_edit_since_the_failure_holds(repeating, way):
    chat = repeating("billing")
    tab = chat.tab().set(state={"count": 9}).send("bill me")

    if way == "command":
        chat.apply("edit_state", patch=[{"op": "replace", "path": "/count", "value": 0}])
        chat.apply("retry")
        tab.load()
    else:
        tab.set(state=tab.state | {"count": 0}).send()

    assert did(chat) == ["charge", "mail"]
    assert tab.state == {"count": 0, "notes": ["charged", "mailed"]}
    check_thread(chat, tab)


@pytest.mark.parametrize("way", ["command", "the same resume"])
def test_an_approval_that_was_given_holds_for_the_retry(repeating, way):
    chat = repeating("approving")
    tab = chat.tab().send(script([call("refund", order="a"), call("notify", who="cy")]))
    assert outcome(tab.resume({"approved": True}).events) == "error"
    assert outcome(tab.resume({"approved": False}).events) == "error"
    assert chat.probe.values("tried") == ["notified cy"]

    if way == "command":
        chat.apply("retry")
    else:
        assert outcome(tab.resume({"approved": True}).events) == "success"

    assert chat.settled()["status"] == "idle"
    assert did(chat) == ["refunded a", "notified cy"]
    check_thread(chat)


def test_two_clicks_retry_once(repeating):
    chat = repeating("billing")
    tab = chat.tab().send(script([gate("mid"), "Billed."]))

    chat.apply("retry")
    chat.probe.reached("mid")
    assert chat.refuse("retry")["code"] == "thread_busy"
    tab.start().until("RUN_STARTED")
    chat.probe.open()

    assert outcome(tab.finish().events) == "success"
    assert chat.refuse("retry")["code"] == "nothing_to_retry"
    assert did(chat) == ["charge", "mail"]
    check_thread(chat, tab)


def test_a_failure_that_a_later_turn_has_passed_is_not_retried(repeating):
    chat = repeating("billing")
    stale = chat.tab().send("first")
    chat.tab().load().send("second")

    assert chat.refuse("retry")["code"] == "nothing_to_retry"
    stale.send()

    assert outcome(stale.events) == "error"
    assert texts(stale.messages, "user") == ["first", "second"]
    assert did(chat) == ["charge", "charge", "mail"]
    check_agreement(chat, stale)


def test_nothing_says_success_of_a_run_that_failed(repeating):
    chat = repeating("billing")
    body = chat.body("bill me")
    chat.post(body).finish()

    for frames in (chat.post(body).finish(), chat.run_events(body["runId"]).finish()):
        assert frames[-1].event["type"] == "RUN_ERROR"
    restated = chat.tab().load().events
    assert outcome(restated) == "cancelled"
    assert marks(restated[-1])["error"]["code"] == "agent_error"
    assert did(chat) == ["charge"]


def test_nor_of_a_turn_that_failed_after_an_approval(repeating):
    chat = repeating("approving")
    tab = chat.tab().send(script(call("refund", order="a"), fail())).resume({"approved": True})
    chat.say("next")

    assert chat.post(chat.body(tab.messages[0])).finish()[-1].event["type"] == "RUN_ERROR"


def test_a_branch_keeps_its_failure(repeating):
    chat = repeating("billing")
    (asked,) = chat.tab().send("bill me").messages
    chat.apply("rewind", messageId=asked["id"], content="other")
    chat.settled()

    chat.apply("switch_branch", branchId=1)

    assert marks(chat.tab().load().events[-1])["error"]["code"] == "agent_error"


def test_a_subgraph_that_stores_no_checkpoints_runs(repeating):
    chat = repeating("unsaved_inside")

    tab = chat.tab().send(script(call("refund", order="a")))

    assert (outcome(tab.events), did(chat)) == ("success", ["refunded a"])
    check_thread(chat, tab)


def test_an_edit_does_not_hide_the_failure(repeating):
    chat = repeating("billing")
    chat.say("bill me")

    for count in (0, 1):
        chat.apply("edit_state", patch=[{"op": "add", "path": "/count", "value": count}])

    restated = chat.tab().load().events
    assert outcome(restated) == "cancelled"
    assert marks(restated[-1]) == marks(chat.log()[-1].event) != {}
    chat.apply("retry")
    assert marks(chat.tab().load().events[-1]) == {}


def test_state_and_no_messages_under_a_new_run_id_is_a_new_run(repeating):
    chat = repeating("counting")
    body = chat.body(state={"amount": 5})

    for posted in (body, body, body | {"runId": "second"}, body | {"runId": "third"}):
        assert outcome([frame.event for frame in chat.post(posted).finish()]) == "success"

    assert did(chat) == [5, 5, 5]
    assert chat.view()["state"] == {"amount": 5, "total": 15}


def test_so_it_is_after_a_failure(repeating):
    chat = repeating("counting")
    tab = chat.tab().set(state={"amount": -1})

    assert [outcome(tab.send().events) for _ in range(2)] == ["error", "success"]

    assert tab.state == {"amount": -1, "total": -1}
    check_agreement(chat, tab)
