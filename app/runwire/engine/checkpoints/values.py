"""A graph's values, on their way to and from a thread's pieces."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from langgraph.checkpoint.serde.base import SerializerProtocol

from runwire.engine.record.log import Log
from runwire.engine.serde import Typed, load
from runwire.store import pieces
from runwire.store.database import Queries
from runwire.store.parts import PieceRow


class Value(NamedTuple):
    """The serializer's name for an encoding, and the encoded bytes as `pieces` has packed them."""

    kind: str
    head: bytes
    keys: bytes
    tail: bytes


def keys_of(values: Iterable[Value]) -> bytes:
    return b"".join([value.keys for value in values])


class Values:
    def __init__(self, db: Queries, thread_id: str) -> None:
        self._db, self._thread_id = db, thread_id
        # Retention leaves a thread alone while it has a run, so these stay stored.
        self._stored: set[bytes] = set()

    def cut(self, encoded: Typed) -> tuple[Value, dict[bytes, bytes]]:
        """Take all of a value, for any part may have changed in place, and give what is new."""
        kind, data = encoded
        new = {}

        def keep(key: bytes, piece: bytes) -> None:
            if key not in self._stored:
                new[key] = piece

        return Value(kind, *pieces.pack(data, keep)), new

    def write(self, new: Mapping[bytes, bytes], log: Log) -> None:
        self._stored.update(new)
        for key, data in new.items():
            log.write(PieceRow(key.hex(), data))

    async def load(self, serde: SerializerProtocol, values: Sequence[Value]) -> list[Any]:
        found = await pieces.read(self._db, self._thread_id, keys_of(values))
        self._stored.update(found)
        return [
            load(serde, (kind, pieces.unpack(pieces.Packed(*packed), found)))
            for kind, *packed in values
        ]
