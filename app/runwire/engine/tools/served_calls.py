"""Which call in the transcript a tool's run serves, and how that run went.

A `ToolNode` gives a tool its call's id. A graph's own loop may give it only the arguments, and then
the call is found by the tool's name and its input.
"""

from collections import Counter
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, TypeAlias
from uuid import UUID

from runwire.engine.internals.callbacks import tool_node_call_id
from runwire.engine.messages.convert import arguments_of, graph_call_id
from runwire.engine.record.by_task import ByTask
from runwire.engine.record.log import Log
from runwire.engine.tools.enclosing import tool_run_in
from runwire_protocol.marks import marks_of
from runwire_protocol.messages import ToolCall
from runwire_protocol.values import to_json

ToolEnd: TypeAlias = Literal["succeeded", "failed", "paused", "commanded"]
"""`commanded` is for a tool that returns a `Command`, which takes effect when its node ends."""


class _Run(NamedTuple):
    call_id: str
    task_path: str


class ServedCalls:
    def __init__(self, log: Log) -> None:
        self._log = log
        self.succeeded: dict[str, bool] = {}
        """How each call's tool last ended in this attempt."""
        self._running: dict[UUID | None, _Run] = {}
        self._running_by_task = ByTask[UUID]()
        self._taken = Counter[str]()
        """By a call's id, how many of those runs serve it."""
        self._returned: dict[_Run, ToolEnd] = {}
        """The runs that have given a result or a `Command`, until their task's result comes."""
        self._returned_by_task = ByTask[_Run]()

    def start(self, run_id: UUID, run: Mapping[str, Any], task_path: str, lane: str | None) -> None:
        """`run` has the arguments of `on_tool_start`."""
        call_id = self._outer_call(run["metadata"], task_path)
        if call_id is None:
            call = self._call_for(run, lane)
            call_id = call["id"] if call else run.get("tool_call_id")
        if call_id:
            self._running[run_id] = _Run(call_id, task_path)
            self._running_by_task.add(task_path, run_id)
            self._taken[call_id] += 1

    def _outer_call(self, metadata: Mapping[str, Any], task_path: str) -> str | None:
        """A tool that another tool calls in the same task serves that one's call."""
        outer_id, named_call = tool_run_in(metadata), tool_node_call_id(metadata)
        for run_id in self._running_by_task.within(task_path):
            run = self._running[run_id]
            is_around = run_id == outer_id or graph_call_id(run.call_id) == named_call
            if is_around and run.task_path == task_path:
                return run.call_id
        return None

    def _call_for(self, run: Mapping[str, Any], lane: str | None) -> ToolCall | None:
        """Find the open call with the run's id, or if it has none, with its name and input."""
        given_id = run.get("tool_call_id")
        # Parallel lanes may make the same call under the same id.
        for lanes in ([lane],) if given_id is None else ([lane], None):
            open_calls = self._log.view.index.unanswered_in_turn(lanes, given_id or "")
            candidates = [call for _, call in open_calls if self._may_serve(run, call)]
            if len(candidates) == 1:
                return candidates[0]
            inputs = to_json(run.get("inputs"))
            if call := next((call for call in candidates if arguments_of(call) == inputs), None):
                return call
        return None

    def _may_serve(self, run: Mapping[str, Any], call: ToolCall) -> bool:
        if self._taken[call["id"]] or self.succeeded.get(call["id"]) or "cut" in marks_of(call):
            return False
        if run.get("tool_call_id") is None:
            return bool(call["function"]["name"] == run["name"])
        return bool(graph_call_id(call["id"]) == run["tool_call_id"])

    def end(self, run_id: UUID, how: ToolEnd) -> None:
        if (run := self._running.pop(run_id, None)) is None:
            return
        self._running_by_task.discard(run_id)
        self._taken[run.call_id] -= 1
        # A tool that another tool calls does not decide how that one's call went.
        others = self._running_by_task.within(run.task_path) if self._taken[run.call_id] else ()
        if how == "paused" or any(self._running[other] == run for other in others):
            return
        calls = self._log.record.calls
        if how == "failed":
            calls.note_failure(run.call_id)
        else:
            calls.note_return(run.call_id, is_complete=how == "succeeded")
            self._returned[run] = how
            self._returned_by_task.add(run.task_path, run)
        if how != "commanded":
            self.succeeded[run.call_id] = how == "succeeded"

    def take_commanded(self, task_path: str) -> list[str]:
        """Give the calls that returned within a task that has ended, if one gave a `Command`.

        A `Command` for the parent graph drops the results of the calls beside it too.
        """
        ends = {run: self._returned.pop(run) for run in self._returned_by_task.within(task_path)}
        for run in ends:
            self._returned_by_task.discard(run)
        return [run.call_id for run in ends] if "commanded" in ends.values() else []

    def call_around(self, metadata: Mapping[str, Any]) -> str | None:
        """Give the graph's id for the call inside whose tool a callback takes place."""
        run = self._running.get(tool_run_in(metadata))
        return graph_call_id(run.call_id) if run else tool_node_call_id(metadata)
