"""Which call in the transcript a tool's run serves, and how that run went.

A `ToolNode` gives a tool its call's id. A graph's own loop may give it only the arguments, and then
the call is found by the tool's name and its input.
"""

from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple, TypeAlias
from uuid import UUID

from runwire.engine.internals.callbacks import tool_node_call_id
from runwire.engine.internals.namespaces import task_id_in
from runwire.engine.messages.convert import arguments_of, graph_call_id
from runwire.engine.record.log import Log
from runwire.engine.tools.enclosing import tool_run_in
from runwire_protocol.marks import marks_of
from runwire_protocol.messages import ToolCall, this_turn, unanswered
from runwire_protocol.values import to_json

ToolEnd: TypeAlias = Literal["succeeded", "failed", "paused", "commanded"]
"""`commanded` is for a tool that returns a `Command`, which takes effect when its node ends."""


class _Run(NamedTuple):
    call_id: str
    task_id: str


class ServedCalls:
    def __init__(self, log: Log) -> None:
        self._log = log
        self.succeeded: dict[str, bool] = {}
        """How each call's tool last ended in this attempt."""
        self._running: dict[UUID | None, _Run] = {}
        self._returned: dict[_Run, ToolEnd] = {}
        """The runs that have given a result or a `Command`, until their task's result comes."""

    def start(self, run_id: UUID, run: Mapping[str, Any], lane: str | None) -> None:
        """`run` has the arguments of `on_tool_start`."""
        task_id = task_id_in(run["metadata"])
        if outer := self._outer_run(run["metadata"], task_id):
            self._running[run_id] = outer
        elif call := self._call_for(run, lane):
            self._running[run_id] = _Run(call["id"], task_id)
        elif unshown_id := run.get("tool_call_id"):
            self._running[run_id] = _Run(unshown_id, task_id)

    def _outer_run(self, metadata: Mapping[str, Any], task_id: str) -> _Run | None:
        """A tool that another tool calls in the same task serves that one's call."""
        outer_id, named_call = tool_run_in(metadata), tool_node_call_id(metadata)
        for run_id, run in self._running.items():
            is_around = run_id == outer_id or graph_call_id(run.call_id) == named_call
            if is_around and run.task_id == task_id:
                return run
        return None

    def _call_for(self, run: Mapping[str, Any], lane: str | None) -> ToolCall | None:
        """Find the open call with the run's id, or if it has none, with its name and input."""
        taken = {known.call_id for known in self._running.values()}
        given_id = run.get("tool_call_id")
        candidates = []
        open_calls = unanswered(this_turn(self._log.view.messages))
        # Parallel lanes may make the same call under the same id.
        for message, call in sorted(open_calls, key=lambda c: c[0].get("subagentRunId") != lane):
            if call["id"] in taken or self.succeeded.get(call["id"]) or "cut" in marks_of(call):
                continue
            if given_id is not None:
                fits = graph_call_id(call["id"]) == given_id
            else:
                fits = (
                    call["function"]["name"] == run["name"] and message.get("subagentRunId") == lane
                )
            if fits:
                candidates.append(call)
        if len(candidates) == 1:
            return candidates[0]
        inputs = to_json(run.get("inputs"))
        return next((call for call in candidates if arguments_of(call) == inputs), None)

    def end(self, run_id: UUID, how: ToolEnd) -> None:
        run = self._running.pop(run_id, None)
        # A tool that another tool calls does not decide how that one's call went.
        if run is None or how == "paused" or run in self._running.values():
            return
        calls = self._log.record.calls
        if how == "failed":
            calls.note_failure(run.call_id)
        else:
            calls.note_return(run.call_id, is_complete=how == "succeeded")
            self._returned[run] = how
        if how != "commanded":
            self.succeeded[run.call_id] = how == "succeeded"

    def take_commanded(self, has_ended: Callable[[str], bool]) -> list[str]:
        """Give the calls that returned in the tasks that have ended, if one gave a `Command`.

        A `Command` for the parent graph drops the results of the calls beside it too.
        """
        ends = {run: how for run, how in self._returned.items() if has_ended(run.task_id)}
        self._returned = {run: how for run, how in self._returned.items() if run not in ends}
        return [run.call_id for run in ends] if "commanded" in ends.values() else []

    def call_around(self, metadata: Mapping[str, Any]) -> str | None:
        """Give the graph's id for the call inside whose tool a callback takes place."""
        run = self._running.get(tool_run_in(metadata))
        return graph_call_id(run.call_id) if run else tool_node_call_id(metadata)
