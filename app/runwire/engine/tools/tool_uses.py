"""Knowing a run of a tool again when its node is repeated, so that it gets its own answers.

A `ToolNode` names the call. A tool that a graph runs by hand is known by its name and its input,
so an answer never reaches a run that was given other input than the one that asked.
"""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple
from uuid import UUID

from runwire.engine.internals.callbacks import tool_node_call_id
from runwire.engine.internals.namespaces import task_id_in
from runwire.engine.tools.enclosing import tool_run_in
from runwire_protocol.values import digest, to_json


class ToolUse(NamedTuple):
    """What a tool's run has in common with its repeats, in this pass and in later ones."""

    task: str
    key: str
    """The call's id, or what `key_for` gives."""
    name: str | None = None
    """Set, with `given`, for a tool that is run by hand."""
    given: Any = None


def key_for(name: str, given: Any, repeat: int = 0) -> str:
    return digest([name, given, repeat])


class ToolUses:
    """Those of one pass. It is called from the tools' own threads."""

    def __init__(self) -> None:
        self._by_run: dict[UUID | None, ToolUse] = {}
        self._calls: dict[UUID | None, str | None] = {}
        """For each tool's run, the call that its metadata names."""
        self._repeats: Counter[tuple[str, str]] = Counter()

    def start(self, run_id: UUID, name: str, given: Any, metadata: Mapping[str, Any]) -> ToolUse:
        """A tool that another tool calls is part of that one's use."""
        task, outer = task_id_in(metadata), tool_run_in(metadata)
        call_id = self._calls[run_id] = tool_node_call_id(metadata)
        # A graph that a tool runs inherits the id of that tool's call.
        if call_id is not None and call_id != self._calls.get(outer):
            use = ToolUse(task, call_id)
        else:
            use = self.of(outer, task) or self._by_hand(task, name, to_json(given))
        self._by_run[run_id] = use
        return use

    def _by_hand(self, task: str, name: str, given: Any) -> ToolUse:
        """Runs of one tool with equal input are told apart by their order."""
        alike = task, key_for(name, given)
        self._repeats[alike] += 1
        return ToolUse(task, key_for(name, given, self._repeats[alike] - 1), name, given)

    def of(self, run_id: UUID | None, task: str) -> ToolUse | None:
        """Give the use of a tool's run, unless that is outside the task, around its subgraph."""
        use = self._by_run.get(run_id)
        return use if use and use.task == task else None
