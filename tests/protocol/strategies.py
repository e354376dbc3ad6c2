"""Hypothesis strategies for JSON, for any Python value, and for logs that a server could write."""

import dataclasses
import enum
import itertools
import json
import threading
from collections import deque
from typing import Any

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from pydantic import BaseModel

from runwire_protocol import events, old_interrupts, patch
from runwire_protocol.frames import unlogged
from runwire_protocol.marks import marks
from runwire_protocol.messages import tool_result
from runwire_protocol.restate import replace_messages
from runwire_protocol.view import View
from tests.support.sse import parse_frame

THREAD = "thread"

texts = st.sampled_from(["a", " word", "é😀", '"\\', "\n\n", "\0", "\u2028"])
# Few enough that two objects share some, and odd enough to need escaping in a pointer.
keys = st.sampled_from(["a", "b", "", "0", "-", "a/b", "~1", "constructor"])
json_values = st.recursive(
    st.sampled_from([None, True, False, 0, 1, -7, 0.5]) | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=6,
)
states = st.dictionaries(keys, json_values, max_size=3)


class Mood(enum.Enum):
    PLAIN = "plain"
    NESTED = (1, float("inf"))


@dataclasses.dataclass
class Box:
    item: Any


class Model(BaseModel):
    item: Any


class Broken:
    def tolist(self):
        raise RuntimeError


def _in_a_cycle(item):
    cycle = [item]
    cycle.append({"again": cycle})
    return cycle


def _deep(item):
    for _ in range(300):
        item = [item]
    return item


_hashables = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.sampled_from([2**63, -(2**63) - 1, 2**64, 2**1024 - 1, 10**400]),
    st.floats(),
    st.text(st.characters(exclude_categories=()), max_size=4),
    st.sampled_from(["\ud83d", "a\udc00", *Mood]),
    st.binary(max_size=4),
    st.decimals(allow_nan=False),
    st.complex_numbers(),
    st.datetimes(),
    st.timedeltas(),
    st.uuids(),
    st.tuples(st.integers(), st.floats()),
)
python_values = st.recursive(
    _hashables | st.sampled_from([Broken(), threading.Lock(), len, Box, Model, range(3), ...]),
    lambda inner: st.one_of(
        st.lists(inner, max_size=3),
        st.lists(inner, max_size=3).map(deque),
        st.dictionaries(_hashables, inner, max_size=3),
        st.frozensets(_hashables, max_size=3),
        inner.map(Box),
        inner.map(lambda item: Model(item=item)),
        inner.map(_in_a_cycle),
        inner.map(_deep),
    ),
    max_leaves=6,
)


@st.composite
def logs(draw):
    """One to three whole runs."""
    writer = _Writer(draw)
    for _ in range(draw(st.integers(1, 3))):
        writer.run()
    return writer.log


