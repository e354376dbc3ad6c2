"""What a decision means for each form of interrupt."""

import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runwire_protocol.decisions import (
    Decision,
    InvalidAnswer,
    check,
    form_of,
    meaning_of,
    new_edit,
    schema_for,
)

seeded = settings(max_examples=150, derandomize=True, deadline=None)

ASKED, EDITED = {"to": "ann", "amount": 89}, {"to": "ann", "amount": 20}
APPROVED = {"type": "object", "properties": {"approved": {"type": "boolean"}}}
LIMITED = APPROVED | {"required": ["approved", "limit"]}
CLOSED = APPROVED | {"additionalProperties": False}
IN_TOOL = {"kind": "tool", "by_hand": None, "parameters": list(ASKED), "required": list(ASKED)}
INBOX_FLAGS = ("allow_accept", "allow_edit", "allow_ignore", "allow_respond")
MIDDLEWARE_DECISIONS = ("approve", "edit", "reject", "respond")

# Small words, so that a value often has the shape of an answer.
words = st.sampled_from(["approved", "editedArgs", "reason", "type", "args", "edit", "amount", ""])
values = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 2) | words,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(words, inner, max_size=3),
    max_leaves=6,
)
extras = st.fixed_dictionaries(
    {}, optional={"reason": words, "editedArgs": st.sampled_from([EDITED, {"memo": 1}, {}])}
)


def interrupt(question="Pay?", schema=None, args=None, **source):
    ours = {} if args is None else {"tool": "wire", "args": args}
    body = {"metadata": {"langgraph": {"raw": question}, "runwire": ours}}
    return body | ({} if schema is None else {"responseSchema": schema}), {"kind": "value"} | source


def in_tool(schema=None, **source):
    return interrupt(schema=schema, args=ASKED, **IN_TOOL, **source)


def inbox(flags=INBOX_FLAGS):
    action = {"action": "wire", "args": ASKED}
    request = {"action_request": action, "config": dict.fromkeys(flags, True)}
    return interrupt([request], APPROVED, ASKED)


def middleware(allowed=MIDDLEWARE_DECISIONS):
    question = {"action_requests": [], "review_configs": []}
    return interrupt(question, APPROVED, ASKED, kind="batch", allowed=list(allowed))


def after_an_edit(asked):
    """The interrupt that the other approvers get."""
    body, source = asked
    metadata = body["metadata"] | {"runwire": {"tool": "wire", "args": EDITED}}
    return body | {"metadata": metadata}, source | {"args": ASKED, "edited": EDITED}


def approve(**fields):
    return Decision({"approved": True, **fields}, is_verdict=True)


def deny(**fields):
    return Decision({"approved": False, **fields}, is_verdict=True)


ABOUT_A_CALL = [
    in_tool(),
    in_tool(APPROVED),
    in_tool({"type": "boolean"}),
    in_tool(answers={"approve": "yes", "deny": "no"}),
    inbox(),
    middleware(),
    interrupt(schema={}, args=ASKED, kind="breakpoint"),
]
UNDECLARING_SCHEMAS = [
    None,
    {},
    {"type": "string"},
    {"enum": ["yes", "no"]},
    {"const": True},
    {"type": ["boolean", "object"]},
    {"properties": {"ok": {"type": "boolean"}}},
    {"properties": {"approved": {"enum": ["yes", "no"]}}},
    {"required": ["choice"]},
    {"$ref": "#/$defs/missing"},
]


@seeded
@given(values, st.sampled_from(UNDECLARING_SCHEMAS), st.booleans(), extras)
def test_no_denial_gives_an_answer_to_an_undeclared_form(question, schema, is_tool, fields):
    asked = interrupt(question, schema, **(IN_TOOL if is_tool else {}))
    check(*asked, deny(**fields))

    meaning = meaning_of(*asked, deny(**fields))

    assert (form_of(*asked), meaning.verdict, meaning.answer) == (None, "denied", None)
    assert meaning.effect == ("skip_call" if is_tool else "end_turn")


