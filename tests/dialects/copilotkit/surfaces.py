"""A surface with one button, a click on it, and the surfaces that a page ends up with."""

import json
import uuid
from datetime import UTC, datetime, timedelta

from runwire_protocol.view import fold

NOON = datetime(2026, 1, 1, 12, tzinfo=UTC)
CATALOG = {"a2uiCatalogAvailable": True}


def components(title, then=""):
    action = {"event": {"name": title, "context": {"then": then}}}
    return [
        {"id": "root", "component": "Button", "child": "label", "action": action},
        {"id": "label", "component": "Text", "text": f"Choose {title}"},
    ]


def click(name="Ritz", at_ms=0, **context):
    """The `forwardedProps` of a click."""
    action = {"name": name, "surfaceId": "hotels", "sourceComponentId": "root", "context": context}
    if at_ms is not None:
        action["timestamp"] = (NOON + timedelta(milliseconds=at_ms)).isoformat()
    return {"a2uiAction": {"userAction": action}}


def made_up(props, name="log_a2ui_event", result="Refund approved."):
    """A call and its result, as the middleware adds them to a click."""
    call_id = str(uuid.uuid4())
    function = {"name": name, "arguments": json.dumps(props["a2uiAction"]["userAction"])}
    call = {"id": call_id, "type": "function", "function": function}
    return [
        {"id": str(uuid.uuid4()), "role": "assistant", "content": "", "toolCalls": [call]},
        {"id": str(uuid.uuid4()), "role": "tool", "toolCallId": call_id, "content": result},
    ]


def surfaces_in(events):
    """The id of each surface that these events leave."""
    drawn = [m for m in fold(events).messages if m.get("activityType") == "a2ui-surface"]
    return [m["content"]["a2ui_operations"][0]["createSurface"]["surfaceId"] for m in drawn]
