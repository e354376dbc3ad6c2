"""Ids, cursors, and events as frames that the stock client can take."""

import re
from collections.abc import Iterable, Iterator
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator

from runwire_protocol import events
from runwire_protocol.event_types import Event
from runwire_protocol.fitting import count_fitting
from runwire_protocol.marks import marks
from runwire_protocol.messages import Message, showable
from runwire_protocol.patch import pointer
from runwire_protocol.values import MAX_FRAME_BYTES, MAX_VALUE_BYTES, SAFE_CHARS, Json, encode

# U+FFFD is what half an emoji becomes, so two different ids could end up the same.
_ID = re.compile(r"[^/\x00-\x1f\x7f-\x9f\ufffd]{1,256}")
_CURSOR = re.compile(r"[0-9]{1,18}")


def is_id(value: str) -> bool:
    return _ID.fullmatch(value) is not None


def check_id(value: str) -> str:
    if not is_id(value):
        raise ValueError("an id has 1 to 256 characters, with no '/' and no control character")
    return value


Id = Annotated[str, AfterValidator(check_id)]


def parse_cursor(text: str) -> int:
    if _CURSOR.fullmatch(text) is None:
        raise ValueError("A cursor is a whole number, 0 or more.")
    return int(text)


class Frame(NamedTuple):
    """An encoded event. One that is not in the log has no cursor."""

    cursor: int | None
    data: bytes

    def sse(self) -> bytes:
        if self.cursor is None:
            return b"data: %b\n\n" % self.data
        return b"id: %d\ndata: %b\n\n" % (self.cursor, self.data)

    @property
    def ends_run(self) -> bool:
        # Every event is built with `type` as its first key.
        return self.data.startswith((b'{"type":"RUN_FINISHED"', b'{"type":"RUN_ERROR"'))


def unlogged(stream: Iterable[Event], position: int | None = None) -> list[Frame]:
    """Frame events that are not in the log. The last carries `position`, to go on from."""
    frames = [Frame(None, line) for event in stream for line in encode_event(event)]
    if frames:
        frames[-1] = Frame(position, frames[-1].data)
    return frames


def encode_event(event: Event) -> list[bytes]:
    """Encode an event: as one line, or as several events if it is too large for one frame."""
    line = encode(event)
    if len(line) <= MAX_FRAME_BYTES:
        return [line]
    return [encode(part) for part in _split(event)]


def _split(event: Event) -> Iterator[Event]:
    """Yield smaller events that fold to the same view. Only a `CUSTOM` event loses anything."""
    match event["type"]:
        case "TEXT_MESSAGE_CONTENT" | "REASONING_MESSAGE_CONTENT" | "TOOL_CALL_ARGS":
            delta = event["delta"]
            for start in range(0, len(delta), SAFE_CHARS):
                yield event | {"delta": delta[start : start + SAFE_CHARS]}
        case "STATE_SNAPSHOT":
            yield events.state_snapshot({})
            yield from _deltas(_additions("", event["snapshot"]))
        case "STATE_DELTA":
            yield from _deltas(part for op in event["delta"] for part in _split_operation(op))
        case "MESSAGES_SNAPSHOT":
            fitting, rest = _divide(event["messages"])
            yield events.messages_snapshot(fitting)
            yield from rest
        case "RUN_STARTED":
            fitting, rest = _divide(event["input"]["messages"])
            yield event | {"input": event["input"] | {"messages": fitting}}
            yield from rest
        case "CUSTOM":
            yield event | {
                "value": _small_fields(event["value"]),
                "metadata": marks(truncated=True),
            }
        case _:
            yield event


def _small_fields(value: Any) -> Json | None:
    """Keep those fields of an object that take no more than an equal share of a frame."""
    if not isinstance(value, dict):
        return None
    room = MAX_VALUE_BYTES // max(len(value), 1)
    return {key: item for key, item in value.items() if len(encode({key: item})) <= room}


def _divide(messages: list[Message]) -> tuple[list[Message], list[Event]]:
    """Give the first messages that fit one frame, and events that stream the others."""
    count = count_fitting(messages)
    rest: list[Event] = []
    for message in messages[count:]:
        # A tool's result is one event, so it can only be shortened. Text and arguments stream.
        shown = showable(message) if message["role"] == "tool" else message
        for event in events.stream_message(shown):
            rest += _split(event) if "delta" in event else [event]
    return messages[:count], rest


def _split_operation(op: Json) -> Iterator[Json]:
    """A value that is too large is set empty, and then filled item by item."""
    value = op.get("value")
    if isinstance(value, dict | list) and len(encode(op)) > MAX_VALUE_BYTES:
        yield op | {"value": type(value)()}
        yield from _additions(op["path"], value)
    else:
        yield op


def _additions(path: str, value: Json | list[Any]) -> Iterator[Json]:
    items = value.items() if isinstance(value, dict) else enumerate(value)
    for key, item in items:
        yield from _split_operation({"op": "add", "path": pointer(path, key), "value": item})


def _deltas(ops: Iterable[Json]) -> Iterator[Event]:
    """Pack patch operations into as few events as will carry them."""
    batch: list[Json] = []
    size = 0
    for op in ops:
        cost = len(encode(op)) + 1
        if batch and size + cost > MAX_VALUE_BYTES:
            yield events.state_delta(batch)
            batch, size = [], 0
        batch.append(op)
        size += cost
    yield events.state_delta(batch)
