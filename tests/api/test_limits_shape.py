"""The shape of JSON is judged alike wherever its chunks end."""

import json

import pytest

from runwire.api.limits import Shape
from runwire.errors import Refusal
from runwire.settings import Settings

BODY = json.dumps([["\\", '\\"[[[,,,', '"{', "\n[\\\\"], [[1, 2]]]).encode()


def verdict(size, values, depth):
    shape = Shape(Settings(max_json_values=values, max_json_depth=depth))
    for start in range(0, len(BODY), size):
        shape.add(BODY[start : start + size])
    try:
        shape.check()
    except Refusal as refusal:
        return refusal.code
    return None


@pytest.mark.parametrize(
    ("values", "depth", "code"), [(5, 3, None), (4, 3, "json_too_large"), (5, 2, "json_too_deep")]
)
def test_chunks_of_any_size(values, depth, code):
    assert {verdict(size, values, depth) for size in (1, 2, 3, 5, 7, len(BODY))} == {code}
