"""Cutting byte strings into shared pieces."""

import hashlib
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runwire.store.pieces import HEAD_BYTES, Loose, Packed, extend, loose, unpack

NOISE = random.Random(0).randbytes(1_000_000)


def pack(data, keep):
    rest = extend(Loose(), memoryview(data)[HEAD_BYTES:], keep)
    return Packed(data[:HEAD_BYTES], rest.keys, rest.tail)


def added_bytes(data, pieces):
    before = sum(map(len, pieces.values()))
    packed = pack(data, pieces.__setitem__)
    assert unpack(packed, pieces) == data
    return sum(map(len, [*pieces.values(), *packed])) - before


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.binary(max_size=12), st.integers(0, 9000)), max_size=8))
def test_any_string_comes_back_as_it_was(runs):
    pieces, data = {}, b"".join(part * times + NOISE[:times] for part, times in runs)

    assert unpack(pack(data, pieces.__setitem__), pieces) == data


@pytest.mark.parametrize(
    "changed",
    [
        b"new" + NOISE[3:] + b"more",
        NOISE[70_001:],
        NOISE[:500_000] + b"inserted" + NOISE[500_000:],
        b"around" + NOISE + NOISE,
    ],
    ids=["appended", "trimmed", "edited", "wrapped"],
)
def test_a_change_to_a_megabyte_adds_a_few_kilobytes(changed):
    pieces = {}
    added_bytes(NOISE, pieces)

    assert added_bytes(changed, pieces) < 25_000


def test_a_string_that_only_repeats_itself_is_cut_too():
    assert added_bytes(bytes(5_000_000), {}) < 25_000


def test_the_stored_format_stays_readable():
    def key(kind, data):
        return kind + hashlib.sha256(data).digest()[:15]

    one, two = key(b"L", b"one "), key(b"L", b"two ")
    pieces = {one: b"one ", two: b"two ", key(b"G", one + two): one + two}

    packed = Packed(b"head ", key(b"G", one + two) + one, b"tail")

    assert unpack(packed, pieces) == b"head one two one tail"


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.lists(st.integers(HEAD_BYTES, len(NOISE)), min_size=1, max_size=5))
def test_a_stored_string_is_extended_to_what_packing_it_whole_gives(ends):
    pieces, (at, *later) = {}, [*sorted(ends), len(NOISE)]
    packed = pack(NOISE[:at], pieces.__setitem__)

    for end in later:
        rest = extend(loose(packed, pieces), memoryview(NOISE)[at:end], pieces.__setitem__)
        packed, at = Packed(packed.head, rest.keys, rest.tail), end

    assert packed == pack(NOISE, lambda key, piece: None)
    assert unpack(packed, pieces) == NOISE
