"""When several approvers have agreed, and what the others are shown of an edit."""

from dataclasses import replace

import pytest

from runwire_protocol.interrupts.approvers import (
    Counted,
    Repeated,
    Settled,
    id_after_edit,
    new_edit,
    tally,
)
from runwire_protocol.interrupts.body import metadata_for, question_in
from runwire_protocol.interrupts.checks import check
from runwire_protocol.interrupts.decisions import PayloadDecision
from runwire_protocol.interrupts.meaning import meaning_of
from tests.protocol.interrupts.samples import (
    ABOUT_A_CALL,
    ACCEPT,
    ASKED,
    BOOLEAN,
    EDITED,
    YES,
    YES_OR_NO,
    after_an_edit,
    approve,
    before_call,
    deny,
    in_tool,
    inbox,
    middleware,
)

WAIVING = replace(approve(), even_if_changed=True)


def for_two(asked):
    metadata = metadata_for(asked.question, asked.marks | {"approvers": 2})
    return replace(asked, body=asked.body | {"metadata": metadata})


def edited_by_cy(asked, edit=EDITED):
    return tally(asked, approve(editedArgs=edit), "cy", {}).replacement


@pytest.mark.parametrize(
    ("earlier", "decision", "result"),
    [
        ({}, approve(), Counted()),
        ({}, deny(), Settled(deny())),
        ({"cy": approve()}, approve(), Settled(approve())),
        ({"cy": approve()}, deny(), Settled(deny())),
        ({"cy": approve()}, PayloadDecision("fine"), Counted()),
        (
            {"cy": PayloadDecision("fine")},
            PayloadDecision("fine"),
            Settled(PayloadDecision("fine")),
        ),
        ({"di": approve()}, approve(reason="Again."), Repeated()),
        ({"di": PayloadDecision("fine")}, approve(), Counted()),
        ({"cy": approve(), "di": approve()}, approve(), Settled(approve())),
        ({"cy": approve()}, WAIVING, Settled(approve())),
        ({"cy": WAIVING}, WAIVING, Settled(WAIVING)),
    ],
    ids=[
        "one yes of two",
        "one no",
        "a second yes",
        "a no after a yes",
        "another answer",
        "the same free answer",
        "one person twice",
        "a change of mind",
        "a repeat after a failed run",
        "one waives a change",
        "both waive a change",
    ],
)
def test_it_takes_one_denial_or_all_approvers(earlier, decision, result):
    assert tally(for_two(in_tool()), decision, "di", earlier) == result


def test_a_sole_approvers_edit_settles_the_interrupt():
    decision = approve(editedArgs=EDITED)

    assert tally(in_tool(), decision, None, {}) == Settled(decision)


@pytest.mark.parametrize("asked", ABOUT_A_CALL)
def test_an_edit_is_put_to_the_others_under_another_id(asked):
    new = edited_by_cy(for_two(asked))

    assert (new.body["id"], new.shown_args) == (id_after_edit("first"), EDITED)
    assert (new.marks["previous"]["id"], new.marks["previous"]["args"]) == ("first", ASKED)
    assert "20" in new.body["message"] and "89" not in str(question_in(new.body))
    assert tally(new, approve(), "di", {"cy": approve(editedArgs=EDITED)}) == Settled(approve())


def test_an_edit_of_an_edit_remembers_what_the_graph_asked():
    last = ASKED | {"amount": 15}

    third = edited_by_cy(edited_by_cy(for_two(in_tool(question=ASKED))), last)

    assert (third.shown_args, question_in(third.body)) == (last, last)
    assert (third.first_args, third.question) == (ASKED, ASKED)


@pytest.mark.parametrize("asked", [in_tool(), in_tool(BOOLEAN), in_tool(by_hand="wire")])
def test_an_edit_of_one_argument_is_approved_like_one_of_all(asked):
    new = edited_by_cy(for_two(asked), {"amount": 20})

    assert meaning_of(new, approve()).arguments == EDITED
    assert tally(new, approve(), "di", {"cy": approve(editedArgs={"amount": 20})}) == Settled(
        approve()
    )


@pytest.mark.parametrize(
    ("asked", "yes"),
    [
        (middleware(), YES),
        (in_tool(), YES),
        (in_tool(BOOLEAN), True),
        (before_call(), True),
        (before_call(), None),
        (inbox(), [ACCEPT]),
        (in_tool(agent_answers=YES_OR_NO), "yes"),
    ],
)
def test_a_yes_in_any_form_is_for_the_edited_arguments(asked, yes):
    new, decision = edited_by_cy(for_two(asked)), PayloadDecision(yes)
    check(new, decision)

    assert meaning_of(new, decision).arguments == EDITED
    assert tally(new, decision, "di", {"cy": approve(editedArgs=EDITED)}) == Settled(decision)


@pytest.mark.parametrize("asked", ABOUT_A_CALL)
def test_only_an_approval_of_other_arguments_is_a_new_edit(asked):
    assert new_edit(asked, approve(editedArgs=EDITED)) == EDITED
    assert new_edit(after_an_edit(asked), approve(editedArgs=ASKED)) == ASKED
    for decision in (approve(), approve(editedArgs=ASKED), deny(editedArgs=EDITED)):
        assert new_edit(asked, decision) is None