class _Writer:
    """Makes any move that the protocol allows next. Its view tells it what is open."""

    def __init__(self, draw):
        self.draw, self.log, self.view = draw, [], View()
        self.ids = (f"id{number}" for number in itertools.count())
        self.unanswered = {}

    def emit(self, *new):
        for event in new:
            self.log.append(event)
            self.view.apply(event)

    def choose(self, options):
        return self.draw(st.sampled_from(list(options)))

    def run(self):
        run_id = next(self.ids)
        asked = [self.user_message() for _ in range(self.draw(st.integers(0, 2)))]
        self.emit(events.run_started(THREAD, run_id, asked), events.state_snapshot(self.view.state))
        for _ in range(self.draw(st.integers(0, 25))):
            self.choose(self.moves())()
        self.close_all()
        self.emit(*self.ending(run_id))

    def moves(self):
        view = self.view
        allowed = {
            self.start_text: True,
            self.start_thought: True,
            self.start_call: True,
            self.grow_text: view.open_texts,
            self.grow_call: view.open_calls,
            self.end_text: view.open_texts,
            self.end_call: view.open_calls,
            self.give_result: self.unanswered,
            self.show_artifact: view.open_calls,
            self.change_artifact: self.artifacts(),
            self.start_lane: True,
            self.end_lane: self.idle_lanes(),
            self.toggle_step: True,
            self.change_state: True,
            self.steer: True,
            self.show_waiting: True,
            self.report_progress: True,
            self.withdraw: not view.open_texts and not view.open_calls,
        }
        return [move for move, possible in allowed.items() if possible]

    def user_message(self):
        return {"id": next(self.ids), "role": "user", "content": self.draw(texts)}

    def any_lane(self):
        return self.choose([None, *self.view.open_lanes])

    def start_text(self):
        self.emit(events.text_start(next(self.ids), self.any_lane()))

    def start_thought(self):
        key, lane = next(self.ids), self.any_lane()
        self.emit(events.span_started(key, lane), events.text_start(key, lane, "reasoning"))

    def grow_text(self):
        message = self.view.open_texts[self.choose(self.view.open_texts)]
        delta = self.draw(texts)
        self.emit(events.text_delta(message["id"], delta, _lane(message), message["role"]))

    def end_text(self):
        message = self.view.open_texts[self.choose(self.view.open_texts)]
        metadata = self.choose([None, marks(phase="final"), marks(stopped=True)])
        self.emit(events.text_end(message["id"], _lane(message), metadata, message["role"]))
        if message["role"] == "reasoning":
            self.emit(events.span_ended(message["id"], _lane(message)))

    def start_call(self):
        """The call joins a reply that is under way, or is the first part of a new one."""
        replies = [
            *self.view.open_texts.values(),
            *(owner for owner, _ in self.view.open_calls.values()),
        ]
        owner = self.choose([None, *(reply for reply in replies if reply["role"] == "assistant")])
        owner_id, lane = (owner["id"], _lane(owner)) if owner else (next(self.ids), self.any_lane())
        metadata = self.choose([None, marks(label="Looking")])
        self.emit(events.call_start(next(self.ids), "lookup", owner_id, lane, metadata))

    def grow_call(self):
        owner, call = self.view.open_calls[self.choose(self.view.open_calls)]
        self.emit(events.call_delta(call["id"], self.draw(texts), _lane(owner)))

    def end_call(self):
        owner, call = self.view.open_calls[self.choose(self.view.open_calls)]
        self.emit(events.call_end(call["id"], _lane(owner)))
        self.unanswered[call["id"]] = _lane(owner)

    def give_result(self):
        call_id = self.choose(self.unanswered)
        lane, content, ok = self.unanswered.pop(call_id), self.draw(texts), self.draw(st.booleans())
        self.emit(events.call_result(tool_result(next(self.ids), call_id, content, lane, ok)))

    def show_artifact(self):
        owner, _ = self.view.open_calls[self.choose(self.view.open_calls)]
        artifact = {"id": next(self.ids), "activityType": "card", "content": self.draw(states)}
        self.emit(events.activity_snapshot(artifact | {"subagentRunId": _lane(owner)}))

    def artifacts(self):
        shown = [message for message in self.view.messages if message["role"] == "activity"]
        return [message for message in shown if _lane(message) in (None, *self.view.open_lanes)]

    def change_artifact(self):
        shown, content = self.choose(self.artifacts()), self.draw(states)
        delta = events.activity_delta(shown, list(patch.diff(shown["content"], content)))
        self.emit(self.choose([delta, events.activity_snapshot(shown | {"content": content})]))

    def start_lane(self):
        self.emit(events.lane_started(next(self.ids), "helper", self.any_lane(), None))

    def idle_lanes(self):
        view = self.view
        busy = {_lane(message) for message in view.open_texts.values()}
        busy |= {_lane(owner) for owner, _ in view.open_calls.values()}
        busy |= {lane for _, lane in view.open_steps}
        busy |= {started.get("parentSubagentRunId") for started in view.open_lanes.values()}
        return [lane for lane in view.open_lanes if lane not in busy]

    def end_lane(self):
        lane = self.choose(self.idle_lanes())
        self.unanswered = {call: own for call, own in self.unanswered.items() if own != lane}
        endings = [events.lane_finished(lane), events.lane_failed(lane, "agent_error", "Failed.")]
        self.emit(self.choose(endings))

    def toggle_step(self):
        step = self.choose(["model", "tools"]), self.any_lane()
        self.emit(
            (events.step_finished if step in self.view.open_steps else events.step_started)(*step)
        )

    def change_state(self):
        state = self.draw(states)
        delta = events.state_delta(list(patch.diff(self.view.state, state)))
        self.emit(self.choose([delta, events.state_snapshot(state)]))

    def steer(self):
        self.emit(*events.stream_message(self.user_message()))

    def show_waiting(self):
        message = {"id": next(self.ids), "content": "later", "mode": "follow_up"}
        self.emit(events.waiting(self.choose([[], [message]])))

    def report_progress(self):
        about = self.choose([{}, *({"toolCallId": call_id} for call_id in self.unanswered)])
        self.emit(events.custom(events.PROGRESS, about | {"message": self.draw(texts)}))

    def withdraw(self):
        """Drop some messages, and perhaps turn the rest round, as a change of branch may."""
        kept = [message for message in self.view.messages if self.draw(st.booleans())]
        self.unanswered = {}
        turned = [message for message in reversed(kept) if message["role"] != "tool"]
        self.emit(*replace_messages(self.view.messages, self.choose([kept, turned])))

    def close_all(self):
        while self.view.open_texts:
            self.end_text()
        while self.view.open_calls:
            self.end_call()
        self.emit(*[events.step_finished(*step) for step in self.view.open_steps])
        while self.view.open_lanes:
            self.end_lane()

    def ending(self, run_id):
        interrupt = {"id": next(self.ids), "reason": "langgraph:interrupt"}
        interrupt["metadata"] = {"langgraph": {"raw": "Sure?"}}
        outcomes = [events.SUCCESS, events.CANCELLED, events.interrupted([interrupt])]
        done, stopped, paused = (events.run_finished(THREAD, run_id, one) for one in outcomes)
        failed = events.run_error("agent_error", "The agent failed.")
        in_adapter_form = old_interrupts.ending(paused, [interrupt])
        return self.choose([[done], [stopped], [paused], [failed], in_adapter_form])


def _lane(message):
    return message.get("subagentRunId")


def seeded(examples):
    return settings(
        max_examples=examples,
        derandomize=True,
        deadline=None,
        suppress_health_check=[HealthCheck.too_slow],
    )


def over_the_wire(stream):
    """Give the frames as the strict reader takes them, which refuses one over 10 MiB."""
    return [parse_frame(frame.sse()) for frame in unlogged(stream)]


def exactly(value):
    """Python takes `True` for `1`, and JSON text does not."""
    return json.dumps(value, sort_keys=True)
