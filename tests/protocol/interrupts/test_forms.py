"""Each form, crossed with each decision: it is refused, or it has this meaning."""

import pytest

from runwire_protocol.interrupts.checks import check
from runwire_protocol.interrupts.decisions import DENIED, PayloadDecision
from runwire_protocol.interrupts.forms import form_of
from runwire_protocol.interrupts.meaning import meaning_of, verdict_marks
from runwire_protocol.interrupts.questions import schema_for
from runwire_protocol.interrupts.schemas import InvalidAnswer
from tests.protocol.interrupts.samples import (
    ACCEPT,
    APPROVED,
    ASKED,
    BOOLEAN,
    EDIT,
    EDITED,
    IGNORE,
    LIMITED,
    NO,
    YES,
    YES_OR_NO,
    approve,
    before_call,
    before_node,
    deny,
    in_node,
    in_tool,
    inbox,
    middleware,
    middleware_per_call,
)

REASON, WORDS = "Too much.", "Ask Bob."
YES_EDITED = YES | {"editedArgs": EDITED}
NO_BECAUSE, NO_IN_WORDS = NO | {"reason": REASON}, NO | {"response": WORDS}
RESPONSE = {"type": "response", "args": WORDS}

DECISIONS = {
    "approve": approve(),
    "edit": approve(editedArgs=EDITED),
    "deny": deny(reason=REASON),
    "yes": PayloadDecision(YES),
    "yes, edited": PayloadDecision(YES_EDITED),
    "no": PayloadDecision(NO),
    "no, in words": PayloadDecision(NO_IN_WORDS),
    "true": PayloadDecision(True),
    "false": PayloadDecision(False),
    "null": PayloadDecision(None),
    "text": PayloadDecision("no"),
    "list": PayloadDecision([ACCEPT]),
}

REFUSED = "refused"
ENDS_TURN, SKIPS_CALL = ("denied", "end_turn", None, None), ("denied", "skip_call", None, None)


def approved(answer, arguments=None):
    return "approved", "answer", answer, arguments


def denied(answer):
    return "denied", "answer", answer, None


def free(answer):
    return None, "answer", answer, None


def reviewed(arguments):
    return {"type": "edit", "edited_action": {"name": "wire", "args": arguments}}


def both_ways(plain, edited):
    """`approve` and its payload mean the same wherever the form takes that payload."""
    return {"approve": plain, "yes": plain, "edit": edited, "yes, edited": edited}


# A decision that a row does not name is refused.
UNDECLARED = both_ways(approved(YES), approved(YES_EDITED)) | {
    "deny": ENDS_TURN,
    "no": free(NO),
    "no, in words": free(NO_IN_WORDS),
    "true": approved(True),
    "false": free(False),
    "null": free(None),
    "text": free("no"),
    "list": free([ACCEPT]),
}
BY_BOOLEAN = {
    "approve": approved(True),
    "deny": denied(False),
    "true": approved(True),
    "false": denied(False),
}
BY_APPROVED = both_ways(approved(YES), approved(YES_EDITED)) | {
    "deny": denied(NO_BECAUSE),
    "no": denied(NO),
    "no, in words": denied(NO_IN_WORDS),
}
BY_AGENT = UNDECLARED | {
    "approve": approved("yes"),
    "edit": REFUSED,
    "deny": denied("no"),
    "text": denied("no"),
}
BY_MIDDLEWARE = both_ways(approved({"type": "approve"}), approved(reviewed(EDITED), EDITED)) | {
    "deny": denied({"type": "reject", "message": REASON}),
    "no": denied({"type": "reject"}),
    "no, in words": denied({"type": "respond", "message": WORDS}),
}
AT_BREAKPOINT = both_ways(approved(None), REFUSED) | {
    "deny": ENDS_TURN,
    "no": ENDS_TURN,
    "true": approved(None),
    "false": ENDS_TURN,
    "null": approved(None),
}
EDITS_CALL = dict.fromkeys(["edit", "yes, edited"], approved(YES_EDITED, EDITED))

