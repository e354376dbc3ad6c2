"""What LangGraph does with a `Command`, an update of the state, and one call's breakpoints."""

import copy
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from langgraph.checkpoint.base import Checkpoint
from langgraph.pregel._io import map_command
from langgraph.types import Command, Send

from runwire.engine.internals.structure import Graph


def writes_to_go_to(targets: Sequence[str | Send]) -> Iterator[tuple[str, Any]]:
    """Yield the channel and the value of each write by which those join the next step."""
    for _, channel, value in map_command(Command(goto=list(targets))):
        yield channel, value


def look_at_every_trigger(checkpoint: Checkpoint) -> None:
    """LangGraph looks for the next step's nodes only among the channels that are listed here."""
    checkpoint["updated_channels"] = None


def last_node(graph: Graph, checkpoint: Checkpoint) -> str | None:
    """Give the node as which an update that names none is made, unless that is ambiguous."""
    return graph._infer_as_node(checkpoint["versions_seen"])


def without_delta_counters(metadata: Mapping[str, Any]) -> dict[str, Any]:
    """Give the metadata for a checkpoint that has the whole value of each delta channel."""
    return {key: metadata[key] for key in ("source", "step", "parents") if key in metadata}


def with_breakpoints(graph: Graph, before: Collection[str], after: Collection[str]) -> Graph:
    """Give a copy that pauses at these too. Given to a call, they would replace the graph's own."""
    pausing = copy.copy(graph)
    pausing.interrupt_before_nodes = _joined(graph.interrupt_before_nodes, before)
    pausing.interrupt_after_nodes = _joined(graph.interrupt_after_nodes, after)
    return pausing


def _joined(own: Collection[str], more: Collection[str]) -> Any:
    return "*" if "*" in (own, more) else [*own, *more]
