"""The events that Runwire sends, made with ag-ui-protocol's types and held as wire JSON."""

from collections.abc import Iterator, Sequence
from typing import Any

from ag_ui import core
from pydantic import BaseModel

from runwire_protocol.acks import ErrorInfo
from runwire_protocol.fitting import fit_interrupts
from runwire_protocol.interrupts.body import InterruptBody
from runwire_protocol.messages import calls_of, marks, text_of
from runwire_protocol.values import Event, Json, Message

TERMINAL = frozenset({"RUN_FINISHED", "RUN_ERROR"})
WAITING = "runwire.waiting"
DECISION = "runwire.decision"
CONFLICT = "runwire.conflict"
QUEUED = "runwire.queued"
PROGRESS = "runwire.progress"
ACTIVITY_TYPES = ("card", "table", "chart", "attachment")

SUCCESS: Json = {"type": "success"}
CANCELLED: Json = {"type": "cancelled"}


def wire(model: BaseModel) -> Json:
    """Give the JSON that a protocol object has on the wire."""
    return model.model_dump(mode="json", by_alias=True)


def _event(kind: type[core.BaseEvent], **fields: Any) -> Event:
    return wire(kind(**fields))


def run_started(thread_id: str, run_id: str, messages: Sequence[Message] | None = None) -> Event:
    event = _event(core.RunStartedEvent, thread_id=thread_id, run_id=run_id, protocol_version="1.0")
    if messages is not None:
        event["input"] = {"threadId": thread_id, "runId": run_id, "messages": list(messages)}
    return event


def run_finished(thread_id: str, run_id: str, outcome: Json, **fields: Any) -> Event:
    return _event(
        core.RunFinishedEvent, thread_id=thread_id, run_id=run_id, outcome=outcome, **fields
    )


def with_error(finished: Event, error: ErrorInfo | None) -> Event:
    """Mark the end of a run that leaves the thread's turn as failed as it found it."""
    return finished | {"metadata": marks(error=error)} if error else finished


def interrupted(interrupts: Sequence[InterruptBody]) -> Json:
    """Give the outcome of a run that ends with these interrupts open, which may be none."""
    return (
        {"type": "interrupt", "interrupts": fit_interrupts(interrupts)} if interrupts else SUCCESS
    )


def run_error(code: str, message: str, usage: list[Json] | None = None) -> Event:
    return _event(core.RunErrorEvent, code=code, message=message, usage=usage)


def step_started(name: str, lane: str | None) -> Event:
    return _event(core.StepStartedEvent, step_name=name, subagent_run_id=lane)


def step_finished(name: str, lane: str | None) -> Event:
    return _event(core.StepFinishedEvent, step_name=name, subagent_run_id=lane)


def lane_started(lane: str, name: str, parent: str | None, call_id: str | None) -> Event:
    return _event(
        core.SubagentStartedEvent,
        subagent_run_id=lane,
        name=name,
        parent_subagent_run_id=parent,
        parent_tool_call_id=call_id,
    )


def lane_finished(lane: str, outcome: str = "success", metadata: Json | None = None) -> Event:
    fields = {"outcome": {"type": outcome}, "metadata": metadata}
    return _event(core.SubagentFinishedEvent, subagent_run_id=lane, **fields)


def lane_failed(lane: str, code: str, message: str, metadata: Json | None = None) -> Event:
    fields = {"code": code, "message": message, "metadata": metadata}
    return _event(core.SubagentErrorEvent, subagent_run_id=lane, **fields)


def span_started(span_id: str, lane: str | None) -> Event:
    return _event(core.ReasoningStartEvent, message_id=span_id, subagent_run_id=lane)


def span_ended(span_id: str, lane: str | None) -> Event:
    return _event(core.ReasoningEndEvent, message_id=span_id, subagent_run_id=lane)


def text_start(message_id: str, lane: str | None, role: str = "assistant", **fields: Any) -> Event:
    kind = core.ReasoningMessageStartEvent if role == "reasoning" else core.TextMessageStartEvent
    given = {key: value for key, value in fields.items() if value is not None}
    return _event(kind, message_id=message_id, role=role, subagent_run_id=lane, **given)


