"""Keeping `UntrackedValue`s, which may be secrets or connections, out of what is stored.

Counters are the exception, so that a limit still holds on another worker.
"""

import dataclasses
import math
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

from langgraph.checkpoint.base import Checkpoint
from langgraph.constants import START
from langgraph.types import Command

from runwire.engine.context.parts import fields_of, is_record
from runwire.engine.context.state import untracked_keys
from runwire.engine.graphs import Graph, subgraph_at, with_subgraphs
from runwire.engine.internals.namespaces import node_path
from runwire.engine.internals.structure import declared_tools, is_functional

MOST_COUNTS = 100
"""How many numbers one counter may hold. The run's record is written again at each commit."""
_WORDS = re.compile(r"[a-z_]{1,40}")


class UntrackedFilter:
    """It covers the places that LangGraph itself does not."""

    def __init__(self, graph: Graph) -> None:
        self._graph, graphs = graph, with_subgraphs(graph)
        self._keys = {key for each in graphs for key in untracked_keys(each)}
        self._tools = {name for each in graphs for name, _ in declared_tools(each)}

    def tool_output(self, output: Any) -> Any:
        if isinstance(output, list):
            return [self.tool_output(one) for one in output]
        if isinstance(output, Command) and isinstance(output.update, dict):
            return dataclasses.replace(output, update=self._without(self._keys, output.update))
        return output

    def values(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return self._without(self._keys, values)

    def checkpoint(self, namespace: str, checkpoint: Checkpoint) -> Checkpoint:
        """A subgraph's first checkpoint has its input, which is often all of its parent's state."""
        values = checkpoint["channel_values"]
        if not self._keys or START not in values:
            return checkpoint
        graph = subgraph_at(self._graph, node_path(namespace))
        # An entrypoint reads its input again after each pause.
        if graph is None or is_functional(graph):
            return checkpoint
        keys = self._keys - (graph.channels.keys() - untracked_keys(graph))
        given = fields_of(values[START]) if is_record(values[START]) else values[START]
        if not isinstance(given, dict) or keys.isdisjoint(given):
            return checkpoint
        return {**checkpoint, "channel_values": values | {START: self._without(keys, given)}}

    def _without(self, keys: Collection[str], values: Mapping[str, Any]) -> dict[str, Any]:
        return {
            key: value
            for key, value in values.items()
            if key not in keys or is_counter(value, self._tools.__contains__)
        }


def is_counter(value: object, is_tool: Callable[[str], bool]) -> bool:
    """Tell whether a value is a number, or a short list or dict of numbers.

    A dict's keys could be secrets too, so each must be plain words or the name of a tool.
    """
    if type(value) is dict and len(value) <= MOST_COUNTS:
        is_named = all(
            type(key) is str and (_WORDS.fullmatch(key) or is_tool(key)) for key in value
        )
        return is_named and all(map(_is_number, value.values()))
    if type(value) is list and len(value) <= MOST_COUNTS:
        return all(map(_is_number, value))
    return _is_number(value)


def _is_number(value: object) -> bool:
    """Only what JSON gives back as it was counts, with true, false and null."""
    if type(value) is float:
        return math.isfinite(value)
    if type(value) is int:
        return abs(value) < 2**53
    return value is None or type(value) is bool
