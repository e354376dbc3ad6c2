"""Showing each parallel branch's writes to the state as soon as that branch has finished.

LangGraph applies a step's writes together, when its slowest task has ended. Until then they are
applied here, to copies of the root graph's channels. The step's end shows the state as it is.
"""

import contextlib
import copy
from collections.abc import Sequence
from typing import Any

from langgraph.channels import BaseChannel, BinaryOperatorAggregate, DeltaChannel

from runwire.engine.context.state import StateRules
from runwire.engine.graphs import Graph, reaches_root
from runwire.engine.internals.namespaces import node_path
from runwire.engine.translation.tasks import Task
from runwire_protocol.values import Json


class BranchState:
    def __init__(self, graph: Graph, rules: StateRules) -> None:
        self._graph, self._rules = graph, rules
        self._root_values: Any = None
        self._channels: dict[str, BaseChannel[Any, Any, Any]] = {}

    def start_from(self, root_values: Any) -> None:
        """Take the root graph's state after a step."""
        self._root_values, self._channels = root_values, {}

    def add(self, branch: Task, writes: Sequence[tuple[str, Any]]) -> Json:
        """Apply a branch's writes. Give the keys that this step's branches have changed so far."""
        nodes = node_path(branch.namespace)
        for key, value in writes:
            if self._is_shown_early(key) and reaches_root(self._graph, nodes, key):
                with contextlib.suppress(BaseException):  # The step's end will raise it.
                    if key not in self._channels:
                        self._channels[key] = self._copy_of_channel(key)
                    self._channels[key].update([copy.deepcopy(value)])
        return self._rules.shown({key: channel.get() for key, channel in self._channels.items()})

    def _is_shown_early(self, key: str) -> bool:
        """Only a key with a reducer can take the writes of several branches."""
        channel = self._graph.channels.get(key)
        has_reducer = isinstance(channel, BinaryOperatorAggregate | DeltaChannel)
        return has_reducer and key in self._rules.visible

    def _copy_of_channel(self, key: str) -> BaseChannel[Any, Any, Any]:
        """The copy is deep, since a reducer may change its arguments."""
        channel = self._graph.channels[key]
        assert isinstance(channel, BaseChannel)
        if key in (self._root_values or {}):
            return channel.from_checkpoint(copy.deepcopy(self._root_values[key]))
        return copy.deepcopy(channel)
