"""How a client directs a graph in LangGraph's own terms. These are parts of a run's spec."""

from typing import Any, Literal, TypeAlias, TypedDict

Nodes: TypeAlias = list[str] | Literal["*"]


class Breakpoints(TypedDict):
    """The root graph's nodes at which one run pauses, besides the graph's own."""

    before: Nodes
    after: Nodes


class SendTo(TypedDict):
    node: str
    input: Any


class GraphCommand(TypedDict):
    """LangGraph's `Command`, less its `resume`, which is a decision."""

    update: list[tuple[str, Any]]
    goto: list[str | SendTo]


class NodeUpdate(TypedDict):
    values: Any
    as_node: str | None


class StateUpdate(TypedDict):
    """What LangGraph's `bulk_update_state` takes."""

    supersteps: list[list[NodeUpdate]]
    namespace: str
    """That of the graph whose state it is. The root's is empty."""
    may_route: bool
    """Its client may lead the graph, or a message, past a node."""
