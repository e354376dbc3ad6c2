"""Encoding only the messages that a step has added to a history.

Invariant: the bytes are those of the whole list, as the serialiser would encode it now. A node may
change any message in place, so each is compared with a copy, which costs far less than encoding it.
"""

import contextlib
import hashlib
from bisect import bisect_right
from itertools import compress, count
from operator import attrgetter, ne
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage
from langgraph.checkpoint.serde.base import SerializerProtocol

from runwire.engine.checkpoints.values import Cutting, Loaded, Value
from runwire.engine.internals.serialisers import LIST_KIND, list_header
from runwire.engine.serde import check_size, dump_channel, place_of
from runwire.store.pieces import HEAD_BYTES, Loose
from runwire_protocol.values import MAX_DEPTH

_fields = attrgetter("__class__", "__dict__", "__pydantic_extra__")


def is_history(value: Any) -> bool:
    """Only of LangChain's own messages is it known that their fields are all that is stored."""
    return type(value) is list and bool(value) and all(map(_is_stock, set(map(type, value))))


def _is_stock(kind: type) -> bool:
    return issubclass(kind, BaseMessage) and kind.__module__.startswith("langchain_core.messages.")


class _Mark(NamedTuple):
    """The encoding of the first messages, without the list's header."""

    messages: int = 0
    size: int = 0
    lead: bytes = b""
    """Its first bytes, which are in a value's head."""
    loose: Loose = Loose()


class StoredHistory:
    """One channel's, as it was last stored."""

    def __init__(self, serde: SerializerProtocol, channel: str, stored: set[bytes]) -> None:
        self._serde, self._channel, self._stored = serde, channel, stored
        self._copies: list[tuple[Any, ...]] = []
        self._marks = [_Mark()]

    def start_from(self, value: Value, loaded: Loaded) -> None:
        if value.kind == LIST_KIND:
            messages, skipped = loaded.value, len(list_header(len(loaded.value)))
            mark = _Mark(len(messages), loaded.size - skipped, value.head[skipped:], loaded.loose)
            self._copies, self._marks = self._copies_of(messages), [_Mark(), mark]

    def cut(self, messages: list[BaseMessage]) -> Cutting:
        unchanged = self._count_unchanged(messages)
        marks = self._marks[: bisect_right(self._marks, unchanged, key=attrgetter("messages"))]
        start = marks[-1]
        added = messages[start.messages :]
        kind, data = dump_channel(self._serde, added, self._channel)
        if kind != LIST_KIND:  # The graph has its own serialiser, or one that falls back on pickle.
            if start.messages:
                kind, data = dump_channel(self._serde, messages, self._channel)
            return Cutting.of((kind, data), self._stored)
        rest, header = memoryview(data)[len(list_header(len(added))) :], list_header(len(messages))
        end = _Mark(len(messages), start.size + len(rest), start.lead)
        check_size(len(header) + end.size, place_of(self._channel))
        if not start.messages:
            lead = bytes(rest[: HEAD_BYTES - len(header)])
            end, rest = end._replace(lead=lead), rest[len(lead) :]
        copies = self._copies[:unchanged] + self._copies_of(messages[unchanged:])

        def remember(loose: Loose) -> None:
            """Both change together, since parallel calls of a subgraph may share its namespace."""
            self._copies = copies
            self._marks = [*marks, end._replace(loose=loose)] if added else marks

        cutting = Cutting(kind, header + end.lead, start.loose, rest, self._stored)
        cutting.on_written = remember
        return cutting

    def _count_unchanged(self, messages: list[BaseMessage]) -> int:
        with contextlib.suppress(Exception):  # An array's `==` gives no truth value.
            changed = compress(count(), map(ne, self._copies, map(_fields, messages)))
            return next(changed, min(len(self._copies), len(messages)))
        return 0

    def _copies_of(self, messages: list[BaseMessage]) -> list[tuple[Any, ...]]:
        return [
            (kind, self._copy(fields), self._copy(extra))
            for kind, fields, extra in map(_fields, messages)
        ]

    def _copy(self, value: Any, depth: int = 0) -> Any:
        """Give something that equals only what would be stored as this value is now."""
        kind = type(value)
        if kind is str or value is None:
            return value
        if kind is dict and depth < MAX_DEPTH:
            return {key: self._copy(item, depth + 1) for key, item in value.items()}
        if kind is list and depth < MAX_DEPTH:
            return [self._copy(item, depth + 1) for item in value]
        return (
            _Exactly(value) if kind in (int, float, bool, bytes) else _Encoded(self._serde, value)
        )


class _Exactly:
    """In Python, `1`, `1.0` and `True` are equal."""

    __slots__ = ("_value",)
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, value: object) -> None:
        self._value = value

    def __eq__(self, other: object) -> bool:
        return other is self._value


class _Encoded:
    """It stands for any other object, such as a tool's artifact."""

    __hash__ = None  # type: ignore[assignment]

    def __init__(self, serde: SerializerProtocol, value: object) -> None:
        self._serde = serde
        self._digest = self._digest_of(value)

    def __eq__(self, other: object) -> bool:
        return self._digest is not None and self._digest == self._digest_of(other)

    def _digest_of(self, value: object) -> bytes | None:
        with contextlib.suppress(Exception):
            kind, data = self._serde.dumps_typed([value])
            return kind.encode() + hashlib.sha256(data).digest()
        return None
