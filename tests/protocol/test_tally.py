"""The hash of a state key's value, which patches bring up to date."""

from hypothesis import given
from hypothesis import strategies as st

from runwire_protocol import events, patch
from runwire_protocol.tally import tally
from runwire_protocol.view import View
from tests.protocol.strategies import json_values, seeded, states


@seeded(200)
@given(st.lists(st.tuples(states, st.booleans()), max_size=6))
def test_a_view_knows_each_value_that_a_key_has_lost(versions):
    view = View()
    for state, is_snapshot in versions:
        before, delta = view.state, list(patch.diff(view.state, state))

        view.apply(events.state_snapshot(state) if is_snapshot else events.state_delta(delta))

        changed = [k for k in before if k not in state or not patch.same(before[k], state[k])]
        lost = {pair for pair, cursor in view.past_values.items() if cursor == view.cursor}
        assert lost == {(key, tally(key, before[key])) for key in changed}


@seeded(200)
@given(json_values, json_values)
def test_only_equal_values_have_one_tally(one, other):
    assert (tally("key", one) == tally("key", other)) == patch.same(one, other)


def test_a_trip_through_javascript_keeps_a_tally():
    assert tally("key", {"b": [1.0], "a": 2**60 + 1}) == tally("key", {"a": 2.0**60, "b": [1]})


def test_stored_tallies_stay_valid():
    assert tally("a/b", {"rows": [1, None, "é", {}]}) == "d8e1471fa979c745cf571c4a8ea2f8f1"
