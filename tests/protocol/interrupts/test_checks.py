"""Which decisions are refused."""

import pytest

from runwire_protocol.interrupts.checks import check
from runwire_protocol.interrupts.decisions import PayloadDecision
from runwire_protocol.interrupts.meaning import meaning_of
from runwire_protocol.interrupts.schemas import InvalidAnswer
from tests.protocol.interrupts.samples import (
    ACCEPT,
    APPROVED,
    ASKED,
    BOOLEAN,
    CLOSED,
    EDIT,
    EDITED,
    IGNORE,
    NO,
    after_an_edit,
    approve,
    before_call,
    before_node,
    in_node,
    in_tool,
    inbox,
    middleware,
    middleware_per_call,
)


@pytest.mark.parametrize(
    ("asked", "payload"),
    [
        (in_node(BOOLEAN), NO),
        (in_node(BOOLEAN, schema_is_advice=True), "no"),
        (in_node(APPROVED), {"approved": "no"}),
        (before_node(), "no"),
        (middleware(), {"approve": False}),
        (inbox(), None),
        (inbox(), []),
        (inbox(), ["ignore"]),
        (inbox(), [IGNORE, ACCEPT]),
        (inbox(), [{"type": "edit"}]),
        (inbox(), [{"type": "edit", "args": EDITED}]),
        (inbox(), [{"type": "response"}]),
        (inbox(), [{"type": "edit", "args": {"action": "wire", "args": {"sum": 2}}}]),
        (inbox(), [{"type": "edit", "args": {"action": "wire", "args": {"amount": "all"}}}]),
        (inbox(["allow_accept"]), [EDIT]),
    ],
)
def test_an_answer_that_does_not_fit_is_refused(asked, payload):
    with pytest.raises(InvalidAnswer):
        check(asked, PayloadDecision(payload))


@pytest.mark.parametrize("asked", [middleware(), middleware_per_call(), before_call(), inbox()])
def test_an_edit_with_a_misspelt_argument_is_refused(asked):
    with pytest.raises(InvalidAnswer, match="'amuont'"):
        check(asked, approve(editedArgs=ASKED | {"amuont": 20}))


@pytest.mark.parametrize(
    ("asked", "decision"),
    [
        (in_node({"type": "boolean"}), approve(editedArgs=EDITED)),
        (in_node(agent_answers={"approve": "yes", "deny": "no"}), approve(editedArgs=EDITED)),
        (in_tool({"type": "boolean"}), approve(editedArgs={"amont": 20})),
        (after_an_edit(in_tool({"type": "boolean"})), approve(editedArgs={"amont": 20})),
        (after_an_edit(in_node()), PayloadDecision("fine")),
        (in_node(APPROVED), approve(editedArgs=EDITED)),
        (in_node(CLOSED, schema_is_advice=True), approve(editedArgs=EDITED)),
    ],
)
def test_an_answer_that_would_lose_an_edit_is_refused(asked, decision):
    with pytest.raises(InvalidAnswer, match="edit"):
        check(asked, decision)


@pytest.mark.parametrize("takes", [{"properties": {"memo": {}}}, {"additionalProperties": True}])
def test_an_edit_may_add_an_argument_that_the_tools_schema_takes(takes):
    asked = before_call(takes)
    decision = approve(editedArgs=ASKED | {"memo": "rent"})

    check(asked, decision)

    assert meaning_of(asked, decision).arguments == ASKED | {"memo": "rent"}


def test_an_edit_cannot_turn_a_request_into_another_action():
    edit = [{"type": "edit", "args": {"action": "delete", "args": ASKED}}]

    with pytest.raises(InvalidAnswer, match="wire"):
        check(inbox(), PayloadDecision(edit))