TABLE = {
    "undeclared": (in_node(), UNDECLARED),
    "undeclared, in a tool": (in_tool(), UNDECLARED | EDITS_CALL | {"deny": SKIPS_CALL}),
    "a schema for text": (in_node({"type": "string"}), {"deny": ENDS_TURN, "text": free("no")}),
    "boolean": (in_node(BOOLEAN), BY_BOOLEAN),
    "boolean, in a tool": (in_tool(BOOLEAN), BY_BOOLEAN | {"edit": approved(True, EDITED)}),
    "approved": (in_node(APPROVED, schema_is_advice=True), BY_APPROVED),
    "approved, as a class": (in_node(APPROVED), BY_APPROVED | {"edit": REFUSED}),
    "approved, in a tool": (in_tool(APPROVED), BY_APPROVED | EDITS_CALL),
    "approved, with a field that is required": (in_tool(LIMITED), {"deny": SKIPS_CALL}),
    "agent": (in_node(agent_answers=YES_OR_NO), BY_AGENT),
    "agent, in a tool": (
        in_tool(agent_answers=YES_OR_NO),
        BY_AGENT | EDITS_CALL | {"edit": approved("yes", EDITED)},
    ),
    "agent, with approved": (
        in_node(agent_answers={"approve": YES, "deny": NO}),
        UNDECLARED | {"deny": denied(NO_BECAUSE), "no": denied(NO)},
    ),
    "middleware": (middleware(), BY_MIDDLEWARE),
    "middleware, per call": (middleware_per_call(), BY_MIDDLEWARE),
    "middleware, only approve": (
        middleware(["approve"]),
        both_ways(approved({"type": "approve"}), REFUSED) | {"deny": ENDS_TURN},
    ),
    "middleware, only edit and respond": (
        middleware(["edit", "respond"]),
        BY_MIDDLEWARE
        | dict.fromkeys(["approve", "yes"], approved(reviewed(ASKED)))
        | {"deny": denied({"type": "respond", "message": f"{DENIED} Their reason: {REASON}"})}
        | {"no": denied({"type": "respond", "message": DENIED})},
    ),
    "agent inbox": (
        inbox(),
        both_ways(approved([ACCEPT]), approved([EDIT], EDITED))
        | dict.fromkeys(["deny", "no"], denied([IGNORE]))
        | {"no, in words": denied([RESPONSE]), "list": approved([ACCEPT])},
    ),
    "agent inbox, only accept": (
        inbox(["allow_accept"]),
        both_ways(approved([ACCEPT]), REFUSED) | {"deny": ENDS_TURN, "list": approved([ACCEPT])},
    ),
    "agent inbox, only respond": (
        inbox(["allow_respond"]),
        {
            "deny": denied([{"type": "response", "args": REASON}]),
            "no": denied([{"type": "response", "args": DENIED}]),
            "no, in words": denied([RESPONSE]),
        },
    ),
    "breakpoint": (before_node(), AT_BREAKPOINT),
    "breakpoint, before a call": (
        before_call(),
        AT_BREAKPOINT | both_ways(approved(None), approved(None, EDITED)),
    ),
}


def result_of(asked, decision):
    try:
        check(asked, decision)
    except InvalidAnswer:
        return REFUSED
    meaning = meaning_of(asked, decision)
    return meaning.verdict, meaning.effect, meaning.answer, meaning.arguments


@pytest.mark.parametrize("form", TABLE)
def test_each_decision_is_refused_or_has_its_meaning(form):
    asked, row = TABLE[form]

    results = {name: result_of(asked, decision) for name, decision in DECISIONS.items()}

    assert results == dict.fromkeys(DECISIONS, REFUSED) | row


@pytest.mark.parametrize(
    ("answer", "result"),
    [
        (ACCEPT, approved([ACCEPT])),
        (EDIT, approved([EDIT], EDITED)),
        (IGNORE, denied([IGNORE])),
        (RESPONSE, denied([RESPONSE])),
    ],
)
def test_the_agent_inbox_takes_each_of_its_own_answers(answer, result):
    assert result_of(inbox(), PayloadDecision([answer])) == result


@pytest.mark.parametrize(
    "asked",
    [in_node(APPROVED, schema_is_advice=True), in_node(agent_answers={"approve": YES, "deny": NO})],
    ids=["by a schema", "by the agent"],
)
@pytest.mark.parametrize(
    "decision", [approve(editedArgs=EDITED, reason="Less."), deny(reason="Late.")]
)
def test_an_answer_with_approved_carries_the_reason_and_the_edit(asked, decision):
    check(asked, decision)

    assert meaning_of(asked, decision).answer == decision.payload


@pytest.mark.parametrize(
    "question",
    [
        "Wire $5,000?",
        None,
        ["Wire", 5000],
        {"message": "Wire $5,000?", "responseSchema": {"enum": ["yes", "no"]}},
        {"message": "Wire $5,000?", "responseSchema": {"properties": {"ok": BOOLEAN}}},
        {"action_request": "wire", "config": {"allow_ignore": True}},
    ],
    ids=["text", "nothing", "a list", "yes or no", "another field", "almost the inbox"],
)
def test_these_questions_declare_no_way_to_say_no(question):
    schema = schema_for(question, None)

    assert result_of(in_node(schema, question), deny()) == ENDS_TURN
    assert result_of(in_tool(schema, question), deny()) == SKIPS_CALL


@pytest.mark.parametrize(
    ("asked", "marks"),
    [
        (in_node(), {"onDeny": "end_turn"}),
        (in_tool(), {"onDeny": "skip_call"}),
        (in_node(BOOLEAN), {"onDeny": "answer", "answers": {"approve": True, "deny": False}}),
        (in_node(LIMITED), {"onDeny": "end_turn", "answers": {"approve": YES}}),
    ],
)
def test_the_marks_tell_clients_what_each_verdict_would_do(asked, marks):
    assert verdict_marks(asked) == marks


@pytest.mark.parametrize(
    ("asked", "answers", "returned"),
    [
        (in_node(), ["yes"], "yes"),
        (middleware_per_call(), [{"type": "approve"}], {"type": "approve"}),
        (middleware(), [{"type": "approve"}], {"decisions": [{"type": "approve"}]}),
        (inbox(), [[ACCEPT], [IGNORE]], [ACCEPT, IGNORE]),
    ],
)
def test_the_answers_to_one_question_are_joined_as_its_form_expects(asked, answers, returned):
    assert form_of(asked).join(answers) == returned
