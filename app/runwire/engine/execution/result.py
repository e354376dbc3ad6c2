"""How a pass through a graph can end."""

from dataclasses import dataclass, field
from typing import Literal

from runwire.engine.interrupts.builder import NewInterrupt
from runwire.errors import Refusal


@dataclass(frozen=True)
class PassResult:
    cause: Literal["ended", "paused", "boundary", "halted", "frontend"]
    """At a `boundary` the graph rests between two steps. `frontend` is for a client's tools."""
    new_interrupts: list[NewInterrupt] = field(default_factory=list)
    """What a graph that is `paused` asks."""


class NodeMissing(Refusal):
    def __init__(self, node: str) -> None:
        message = f"The run was to go on at the node {node!r}, which the graph no longer has."
        super().__init__(500, "node_missing", message)
