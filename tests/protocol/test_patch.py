"""JSON Patches between two states."""

import copy

from hypothesis import example, given
from hypothesis import strategies as st

from runwire_protocol import patch
from runwire_protocol.values import decode, encode
from tests.protocol.strategies import (
    exactly,
    json_values,
    seeded,
    states,
)


@seeded(200)
@given(states, states)
@example({"a": [1, 0]}, {"a": [True, False]})
@example({"a": {"constructor": 1}}, {"a": {"constructor": 2}})
def test_a_diff_turns_the_old_state_into_the_new(old, new):
    before = exactly(old)

    operations = list(patch.diff(old, new))

    assert exactly(patch.apply(old, decode(encode(operations)))) == exactly(new)
    assert exactly(patch.follow(old, operations)) == exactly(new)
    assert exactly(old) == before
    assert bool(operations) == (before != exactly(new))


@seeded(50)
@given(st.lists(json_values, max_size=4), st.lists(json_values, max_size=3))
def test_a_list_that_grew_costs_only_its_new_items(old, added):
    operations = patch.diff({"items": old}, {"items": copy.deepcopy(old) + added})

    assert [operation["value"] for operation in operations] == added
