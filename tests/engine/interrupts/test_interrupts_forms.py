"""The forms in which a graph declares its answer, as commands and stock clients answer them."""

import pytest

from tests.engine.interrupts.steps import (
    ASKED,
    BOTH,
    EDITED,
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
    still_open,
)
from tests.engine.interrupts.ways import APPROVED
from tests.support.checks import check_thread
from tests.support.events import marks, outcome, texts, tool_calls
from tests.support.script import call, script
from tests.support.terminal import approvals, piped

YES, NO = {"approved": True}, {"approved": False}
ACCEPT, IGNORE = {"type": "accept"}, {"type": "ignore"}
EDIT = {"type": "edit", "args": {"action": "wire", "args": EDITED}}
RESPONSE = {"type": "response", "args": "Ask Bob."}


@pytest.mark.parametrize("is_yes", [True, False], ids=["yes", "no"])
@pytest.mark.parametrize(
    ("agent", "message", "yes", "no"),
    [
        ("boolean_class", GO, True, False),
        ("approved_model", GO, YES, NO),
        ("before_node", GO, None, False),
        ("batched", WIRE, YES, NO),
        ("per_call", WIRE, YES, NO),
        ("inbox_tool", WIRE, [ACCEPT], [IGNORE]),
        ("declared_tool", WIRE, {"action": "approve"}, {"action": "reject"}),
    ],
    ids=lambda value: value if isinstance(value, str) and value.isidentifier() else "",
)
def test_a_stock_client_resumes_each_form(thread, agent, message, yes, no, is_yes):
    chat = thread(agent)
    tab = chat.tab().send(message)
    (asked,) = tab.interrupts

    tab.resume(yes if is_yes else no)

    assert (tab.interrupts, paid(chat)) == ([], [ASKED] * is_yes)
    ends_turn = agent.startswith("before") and not is_yes
    assert outcome(tab.events) == ("cancelled" if ends_turn else "success")
    verdict = "approved" if is_yes else "denied"
    assert part(record_of(chat, asked), "verdict", "delivered") == (verdict, not ends_turn)


@pytest.mark.parametrize(
    ("agent", "message", "payload"),
    [
        ("boolean_class", GO, NO),
        ("approved_model", GO, {"approved": "no"}),
        ("before_node", GO, "no"),
        ("batched", WIRE, {"approve": False}),
        ("inbox_split", WIRE, [EDIT]),
    ],
    ids=lambda value: "" if value in (GO, WIRE) else str(value),
)
def test_an_answer_that_does_not_fit_leaves_the_question_open(thread, agent, message, payload):
    chat = thread(agent)
    waiting = pause(chat, message)

    error = chat.refuse("resolve", interruptId=waiting[0]["id"], status="resolved", payload=payload)

    assert (error["code"], still_open(chat), answers(chat)) == ("invalid_answer", waiting, [])


@pytest.mark.parametrize(
    "agent", ["batched", "per_call", "before_tools", "inbox_node", "inbox_tool"]
)
def test_an_edit_with_a_misspelt_argument_approves_nothing(thread, agent):
    chat = thread(agent)
    (asked,) = pause(chat, WIRE)

    error = chat.refuse("approve", interruptId=asked["id"], editedArgs=ASKED | {"amuont": 20})

    assert (error["code"], "'amuont'" in error["message"]) == ("invalid_answer", True)
    assert (still_open(chat), paid(chat)) == ([asked], [])


def test_an_answer_with_approved_carries_the_reason_and_the_edit(thread):
    chat, fields = thread("any_node"), {"editedArgs": EDITED, "reason": "Less."}
    chat.probe.record("questions", [{"responseSchema": APPROVED}])

    assert decide(chat, "approve", *pause(chat, GO), **fields) == []

    assert answers(chat) == [{"approved": True, **fields}]


