"""A tool's card, table or chart, as an AG-UI activity that is there from the start of its call."""

import contextlib
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

from pydantic_core import from_json

from runwire.engine.progress import Log
from runwire.errors import SetupError
from runwire_protocol import events
from runwire_protocol.patch import diff
from runwire_protocol.values import MAX_VALUE_BYTES, Json, Message, digest, encode, to_json


@dataclass(frozen=True)
class Artifact:
    """How a tool's work is shown. Its data is the tool's `artifact`, or else its result as JSON.

    Attributes:
        live: The data is the call's arguments instead, shown field by field as they arrive.
    """

    kind: Literal["card", "table", "chart"]
    _: KW_ONLY
    live: bool = False

    def __post_init__(self) -> None:
        if self.kind not in ("card", "table", "chart"):
            raise SetupError(f'An artifact is a "card", a "table" or a "chart", not {self.kind!r}.')


def begin(log: Log, artifact: Artifact, call_id: str, lane: str | None) -> None:
    content = {"status": "pending", "toolCallId": call_id, "data": {}}
    message = {"id": _id_for(call_id), "activityType": artifact.kind, "content": content}
    log.emit(events.activity_snapshot(message | {"subagentRunId": lane}))


def sketch(log: Log, call_id: str, arguments: str) -> None:
    """Show what has come of a call's arguments."""
    with contextlib.suppress(ValueError):
        data = to_json(from_json(arguments, allow_partial="trailing-strings"))
        if (shown := _find(log, call_id)) and len(arguments) < MAX_VALUE_BYTES // 8:
            content = shown["content"] | {"status": "partial", "data": data}
            if data and (patch := list(diff(shown["content"], content))):
                log.emit(events.activity_delta(shown, patch))


def fill(log: Log, call_id: str, data: Any, ok: bool) -> None:
    """Give a call's artifact, if it has one, its last content."""
    if shown := _find(log, call_id):
        ok = ok and len(encode(data := to_json(data))) <= MAX_VALUE_BYTES
        content: Json = {"status": "ready" if ok else "failed", "data": data if ok else {}}
        log.emit(events.activity_snapshot(shown | {"content": shown["content"] | content}))


def _id_for(call_id: str) -> str:
    return f"artifact-{digest(call_id)}"


def _find(log: Log, call_id: str) -> Message | None:
    return log.view.find(_id_for(call_id))
