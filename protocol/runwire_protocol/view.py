"""The fold: what a thread's events add up to.

Invariant: the messages and state are those that the stock client holds after the same events.
The fold never changes an event that it is given. The TypeScript client has the same fold, and
`tests/protocol/view_cases.json` holds both to it.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from runwire_protocol import patch
from runwire_protocol.acks import ErrorInfo
from runwire_protocol.event_types import (
    ActivityDelta,
    ActivitySnapshot,
    CallDelta,
    CallEnd,
    CallResult,
    CallStart,
    Custom,
    Event,
    LaneError,
    LaneFinished,
    LaneStarted,
    MessagesSnapshot,
    RunEnd,
    RunStarted,
    SpanEvent,
    StateDelta,
    StateSnapshot,
    StepEvent,
    TextDelta,
    TextEnd,
    TextStart,
)
from runwire_protocol.events import PROGRESS, WAITING
from runwire_protocol.interrupts.body import InterruptBody
from runwire_protocol.marks import Marked, marks_of
from runwire_protocol.message_index import MessageIndex
from runwire_protocol.messages import Message, Role, ToolCall, activity_of, calls_of, in_lane
from runwire_protocol.tally import Tallies
from runwire_protocol.values import Json
from runwire_protocol.waiting import WaitingMessage


class OpenCall(NamedTuple):
    """A tool call whose arguments are still arriving, and the message that makes it."""

    message: Message
    call: ToolCall


@dataclass
class View:
    """A thread as of `cursor`."""

    cursor: int = 0
    earlier: int = 0
    """How many messages come before `messages`, and were not loaded."""
    earlier_ids: Sequence[str] = field(default=(), compare=False)
    """Their ids. Only the thread's writer loads these, so as to use none of them again."""
    earlier_call_ids: Sequence[str] = field(default=(), compare=False)
    """Likewise, those of their tool calls."""
    loaded_ids: Sequence[str] = field(default=(), compare=False)
    """The ids that `messages` had as it was loaded. With `earlier_ids`, all that were stored."""
    messages: list[Message] = field(default_factory=list)
    state: Json = field(default_factory=dict)
    interrupts: list[InterruptBody] = field(default_factory=list)
    """Those that the last run to end left open. They stay here while the next run is active."""
    waiting: list[WaitingMessage] = field(default_factory=list)
    """The steers and follow-ups that have yet to enter."""
    run_id: str | None = None
    ending: RunEnd | None = None
    """The newest run's last event, once it has ended."""
    earlier_ending: RunEnd | None = field(default=None, compare=False)
    """What `ending` was when the newest run started."""
    has_reasoned: bool = False
    """Some client may have a reasoning message, which an ordinary snapshot does not remove."""
    has_reordered: bool = False
    """Some client may have messages in an order that one snapshot does not put right."""
    unknown: Json = field(default_factory=dict)
    """Fields that a newer Runwire stored with the view. They are stored again as they are."""

    # What the active run has started and not yet ended, by id.
    open_texts: dict[str, Message] = field(default_factory=dict)
    open_calls: dict[str, OpenCall] = field(default_factory=dict)
    open_steps: dict[tuple[str, str | None], None] = field(default_factory=dict)
    """The name and the lane of each."""
    open_spans: dict[str, str | None] = field(default_factory=dict)
    """The lane of each span of reasoning."""
    open_lanes: dict[str, LaneStarted] = field(default_factory=dict)
    closed_lanes: set[str] = field(default_factory=set)
    """A client refuses a lane that starts a second time in one run."""
    call_progress: dict[str, Custom] = field(default_factory=dict)
    """The newest `report_progress` of each tool call that has no result yet."""

    # What changed since the view was stored, so that storing it again costs only that.
    unchanged: int = 0
    """How many messages at the start of the transcript are as they were stored."""
    first_seen: dict[str, int] = field(default_factory=dict)
    """By message id, the cursor at which it was added."""
    started_calls: set[str] = field(default_factory=set, compare=False)
    """The ids of the calls that were added, including those that have been withdrawn."""
    past_values: dict[tuple[str, str], int] = field(default_factory=dict)
    """For a state key and the tally of a value, the cursor at which it lost that value."""

    _tallies: Tallies = field(default_factory=Tallies, compare=False, repr=False)
    _index: MessageIndex | None = field(default=None, compare=False, repr=False)

    @property
    def running(self) -> bool:
        return self.run_id is not None and self.ending is None

    @property
    def error(self) -> ErrorInfo | None:
        """Give the failure that the last run to end had, or passed on as a mark."""
        last = self.ending or self.earlier_ending
        if last is None:
            return None
        if last["type"] == "RUN_ERROR":
            return {"code": last["code"], "message": last["message"]}
        return marks_of(last).get("error")

    def apply(self, event: Event, cursor: int | None = None) -> None:
        """Fold in one event, which has the next cursor unless one is given."""
        before = self.cursor
        self.cursor = before + 1 if cursor is None else cursor
        try:
            if handler := _HANDLERS.get(event["type"]):
                handler(self, event)
        except Exception:
            self.cursor = before  # Its writer leaves the event out, and a log may have no gap.
            raise

    @property
    def index(self) -> MessageIndex:
        if self._index is None or self._index.messages is not self.messages:
            self._index = MessageIndex(self.messages)
        return self._index

    def find(self, message_id: str) -> Message | None:
        return self.index.find(message_id)

    def _insert(self, message: Message, index: int | None = None) -> Message:
        index = len(self.messages) if index is None else index
        self.index.insert(index, message)
        self.first_seen.setdefault(message["id"], self.cursor)
        self.unchanged = min(self.unchanged, self.earlier + index)
        return message

    def _editable(
        self, message_id: str, role: Role, lane: str | None, name: str | None = None
    ) -> Message:
        """Give the message with that id, to be changed in place. If there is none, add it."""
        if message_id in self.open_texts:
            return self.open_texts[message_id]
        if message := self.find(message_id):
            place = self.index.place_of(message_id)
            # A message that is not streaming may still be a part of the event that brought it.
            if not any(call["id"] in self.open_calls for call in reversed(calls_of(message))):
                message = message.copy()
                if "toolCalls" in message:
                    message["toolCalls"] = message["toolCalls"].copy()
                self.index.replace(place, message)
            self.unchanged = min(self.unchanged, self.earlier + place)
            return message
        message = {"id": message_id, "role": role}
        if name is not None:
            message["name"] = name
        return self._insert(in_lane(message, lane))

    def _run_started(self, event: RunStarted) -> None:
        self.earlier_ending = self.ending
        self.run_id, self.ending = event["runId"], None
        if "input" not in event:
            return
        for message in event["input"]["messages"]:
            if self.find(message["id"]) is None:
                self._insert(message)

    def _run_ended(self, event: RunEnd) -> None:
        self.ending, self.interrupts = event, interrupts_in(event)
        self.open_texts, self.open_calls, self.call_progress = {}, {}, {}
        self.open_steps, self.open_spans = {}, {}
        self.open_lanes, self.closed_lanes = {}, set()

    def _step_started(self, event: StepEvent) -> None:
        self.open_steps[event["stepName"], event.get("subagentRunId")] = None

    def _step_finished(self, event: StepEvent) -> None:
        del self.open_steps[event["stepName"], event.get("subagentRunId")]

    def _text_start(self, event: TextStart) -> None:
        lane, name = event.get("subagentRunId"), event.get("name")
        message = self._editable(event["messageId"], event["role"], lane, name)
        self.has_reasoned |= event["role"] == "reasoning"
        message.setdefault("content", "")
        _copy_metadata(event, message)
        self.open_texts[message["id"]] = message

    def _text_delta(self, event: TextDelta) -> None:
        # CPython grows a string in place when nothing else refers to it. Taking the text out of
        # its message first therefore keeps a long reply from being copied for each token.
        message = self.open_texts[event["messageId"]]
        text = message["content"]
        assert isinstance(text, str)
        message["content"] = ""
        text += event["delta"]
        message["content"] = text

    def _text_end(self, event: TextEnd) -> None:
        _copy_metadata(event, self.open_texts.pop(event["messageId"]))

    def _call_start(self, event: CallStart) -> None:
        message = self._editable(event["parentMessageId"], "assistant", event.get("subagentRunId"))
        call: ToolCall = {
            "id": event["toolCallId"],
            "type": "function",
            "function": {"name": event["toolCallName"], "arguments": ""},
        }
        _copy_metadata(event, call)
        self.index.add_call(message, call)
        self.open_calls[call["id"]] = OpenCall(message, call)
        self.started_calls.add(call["id"])

    def _call_delta(self, event: CallDelta) -> None:
        function = self.open_calls[event["toolCallId"]].call["function"]
        text, function["arguments"] = function["arguments"], ""  # As in `_text_delta`.
        text += event["delta"]
        function["arguments"] = text

    def _call_end(self, event: CallEnd) -> None:
        _copy_metadata(event, self.open_calls.pop(event["toolCallId"]).call)

    def _call_result(self, event: CallResult) -> None:
        call_id = event["toolCallId"]
        message: Message = {
            "id": event["messageId"],
            "role": "tool",
            "toolCallId": call_id,
            "content": event["content"],
        }
        message = in_lane(message, event.get("subagentRunId"))
        _copy_metadata(event, message)
        self._insert(message, self.index.place_of_result(call_id))
        self.call_progress.pop(call_id, None)

    def _activity_snapshot(self, event: ActivitySnapshot) -> None:
        message = self._editable(event["messageId"], "activity", event.get("subagentRunId"))
        message["activityType"], message["content"] = event["activityType"], event["content"]
        if "subagentRunId" in event:
            message["subagentRunId"] = event["subagentRunId"]
        else:
            message.pop("subagentRunId", None)

    def _activity_delta(self, event: ActivityDelta) -> None:
        message = self._editable(event["messageId"], "activity", event.get("subagentRunId"))
        message["activityType"] = event["activityType"]
        message["content"] = patch.apply(activity_of(message), event["patch"])

    def _messages_snapshot(self, event: MessagesSnapshot) -> None:
        messages = list(event["messages"])
        # Messages that were not loaded cannot be compared, so they all count as changed.
        same_start = 0 if self.earlier else _first_difference(self.messages, messages)
        self.unchanged = min(self.unchanged, same_start)
        self.has_reordered |= not _only_drops(self.messages, messages)
        self.messages, self.earlier = messages, 0
        for message in messages[self.unchanged :]:
            self.first_seen.setdefault(message["id"], self.cursor)

    def _state_snapshot(self, event: StateSnapshot) -> None:
        self._set_state(event["snapshot"], list(patch.diff(self.state, event["snapshot"])))

    def _state_delta(self, event: StateDelta) -> None:
        self._set_state(patch.follow(self.state, event["delta"]), event["delta"])

    def _set_state(self, state: Json, changes: list[Json]) -> None:
        for key, lost in self._tallies.lost_by(self.state, changes).items():
            self.past_values[key, lost] = self.cursor
        self.state = state

    def _span_started(self, event: SpanEvent) -> None:
        self.open_spans[event["messageId"]] = event.get("subagentRunId")

    def _span_ended(self, event: SpanEvent) -> None:
        del self.open_spans[event["messageId"]]

    def _lane_started(self, event: LaneStarted) -> None:
        self.open_lanes[event["subagentRunId"]] = event

    def _lane_ended(self, event: LaneFinished | LaneError) -> None:
        del self.open_lanes[event["subagentRunId"]]
        self.closed_lanes.add(event["subagentRunId"])

    def _custom(self, event: Custom) -> None:
        if event["name"] == WAITING:
            self.waiting = event["value"]["messages"]
        elif event["name"] == PROGRESS and "toolCallId" in event["value"]:
            self.call_progress[event["value"]["toolCallId"]] = event


