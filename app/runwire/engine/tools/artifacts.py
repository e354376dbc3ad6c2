"""A tool's card, table or chart, as an AG-UI activity that is there from the start of its call."""

import contextlib
from typing import Any

from pydantic_core import from_json

from runwire.engine.agent import Artifact
from runwire.engine.record.log import Log
from runwire_protocol import events
from runwire_protocol.messages import Message, activity, activity_of
from runwire_protocol.patch import diff
from runwire_protocol.values import MAX_VALUE_BYTES, Json, digest, encode, to_json


def begin(log: Log, artifact: Artifact, call_id: str, lane: str | None) -> None:
    content = {"status": "pending", "toolCallId": call_id, "data": {}}
    log.emit(events.activity_snapshot(activity(_id_for(call_id), artifact.kind, content, lane)))


def preview(log: Log, call_id: str, arguments: str) -> None:
    """Show the arguments that have come so far, as the data of a live artifact."""
    with contextlib.suppress(ValueError):
        data = to_json(from_json(arguments, allow_partial="trailing-strings"))
        if (shown := _find(log, call_id)) and len(arguments) < MAX_VALUE_BYTES // 8:
            content = activity_of(shown) | {"status": "partial", "data": data}
            if data and (patch := list(diff(activity_of(shown), content))):
                log.emit(events.activity_delta(shown, patch))


def fill(log: Log, call_id: str, data: Any, ok: bool) -> None:
    """Give a call's artifact, if it has one, its last content."""
    if shown := _find(log, call_id):
        data = to_json(data) if ok else {}
        content: Json = {"status": "ready", "data": data}
        if not ok or len(encode(data)) > MAX_VALUE_BYTES:
            content = {"status": "failed", "data": {}}
        log.emit(events.activity_snapshot(shown | {"content": activity_of(shown) | content}))


def _id_for(call_id: str) -> str:
    return f"artifact-{digest(call_id)}"


def _find(log: Log, call_id: str) -> Message | None:
    return log.view.find(_id_for(call_id))
