"""How a client directs a graph in LangGraph's own terms. These are parts of a run's spec."""

from typing import Any, Literal, TypeAlias, TypedDict

Nodes: TypeAlias = list[str] | Literal["*"]


class Breakpoints(TypedDict):
    """The root graph's nodes at which one run pauses, besides the graph's own."""

    before: Nodes
    after: Nodes


class Rights(TypedDict):
    """What the client could do as its request was admitted."""

    messages: Literal["any", "own", "none"]
    """Which messages of the conversation it may add, change and remove."""
    routes: bool
    """It may choose what runs next, and so lead the graph past a node."""


class SendTo(TypedDict):
    node: str
    input: Any


class GraphCommand(TypedDict):
    """LangGraph's `Command`, less its `resume`, which is a decision."""

    update: list[tuple[str, Any]]
    goto: list[str | SendTo]
    rights: Rights


class NodeUpdate(TypedDict):
    values: Any
    as_node: str | None


class StateUpdate(TypedDict):
    """What LangGraph's `bulk_update_state` takes."""

    supersteps: list[list[NodeUpdate]]
    namespace: str
    """That of the graph whose state it is. The root's is empty."""
    rights: Rights
