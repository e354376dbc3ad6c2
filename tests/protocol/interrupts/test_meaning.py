"""What holds of a decision's meaning, whatever the form or the payload."""

import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runwire_protocol.interrupts.checks import check
from runwire_protocol.interrupts.decisions import PayloadDecision
from runwire_protocol.interrupts.forms import form_of
from runwire_protocol.interrupts.forms.agent_inbox import AgentInboxForm
from runwire_protocol.interrupts.forms.own import UndeclaredForm
from runwire_protocol.interrupts.meaning import meaning_of
from runwire_protocol.interrupts.schemas import InvalidAnswer
from runwire_protocol.interrupts.sources import ToolSource
from tests.protocol.interrupts.samples import (
    ABOUT_A_CALL,
    APPROVED,
    ASKED,
    CLOSED,
    EDITED,
    INBOX_FLAGS,
    LIMITED,
    MIDDLEWARE_DECISIONS,
    PLACE,
    after_an_edit,
    approve,
    deny,
    in_node,
    in_tool,
    inbox,
    interrupt,
    middleware,
)

seeded = settings(max_examples=150, derandomize=True, deadline=None)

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
    asked = (in_tool if is_tool else in_node)(schema, question)
    check(asked, deny(**fields))

    meaning = meaning_of(asked, deny(**fields))

    assert (type(form_of(asked)), meaning.verdict, meaning.answer) == (
        UndeclaredForm,
        "denied",
        None,
    )
    assert meaning.effect == ("skip_call" if is_tool else "end_turn")


def test_a_denied_tool_that_serves_no_call_ends_the_turn():
    assert meaning_of(interrupt(ToolSource(**PLACE, by_hand="wire")), deny()).effect == "end_turn"


@pytest.mark.parametrize(
    ("asked", "yes", "no"),
    [
        (in_node({"type": "boolean"}), True, False),
        (in_node({"enum": [True, False]}), True, False),
        (in_node({"anyOf": [{"type": "boolean"}, {"type": "null"}]}), True, False),
        (in_node(APPROVED), {"approved": True}, {"approved": False}),
        (in_node(agent_answers={"approve": 1, "deny": None}), 1, None),
        (in_node({"type": "boolean"}, agent_answers={"approve": 1, "deny": 0}), True, False),
        (inbox(), [{"type": "accept"}], [{"type": "ignore"}]),
        (middleware(), {"type": "approve"}, {"type": "reject"}),
    ],
)
def test_a_verdict_becomes_the_declared_answer(asked, yes, no):
    meanings = [meaning_of(asked, decision) for decision in (approve(), deny())]

    assert [(one.effect, one.answer) for one in meanings] == [("answer", yes), ("answer", no)]


@seeded
@given(
    st.sets(st.sampled_from(INBOX_FLAGS)), st.sets(st.sampled_from(MIDDLEWARE_DECISIONS)), extras
)
def test_a_denial_is_only_an_allowed_way_to_say_no(flags, allowed, fields):
    response = meaning_of(inbox(flags), deny(**fields))
    decision = meaning_of(middleware(allowed), deny(**fields))

    responses = {"ignore": "allow_ignore", "response": "allow_respond"}
    assert (response.effect == "answer") == bool(flags & set(responses.values()))
    assert response.answer is None or responses[response.answer[0]["type"]] in flags
    assert (decision.effect == "answer") == bool(allowed & {"reject", "respond"})
    assert decision.answer is None or decision.answer["type"] in allowed & {"reject", "respond"}


def test_a_denial_that_langgraph_would_refuse_is_not_sent():
    held, advised = in_node(LIMITED), in_node(LIMITED, schema_is_advice=True)

    assert meaning_of(held, deny()).effect == "end_turn"
    assert meaning_of(advised, deny()).answer == {"approved": False}


def test_a_closed_schema_gets_no_reason():
    asked = in_node(CLOSED)

    assert meaning_of(asked, deny(reason="Dear.")).answer == {"approved": False}


@seeded
@given(st.sampled_from([in_node(), *ABOUT_A_CALL[:4]]), values)
def test_a_payload_reaches_the_graphs_own_code_unchanged(asked, payload):
    meaning = meaning_of(asked, PayloadDecision(payload))

    assert (meaning.effect, meaning.answer) == ("answer", payload)


@seeded
@given(values)
def test_no_free_answer_is_taken_for_a_denial(payload):
    assert meaning_of(in_tool(), PayloadDecision(payload)).verdict != "denied"


@seeded
@given(st.sampled_from(ABOUT_A_CALL), st.booleans(), values)
def test_any_payload_is_either_refused_or_has_a_meaning(asked, is_edited, payload):
    asked = after_an_edit(asked) if is_edited else asked
    meaning = meaning_of(asked, PayloadDecision(payload))

    with contextlib.suppress(InvalidAnswer):
        check(asked, PayloadDecision(payload))

    assert meaning.agrees_with(meaning)
    assert meaning.verdict != "denied" or meaning.arguments is None


@seeded
@given(st.sampled_from(ABOUT_A_CALL), values | st.sampled_from(["yes", [{"type": "accept"}]]))
def test_after_an_edit_no_answer_lets_the_first_arguments_through(asked, payload):
    meaning = meaning_of(after_an_edit(asked), PayloadDecision(payload))

    assert meaning.verdict == "denied" or meaning.arguments not in (None, ASKED)
    assert meaning.answer != [{"type": "accept"}] or not isinstance(form_of(asked), AgentInboxForm)


@pytest.mark.parametrize("asked", ABOUT_A_CALL)
def test_approvers_agree_on_the_arguments_whatever_their_reasons(asked):
    def agree(one, other):
        return meaning_of(asked, one).agrees_with(meaning_of(asked, other))

    assert agree(approve(reason="Fine."), approve())
    assert agree(approve(editedArgs=ASKED), approve())
    assert agree(deny(reason="Dear."), deny(editedArgs=EDITED))
    assert not agree(approve(editedArgs=EDITED), approve())
    assert not agree(approve(), deny())


def test_a_bare_yes_agrees_with_an_approval_but_other_fields_do_not():
    plain = meaning_of(in_node(), approve())

    assert meaning_of(in_node(), PayloadDecision(True)).agrees_with(plain)
    assert not meaning_of(in_node(), PayloadDecision({"approved": True, "limit": 5})).agrees_with(
        plain
    )


@pytest.mark.parametrize(
    ("edit", "arguments"), [({"amount": 20}, EDITED), (EDITED, EDITED), ({"memo": "rent"}, None)]
)
def test_an_edit_of_a_tools_own_question_changes_only_what_the_tool_takes(edit, arguments):
    assert meaning_of(in_tool(), approve(editedArgs=edit)).arguments == arguments