def test_a_request_of_the_inbox_is_shown_as_a_tool_approval(thread):
    inbox, middleware = thread("inbox_node"), thread("batched")

    (asked,), (gated,) = pause(inbox, WIRE), pause(middleware, WIRE)

    assert (asked["reason"], marks(asked)) == (gated["reason"], marks(gated))
    assert asked["toolCallId"] == inbox.view()["messages"][-1]["toolCalls"][0]["id"]
    assert inbox.approvals()[0]["tool"] == "wire"


@pytest.mark.parametrize(
    ("agent", "payload", "response", "used"),
    [
        ("inbox_tool", YES, ACCEPT, ASKED),
        ("inbox_node", [EDIT], EDIT, EDITED),
        ("inbox_tool", [EDIT], EDIT, EDITED),
        ("inbox_node", [IGNORE], IGNORE, None),
        ("inbox_node", NO | {"response": "Ask Bob."}, RESPONSE, None),
    ],
    ids=["accept", "edit in a node", "edit in a tool", "ignore", "response"],
)
def test_the_inbox_gets_each_of_its_answers(thread, agent, payload, response, used):
    chat = thread(agent)
    (asked,) = pause(chat, WIRE)

    assert resolve(chat, asked, payload) == []

    assert (answers(chat), paid(chat)) == ([[response]], [used] if used else [])
    record = record_of(chat, asked)
    assert part(record, "answer", "delivered", "usedArgs") == ([response], True, used)
    assert tool_calls(chat.view()["messages"]) == [("wire", used or ASKED)]


@pytest.mark.parametrize(
    ("agent", "message", "edit", "why"),
    [
        ("truthy", GO, '{"amount": 20}', "no arguments to edit"),
        ("batched", WIRE, '{"amuont": 20}', "no argument 'amuont'"),
        ("agent_async", WIRE, '{"amuont": 20}', "no argument 'amuont'"),
        ("agent_async", WIRE, "amount=20", "as a JSON object"),
    ],
    ids=["no call", "the middleware", "a tool's own question", "no JSON"],
)
def test_the_terminal_refuses_an_edit_that_cannot_apply(thread, agent, message, edit, why):
    chat = thread(agent)
    (asked,) = pause(chat, message)

    done = approvals(chat, "approve", asked["id"], "--args", edit)
    shown = piped(chat, f"edit {edit}")

    assert (done.returncode, why in done.stderr, why in shown) == (1, True, True)
    assert (still_open(chat), paid(chat)) == ([asked], [])


def test_the_terminal_edits_an_argument_that_the_model_left_out(thread):
    chat = thread("defaulting")
    (asked,) = pause(chat, script(call("wire", to="ann")))

    approvals(chat, "approve", asked["id"], "--args", '{"amount": 20}')

    assert (still_open(chat), paid(chat)) == ([], [EDITED])


def test_a_list_of_requests_is_answered_in_its_own_order(thread):
    chat = thread("inbox_node")
    ann, bob = pause(chat, BOTH)

    assert decide(chat, "deny", bob) == [ann]
    assert decide(chat, "approve", ann, editedArgs=EDITED) == []

    assert (answers(chat), paid(chat)) == ([[EDIT, IGNORE]], [EDITED])
    assert [record_of(chat, one)["answer"] for one in (ann, bob)] == [[EDIT], [IGNORE]]
    assert statuses(chat) == ["succeeded", "failed"]
    check_thread(chat)


@pytest.mark.parametrize("kinds", [("deny", "approve"), ("approve", "deny")])
def test_a_tool_that_cannot_be_told_no_to_one_of_its_requests_is_skipped(thread, kinds):
    chat = thread("inbox_split")
    waiting = pause(chat, WIRE)

    for kind, asked in zip(kinds, waiting, strict=True):
        decide(chat, kind, asked, reason=f"I {kind}.")

    assert (paid(chat), statuses(chat), last_run(chat)["status"]) == ([], ["failed"], "succeeded")
    assert "I deny." in texts(chat.probe.inputs[-1], "tool")[-1]
    for asked in waiting:
        assert part(record_of(chat, asked), "outcome", "usedArgs") == ("call_skipped", None)
