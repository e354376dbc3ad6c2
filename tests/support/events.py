"""Questions about lists of AG-UI events and messages."""

import json


def matches(event, kind=None, where=None, **fields):
    """Whether the event has this type and these fields, and passes `where`."""
    wanted = fields | ({"type": kind} if kind else {})
    return wanted.items() <= event.items() and (where is None or where(event))


def select(events, kind, **fields):
    return [event for event in events if matches(event, kind, **fields)]


def kinds(events):
    return [event["type"] for event in events]


def streamed_text(events):
    return "".join(event["delta"] for event in select(events, "TEXT_MESSAGE_CONTENT"))


def outcome(events):
    """How the last run ended: `success`, `interrupt`, `cancelled` or `error`."""
    last = events[-1]
    if last["type"] == "RUN_ERROR":
        return "error"
    assert last["type"] == "RUN_FINISHED", f"The stream ends with {last}."
    return last.get("outcome", {"type": "success"})["type"]


def marks(item):
    """The `metadata.runwire` of an event, a message or an interrupt."""
    return item.get("metadata", {}).get("runwire", {})


def ids(items):
    return [item["id"] for item in items]


def roles(messages):
    return [message["role"] for message in messages]


def texts(messages, role=None):
    return [m.get("content") or "" for m in messages if role in (None, m["role"])]


def tool_calls(messages):
    """Each call as `(name, arguments)`."""
    functions = [call["function"] for m in messages for call in m.get("toolCalls", [])]
    return [(function["name"], json.loads(function["arguments"])) for function in functions]
