"""The fold: what a thread's events add up to.

Invariant: the messages and state are those that the stock client holds after the same events.
The fold never changes an event that it is given.
"""

import copy
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from runwire_protocol import patch
from runwire_protocol.acks import ErrorInfo
from runwire_protocol.events import PROGRESS, WAITING
from runwire_protocol.interrupts.body import InterruptBody
from runwire_protocol.messages import calls_of, marks_of
from runwire_protocol.values import Event, Json, Message, digest


@dataclass
class View:
    """A thread as of `cursor`. It may hold only the newest messages, after `earlier` others."""

    cursor: int = 0
    earlier: int = 0
    messages: list[Message] = field(default_factory=list)
    state: Json = field(default_factory=dict)
    interrupts: list[InterruptBody] = field(default_factory=list)
    waiting: list[Json] = field(default_factory=list)
    run_id: str | None = None
    ending: Event | None = None
    """The last run's terminal event, once it has one."""
    earlier_ending: Event | None = field(default=None, compare=False)
    """What `ending` was when the newest run started."""
    has_reasoned: bool = False
    """Some client may hold a reasoning message, which only special snapshots remove."""
    unknown: Json = field(default_factory=dict)
    """Fields that a newer Runwire stored with the view. They are stored again as they are."""

    # What is in flight.
    texts: dict[str, Message] = field(default_factory=dict)
    calls: dict[str, tuple[Message, Json]] = field(default_factory=dict)
    steps: list[tuple[str, str | None]] = field(default_factory=list)
    spans: dict[str, str | None] = field(default_factory=dict)
    progress: dict[str, Event] = field(default_factory=dict)
    lanes: dict[str, Event] = field(default_factory=dict)
    closed_lanes: set[str] = field(default_factory=set)

    # What changed since the view was stored, so that storing it again costs only that.
    unchanged: int = 0
    """How many messages at the start of the transcript are as they were stored."""
    first_seen: dict[str, int] = field(default_factory=dict)
    past_values: dict[tuple[str, str], int] = field(default_factory=dict)
    """For a state key and the digest of a value, the cursor at which it lost that value."""

    @property
    def running(self) -> bool:
        return self.run_id is not None and self.ending is None

    @property
    def error(self) -> ErrorInfo | None:
        """Give the failure that the last run to end had, or passed on as a mark."""
        last = self.ending or self.earlier_ending or {}
        if last.get("type") == "RUN_ERROR":
            return {"code": last["code"], "message": last["message"]}
        return marks_of(last).get("error")

    def apply(self, event: Event, cursor: int | None = None) -> None:
        """Fold in one event, which has the next cursor unless one is given."""
        before, self.cursor = self.cursor, self.cursor + 1 if cursor is None else cursor
        try:
            if handler := _HANDLERS.get(event["type"]):
                handler(self, event)
        except Exception:
            self.cursor = before  # Its writer leaves the event out, and a log may have no gap.
            raise

    def find(self, message_id: str) -> Message | None:
        return next((m for m in reversed(self.messages) if m["id"] == message_id), None)

    def _insert(self, message: Message, index: int | None = None) -> Message:
        index = len(self.messages) if index is None else index
        self.messages.insert(index, message)
        self.first_seen.setdefault(message["id"], self.cursor)
        self.unchanged = min(self.unchanged, self.earlier + index)
        return message

    def _open(self, message_id: str, role: str, event: Event) -> Message:
        if message_id in self.texts:
            return self.texts[message_id]
        for index in reversed(range(len(self.messages))):
            message = self.messages[index]
            if message["id"] == message_id:
                if not any(owner is message for owner, _ in self.calls.values()):
                    self.messages[index] = copy.deepcopy(message)
                self.unchanged = min(self.unchanged, self.earlier + index)
                return self.messages[index]
        message = {"id": message_id, "role": role, **_pick(event, "name", "subagentRunId")}
        return self._insert(message)

    def _run_started(self, event: Event) -> None:
        self.earlier_ending = self.ending
        self.run_id, self.ending = event["runId"], None
        known = {message["id"] for message in self.messages}
        for message in event.get("input", {}).get("messages", ()):
            if message["id"] not in known:
                known.add(message["id"])
                self._insert(message)

    def _run_ended(self, event: Event) -> None:
        self.ending = event
        # The legacy form has no outcome, and keeps its interrupts among the marks.
        self.interrupts = (event.get("outcome") or marks_of(event)).get("interrupts", [])
        self.spans, self.progress = {}, {}
        self.texts, self.calls, self.steps, self.lanes, self.closed_lanes = {}, {}, [], {}, set()

    def _text_start(self, event: Event) -> None:
        message = self._open(event["messageId"], event["role"], event)
        self.has_reasoned |= event["role"] == "reasoning"
        message.setdefault("content", "")
        self.texts[message["id"]] = _marked(message, event)

    def _text_delta(self, event: Event) -> None:
        _extend(self.texts[event["messageId"]], "content", event["delta"])

    def _text_end(self, event: Event) -> None:
        _marked(self.texts.pop(event["messageId"]), event)

    def _call_start(self, event: Event) -> None:
        message = self._open(event["parentMessageId"], "assistant", event)
        function = {"name": event["toolCallName"], "arguments": ""}
        call = {"id": event["toolCallId"], "type": "function", "function": function}
        message.setdefault("toolCalls", []).append(_marked(call, event))
        self.calls[event["toolCallId"]] = message, call

    def _call_delta(self, event: Event) -> None:
        _extend(self.calls[event["toolCallId"]][1]["function"], "arguments", event["delta"])

    def _call_end(self, event: Event) -> None:
        _marked(self.calls.pop(event["toolCallId"])[1], event)

    def _call_result(self, event: Event) -> None:
        fields = _pick(event, "toolCallId", "content", "subagentRunId", "metadata")
        message = {"id": event["messageId"], "role": "tool", **fields}
        self._insert(message, self.place_of_result(event["toolCallId"]))
        self.progress.pop(event["toolCallId"], None)

    def _activity(self, event: Event) -> None:
        message = self._open(event["messageId"], "activity", event)
        message["activityType"] = event["activityType"]
        if "patch" in event:
            message["content"] = patch.apply(message["content"], event["patch"])
        else:
            message["content"] = event["content"]
            message.pop("subagentRunId", None)
            message |= _pick(event, "subagentRunId")

    def place_of_result(self, call_id: str) -> int:
        """A result goes behind its call, and after the results and artifacts there."""
        place = len(self.messages)
        for index in reversed(range(len(self.messages))):
            message = self.messages[index]
            if any(call["id"] == call_id for call in calls_of(message)):
                return place
            if message["role"] not in ("tool", "activity"):
                place = index
        return len(self.messages)

    def _messages_snapshot(self, event: Event) -> None:
        messages = list(event["messages"])
        kept = 0
        if not self.earlier:
            pairs = zip(self.messages, messages, strict=False)
            kept = next((i for i, (a, b) in enumerate(pairs) if a != b), len(messages))
        self.unchanged = min(self.unchanged, kept)
        self.messages, self.earlier = messages, 0
        for message in messages[self.unchanged :]:
            self.first_seen.setdefault(message["id"], self.cursor)

    def _set_state(self, state: Json) -> None:
        for key, value in self.state.items():
            if key not in state or not patch.same(value, state[key]):
                self.past_values[key, digest(value)] = self.cursor
        self.state = state

    def _span_started(self, event: Event) -> None:
        self.spans[event["messageId"]] = event.get("subagentRunId")

    def _span_ended(self, event: Event) -> None:
        del self.spans[event["messageId"]]

    def _lane_started(self, event: Event) -> None:
        self.lanes[event["subagentRunId"]] = event

    def _lane_ended(self, event: Event) -> None:
        del self.lanes[event["subagentRunId"]]
        self.closed_lanes.add(event["subagentRunId"])

    def _custom(self, event: Event) -> None:
        if event["name"] == WAITING:
            self.waiting = event["value"]["messages"]
        elif event["name"] == PROGRESS and "toolCallId" in event["value"]:
            self.progress[event["value"]["toolCallId"]] = event


