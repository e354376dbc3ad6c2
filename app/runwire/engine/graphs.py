"""Finding one's way about a compiled graph and its subgraphs."""

from collections.abc import Iterator
from typing import TypeAlias

from langgraph.constants import START
from langgraph.pregel import Pregel
from langgraph.types import StateSnapshot

from runwire.engine.internals import structure

Graph: TypeAlias = structure.Graph


def subgraph_at(graph: Graph, nodes: list[str], direct: bool = False) -> Graph | None:
    """Give the subgraph that these nodes lead to.

    If `direct`, each node must be a graph itself, and not code that calls one.
    """
    find = structure.code_of if direct else structure.subgraph_of
    for name in nodes:
        found = find(graph, name)
        if not isinstance(found, Pregel):
            return None
        graph = found
    return graph


def _graphs_along(graph: Graph, nodes: list[str]) -> list[Graph | None]:
    """Give the graph that each of these nodes is, or `None` from the first that is no graph."""
    return [subgraph_at(graph, nodes[: depth + 1], direct=True) for depth in range(len(nodes))]


def goes_on_in_place(graph: Graph, nodes: list[str]) -> bool:
    """Tell whether the subgraph that these nodes lead to can rest, and nothing repeats."""
    path = _graphs_along(graph, nodes)
    return all(inner is not None and inner.checkpointer is not False for inner in path)


def reaches_root(graph: Graph, nodes: list[str], key: str) -> bool:
    """A subgraph's key is private if a node's code calls it, or its output lacks the key."""
    path = _graphs_along(graph, nodes)
    return all(inner is not None and key in structure.output_keys(inner) for inner in path)


def with_subgraphs(graph: Graph) -> list[object]:
    """Give a graph and its subgraphs at every depth. One of them may be a `RemoteGraph`."""
    return [graph, *(inner for _, inner in graph.get_subgraphs(recurse=True))]


def node_names(graph: Graph) -> Iterator[str]:
    """Yield the names of a graph's nodes, and of those in each subgraph that is itself a node."""
    for name in graph.nodes:
        if name != START:
            yield name
        if inner := subgraph_at(graph, [name], direct=True):
            yield from node_names(inner)


def walk(snapshot: StateSnapshot) -> Iterator[tuple[str, StateSnapshot]]:
    """Yield a snapshot and those of its unfinished subgraphs, with their namespaces."""
    yield snapshot.config["configurable"].get("checkpoint_ns", ""), snapshot
    for task in snapshot.tasks:
        if isinstance(task.state, StateSnapshot) and task.state.next:
            yield from walk(task.state)
