"""Going back: to just before a step whose model call is to be made again, or to any checkpoint."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from langgraph.constants import START

from runwire.engine.checkpoints.format import is_repair
from runwire.engine.editing.standing import StandingGraph
from runwire.engine.messages.convert import messages_in, returned_by_function
from runwire.engine.record.ways_back import ReplyPoint


async def fork(graph: StandingGraph, point: ReplyPoint) -> None:
    """Copy the point's checkpoints: the root graph's, then those of the subgraphs down to it."""
    root = await graph.level("", point["checkpoint"])
    copies = {"": root.fork("", {})}
    outer_namespace, new_task_ids = "", {}
    for inner in point["subgraphs"]:
        # A copy gives its task a new id, and a subgraph's namespace has the ids of those around it.
        outer = dict(await graph.snapshots())[outer_namespace]
        new_task_ids[inner["task"]] = outer.tasks[0].id
        namespace = inner["namespace"]
        level = await graph.level(namespace, inner["checkpoint"])
        for old_id, new_id in new_task_ids.items():
            namespace = namespace.replace(old_id, new_id)
        copies[namespace] = level.fork(namespace, parents=copies)
        outer_namespace = namespace
    graph.show_state(root.values)


class Said(NamedTuple):
    """What had been said by the time of a checkpoint."""

    checkpoint_id: str | None
    ids: set[str]
    """Those of the graph's messages."""
    due: list[str]
    """Those among them that are in an input which it has yet to take in."""


async def said_at(graph: StandingGraph, checkpoint_id: str, with_input: bool) -> Said:
    """Without the input that it has yet to take in, a checkpoint says what its parent does."""
    level = await graph.level("", checkpoint_id)
    key = graph.messages_key(level)
    ids = {message.id for message in messages_in(level.values.get(key)) if message.id}
    if with_input:
        due = _ids_in(level.values.get(START), key)
        return Said(checkpoint_id, {*ids, *due}, [one for one in due if one not in ids])
    found: str | None = checkpoint_id
    while START in level.values and (found := level.parent_id):
        level = await graph.level("", found)
    return Said(found, ids, [])


async def before_repairs(graph: StandingGraph, checkpoint_id: str) -> str:
    level = await graph.level("", checkpoint_id)
    while level.saved and level.parent_id and is_repair(level.saved.metadata):
        checkpoint_id = level.parent_id
        level = await graph.level("", checkpoint_id)
    return checkpoint_id


def _ids_in(given: Any, key: str) -> list[str]:
    messages = returned_by_function(given.get(key) if isinstance(given, Mapping) else given)
    return [message.id for message in messages if message.id]
