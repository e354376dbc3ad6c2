"""Adding A2UI's surfaces to the frames of an answer, each beside the result that it comes from.

Invariant: no cursor stands between a surface and the frames that it is made from. So a reader
that resumes has had the surface, or gets all of those frames again.
"""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence

from runwire.runs.reading.streams import Stream
from runwire_protocol import a2ui, events
from runwire_protocol.frames import Frame
from runwire_protocol.frontend import Frontend
from runwire_protocol.messages import FunctionCall, Message, ToolCall, calls_of, tool_result
from runwire_protocol.values import MAX_FRAME_BYTES, decode, encode

HAS_CATALOG = "a2uiCatalogAvailable"
"""The key of `forwardedProps` by which a page says that it draws surfaces."""

_PROPS = (HAS_CATALOG, a2ui.INJECTS, "a2uiAction")
_SNAPSHOT = b'{"type":"MESSAGES_SNAPSHOT"'
_OF_A_CALL = b'{"type":"TOOL_CALL_'


def are_used(frontend: Frontend) -> bool:
    props, entries = frontend.get("forwardedProps", {}), frontend.get("context", ())
    has_schema = any(entry["description"].startswith(a2ui.SCHEMA_ENTRY) for entry in entries)
    return has_schema or any(key in props for key in _PROPS)


def drawn(stream: Stream, frontend: Frontend, held: Sequence[Message] = ()) -> Stream:
    """Add all surfaces, for a page that holds these messages."""
    return _mapped(stream, _Surfaces(frontend, held).all_in)


def restated(stream: Stream, frontend: Frontend) -> Stream:
    """Add those that the middleware misses: it draws what streams, but not what is restated."""
    return _mapped(stream, _Surfaces(frontend, ()).restated_in)


async def _mapped(stream: Stream, change: Callable[[list[Frame]], Iterable[Frame]]) -> Stream:
    async with contextlib.aclosing(stream):
        async for frames in stream:
            yield list(change(frames))


class _Surfaces:
    def __init__(self, frontend: Frontend, held: Sequence[Message]) -> None:
        self._catalog = a2ui.catalog_of(frontend)
        self._tools = {a2ui.RENDER_TOOL, a2ui.injected_tool(frontend)}
        self._calls = _calls_in(held)
        self._drawing: set[str] = set()
        """The calls of the render tool that have streamed, and await their results."""
        self._is_in_use = bool(held) or are_used(frontend)
        """Until it is, only frames that mention A2UI are read."""

    def all_in(self, frames: list[Frame]) -> Iterator[Frame]:
        for frame in self._with_surfaces(frames):
            if self._drawing and frame.ends_run:
                self._drawing.clear()
            yield Frame(None, frame.data) if self._drawing else frame

    def _with_surfaces(self, frames: list[Frame]) -> Iterator[Frame]:
        for frame in frames:
            if frame.data.startswith(_SNAPSHOT):
                yield from self._in_snapshot(frame)
                continue
            if frame.data.startswith(_OF_A_CALL) and (surface := self._follow_call(frame)):
                yield from _frames_of([surface])
            yield frame

    def restated_in(self, frames: list[Frame]) -> Iterator[Frame]:
        # A restatement's last frame has a cursor.
        is_restatement = bool(frames) and frames[0].cursor is None
        for frame in frames:
            if frame.data.startswith(_SNAPSHOT) and (is_restatement or frame.cursor is None):
                yield from self._in_snapshot(frame)
            else:
                yield frame

    def _follow_call(self, frame: Frame) -> Message | None:
        if not (self._is_in_use or b"a2ui" in frame.data):
            return None
        self._is_in_use, event = True, decode(frame.data)
        call_id = event["toolCallId"]
        match event["type"]:
            case "TOOL_CALL_START" if event["toolCallName"] in self._tools:
                function: FunctionCall = {"name": event["toolCallName"], "arguments": ""}
                self._drawing.add(call_id)
                self._calls[call_id] = {"id": call_id, "type": "function", "function": function}
            case "TOOL_CALL_START":
                self._calls.pop(call_id, None)
            case "TOOL_CALL_ARGS" if call_id in self._calls:
                self._calls[call_id]["function"]["arguments"] += event["delta"]
            case "TOOL_CALL_RESULT":
                self._drawing.discard(call_id)
                result = tool_result(event["messageId"], call_id, event["content"], None, ok=True)
                return self._surface_of(result | {"metadata": event.get("metadata", {})})
        return None

    def _in_snapshot(self, frame: Frame) -> Iterator[Frame]:
        if not (self._is_in_use or b"a2ui" in frame.data):
            yield frame
            return
        self._is_in_use, event = True, decode(frame.data)
        self._calls |= _calls_in(event["messages"])
        placed = list(self._placed(event["messages"]))
        event["metadata"] = events.owning([*events.ACTIVITY_TYPES, a2ui.SURFACE])
        if len(data := encode(event | {"messages": placed})) <= MAX_FRAME_BYTES:
            yield Frame(frame.cursor, data)
        else:
            *first, last = [
                Frame(None, encode(event)),
                *_frames_of(m for m in placed if m.get("activityType") == a2ui.SURFACE),
            ]
            yield from [*first, Frame(frame.cursor, last.data)]

    def _placed(self, messages: list[Message]) -> Iterator[Message]:
        """A client keeps the results of one reply together, so their surfaces follow them all."""
        surfaces: list[Message] = []
        for message in messages:
            if message["role"] != "tool":
                yield from surfaces
                surfaces.clear()
            elif surface := self._surface_of(message):
                surfaces.append(surface)
            yield message
        yield from surfaces

    def _surface_of(self, result: Message) -> Message | None:
        return a2ui.surface_of(self._calls.pop(result["toolCallId"], None), result, self._catalog)


def _calls_in(messages: Sequence[Message]) -> dict[str, ToolCall]:
    return {call["id"]: call for message in messages for call in calls_of(message)}


def _frames_of(surfaces: Iterable[Message]) -> list[Frame]:
    return [Frame(None, encode(events.activity_snapshot(surface))) for surface in surfaces]