def _pick(event: Event, *keys: str) -> Json:
    return {key: event[key] for key in keys if key in event}


def _marked(target: Json, event: Event) -> Json:
    if "metadata" in event:
        target["metadata"] = target.get("metadata", {}) | event["metadata"]
    return target


def _extend(holder: Json, key: str, delta: str) -> None:
    # CPython grows a string in place when nothing else refers to it, which keeps this linear.
    text, holder[key] = holder[key], ""
    text += delta
    holder[key] = text


def _step(event: Event) -> tuple[str, str | None]:
    return event["stepName"], event.get("subagentRunId")


_HANDLERS: dict[str, Callable[[View, Event], None]] = {
    "RUN_STARTED": View._run_started,
    "RUN_FINISHED": View._run_ended,
    "RUN_ERROR": View._run_ended,
    "STEP_STARTED": lambda view, event: view.steps.append(_step(event)),
    "STEP_FINISHED": lambda view, event: view.steps.remove(_step(event)),
    "TEXT_MESSAGE_START": View._text_start,
    "TEXT_MESSAGE_CONTENT": View._text_delta,
    "TEXT_MESSAGE_END": View._text_end,
    "REASONING_START": View._span_started,
    "REASONING_MESSAGE_START": View._text_start,
    "REASONING_MESSAGE_CONTENT": View._text_delta,
    "REASONING_MESSAGE_END": View._text_end,
    "REASONING_END": View._span_ended,
    "ACTIVITY_SNAPSHOT": View._activity,
    "ACTIVITY_DELTA": View._activity,
    "TOOL_CALL_START": View._call_start,
    "TOOL_CALL_ARGS": View._call_delta,
    "TOOL_CALL_END": View._call_end,
    "TOOL_CALL_RESULT": View._call_result,
    "MESSAGES_SNAPSHOT": View._messages_snapshot,
    "STATE_SNAPSHOT": lambda view, event: view._set_state(event["snapshot"]),
    "STATE_DELTA": lambda view, event: view._set_state(patch.apply(view.state, event["delta"])),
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