def interrupts_in(ending: RunEnd) -> list[InterruptBody]:
    if ending["type"] == "RUN_FINISHED" and "outcome" in ending:
        return ending["outcome"].get("interrupts", [])
    # A pause in the form of `old_interrupts` has its interrupts among the marks.
    return marks_of(ending).get("interrupts", [])


def _copy_metadata(event: Marked, target: Marked) -> None:
    if "metadata" in event:
        target["metadata"] = {**target.get("metadata", {}), **event["metadata"]}


def _first_difference(old: list[Message], new: list[Message]) -> int:
    """Give the first index at which both lists have a message, but not the same. Or the end."""
    for index, (was, now) in enumerate(zip(old, new, strict=False)):
        if was != now:
            return index
    return len(new)


def _only_drops(old: list[Message], new: list[Message]) -> bool:
    """Even a message that comes in at the end may be an old one, which a client has elsewhere."""
    remaining = (message["id"] for message in old)
    return all(message["id"] in remaining for message in new)


# A table is faster than a `match`. Each handler takes the type of event that its key names.
_HANDLERS: dict[str, Callable[[View, Any], None]] = {
    "RUN_STARTED": View._run_started,
    "RUN_FINISHED": View._run_ended,
    "RUN_ERROR": View._run_ended,
    "STEP_STARTED": View._step_started,
    "STEP_FINISHED": View._step_finished,
    "TEXT_MESSAGE_START": View._text_start,
    "TEXT_MESSAGE_CONTENT": View._text_delta,
    "TEXT_MESSAGE_END": View._text_end,
    "REASONING_START": View._span_started,
    "REASONING_MESSAGE_START": View._text_start,
    "REASONING_MESSAGE_CONTENT": View._text_delta,
    "REASONING_MESSAGE_END": View._text_end,
    "REASONING_END": View._span_ended,
    "ACTIVITY_SNAPSHOT": View._activity_snapshot,
    "ACTIVITY_DELTA": View._activity_delta,
    "TOOL_CALL_START": View._call_start,
    "TOOL_CALL_ARGS": View._call_delta,
    "TOOL_CALL_END": View._call_end,
    "TOOL_CALL_RESULT": View._call_result,
    "MESSAGES_SNAPSHOT": View._messages_snapshot,
    "STATE_SNAPSHOT": View._state_snapshot,
    "STATE_DELTA": View._state_delta,
    "SUBAGENT_STARTED": View._lane_started,
    "SUBAGENT_FINISHED": View._lane_ended,
    "SUBAGENT_ERROR": View._lane_ended,
    "CUSTOM": View._custom,
}
FOLDED_TYPES = frozenset(_HANDLERS)


def fold(events: Iterable[Event], view: View | None = None) -> View:
    """Fold events into `view`, or into an empty one."""
    view = View() if view is None else view
    for event in events:
        view.apply(event)
    return view
