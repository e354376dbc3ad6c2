"""Bodies, of which no field is passed over."""

import pytest

from runwire.dialects.langgraph.errors import Body
from runwire.errors import Refusal


class Inner(Body):
    depth: int = 1


class Outer(Body):
    limit: int = 10
    until: str | None = None
    inner: Inner = Inner()


@pytest.mark.parametrize(
    ("given", "code", "named"),
    [
        ({"colour": "red"}, "not_served", "`colour`"),
        ({"inner": {"colour": False}}, "not_served", "`inner.colour`"),
        ({"limit": "many"}, "invalid_request", "limit"),
        ([], "invalid_request", "valid dictionary"),
    ],
)
def test_a_field_that_is_not_taken_is_named(given, code, named):
    with pytest.raises(Refusal, match=named) as raised:
        Outer.parse(given)
    assert (raised.value.status, raised.value.code) == (422, code)


def test_null_is_unset_unless_it_is_the_default():
    body = Outer.parse({"colour": None, "limit": None, "until": None})
    assert (body.limit, body.model_fields_set) == (10, {"until"})
