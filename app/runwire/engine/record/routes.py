"""The nodes by which each graph has come to where it stands, which tell where a loop starts."""

from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass
class Routes:
    """A route leaves out the loops that it has closed, so it has no node twice.

    Each call of a graph begins with its start node, and so with a fresh route.
    """

    by_graph: dict[str, list[str]] = field(default_factory=dict)

    def add_step(self, graph_path: Sequence[str], nodes: Sequence[str]) -> None:
        route = self.by_graph.get(_key(graph_path), [])
        before_loop = route[: len(route) - len(self.loop_closed_by(graph_path, nodes))]
        self.by_graph[_key(graph_path)] = [*before_loop, *dict.fromkeys(nodes)]

    def forget_all(self) -> None:
        self.by_graph = {}

    def loop_closed_by(self, graph_path: Sequence[str], nodes: Sequence[str]) -> list[str]:
        """Give the route from the first of these nodes on. It is empty if none is on it."""
        route = self.by_graph.get(_key(graph_path), [])
        return next((route[index:] for index, node in enumerate(route) if node in nodes), [])


def _key(graph_path: Sequence[str]) -> str:
    return "/".join(graph_path)
