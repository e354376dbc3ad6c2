"""AG-UI's events as the plain dicts that go on the wire, with the fields that Runwire sends.

`Event` is a union that is tagged by `type`: comparing `event["type"]` tells mypy which keys there
are. `events` has the functions that make them.
"""
# The keys are spelled as on the wire.
# ruff: noqa: N815

from typing import Any, Literal, NotRequired, TypeAlias, TypedDict

from runwire_protocol.interrupts.body import InterruptBody
from runwire_protocol.marks import Marked
from runwire_protocol.messages import Message, MessageContent, Role
from runwire_protocol.values import Json


class _Event(Marked):
    timestamp: NotRequired[int]
    """In milliseconds since 1970. Only the starts and ends of runs, steps and lanes have it."""


class _InLane(_Event):
    subagentRunId: NotRequired[str]
    """The lane: a sub-agent or a parallel branch. The root graph's events have none."""


class RunInput(TypedDict):
    threadId: str
    runId: str
    messages: list[Message]
    """Those that enter the transcript with this run."""


class RunStarted(_Event):
    type: Literal["RUN_STARTED"]
    threadId: str
    runId: str
    protocolVersion: str
    input: NotRequired[RunInput]


class RunOutcome(TypedDict):
    type: Literal["success", "interrupt", "cancelled"]
    interrupts: NotRequired[list[InterruptBody]]
    pendingToolCallIds: NotRequired[list[str]]
    """After a success, the calls that the frontend is to make."""


class RunFinished(_Event):
    type: Literal["RUN_FINISHED"]
    threadId: str
    runId: str
    outcome: NotRequired[RunOutcome]
    """Only a pause in the form of `old_interrupts` has none."""
    usage: NotRequired[list[Json]]
    result: NotRequired[Any]
    """What an entrypoint has returned."""


class RunError(_Event):
    type: Literal["RUN_ERROR"]
    code: str
    message: str
    usage: NotRequired[list[Json]]


class StepEvent(_InLane):
    type: Literal["STEP_STARTED", "STEP_FINISHED"]
    stepName: str


class LaneStarted(_Event):
    type: Literal["SUBAGENT_STARTED"]
    subagentRunId: str
    name: str
    parentSubagentRunId: NotRequired[str]
    parentToolCallId: NotRequired[str]


class LaneFinished(_Event):
    type: Literal["SUBAGENT_FINISHED"]
    subagentRunId: str
    outcome: Json


class LaneError(_Event):
    type: Literal["SUBAGENT_ERROR"]
    subagentRunId: str
    code: str
    message: str


class SpanEvent(_InLane):
    """AG-UI wants each reasoning message inside a span."""

    type: Literal["REASONING_START", "REASONING_END"]
    messageId: str


class TextStart(_InLane):
    type: Literal["TEXT_MESSAGE_START", "REASONING_MESSAGE_START"]
    messageId: str
    role: Role
    name: NotRequired[str]


class TextDelta(_InLane):
    type: Literal["TEXT_MESSAGE_CONTENT", "REASONING_MESSAGE_CONTENT"]
    messageId: str
    delta: str


class TextEnd(_InLane):
    type: Literal["TEXT_MESSAGE_END", "REASONING_MESSAGE_END"]
    messageId: str


class CallStart(_InLane):
    type: Literal["TOOL_CALL_START"]
    toolCallId: str
    toolCallName: str
    parentMessageId: str


class CallDelta(_InLane):
    type: Literal["TOOL_CALL_ARGS"]
    toolCallId: str
    delta: str


class CallEnd(_InLane):
    type: Literal["TOOL_CALL_END"]
    toolCallId: str


class CallResult(_InLane):
    type: Literal["TOOL_CALL_RESULT"]
    messageId: str
    toolCallId: str
    content: MessageContent
    role: Literal["tool"]


class ActivitySnapshot(_InLane):
    type: Literal["ACTIVITY_SNAPSHOT"]
    messageId: str
    activityType: str
    content: Json


class ActivityDelta(_InLane):
    type: Literal["ACTIVITY_DELTA"]
    messageId: str
    activityType: str
    patch: list[Json]


class MessagesSnapshot(_Event):
    type: Literal["MESSAGES_SNAPSHOT"]
    messages: list[Message]


class StateSnapshot(_Event):
    type: Literal["STATE_SNAPSHOT"]
    snapshot: Json


class StateDelta(_Event):
    type: Literal["STATE_DELTA"]
    delta: list[Json]


class Custom(_InLane):
    type: Literal["CUSTOM"]
    name: str
    value: Any
    rawEvent: NotRequired[object]


class Raw(_Event):
    type: Literal["RAW"]
    event: object
    source: str


RunEnd: TypeAlias = RunFinished | RunError
Delta: TypeAlias = TextDelta | CallDelta

Event: TypeAlias = (
    RunStarted
    | RunEnd
    | StepEvent
    | LaneStarted
    | LaneFinished
    | LaneError
    | SpanEvent
    | TextStart
    | TextDelta
    | TextEnd
    | CallStart
    | CallDelta
    | CallEnd
    | CallResult
    | ActivitySnapshot
    | ActivityDelta
    | MessagesSnapshot
    | StateSnapshot
    | StateDelta
    | Custom
    | Raw
)
