"""How a question reads, and when two questions are the same."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runwire_protocol.interrupts.changes import is_same, with_edit
from runwire_protocol.interrupts.questions import approvers_for, schema_for, summary
from runwire_protocol.patch import same
from tests.protocol.interrupts.samples import APPROVED

seeded = settings(max_examples=150, derandomize=True, deadline=None)

words = st.sampled_from(["question", "message", "to", "at", "ann", "Pay 89?", "(", "", "\0"])
values = st.recursive(
    st.none() | st.booleans() | st.sampled_from([0, 1, 20, 89, -0.5]) | words,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(words, inner, max_size=3),
    max_leaves=6,
)
arguments = st.dictionaries(words, values, max_size=3)
amounts = st.integers(1, 10**7)
TO_20 = [({"to": "ann", "amount": 89}, {"to": "ann", "amount": 20})]


@pytest.mark.parametrize(
    ("question", "text"),
    [
        ("Pay?", "Pay?"),
        (None, None),
        ({}, None),
        (False, "false"),
        ({"message": "Pay?", "amount": 89}, "Pay?"),
        ({"amount": 89, "question": "Pay?"}, "Pay?\namount: 89"),
        ({"message": {"to": "ann"}}, 'message: {"to":"ann"}'),
        ({"question": "Pay?", "approvers": 2, "expiresInSeconds": 9}, "Pay?"),
    ],
)
def test_a_question_reads_as_text(question, text):
    assert summary(question) == text


def test_a_long_summary_says_that_it_is_cut():
    assert summary({"draft": "x" * 10**5}) == f"draft: {'x' * 3993}…"


@seeded
@given(arguments)
def test_a_question_with_no_message_shows_every_field(question):
    question.pop("message", None)

    text = summary(question) or ""

    assert all(f"{key}: " in text for key in question if key != "question")
    assert all(value in text for value in question.values() if isinstance(value, str))


@seeded
@given(values, values)
def test_with_no_edit_only_an_equal_question_is_the_same(shown, asked):
    assert is_same(shown, shown, [], ())
    assert is_same(shown, asked, [], ()) == same(shown, asked)


@seeded
@given(arguments, arguments)
def test_a_question_that_holds_the_arguments_follows_any_edit(before, after):
    def question(given):
        return {"call": [given], "text": f"Run with {given}?"}

    assert is_same(question(before), question(after), [(before, after)], ())


@seeded
@given(amounts, amounts, amounts, st.sampled_from(["{}", "${:,}", "{:,.2f} EUR"]))
def test_an_amount_in_a_text_may_become_the_edited_one_and_no_other(before, after, asked, spelling):
    def becomes(amount):
        shown, later = (f"Pay {spelling.format(one)} to ann?" for one in (before, amount))
        return is_same(shown, later, [({"amount": before}, {"amount": after})], ())

    assert becomes(after)
    assert becomes(asked) == (asked in (before, after))


@pytest.mark.parametrize(
    ("shown", "asked"),
    [
        ("Pay 89, total 99?", "Pay 20, total 30?"),
        ("Pay 89, fee 20?", "Pay 20, fee 89?"),
        ({"amount": 89, "fee": 20}, {"amount": 20, "fee": 89}),
        ("Pay 89 to ann?", "Pay 20 to bob?"),
        ("Pay 89?", "Pay -20?"),
        ("Pay 89?", "Pay 200?"),
        ("Pay 189?", "Pay 120?"),
        ({"amount": 89}, {"amount": 20, "rush": None}),
        ([89], [20, 20]),
    ],
)
def test_an_edit_covers_nothing_else(shown, asked):
    assert not is_same(shown, asked, TO_20, ())


def test_an_edited_word_may_change_but_not_a_word_that_holds_it():
    edits = [({"to": "ann"}, {"to": "bob smith"})]

    assert is_same("Pay ann?", "Pay bob smith?", edits, ())
    assert not is_same("Pay joann?", "Pay jobob smith?", edits, ())


def test_a_first_question_follows_the_edit_of_a_second():
    edits = [*TO_20, ({"to": "ann", "amount": 20}, {"to": "ann", "amount": 15})]

    assert is_same("Pay 89?", "Pay 15?", edits, ())


@seeded
@given(values, values, values)
def test_a_field_that_may_change_frees_no_other(first, second, other):
    shown = {"order": [{"at": first, "price": 10}]}

    assert is_same(shown, {"order": [{"at": second, "price": 10}]}, [], ["at"])
    assert is_same(shown, {"order": [{"price": 10}]}, [], ["at"])
    assert not is_same(shown, {"order": [{"at": second, "price": other}]}, [], ["at"])


@pytest.mark.parametrize(
    ("asked", "needed"), [(3, 3), (1, 2), (-5, 2), (True, 2), ("9", 2), (2.9, 2), (10**9, 1000)]
)
def test_a_question_may_ask_for_more_approvers_but_not_fewer(asked, needed):
    assert approvers_for({"approvers": asked}, least=2) == needed


def test_the_other_approvers_see_the_edit_wherever_the_question_had_the_arguments():
    (edit,) = TO_20
    question = {"message": "Pay 89?", "amount": 89, "fee": 89, "calls": [{"args": edit[0]}]}

    edited = with_edit(question, edit, {"Pay 89?": "Edited."})

    assert edited == {"message": "Edited.", "amount": 20, "fee": 89, "calls": [{"args": edit[1]}]}


def test_the_schema_of_the_call_comes_before_that_in_the_question():
    question = {"responseSchema": {"type": "boolean"}}

    assert schema_for(question, APPROVED) == APPROVED
    assert schema_for(question, None) == {"type": "boolean"}
    assert schema_for({"responseSchema": {"type": "maybe"}}, None) is None
