"""Storing the events that restate a thread, so that each costs only what it changes.

A snapshot has the whole transcript or state, and a run's last event all open interrupts. The stock
client needs them whole. So a long line of such a type is cut into pieces, which its thread stores
once, and is put together again as it is read. The format, which stored data relies on:

- In its row, the line is `@` and the key of its root in hex. Any other line starts with `{`.
- Keys, leaves and groups are those of `runwire.store.pieces`. Where a line is cut is no part of it.

Invariant: a line's pieces commit with its row, and go only once no row leads to them. A stored
group has all its leaves, since groups are deleted first.
"""

import asyncio
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from runwire.store import bulk, pieces
from runwire.store.database import Queries
from runwire.store.pieces import GROUP, KEY_BYTES, LEAF

_LONG_BYTES = 2048
_LISTS = (
    b'{"type":"MESSAGES_SNAPSHOT"',
    b'{"type":"RUN_FINISHED"',
    b'{"type":"CUSTOM","name":"runwire.waiting"',
)
_STATE = b'{"type":"STATE_SNAPSHOT"'
# A state that is too large for one frame is restated by deltas that each nearly fill one.
_STATE_PART, _STATE_PART_BYTES = b'{"type":"STATE_DELTA"', 2**20
_STAND_IN = b"@"

_ITEM = b'{"id":"'
"""How a message or an interrupt starts."""
_MIN_ITEM_BYTES, _MIN_LEAF_BYTES, _MAX_LEAF_BYTES = 128, 2048, 8192
_CUTS = [bytes([0, 1, 2, 1, 3][:length]) for length in (5, 4, 3)]
"""As in `pieces`. Text that keeps repeating itself may have only the shorter ones."""
_MIN_GROUP_KEYS, _MAX_GROUP_KEYS = 4, 32
"""Groups are small, since a change stores one anew on each level."""

_LEAVES_AT_A_STRETCH = 512
_KEYS_AT_ONCE = bulk.LARGE_BYTES // _MAX_LEAF_BYTES
_FEW_BYTES = 16 * 1024
"""To send so much again costs less than to ask whether it is stored."""


class Packed(NamedTuple):
    """The columns of a row of events."""

    lines: bytes
    roots: bytes | None = None
    size: int | None = None


def is_shared(lines: bytes) -> bool:
    """Tell whether any of these lines is stored as pieces."""
    return any(_shared_in(lines))


def _shared_in(lines: bytes) -> Iterator[tuple[int, int]]:
    """Yield the start and the end of each line that is stored as pieces."""
    start = 0
    while len(lines) - start > _LONG_BYTES:
        end = lines.rfind(b"\n", start, start + _LONG_BYTES + 1)
        if end < 0:
            end = lines.find(b"\n", start)
            end = len(lines) if end < 0 else end
            is_part = lines.startswith(_STATE_PART, start) and end - start > _STATE_PART_BYTES
            if is_part or lines.startswith((*_LISTS, _STATE), start):
                yield start, end
        start = end + 1


class Packer:
    """It packs rows of one thread that are to commit together, and gathers their pieces."""

    def __init__(self, thread_id: str) -> None:
        self._thread_id = thread_id
        self._leaves: dict[bytes, memoryview] = {}
        self._groups: dict[bytes, bytes] = {}

    async def pack(self, lines: bytes) -> Packed:
        stored, roots, at = [], [], 0
        for start, end in _shared_in(lines):
            root = self._add_groups(await self._add_leaves(lines[start:end]))
            stored += [lines[at:start], _STAND_IN, root.hex().encode()]
            roots.append(root)
            at = end
        if not roots:
            return Packed(lines)
        return Packed(b"".join([*stored, lines[at:]]), b"".join(roots), len(lines))

    async def _add_leaves(self, line: bytes) -> list[bytes]:
        keys, start, whole = [], 0, memoryview(line)
        for end in _cuts(line):
            leaf, start = whole[start:end], end
            key = pieces.key_of(LEAF, leaf)
            self._leaves[key] = leaf
            keys.append(key)
            if len(keys) % _LEAVES_AT_A_STRETCH == 0:
                await asyncio.sleep(0)
        return keys

    def _add_groups(self, level: list[bytes]) -> bytes:
        """Group the keys until one is left, and give that. Even a single leaf gets a group."""
        while True:
            groups = [(pieces.key_of(GROUP, members), members) for members in _grouped(level)]
            self._groups.update(groups)
            level = [key for key, _ in groups]
            if len(level) == 1:
                return level[0]

    async def new_pieces(self, db: Queries) -> dict[bytes, bytes]:
        """Give all the pieces that the thread lacks, and perhaps a few that it has."""
        lacking: Iterable[bytes] = self._groups
        if sum(map(len, self._leaves.values())) > _FEW_BYTES:
            lacking = await _lacking(db, self._thread_id, self._groups)
        groups = {key: self._groups[key] for key in lacking}
        members = pieces.split(b"".join(groups.values()))
        return groups | {key: bytes(self._leaves[key]) for key in members if key in self._leaves}

    async def freed_pieces(self, db: Queries, replaced: Collection[int]) -> list[bytes]:
        """Give the pieces to delete if these rows replace those that end at the given cursors."""
        left = await unused(db, self._thread_id, replaced)
        return [key for key in left if key not in self._leaves and key not in self._groups]