def text_end(
    message_id: str, lane: str | None, metadata: Json | None = None, role: str = "assistant"
) -> Event:
    kind = core.ReasoningMessageEndEvent if role == "reasoning" else core.TextMessageEndEvent
    return _event(kind, message_id=message_id, subagent_run_id=lane, metadata=metadata)


def call_start(
    call_id: str, name: str, message_id: str, lane: str | None, metadata: Json | None = None
) -> Event:
    return _event(
        core.ToolCallStartEvent,
        tool_call_id=call_id,
        tool_call_name=name,
        parent_message_id=message_id,
        subagent_run_id=lane,
        metadata=metadata,
    )


def call_end(call_id: str, lane: str | None, metadata: Json | None = None) -> Event:
    return _event(
        core.ToolCallEndEvent, tool_call_id=call_id, subagent_run_id=lane, metadata=metadata
    )


def call_result(message: Message) -> Event:
    return _event(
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
        core.ActivitySnapshotEvent,
        message_id=message["id"],
        activity_type=message["activityType"],
        content=message["content"],
        subagent_run_id=message.get("subagentRunId"),
    )


def activity_delta(message: Message, patch: list[Json]) -> Event:
    event = {"type": "ACTIVITY_DELTA", "messageId": message["id"], "patch": patch}
    return event | {k: message[k] for k in ("activityType", "subagentRunId") if k in message}


def custom(name: str, value: Any, lane: str | None = None) -> Event:
    # Dumping would leave out a value that is `None`, and the field is required.
    return _event(core.CustomEvent, name=name, value=0, subagent_run_id=lane) | {"value": value}


def waiting(messages: list[Json]) -> Event:
    return custom(WAITING, {"messages": messages})


# The rest are plain literals: the deltas are the hot path, and the snapshots can be large.


def text_delta(message_id: str, delta: str, lane: str | None, role: str = "assistant") -> Event:
    kind = "REASONING_MESSAGE_CONTENT" if role == "reasoning" else "TEXT_MESSAGE_CONTENT"
    event = {"type": kind, "messageId": message_id, "delta": delta}
    return event if lane is None else event | {"subagentRunId": lane}


def call_delta(call_id: str, delta: str, lane: str | None) -> Event:
    event = {"type": "TOOL_CALL_ARGS", "toolCallId": call_id, "delta": delta}
    return event if lane is None else event | {"subagentRunId": lane}


def state_snapshot(state: Json) -> Event:
    return {"type": "STATE_SNAPSHOT", "snapshot": state}


def state_delta(patch: list[Json]) -> Event:
    return {"type": "STATE_DELTA", "delta": patch}


def messages_snapshot(messages: Sequence[Message]) -> Event:
    # Without this, a client would keep an activity of ours that the snapshot leaves out.
    metadata = {"@ag-ui/client": {"authoritativeActivityTypes": list(ACTIVITY_TYPES)}}
    return {"type": "MESSAGES_SNAPSHOT", "messages": list(messages), "metadata": metadata}


def tool_result(message_id: str, call_id: str, content: Any, lane: str | None, ok: bool) -> Message:
    """Make a tool's message, marked with its status."""
    message = {"id": message_id, "role": "tool", "toolCallId": call_id, "content": content}
    message["metadata"] = marks(status="succeeded" if ok else "failed")
    return message if lane is None else message | {"subagentRunId": lane}


def stream_message(message: Message, still_open: frozenset[str] = frozenset()) -> Iterator[Event]:
    """Yield the events that build `message`, with no end for the ids in `still_open`."""
    message_id, role, lane = message["id"], message["role"], message.get("subagentRunId")
    if role in ("tool", "activity"):
        yield call_result(message) if role == "tool" else activity_snapshot(message)
        return
    if "content" in message or not calls_of(message):
        metadata = message.get("metadata")
        early = metadata if message_id in still_open else None
        yield text_start(message_id, lane, role, name=message.get("name"), metadata=early)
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
