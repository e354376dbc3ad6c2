"""The graph's running tasks, shown as steps and lanes.

A task is one run of a node, and AG-UI's step is named for the node. A lane is AG-UI's sub-agent:
each subgraph and each `Send` branch has one, so that clients can keep their output apart.
"""

import time
from collections import Counter
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from runwire.engine.internals.namespaces import is_later_call, task_id_in
from runwire.engine.internals.streams import PlannedTask
from runwire.engine.record.log import Log
from runwire_protocol import events
from runwire_protocol.acks import ErrorInfo
from runwire_protocol.event_types import Event
from runwire_protocol.marks import marks
from runwire_protocol.values import clean, digest

FAILED: ErrorInfo = {"code": "agent_error", "message": "This part of the run failed."}

_NewEvent = TypeVar("_NewEvent", bound=Event)


@dataclass(eq=False)
class Task:
    id: str
    name: str
    namespace: str
    """That of the graph which runs the task. The root's is empty."""
    parent: "Task | None" = None
    is_branch: bool = False
    """It came from a `Send` that is not just a tool call."""
    aside: bool = False
    """It is in a branch or a tool's own graph, so its messages are not the conversation's."""
    lane: str | None = None
    call_id: str | None = None
    """The graph's id of the tool call that it runs inside, if any."""
    running: bool = False
    is_attempted: bool = False
    """It has started since it was last planned. A task that goes on in a new pass has not."""
    is_retried: bool = False
    """It is past its first attempt. A new pass begins its attempts again."""
    is_last_try: bool = False
    is_cached: bool = False
    """Its result has come from the graph's cache, with no run of its node."""
    has_asked: bool = False
    has_returned: bool = False
    has_children: bool = False
    running_children: dict[str, "Task"] = field(default_factory=dict)
    own_lanes: dict[str, str] = field(default_factory=dict)
    """The lanes that end with it: its subgraphs', by namespace, and a branch's own, by its id."""
    replies: list[str] = field(default_factory=list)
    """The ids of the whole model replies that it has streamed."""
    texts: list[str] = field(default_factory=list)
    """All that models have written in it, shown or not."""
    broken_replies: list[str] = field(default_factory=list)
    """The ids of those that broke off."""

    @cached_property
    def path(self) -> str:
        """The ids of the tasks around it, outermost first, and then its own."""
        return f"{self.parent.path if self.parent else ''}/{self.id}"

    def is_found_again(self, stored_namespaces: Container[str]) -> bool:
        """Tell whether a new pass would find its stored result, and so not run it again.

        A subgraph with no checkpointer starts over, and a retried one goes on from its first try.
        """
        if self.parent is None:
            return True
        is_later_try = self.parent.is_retried and is_later_call(self.namespace)
        is_stored = self.namespace in stored_namespaces and not is_later_try
        return is_stored and self.parent.is_found_again(stored_namespaces)


