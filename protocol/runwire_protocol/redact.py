"""Blanking, in events that are already logged, the text that a graph has since taken back.

Invariant: every event stays, under its cursor, and the stream stays valid. A reader gets the
message empty, until the snapshot that withdraws or replaces it.
"""

from collections.abc import Collection
from dataclasses import dataclass

from runwire_protocol.events import WAITING
from runwire_protocol.messages import calls_of, marks, marks_of
from runwire_protocol.values import Event, Json, Message


@dataclass(frozen=True)
class TakenBack:
    messages: Collection[str]
    """The ids of the messages whose content goes."""
    calls: Collection[str]
    """The ids of the tool calls whose arguments go."""


def redact(event: Event, taken: TakenBack) -> Event:
    """Give the event without what was taken back."""
    match event["type"]:
        case "MESSAGES_SNAPSHOT":
            return _with_messages(event, taken)
        case "RUN_STARTED" if "input" in event:
            return event | {"input": _with_messages(event["input"], taken)}
        case "CUSTOM" if event["name"] == WAITING:
            return event | {"value": _with_messages(event["value"], taken)}
        case "TOOL_CALL_ARGS" if event["toolCallId"] in taken.calls:
            return event | {"delta": ""}
    return _blank(event) if event.get("messageId") in taken.messages else event


def _with_messages(holder: Json, taken: TakenBack) -> Json:
    return holder | {"messages": [_message(message, taken) for message in holder["messages"]]}


def _message(message: Message, taken: TakenBack) -> Message:
    if any(call["id"] in taken.calls for call in calls_of(message)):
        message = message | {"toolCalls": [_call(call, taken) for call in calls_of(message)]}
    return _blank(message) if message["id"] in taken.messages else message


def _call(call: Json, taken: TakenBack) -> Json:
    if call["id"] not in taken.calls:
        return call
    return call | {"function": call["function"] | {"arguments": ""}}


def _blank(holder: Json) -> Json:
    """Empty a message, or an event about one."""
    empty: Json = {"delta": "", "patch": []}
    blank = {key: value for key, value in empty.items() if key in holder}
    if "content" in holder:
        is_activity = "activityType" in holder
        blank["content"] = holder["content"] | {"data": {}} if is_activity else ""
    return uncited(holder) | blank


def uncited(holder: Json) -> Json:
    """Give a message, or an event about one, without its citations, which quote its text."""
    if "citations" not in (ours := marks_of(holder)):
        return holder
    return holder | {"metadata": marks(**{k: v for k, v in ours.items() if k != "citations"})}
