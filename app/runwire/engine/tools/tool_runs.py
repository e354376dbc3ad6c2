"""Which tool call a run of a tool serves, and how it went.

A `ToolNode` names the call in the metadata of all that a tool runs. A graph's own loop does not.
"""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, TypeAlias
from uuid import UUID

from runwire.engine.internals.namespaces import task_id_in
from runwire.engine.messages.convert import arguments_of, graph_call_id
from runwire.engine.record.log import Log
from runwire_protocol.messages import this_turn, unanswered
from runwire_protocol.values import Json, to_json

Ending: TypeAlias = Literal["succeeded", "failed", "paused", "commanded"]
"""What a tool's `Command` asks for is not done until its node returns it."""

TOOL_RUN = "runwire_tool_run"
"""The key under which the tap adds to a run's metadata the id of the tool's run around it."""


class _Run(NamedTuple):
    call_id: str
    task_id: str


class ToolRuns:
    def __init__(self, log: Log) -> None:
        self._log = log
        self.succeeded: dict[str, bool] = {}
        """How each call's tool last ended in this attempt."""
        self._running: dict[UUID | None, _Run] = {}

    def start(self, run_id: UUID, run: Mapping[str, Any], lane: str | None) -> None:
        task_id, outer = task_id_in(run["metadata"]), run["metadata"].get(TOOL_RUN)
        named = run["metadata"].get("lc_tool_call_id")
        around = (
            known
            for key, known in self._running.items()
            if known.task_id == task_id and (key == outer or graph_call_id(known.call_id) == named)
        )
        if shared := next(around, None):
            self._running[run_id] = shared
        elif call := self._call_for(run, lane):
            self._running[run_id] = _Run(call["id"], task_id)
        elif unshown_id := run.get("tool_call_id"):
            self._running[run_id] = _Run(unshown_id, task_id)

    def _call_for(self, run: Mapping[str, Any], lane: str | None) -> Json | None:
        taken = {known.call_id for known in self._running.values()}
        calls = [
            call
            for message, call in unanswered(this_turn(self._log.view.messages))
            if call["id"] not in taken and not self.succeeded.get(call["id"])
            if graph_call_id(call["id"]) == run.get("tool_call_id")
            or (
                run.get("tool_call_id") is None
                and call["function"]["name"] == run["name"]
                and message.get("subagentRunId") == lane
            )
        ]
        if len(calls) == 1:
            return calls[0]
        inputs = to_json(run.get("inputs"))
        return next((call for call in calls if arguments_of(call) == inputs), None)

    def end(self, run_id: UUID, how: Ending) -> None:
        run = self._running.pop(run_id, None)
        # A tool that another tool calls does not decide how that one's call went.
        if run is None or how == "paused" or run in self._running.values():
            return
        calls = self._log.record.calls
        if how == "failed":
            calls.note_failure(run.call_id)
        else:
            calls.note_return(run.call_id, is_complete=how == "succeeded")
        if how != "commanded":
            self.succeeded[run.call_id] = how == "succeeded"

    def call_around(self, metadata: Mapping[str, Any]) -> str | None:
        """Give the graph's id for the call whose tool has started a run."""
        run = self._running.get(metadata.get(TOOL_RUN))
        return graph_call_id(run.call_id) if run else metadata.get("lc_tool_call_id")
