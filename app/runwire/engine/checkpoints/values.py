"""A graph's values, on their way to and from a thread's pieces."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Self

from langgraph.checkpoint.serde.base import SerializerProtocol

from runwire.engine.record.log import Log
from runwire.engine.serde import Typed, load
from runwire.store import pieces
from runwire.store.database import Queries
from runwire.store.parts import PieceRow
from runwire.store.pieces import Loose


class Value(NamedTuple):
    """The serializer's name for an encoding, and the encoded bytes as `pieces` has packed them."""

    kind: str
    head: bytes
    keys: bytes
    tail: bytes


class Loaded(NamedTuple):
    value: Any
    size: int
    loose: Loose


def keys_of(values: Iterable[Value]) -> bytes:
    return b"".join([value.keys for value in values])


class Cutting:
    """An encoded value that is being cut: `head`, all that `loose` stands for, and then `rest`."""

    def __init__(
        self, kind: str, head: bytes, loose: Loose, rest: memoryview, stored: set[bytes]
    ) -> None:
        self._kind, self._head, self._rest, self._stored = kind, head, rest, stored
        self._loose = loose
        self._new: dict[bytes, bytes] = {}
        """The pieces that the thread lacked."""
        self.on_written: Callable[[Loose], None] = lambda _: None

    @classmethod
    def of(cls, encoded: Typed, stored: set[bytes]) -> Self:
        kind, data = encoded
        head, rest = data[: pieces.HEAD_BYTES], memoryview(data)[pieces.HEAD_BYTES :]
        return cls(kind, head, Loose(), rest, stored)

    async def in_slices(self) -> Self:
        """Cut all but the last slice, and let other runs go on after each. Most have only one."""
        while len(self._rest) > pieces.SLICE_BYTES:
            self._cut(pieces.SLICE_BYTES)
            await asyncio.sleep(0)
        return self

    def finish(self) -> Value:
        self._cut(len(self._rest))
        self._rest = memoryview(b"")
        return Value(self._kind, self._head, self._loose.keys, self._loose.tail)

    def count_new_bytes(self) -> int:
        return sum([len(piece) for key, piece in self._new.items() if key not in self._stored])

    def write(self, log: Log) -> None:
        """Add the new pieces of the finished value to the log's next commit."""
        for key, piece in self._new.items():
            if key not in self._stored:
                self._stored.add(key)
                log.write(PieceRow(key.hex(), piece))
        self.on_written(self._loose)

    def _cut(self, size: int) -> None:
        self._loose = pieces.extend(self._loose, self._rest[:size], self._keep)
        self._rest = self._rest[size:]

    def _keep(self, key: bytes, piece: bytes) -> None:
        if key not in self._stored:
            self._new[key] = piece


class Values:
    def __init__(self, db: Queries, thread_id: str) -> None:
        self._db, self._thread_id = db, thread_id
        # Retention leaves a thread alone while it has a run, so these stay stored.
        self.stored: set[bytes] = set()

    async def load(self, serde: SerializerProtocol, values: Sequence[Value]) -> list[Loaded]:
        found = await pieces.read(self._db, self._thread_id, keys_of(values))
        self.stored.update(found)
        packed = [pieces.Packed(*value[1:]) for value in values]
        ends = [pieces.loose(one, found) for one in packed]
        encoded = [pieces.unpack(one, found) for one in packed]
        del found  # Loading makes two more copies.
        return [
            Loaded(load(serde, (value.kind, data)), len(data), loose)
            for value, data, loose in zip(values, encoded, ends, strict=True)
        ]
