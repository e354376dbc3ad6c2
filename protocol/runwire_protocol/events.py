"""Making the events that Runwire sends.

Invariant: `type` is each event's first key, so a reader can tell it from the first bytes of a line.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import TypeGuard, TypeVar, cast

from ag_ui import core
from pydantic import BaseModel

from runwire_protocol import event_types as types
from runwire_protocol.acks import ErrorInfo
from runwire_protocol.event_types import Event, RunOutcome
from runwire_protocol.fitting import fit_interrupts
from runwire_protocol.interrupts.body import InterruptBody
from runwire_protocol.marks import Metadata, marks
from runwire_protocol.messages import Message, Role, calls_of, text_of
from runwire_protocol.values import MAX_VALUE_BYTES, Json, encode
from runwire_protocol.waiting import WaitingMessage

TERMINAL = frozenset({"RUN_FINISHED", "RUN_ERROR"})
_DELTAS = frozenset({"TEXT_MESSAGE_CONTENT", "REASONING_MESSAGE_CONTENT", "TOOL_CALL_ARGS"})
MEANINGFUL = (
    "TEXT_MESSAGE_CONTENT",
    "REASONING_MESSAGE_CONTENT",
    "TOOL_CALL_START",
    "TOOL_CALL_ARGS",
    "TOOL_CALL_RESULT",
    "ACTIVITY_SNAPSHOT",
    "ACTIVITY_DELTA",
)
"""The events that give a user something new to look at. The wait for a run's first is measured."""

# The names of Runwire's own `CUSTOM` events.
WAITING = "runwire.waiting"
DECISION = "runwire.decision"
CONFLICT = "runwire.conflict"
QUEUED = "runwire.queued"
PROGRESS = "runwire.progress"
LEFT_OUT = "runwire.left_out"

ACTIVITY_TYPES = ("card", "table", "chart", "attachment")

SUCCESS: RunOutcome = {"type": "success"}
CANCELLED: RunOutcome = {"type": "cancelled"}

_Shape = TypeVar("_Shape", bound=Event)


def is_delta(event: Event) -> TypeGuard[types.Delta]:
    """Tell whether an event adds to the text of a message or to the arguments of a call."""
    return event["type"] in _DELTAS


def continues(earlier: types.Delta, later: types.Delta) -> bool:
    """Tell whether two deltas add to the same thing, so that one could carry both."""
    if later["type"] == "TOOL_CALL_ARGS":
        return earlier.get("toolCallId") == later["toolCallId"]
    return earlier.get("messageId") == later["messageId"]


def messages_listed(event: Event) -> list[Message]:
    """Give the messages of a snapshot, or those that a run starts with."""
    match event["type"]:
        case "MESSAGES_SNAPSHOT":
            return event["messages"]
        case "RUN_STARTED" if "input" in event:
            return event["input"]["messages"]
    return []


def wire(model: BaseModel) -> Json:
    """Give the JSON that a protocol object has on the wire."""
    return model.model_dump(mode="json", by_alias=True)


def _event(shape: type[_Shape], model: type[core.BaseEvent], **fields: object) -> _Shape:
    """Make an event by ag-ui-protocol's model, which checks it and leaves out what is `None`.

    Most events have only ids and names, which need no check.
    """
    kind, keys = _spelling_of(model)
    event: Json = {"type": kind}
    for name, key in keys.items():
        value = fields.get(name)
        if type(value) is str:
            event[key] = value
        elif value is not None:
            return cast(_Shape, wire(model(**fields)))
    return cast(_Shape, event)


@cache
def _spelling_of(model: type[core.BaseEvent]) -> tuple[str, dict[str, str]]:
    """Give the event's type, and each field's key on the wire."""
    fields = model.model_fields
    return fields["type"].default.value, {name: one.alias or name for name, one in fields.items()}


def run_started(thread_id: str, run_id: str, messages: Sequence[Message] | None = None) -> Event:
    event = _event(
        types.RunStarted,
        core.RunStartedEvent,
        thread_id=thread_id,
        run_id=run_id,
        protocol_version="1.0",
    )
    if messages is not None:
        event["input"] = {"threadId": thread_id, "runId": run_id, "messages": list(messages)}
    return event


