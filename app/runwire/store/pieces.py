"""Byte strings that share their parts, so that a value which grows is stored only once.

The format, which stored data relies on:

- A string is `head + expand(keys) + tail`. The head, the keys and the tail stay in its own row.
- A key is 16 bytes: `L` or `G`, then the first 15 of the SHA-256 of the piece's data.
- A leaf (`L`) expands to its data. A group (`G`) holds keys, and expands to what they do.
- Pieces belong to one thread, and never change.

Where a string is cut is no part of the format. Cuts follow the content, so an edit, an insertion
or a copy inside another value changes only the pieces around it, whatever the bytes stand for.
"""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from itertools import count
from typing import NamedTuple, TypeAlias

from runwire.store import bulk
from runwire.store.database import Queries

KEY_BYTES = 16
LEAF, GROUP = b"L", b"G"

# A list's length comes first, and would give it a new first leaf with every item.
HEAD_BYTES = 8
SLICE_BYTES = 256 * 1024
"""So much is cut in about a millisecond."""
_MIN_LEAF_BYTES, _MAX_LEAF_BYTES = 1024, 8192
_MAX_GROUP_KEYS = 64
_KEYS_AT_ONCE = bulk.LARGE_BYTES // _MAX_LEAF_BYTES
# Each byte stands for one of four symbols, so a run of five turns up once in 1,024 bytes of varied
# data. `translate` and `find` thus do the work of a rolling hash, at the speed of C.
SYMBOLS = bytes(hashlib.sha256(bytes([byte])).digest()[0] % 4 for byte in range(256))
_CUT = bytes([0, 1, 2, 1, 3])

Keep: TypeAlias = Callable[[bytes, bytes], None]


class Packed(NamedTuple):
    head: bytes
    keys: bytes
    tail: bytes


class Loose(NamedTuple):
    """What is left over at the end of each level, so that appending leaves no piece unused."""

    levels: tuple[bytes, ...] = ()
    """The keys of leaves, then those of groups of leaves, and so on."""
    tail: bytes = b""

    @property
    def keys(self) -> bytes:
        return b"".join(reversed(self.levels))


def extend(start: Loose, more: memoryview, keep: Keep) -> Loose:
    """Go on cutting a string, and call `keep` with the key and data of each piece.

    In how many parts the string comes makes no difference.
    """
    levels, tail = [*start.levels], start.tail
    for offset in range(0, len(more), SLICE_BYTES):
        data, at = tail + more[offset : offset + SLICE_BYTES], 0
        for end in _cuts(data):
            _add_leaf(levels, data[at:end], keep)
            at = end
        tail = data[at:]
    return Loose(tuple(levels), tail)


def _add_leaf(levels: list[bytes], piece: bytes, keep: Keep) -> None:
    for depth in count():
        key = key_of(GROUP if depth else LEAF, piece)
        keep(key, piece)
        if depth == len(levels):
            levels.append(b"")
        piece = levels[depth] = levels[depth] + key
        members = len(piece) // KEY_BYTES
        if members < _MAX_GROUP_KEYS and (members == 1 or key[-1] >= 16):
            return
        levels[depth] = b""


def _cuts(data: bytes) -> Iterator[int]:
    if len(data) < _MIN_LEAF_BYTES:
        return
    symbols, at = data.translate(SYMBOLS), 0
    while True:
        found = symbols.find(_CUT, at + _MIN_LEAF_BYTES, at + _MAX_LEAF_BYTES)
        at = found if found >= 0 else at + _MAX_LEAF_BYTES
        if at > len(data):
            return
        yield at


def loose(packed: Packed, pieces: Mapping[bytes, bytes]) -> Loose:
    """Give the point from which `extend` goes on with a stored string."""
    levels: list[bytes] = []
    for key in reversed(split(packed.keys)):
        depth, first = 0, key
        while first.startswith(GROUP):
            depth, first = depth + 1, pieces[first][:KEY_BYTES]
        levels += [b""] * (depth + 1 - len(levels))
        levels[-1] = key + levels[-1]
    return Loose(tuple(levels), packed.tail)


def unpack(packed: Packed, pieces: Mapping[bytes, bytes]) -> bytes:
    return b"".join([packed.head, *_leaves(packed.keys, pieces), packed.tail])


def _leaves(keys: bytes, pieces: Mapping[bytes, bytes]) -> Iterator[bytes]:
    for key in split(keys):
        if key.startswith(GROUP):
            yield from _leaves(pieces[key], pieces)
        else:
            yield pieces[key]


def key_of(kind: bytes, data: bytes | memoryview) -> bytes:
    return kind + hashlib.sha256(data).digest()[: KEY_BYTES - 1]


def split(keys: bytes) -> list[bytes]:
    return [keys[start : start + KEY_BYTES] for start in range(0, len(keys), KEY_BYTES)]


async def read(
    db: Queries, thread_id: str, keys: bytes, kinds: tuple[bytes, ...] = (LEAF, GROUP)
) -> dict[bytes, bytes]:
    """Give the pieces of those kinds that have these keys or lie below them, a level at a time."""
    found: dict[bytes, bytes] = {}
    while True:
        wanted = list({key for key in split(keys) if key.startswith(kinds) and key not in found})
        if not wanted:
            return found
        for start in range(0, len(wanted), _KEYS_AT_ONCE):
            rows = await db.fetch(
                """
                select x.key,
                    (select data from runwire.pieces where thread_id = %(thread)s and key = x.key)
                from unnest((select %(keys)b::bytea[])) as x(key) -- As a subquery, it has one plan.
                """,
                {"thread": thread_id, "keys": wanted[start : start + _KEYS_AT_ONCE]},
            )
            found |= {row["key"]: row["data"] for row in rows}
        keys = b"".join([found[key] for key in wanted if key.startswith(GROUP)])