def test_a_denied_tool_that_serves_no_call_ends_the_turn():
    assert meaning_of(*interrupt(kind="tool", by_hand="wire"), deny()).effect == "end_turn"


@pytest.mark.parametrize(
    ("asked", "yes", "no"),
    [
        (interrupt(schema={"type": "boolean"}), True, False),
        (interrupt(schema={"enum": [True, False]}), True, False),
        (interrupt(schema={"anyOf": [{"type": "boolean"}, {"type": "null"}]}), True, False),
        (interrupt(schema=APPROVED), {"approved": True}, {"approved": False}),
        (interrupt(answers={"approve": 1, "deny": None}), 1, None),
        (interrupt(schema={"type": "boolean"}, answers={"approve": 1, "deny": 0}), True, False),
        (inbox(), [{"type": "accept"}], [{"type": "ignore"}]),
        (middleware(), {"type": "approve"}, {"type": "reject"}),
    ],
)
def test_a_verdict_becomes_the_declared_answer(asked, yes, no):
    meanings = [meaning_of(*asked, decision) for decision in (approve(), deny())]

    assert [(one.effect, one.answer) for one in meanings] == [("answer", yes), ("answer", no)]


@seeded
@given(
    st.sets(st.sampled_from(INBOX_FLAGS)), st.sets(st.sampled_from(MIDDLEWARE_DECISIONS)), extras
)
def test_a_denial_is_only_an_allowed_way_to_say_no(flags, allowed, fields):
    response = meaning_of(*inbox(flags), deny(**fields))
    decision = meaning_of(*middleware(allowed), deny(**fields))

    responses = {"ignore": "allow_ignore", "response": "allow_respond"}
    assert (response.effect == "answer") == bool(flags & set(responses.values()))
    assert response.answer is None or responses[response.answer[0]["type"]] in flags
    assert (decision.effect == "answer") == bool(allowed & {"reject", "respond"})
    assert decision.answer is None or decision.answer["type"] in allowed & {"reject", "respond"}


def test_a_denial_that_langgraph_would_refuse_is_not_sent():
    held, advised = interrupt(schema=LIMITED), interrupt(schema=LIMITED, schema_is_advice=True)

    assert meaning_of(*held, deny()).effect == "end_turn"
    assert meaning_of(*advised, deny()).answer == {"approved": False}


def test_a_closed_schema_gets_no_reason():
    asked = interrupt(schema=CLOSED)

    assert meaning_of(*asked, deny(reason="Dear.")).answer == {"approved": False}


@seeded
@given(st.sampled_from([interrupt(), *ABOUT_A_CALL[:4]]), values)
def test_a_payload_reaches_the_graphs_own_code_unchanged(asked, payload):
    meaning = meaning_of(*asked, Decision(payload))

    assert (meaning.effect, meaning.answer) == ("answer", payload)


@seeded
@given(values)
def test_no_free_answer_is_taken_for_a_denial(payload):
    assert meaning_of(*in_tool(), Decision(payload)).verdict != "denied"


@seeded
@given(st.sampled_from(ABOUT_A_CALL), st.booleans(), values)
def test_any_payload_is_either_refused_or_has_a_meaning(asked, is_edited, payload):
    asked = after_an_edit(asked) if is_edited else asked
    meaning = meaning_of(*asked, Decision(payload))

    with contextlib.suppress(InvalidAnswer):
        check(*asked, Decision(payload))

    assert meaning.agrees_with(meaning)
    assert meaning.verdict != "denied" or meaning.arguments is None


@seeded
@given(st.sampled_from(ABOUT_A_CALL), values | st.sampled_from(["yes", [{"type": "accept"}]]))
def test_after_an_edit_no_answer_lets_the_first_arguments_through(asked, payload):
    meaning = meaning_of(*after_an_edit(asked), Decision(payload))

    assert meaning.verdict == "denied" or meaning.arguments not in (None, ASKED)
    assert meaning.answer != [{"type": "accept"}] or form_of(*asked) != "inbox"


