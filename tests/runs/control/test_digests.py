"""A large value has the digest that it would have if it were hashed at once."""

import asyncio

import pytest

from runwire.runs.control.digests import digest_of
from runwire_protocol.values import SAFE_CHARS, digest

LONG = 'a"\\\n😀é\u2028' * (SAFE_CHARS // 6)


@pytest.mark.parametrize(
    "value",
    [
        "short",
        LONG,
        [1, [], {"z": LONG, "😀": 2, "\uffff": None, "a": {"b": [LONG, 1.5], 'q"': {}}}],
    ],
    ids=["short", "text", "nested"],
)
def test_the_digest_is_the_same(value):
    assert asyncio.run(digest_of(value)) == digest(value)
