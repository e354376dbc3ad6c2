"""How a checkpoint says which nodes run next.

Beside the state's own channels, a `StateGraph` has a *trigger* channel for each node, named
`branch:to:NODE`, and one for each edge with several sources, named `join:SOURCE+SOURCE:NODE`.
"""

from collections.abc import Container, Iterable, Iterator
from typing import Any

from runwire.engine.internals import sends
from runwire.engine.internals.structure import Graph


def schedules_nodes(graph: Graph | None, channel: str) -> bool:
    """Tell whether a channel starts nodes, in this graph or in any earlier version of it."""
    is_known = graph is not None and channel in graph.trigger_to_nodes
    return is_known or channel == sends.CHANNEL or _is_trigger(channel)


def missing_nodes(
    stored: Iterable[tuple[str, Any]], nodes: Container[str], channels: Container[str]
) -> Iterator[str]:
    """Yield the nodes that stored values are due to run, and that a graph no longer has."""
    for channel, value in stored:
        if channel == sends.CHANNEL:
            waiting = value if isinstance(value, list) else [value]
            yield from (send.node for send in waiting if send.node not in nodes)
        elif _is_trigger(channel) and channel not in channels and _is_set(channel, value):
            kind, sources, target = channel.split(":", 2)
            named = [target, *sources.split("+")] if kind == "join" else [target]
            # If all of them are still there, it is the edge to the target that has gone.
            yield from [name for name in named if name not in nodes] or [target]


def _is_trigger(channel: str) -> bool:
    return channel.startswith(("branch:to:", "join:"))


def _is_set(trigger: str, value: object) -> bool:
    """A node's trigger is stored only while it is set. A join is always stored."""
    if not trigger.startswith("join:"):
        return True
    # Its value is the sources that have finished. For a deferred node, a flag follows them.
    finished = value[0] if isinstance(value, list | tuple) and value else value
    return bool(finished)
