"""A denial never lets the paused code act, and a tool's status comes from the tool."""

import pytest

from tests.engine.interrupts.parts import about
from tests.engine.interrupts.steps import (
    ASKED,
    BOTH,
    GO,
    WIRE,
    answers,
    decide,
    last_run,
    paid,
    part,
    pause,
    record_of,
    resolve,
    statuses,
)
from tests.support.checks import check_thread
from tests.support.events import marks, outcome, texts
from tests.support.script import call, script

BOB = {"to": "bob", "amount": 7}
ASKERS = [("any_node", GO, "turn_ended"), ("any_tool", WIRE, "call_skipped")]


@pytest.mark.parametrize(("agent", "message", "ending"), ASKERS)
@pytest.mark.parametrize(
    "question",
    [None, {"message": "Wire $5,000?", "responseSchema": {"enum": ["yes", "no"]}}],
    ids=["nothing", "yes or no"],
)
def test_a_denial_pays_nothing_where_no_answer_is_declared(
    thread, agent, message, ending, question
):
    chat = thread(agent)
    chat.probe.record("questions", [question])
    (asked,) = pause(chat, message)

    assert decide(chat, "deny", asked) == []

    assert (paid(chat), answers(chat)) == ([], [])
    record = record_of(chat, asked)
    assert part(record, "verdict", "delivered", "outcome") == ("denied", False, ending)


@pytest.mark.parametrize(("agent", "message", "ending"), ASKERS)
def test_a_denial_after_an_approval_pays_nothing(thread, agent, message, ending):
    chat = thread(agent)
    chat.probe.record("questions", ["Wire $5,000?", "Really?"])
    (first,) = pause(chat, message)
    (second,) = decide(chat, "approve", first)

    assert decide(chat, "deny", second) == []

    assert paid(chat) == []
    assert [record_of(chat, one)["outcome"] for one in (first, second)] == ["delivered", ending]


@pytest.mark.parametrize("agent", ["tool_async", "agent_async", "by_hand_def"])
def test_a_denial_holds_for_one_call_and_not_for_the_next_like_it(thread, agent):
    chat = thread(agent)
    (first,) = pause(chat, script(call("wire", **ASKED), call("wire", **ASKED)))

    (second,) = decide(chat, "deny", first)
    decide(chat, "approve", second)

    assert (paid(chat), statuses(chat)) == ([ASKED], ["failed", "succeeded"])


@pytest.mark.parametrize("denied", ["ann", "bob"])
@pytest.mark.parametrize(
    "agent",
    [
        *("tool_async", "tool_def", "agent_async", "by_hand_async", "by_hand_def"),
        *("batched", "per_call", "inbox_node"),
    ],
)
def test_of_two_calls_only_the_approved_one_is_made(thread, agent, denied):
    chat, outcomes = thread(agent), {}
    waiting = pause(chat, BOTH)

    while waiting:
        asked = waiting[0]
        to = marks(asked)["args"]["to"]
        assert to not in outcomes
        outcomes[to] = asked
        waiting = decide(chat, "deny" if to == denied else "approve", asked)

    made = {"ann": BOB, "bob": ASKED}[denied]
    # A graph's own loop starts again at its first call, as in LangGraph.
    times = 2 if agent.startswith("by_hand") and denied == "bob" else 1
    assert paid(chat) == [made] * times
    assert statuses(chat) == ["failed" if to == denied else "succeeded" for to in ("ann", "bob")]
    used = {to: record_of(chat, asked)["usedArgs"] for to, asked in outcomes.items()}
    assert used == {denied: None, made["to"]: made}
    if (agent, denied) == ("tool_async", "ann"):
        check_thread(chat)


def test_a_denied_branch_ends_the_turn_and_the_record_says_that_the_other_did_not_run(thread):
    chat = thread("two_branches")
    approved, denied = pause(chat, GO)
    decide(chat, "approve", approved)

    assert decide(chat, "deny", denied) == []

    assert paid(chat) == []
    record = record_of(chat, approved)
    assert part(record, "verdict", "delivered", "outcome") == ("approved", False, "turn_ended")


@pytest.mark.parametrize(("agent", "names"), [("two_tasks", 2), ("task_in_node", 1)])
def test_each_task_gets_the_answer_to_its_own_question(thread, agent, names):
    chat = thread(agent)
    waiting, asked = pause(chat, GO), []

    while waiting and len(asked) < names:
        asked.append(waiting[0]["message"])
        waiting = resolve(chat, waiting[0], "yes" if asked[-1] == about("ann") else "")

    assert (waiting, len(set(asked)), paid(chat)) == ([], names, [ASKED])


def test_a_denied_call_of_an_agent_inside_a_tool_is_skipped(thread):
    chat = thread("delegating")
    (asked,) = pause(chat, script(call("delegate")))

    assert decide(chat, "deny", asked, reason="Not Ann.") == []

    assert (paid(chat), record_of(chat, asked)["outcome"]) == ([], "call_skipped")
    assert "Not Ann." in texts(chat.probe.inputs[-1], "tool")[-1]
    check_thread(chat)


def test_a_call_that_the_middleware_only_lets_people_approve_can_be_denied(thread):
    chat = thread("approve_only")
    (asked,) = pause(chat, WIRE)

    decide(chat, "deny", asked)

    assert (paid(chat), statuses(chat)) == ([], ["failed"])
    assert record_of(chat, asked)["outcome"] == "turn_ended"


@pytest.mark.parametrize(
    ("agent", "message", "ending"),
    [
        ("limit_model", GO, "cancelled"),
        ("limit_schema", GO, "succeeded"),
        ("limit_tool", WIRE, "succeeded"),
    ],
)
def test_a_denial_needs_none_of_the_other_fields_of_a_schema(thread, agent, message, ending):
    chat = thread(agent)
    (asked,) = pause(chat, message)
    assert chat.refuse("approve", interruptId=asked["id"])["code"] == "invalid_answer"

    assert decide(chat, "deny", asked) == []

    assert (paid(chat), record_of(chat, asked)["verdict"]) == ([], "denied")
    assert last_run(chat)["status"] == ending


def test_an_answer_with_every_field_of_the_schema_is_an_approval(thread):
    chat = thread("limit_tool")
    (asked,) = pause(chat, WIRE)

    resolve(chat, asked, {"approved": True, "limit": 50})

    assert paid(chat) == [ASKED | {"amount": 50}]
    record = record_of(chat, asked)
    assert part(record, "verdict", "answer") == ("approved", {"approved": True, "limit": 50})


@pytest.mark.parametrize(
    ("agent", "answer"),
    [("gift", {"approved": False}), ("gift", None), ("gift_by_schema", False)],
)
def test_a_tool_that_takes_a_no_and_does_its_work_has_succeeded(thread, agent, answer):
    chat = thread(agent)
    tab = chat.tab().send(WIRE)
    (asked,) = tab.interrupts

    assert outcome(tab.resume(answer).events) == "success"

    assert (paid(chat), answers(chat), statuses(chat)) == ([ASKED], [answer], ["succeeded"])
    assert part(record_of(chat, asked), "answer", "delivered") == (answer, True)


def test_a_tool_that_fails_after_a_yes_has_failed(thread):
    chat = thread("bounced")
    (asked,) = pause(chat, WIRE)

    decide(chat, "approve", asked)

    assert (statuses(chat), record_of(chat, asked)["outcome"]) == (["failed"], "delivered")
