"""Any Python value becomes strict JSON."""

from hypothesis import example, given

from runwire_protocol import events
from runwire_protocol.values import to_json
from tests.protocol.strategies import (
    exactly,
    json_values,
    over_the_wire,
    python_values,
    seeded,
)


@seeded(300)
@given(python_values)
@example(2**1024 - 1)
def test_any_value_becomes_strict_json_on_one_line(value):
    converted = to_json(value)

    (frame,) = over_the_wire([events.state_snapshot({"value": converted})])

    assert frame.event["snapshot"]["value"] == converted
    assert len(frame.raw.decode().rstrip("\n").splitlines()) == 1


@seeded(100)
@given(json_values)
def test_json_stays_as_it_is(value):
    assert exactly(to_json(value)) == exactly(value)


def test_an_iterator_is_not_used_up():
    numbers = iter([1, 2])

    to_json({"numbers": numbers})

    assert list(numbers) == [1, 2]