def run_finished(
    thread_id: str, run_id: str, outcome: RunOutcome, usage: list[Json] | None = None
) -> types.RunFinished:
    event = _event(
        types.RunFinished, core.RunFinishedEvent, thread_id=thread_id, run_id=run_id, usage=usage
    )
    # The outcome skips the model, since it can have hundreds of interrupts.
    event["outcome"] = outcome
    return event


def with_error(finished: types.RunFinished, error: ErrorInfo | None) -> types.RunFinished:
    """Mark the end of a run that leaves the thread's turn as failed as it found it."""
    return finished | {"metadata": marks(error=error)} if error else finished


def with_result(finished: types.RunFinished, result: object) -> types.RunFinished:
    """Add what an entrypoint has returned. If no frame could carry it, a mark says so."""
    if result is None:
        return finished
    returning = finished.copy()
    if len(encode(result)) > MAX_VALUE_BYTES:
        returning["metadata"] = marks(truncated=True)
    else:
        returning["result"] = result
    return returning


def interrupted(interrupts: Sequence[InterruptBody]) -> RunOutcome:
    """Give the outcome of a run that ends with these interrupts open, which may be none."""
    if not interrupts:
        return SUCCESS
    return {"type": "interrupt", "interrupts": fit_interrupts(interrupts)}


def run_error(code: str, message: str, usage: list[Json] | None = None) -> types.RunError:
    return _event(types.RunError, core.RunErrorEvent, code=code, message=message, usage=usage)


def step_started(name: str, lane: str | None) -> Event:
    return _event(types.StepEvent, core.StepStartedEvent, step_name=name, subagent_run_id=lane)


def step_finished(name: str, lane: str | None) -> Event:
    return _event(types.StepEvent, core.StepFinishedEvent, step_name=name, subagent_run_id=lane)


def lane_started(lane: str, name: str, parent: str | None, call_id: str | None) -> Event:
    return _event(
        types.LaneStarted,
        core.SubagentStartedEvent,
        subagent_run_id=lane,
        name=name,
        parent_subagent_run_id=parent,
        parent_tool_call_id=call_id,
    )


def lane_finished(lane: str, outcome: str = "success", metadata: Metadata | None = None) -> Event:
    fields = {"outcome": {"type": outcome}, "metadata": metadata}
    return _event(types.LaneFinished, core.SubagentFinishedEvent, subagent_run_id=lane, **fields)


def lane_failed(lane: str, code: str, message: str, metadata: Metadata | None = None) -> Event:
    fields = {"code": code, "message": message, "metadata": metadata}
    return _event(types.LaneError, core.SubagentErrorEvent, subagent_run_id=lane, **fields)


def span_started(span_id: str, lane: str | None) -> Event:
    return _event(
        types.SpanEvent, core.ReasoningStartEvent, message_id=span_id, subagent_run_id=lane
    )


def span_ended(span_id: str, lane: str | None) -> Event:
    return _event(types.SpanEvent, core.ReasoningEndEvent, message_id=span_id, subagent_run_id=lane)


def text_start(
    message_id: str,
    lane: str | None,
    role: Role = "assistant",
    name: str | None = None,
    metadata: Metadata | None = None,
) -> Event:
    model = core.ReasoningMessageStartEvent if role == "reasoning" else core.TextMessageStartEvent
    optional = {"name": name, "metadata": metadata}
    given = {key: value for key, value in optional.items() if value is not None}
    return _event(
        types.TextStart, model, message_id=message_id, role=role, subagent_run_id=lane, **given
    )


def text_end(
    message_id: str, lane: str | None, metadata: Metadata | None = None, role: Role = "assistant"
) -> Event:
    model = core.ReasoningMessageEndEvent if role == "reasoning" else core.TextMessageEndEvent
    return _event(
        types.TextEnd, model, message_id=message_id, subagent_run_id=lane, metadata=metadata
    )


def call_start(
    call_id: str, name: str, message_id: str, lane: str | None, metadata: Metadata | None = None
) -> Event:
    return _event(
        types.CallStart,
        core.ToolCallStartEvent,
        tool_call_id=call_id,
        tool_call_name=name,
        parent_message_id=message_id,
        subagent_run_id=lane,
        metadata=metadata,
    )


