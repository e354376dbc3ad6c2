"""Showing each parallel branch's writes to the state as soon as that branch has finished.

LangGraph applies a step's writes together, when its slowest task has ended. Until then they are
applied here, to copies of the root graph's channels. The step's end shows the state as it is.
"""

import contextlib
import copy
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from langgraph.channels import BaseChannel, BinaryOperatorAggregate, DeltaChannel

from runwire.engine.context.state import StateRules
from runwire.engine.graphs import Graph, reaches_root
from runwire.engine.internals.namespaces import node_path
from runwire.engine.translation.tasks import Task
from runwire_protocol.values import Json


@dataclass
class _Unshown:
    before: Any
    """A shallow copy of the key's value when it was last shown in this step."""
    named: set[Any] = field(default_factory=set)
    """The keys of the dicts that have been written to it since."""


class BranchState:
    def __init__(self, graph: Graph, rules: StateRules) -> None:
        self._graph, self._rules = graph, rules
        self._root_values: Any = None
        self._channels: dict[str, BaseChannel[Any, Any, Any]] = {}
        self._shown: Json = {}
        self._unshown: dict[str, _Unshown] = {}

    def start_from(self, root_values: Any) -> None:
        """Take the root graph's state as a step begins."""
        self._root_values = root_values
        self._channels, self._shown, self._unshown = {}, {}, {}

    def expect(self, task: Task, writes: Sequence[tuple[str, Any]]) -> None:
        """A task has ended. When its writes are stored, LangGraph may have used them."""
        for key, _ in self._shown_early(task, writes):
            with contextlib.suppress(BaseException):
                self._channel(key)

    def add(self, task: Task, writes: Sequence[tuple[str, Any]]) -> bool:
        """Apply a branch's stored writes. Tell whether there is anything to show."""
        for key, value in self._shown_early(task, writes):
            with contextlib.suppress(BaseException):  # The step's end will raise it.
                self._write(key, value)
        return bool(self._unshown)

    def _shown_early(self, task: Task, writes: Sequence[tuple[str, Any]]) -> list[tuple[str, Any]]:
        if not task.is_branch or (task.parent and task.parent.aside):
            return []
        nodes = node_path(task.namespace)
        reduced = [write for write in writes if self._has_reducer(write[0])]
        return [write for write in reduced if reaches_root(self._graph, nodes, write[0])]

    def _write(self, key: str, value: Any) -> None:
        channel = self._channel(key)
        if key not in self._unshown:
            self._unshown[key] = _Unshown(copy.copy(channel.get()) if key in self._shown else None)
        self._unshown[key].named.update(value if isinstance(value, dict) else ())
        channel.update([copy.deepcopy(value)])

    def look_at_all(self) -> None:
        """A reducer may have changed an old part in place, which `added_to` passes over."""
        self._unshown = {key: _Unshown(None) for key in self._shown | self._unshown}

    def added_to(self, state: Json) -> Json:
        """Give the shown state with all that this step's branches have written."""
        unshown, self._unshown = self._unshown, {}
        for key, since in unshown.items():
            with contextlib.suppress(BaseException):
                value, shown = self._channels[key].get(), self._shown.get(key, state.get(key))
                self._shown[key] = self._rules.shown_after_writes(
                    key, value, shown, since.before, since.named
                )
        return state | self._shown if unshown else state

    def _has_reducer(self, key: str) -> bool:
        """Only a key with a reducer can take the writes of several branches."""
        channel = self._graph.channels.get(key)
        has_reducer = isinstance(channel, BinaryOperatorAggregate | DeltaChannel)
        return has_reducer and key in self._rules.visible

    def _channel(self, key: str) -> BaseChannel[Any, Any, Any]:
        if key not in self._channels:
            self._channels[key] = self._copy_of_channel(key)
        return self._channels[key]

    def _copy_of_channel(self, key: str) -> BaseChannel[Any, Any, Any]:
        """The copy is deep, since a reducer may change its arguments."""
        channel = self._graph.channels[key]
        assert isinstance(channel, BaseChannel)
        if key in (self._root_values or {}):
            return channel.from_checkpoint(copy.deepcopy(self._root_values[key]))
        return copy.deepcopy(channel)