def _cuts(line: bytes) -> Iterator[int]:
    """Cut a list between its items, and any long stretch without one where its content says."""
    has_items, symbols, at = line.startswith(_LISTS), b"", 0
    while at < len(line):
        most = at + _MAX_LEAF_BYTES
        found = line.find(_ITEM, at + _MIN_ITEM_BYTES, most) if has_items else -1
        if found < 0 and most < len(line):
            symbols = symbols or line.translate(pieces.SYMBOLS)
            for cut in _CUTS:
                if (found := symbols.find(cut, at + _MIN_LEAF_BYTES, most)) >= 0:
                    break
        at = found if found >= 0 else min(most, len(line))
        yield at


def _grouped(keys: list[bytes]) -> Iterator[bytes]:
    members = []
    for key in keys:
        members.append(key)
        if (key[-1] < 48 and len(members) >= _MIN_GROUP_KEYS) or len(members) == _MAX_GROUP_KEYS:
            yield b"".join(members)
            members = []
    if members:
        yield b"".join(members)


async def _lacking(db: Queries, thread_id: str, keys: Iterable[bytes]) -> list[bytes]:
    [row] = await db.fetch(
        f"""
        select string_agg(x.key, '') as keys from (
            select substring(%(keys)b::bytea from start for {KEY_BYTES}) as key
            from generate_series(1, length(%(keys)b::bytea), {KEY_BYTES}) start
        ) x
        where (select true from runwire.line_pieces where thread_id = %(thread)s and key = x.key)
            is null
        """,
        {"thread": thread_id, "keys": b"".join(keys)},
    )
    return pieces.split(row["keys"] or b"")


class PieceGone(Exception):
    """Since its row was read, a line has been blanked or pruned, or its thread deleted."""


def unpack(lines: bytes, found: Mapping[bytes, bytes]) -> bytes:
    """Give a row's lines as they were written, from what `read` has found under its roots."""

    def whole(line: bytes) -> bytes:
        if not line.startswith(_STAND_IN):
            return line
        return pieces.unpack(pieces.Packed(b"", bytes.fromhex(line[1:].decode()), b""), found)

    return b"\n".join(map(whole, lines.split(b"\n")))


async def read(
    db: Queries, thread_id: str, keys: bytes, kinds: tuple[bytes, ...] = (LEAF, GROUP)
) -> dict[bytes, bytes]:
    """Give the pieces of those kinds that have these keys or lie below them, a level at a time."""
    found: dict[bytes, bytes] = {}
    while wanted := [key for key in set(pieces.split(keys)) - found.keys() if key[:1] in kinds]:
        for start in range(0, len(wanted), _KEYS_AT_ONCE):
            some = wanted[start : start + _KEYS_AT_ONCE]
            [row] = await db.fetch(
                """
                select array(
                    select (select data from runwire.line_pieces
                        where thread_id = %(thread)s and key = x.key)
                    from unnest(%(keys)b::bytea[]) with ordinality as x(key, n) order by n
                ) as data
                """,
                {"thread": thread_id, "keys": some},
            )
            if None in row["data"]:
                raise PieceGone
            found.update(zip(some, row["data"], strict=True))
        keys = b"".join([found[key] for key in wanted if key.startswith(GROUP)])
    return found


async def unused(db: Queries, thread_id: str, but: Collection[int] = ()) -> list[bytes]:
    """Give the pieces that no row leads to, groups first.

    Only the thread's writer may ask, or whoever has the lock of an idle thread. The rows that end
    at the cursors in `but` do not count.
    """
    [row] = await db.fetch(
        """
        select (select string_agg(key, '') from runwire.line_pieces where thread_id = %(id)s)
                as stored,
            (select string_agg(roots, '') from runwire.events
                where thread_id = %(id)s and last_cursor <> all(%(but)s::bigint[])) as roots
        """,
        {"id": thread_id, "but": list(but)},
    )
    roots = row["roots"] or b""
    groups = await read(db, thread_id, roots, (GROUP,))
    used = pieces.split(b"".join([roots, *groups.values()]))
    return sorted(set(pieces.split(row["stored"] or b"")).difference(used))


async def delete(db: Queries, thread_id: str, keys: Sequence[bytes]) -> None:
    await db.fetch(
        "delete from runwire.line_pieces where thread_id = %(id)s and key = any(%(keys)b::bytea[])",
        {"id": thread_id, "keys": keys},
    )