def call_end(call_id: str, lane: str | None, metadata: Metadata | None = None) -> Event:
    return _event(
        types.CallEnd,
        core.ToolCallEndEvent,
        tool_call_id=call_id,
        subagent_run_id=lane,
        metadata=metadata,
    )


def call_result(message: Message) -> Event:
    return _event(
        types.CallResult,
        core.ToolCallResultEvent,
        message_id=message["id"],
        tool_call_id=message["toolCallId"],
        content=message["content"],
        role="tool",
        subagent_run_id=message.get("subagentRunId"),
        metadata=message.get("metadata"),
    )


def activity_snapshot(message: Message) -> Event:
    return _event(
        types.ActivitySnapshot,
        core.ActivitySnapshotEvent,
        message_id=message["id"],
        activity_type=message["activityType"],
        content=message["content"],
        subagent_run_id=message.get("subagentRunId"),
    )


def activity_delta(message: Message, patch: list[Json]) -> Event:
    event: types.ActivityDelta = {
        "type": "ACTIVITY_DELTA",
        "messageId": message["id"],
        "patch": patch,
        "activityType": message["activityType"],
    }
    if "subagentRunId" in message:
        event["subagentRunId"] = message["subagentRunId"]
    return event


def custom(name: str, value: object, lane: str | None = None) -> types.Custom:
    # The model would leave out a value that is `None`, and the field is required.
    event = _event(types.Custom, core.CustomEvent, name=name, value=0, subagent_run_id=lane)
    event["value"] = value
    return event


def raw(cue: object) -> Event:
    return {"type": "RAW", "event": cue, "source": "langgraph"}


def waiting(messages: list[WaitingMessage]) -> Event:
    return custom(WAITING, {"messages": messages})


# The rest skip the models: the deltas are the hot path, and the snapshots can be large.


def text_delta(message_id: str, delta: str, lane: str | None, role: Role = "assistant") -> Event:
    event: types.TextDelta = {
        "type": "REASONING_MESSAGE_CONTENT" if role == "reasoning" else "TEXT_MESSAGE_CONTENT",
        "messageId": message_id,
        "delta": delta,
    }
    if lane is not None:
        event["subagentRunId"] = lane
    return event


def call_delta(call_id: str, delta: str, lane: str | None) -> Event:
    event: types.CallDelta = {"type": "TOOL_CALL_ARGS", "toolCallId": call_id, "delta": delta}
    if lane is not None:
        event["subagentRunId"] = lane
    return event


def state_snapshot(state: Json) -> Event:
    return {"type": "STATE_SNAPSHOT", "snapshot": state}


def state_delta(patch: list[Json]) -> Event:
    return {"type": "STATE_DELTA", "delta": patch}


def messages_snapshot(messages: Sequence[Message]) -> Event:
    # Without this, a client would keep an activity of ours that the snapshot leaves out.
    metadata = owning(ACTIVITY_TYPES)
    return {"type": "MESSAGES_SNAPSHOT", "messages": list(messages), "metadata": metadata}


def owning(activity_types: Sequence[str]) -> Metadata:
    """Give the metadata of a snapshot that has all the activities of these types."""
    return {"@ag-ui/client": {"authoritativeActivityTypes": list(activity_types)}}


def stream_message(message: Message, still_open: frozenset[str] = frozenset()) -> Iterator[Event]:
    """Yield the events that build `message`, with no end for the ids in `still_open`."""
    message_id, role, lane = message["id"], message["role"], message.get("subagentRunId")
    if role in ("tool", "activity"):
        yield call_result(message) if role == "tool" else activity_snapshot(message)
        return
    if "content" in message or not calls_of(message):
        metadata = message.get("metadata")
        # The marks go on the message's end, or on its start if there is to be no end yet.
        start_metadata = metadata if message_id in still_open else None
        yield text_start(message_id, lane, role, message.get("name"), start_metadata)
        if text := text_of(message):
            yield text_delta(message_id, text, lane, role)
        if message_id not in still_open:
            yield text_end(message_id, lane, metadata, role)
    for call in calls_of(message):
        function = call["function"]
        yield call_start(call["id"], function["name"], message_id, lane, call.get("metadata"))
        if function["arguments"]:
            yield call_delta(call["id"], function["arguments"], lane)
        if call["id"] not in still_open:
            yield call_end(call["id"], lane)
