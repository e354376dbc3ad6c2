"""Questions about a compiled graph and its subgraphs."""

from collections.abc import Iterator
from typing import Any, TypeAlias

from langgraph.graph import END
from langgraph.pregel import Pregel
from langgraph.types import StateSnapshot

Graph: TypeAlias = Pregel[Any, Any, Any, Any]


def subgraph_at(graph: Graph, nodes: list[str], direct: bool = False) -> Graph | None:
    """Give the subgraph that these nodes lead to. If `direct`, each node must be one itself."""
    for name in nodes:
        node = graph.nodes.get(name)
        found = node and (node.bound if direct else next(iter(node.subgraphs), None))
        if not isinstance(found, Pregel):
            return None
        graph = found
    return graph


def walk(snapshot: StateSnapshot) -> Iterator[tuple[str, StateSnapshot]]:
    """Yield a snapshot and those of its unfinished subgraphs, with their namespaces."""
    yield snapshot.config["configurable"].get("checkpoint_ns", ""), snapshot
    for task in snapshot.tasks:
        if isinstance(task.state, StateSnapshot) and task.state.next:
            yield from walk(task.state)


def is_functional(graph: Graph) -> bool:
    """Tell whether a graph is an `@entrypoint`, which has a result and no state."""
    return graph.output_channels == END