@pytest.mark.parametrize("asked", ABOUT_A_CALL)
def test_approvers_agree_on_the_arguments_whatever_their_reasons(asked):
    def agree(one, other):
        return meaning_of(*asked, one).agrees_with(meaning_of(*asked, other))

    assert agree(approve(reason="Fine."), approve())
    assert agree(approve(editedArgs=ASKED), approve())
    assert agree(deny(reason="Dear."), deny(editedArgs=EDITED))
    assert not agree(approve(editedArgs=EDITED), approve())
    assert not agree(approve(), deny())


def test_a_bare_yes_agrees_with_an_approval_but_other_fields_do_not():
    plain = meaning_of(*interrupt(), approve())

    assert meaning_of(*interrupt(), Decision(True)).agrees_with(plain)
    assert not meaning_of(*interrupt(), Decision({"approved": True, "limit": 5})).agrees_with(plain)


@pytest.mark.parametrize("asked", ABOUT_A_CALL)
def test_only_an_approval_of_other_arguments_is_a_new_edit(asked):
    assert new_edit(*asked, approve(editedArgs=EDITED)) == EDITED
    assert new_edit(*after_an_edit(asked), approve(editedArgs=ASKED)) == ASKED
    for decision in (approve(), approve(editedArgs=ASKED), deny(editedArgs=EDITED)):
        assert new_edit(*asked, decision) is None


@pytest.mark.parametrize(
    ("edit", "arguments"), [({"amount": 20}, EDITED), (EDITED, EDITED), ({"memo": "rent"}, None)]
)
def test_an_edit_of_a_tools_own_question_changes_only_what_the_tool_takes(edit, arguments):
    assert meaning_of(*in_tool(), approve(editedArgs=edit)).arguments == arguments


@pytest.mark.parametrize(
    ("asked", "decision"),
    [
        (interrupt(schema={"type": "boolean"}), approve(editedArgs=EDITED)),
        (interrupt(answers={"approve": "yes", "deny": "no"}), approve(editedArgs=EDITED)),
        (in_tool({"type": "boolean"}), approve(editedArgs={"amont": 20})),
        (after_an_edit(in_tool({"type": "boolean"})), approve(editedArgs={"amont": 20})),
        (interrupt(edited=EDITED), Decision("fine")),
        (interrupt(schema=APPROVED), approve(editedArgs=EDITED)),
        (interrupt(schema=CLOSED, schema_is_advice=True), approve(editedArgs=EDITED)),
    ],
)
def test_an_answer_that_would_lose_an_edit_is_refused(asked, decision):
    with pytest.raises(InvalidAnswer, match="edit"):
        check(*asked, decision)


@pytest.mark.parametrize("takes", [{"properties": {"memo": {}}}, {"additionalProperties": True}])
def test_an_edit_may_add_an_argument_that_the_tools_schema_takes(takes):
    asked = interrupt(schema={"properties": {"editedArgs": takes}}, args=ASKED, kind="breakpoint")
    decision = approve(editedArgs=ASKED | {"memo": "rent"})

    check(*asked, decision)

    assert meaning_of(*asked, decision).arguments == ASKED | {"memo": "rent"}


def test_an_edit_cannot_turn_a_request_into_another_action():
    edit = [{"type": "edit", "args": {"action": "delete", "args": ASKED}}]

    with pytest.raises(InvalidAnswer, match="wire"):
        check(*inbox(), Decision(edit))


def test_the_schema_of_the_call_comes_before_that_in_the_question():
    question = {"responseSchema": {"type": "boolean"}}

    assert schema_for(question, APPROVED) == APPROVED
    assert schema_for(question, None) == {"type": "boolean"}
    assert schema_for({"responseSchema": {"type": "maybe"}}, None) is None
