"""A hash of a state key's value that a patch can bring up to date, at the cost of the patch alone.

It is the sum of a hash of each part of the value with its path. Stored data relies on it. Like
`digest`, it is the same after a trip through JavaScript.
"""

import hashlib
from collections.abc import Sequence
from typing import Any

from jsonpointer import JsonPointer, resolve_pointer

from runwire_protocol.patch import pointer, same
from runwire_protocol.values import Json, encode

_BYTES = 16


def tally(key: str, value: Any) -> str:
    return _text(_sum(pointer("", key), value))


class Tallies:
    """Those of one state, as it changes. A key has none until it first loses a value."""

    def __init__(self) -> None:
        self._sums: dict[str, int] = {}

    def lost_by(self, state: Json, patch: Sequence[Json]) -> dict[str, str]:
        """Give the tally of each value that a patch takes from `state`. `diff` has made it."""
        lost = {}
        for operation in patch:
            path = operation["path"]
            if not path:
                self._sums.clear()
                new = operation["value"]
                changed = [key for key in state if key not in new or not same(state[key], new[key])]
                return {key: tally(key, state[key]) for key in changed}
            key = JsonPointer(path).parts[0]
            if key not in state:
                continue
            if key not in lost:
                if key not in self._sums:
                    self._sums[key] = _sum(pointer("", key), state[key])
                lost[key] = _text(self._sums[key])
            if operation["op"] != "add":
                self._sums[key] -= _sum(path, resolve_pointer(state, path, None))
            if "value" in operation:
                self._sums[key] += _sum(path, operation["value"])
            elif path == pointer("", key):
                del self._sums[key]
        return lost


def _sum(path: str, value: Any) -> int:
    total = 0
    if isinstance(value, dict):
        total = sum([_sum(pointer(path, key), item) for key, item in value.items()])
        value = {}
    elif isinstance(value, list):
        total = sum([_sum(f"{path}/{index}", item) for index, item in enumerate(value)])
        value = []
    elif type(value) is int:
        value = float(value)
    hashed = hashlib.blake2b(encode([path, value]), digest_size=_BYTES)
    return total + int.from_bytes(hashed.digest())


def _text(total: int) -> str:
    return (total % (1 << 8 * _BYTES)).to_bytes(_BYTES).hex()