class Tasks:
    def __init__(
        self, log: Log, has_branches: bool, on_failure: Callable[[Task, str], None]
    ) -> None:
        """`on_failure` is told of each lane that fails, with its owner, just before it ends.

        `has_branches` is false for the functional API, whose tasks are calls and get no lanes.
        """
        self._log, self._has_branches, self._on_failure = log, has_branches, on_failure
        self._failed_lanes: set[str | None] = set()
        """Those whose last task failed. A tool may catch that and go on."""
        self._known: dict[str, Task] = {}
        self._steps: Counter[tuple[str, str | None]] = Counter()
        self.running: dict[str, Task] = {}
        self.has_paused = False
        """A task has paused, and so will the root graph once the rest of its step has run."""

    def get(self, task_id: str) -> Task | None:
        return self._known.get(task_id)

    def at(self, metadata: Mapping[str, Any]) -> Task | None:
        """Give the task in which a callback's run takes place."""
        return self.get(task_id_in(metadata))

    def plan(self, planned: PlannedTask) -> None:
        """Note a task. It may never start, as when its result is already stored."""
        if planned.id not in self._known:
            task = Task(planned.id, clean(planned.node), planned.namespace, self._parent(planned))
            task.is_branch = self._has_branches and planned.is_sent and not planned.is_tool_call
            self._known[task.id] = task
        self._known[planned.id].is_attempted = self._known[planned.id].is_last_try = False
        if not planned.namespace:
            self.has_paused = False

    def plan_handler(self, task_id: str, node: str, failed: Task) -> None:
        """An error handler takes the place of the task that has failed."""
        handler = Task(task_id, clean(node), failed.namespace, failed.parent, failed.is_branch)
        if task_id not in self.running:
            self._known[task_id] = handler

    def _parent(self, planned: PlannedTask) -> Task | None:
        # A node's second subgraph adds a number, and one with its own memory drops the task's id.
        for name, task_id in reversed(planned.callers):
            by_name = (task for task in self.running.values() if task.name == name)
            if parent := self._known.get(task_id) or next(by_name, None):
                return parent
        return None

    def start(
        self, task: Task, agent_name: str | None, call_id: str | None, shown_call_id: str | None
    ) -> None:
        task.replies.clear()  # A retry's earlier replies were for nothing.
        task.is_retried, task.is_attempted = task.is_attempted, True
        if task.running:
            return
        task.running = True
        task.call_id = call_id
        self.running[task.id] = task
        if parent := task.parent:
            parent.has_children = True
            parent.running_children[task.id] = task
            task.aside = parent.aside or task.call_id is not None
            task.lane = parent.lane
            is_called_by_tool = task.call_id != parent.call_id
            # A branch has a lane already, which its subgraph shares.
            if is_called_by_tool or not parent.is_branch:
                name = agent_name or parent.name
                cause = shown_call_id if is_called_by_tool else None
                task.lane = self._lane(parent, task.namespace, name, parent.lane, cause)
        if task.is_branch:
            task.aside = True
            task.lane = self._lane(task, task.id, task.name, task.lane, None)
        # Parallel tasks of one node share a step: a client refuses a name that is open already.
        self._steps[task.name, task.lane] += 1
        if self._steps[task.name, task.lane] == 1:
            self._log.emit(timed(events.step_started(task.name, task.lane)))

    def _lane(
        self, owner: Task, key: str, name: str, parent: str | None, call_id: str | None
    ) -> str:
        """Give the owner's lane for that key, which starts now if it is not open."""
        if key not in owner.own_lanes:
            view = self._log.view
            # The id is the same after a pause or a takeover, but a closed one cannot reopen.
            lane = digest([owner.id, key])[:16]
            while lane in view.closed_lanes:
                lane = digest(lane)[:16]
            if lane not in view.open_lanes:
                self._log.emit(timed(events.lane_started(lane, clean(name), parent, call_id)))
            owner.own_lanes[key] = lane
        return owner.own_lanes[key]

    def end(self, task: Task, failed: bool = False, paused: bool = False) -> None:
        """End a task's step, and its lanes unless it is only paused."""
        for child in list(task.running_children.values()):
            self.end(child, failed, paused)
        if task.running:
            task.running = False
            del self.running[task.id]
            if task.parent:
                del task.parent.running_children[task.id]
            self._steps[task.name, task.lane] -= 1
            if not self._steps[task.name, task.lane]:
                self._log.emit(timed(events.step_finished(task.name, task.lane)))
        self.has_paused |= paused
        if not paused:
            if failed:
                self._failed_lanes.add(task.lane)
            else:
                self._failed_lanes.discard(task.lane)
            self.end_lanes(task, list(reversed(task.own_lanes.values())), failed)

    def failed_lanes_of(self, task: Task) -> set[str]:
        return {lane for lane in task.own_lanes.values() if lane in self._failed_lanes}

    def pause_all(self) -> None:
        """End the steps of a halted pass, whose tasks report no end, so that they can restart."""
        for task in reversed(list(self.running.values())):
            self.end(task, paused=True)

    def lanes_of_call(self, task: Task, call_id: str) -> list[str]:
        starts = [self._log.view.open_lanes[lane] for lane in task.own_lanes.values()]
        return [s["subagentRunId"] for s in starts if s.get("parentToolCallId") == call_id]

    def end_lanes(self, task: Task, lanes: list[str], failed: bool = False) -> None:
        for child in [child for child in task.running_children.values() if child.lane in lanes]:
            self.end(child, failed)
        task.own_lanes = {key: lane for key, lane in task.own_lanes.items() if lane not in lanes}
        for lane in lanes:
            error = FAILED if failed or lane in self._failed_lanes else None
            if error:
                self._on_failure(task, lane)
            end_lane(self._log, lane, error)


def timed(event: _NewEvent) -> _NewEvent:
    """Stamp an event that has just been made with the time."""
    event["timestamp"] = time.time_ns() // 1_000_000
    return event


def end_lane(log: Log, lane: str, error: ErrorInfo | None, outcome: str = "success") -> None:
    used = log.record.usage.take_lane(lane)
    metadata = marks(usage=used) if used else None
    if error:
        log.emit(timed(events.lane_failed(lane, error["code"], error["message"], metadata)))
    else:
        log.emit(timed(events.lane_finished(lane, outcome, metadata)))
