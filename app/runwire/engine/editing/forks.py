"""Going back to just before a step, so that its model call is made again."""

from runwire.engine.editing.standing import StandingGraph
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
