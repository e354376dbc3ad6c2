"""A run's checkpoints and its tasks' writes, by their places in the log."""

from collections.abc import Mapping
from typing import NamedTuple

from runwire.store.database import Queries
from runwire_protocol.values import encode


class Stored(NamedTuple):
    """A checkpoint, or one write of a task in its step."""

    cursor: int
    namespace: str
    checkpoint_id: str
    task_id: str | None
    parent_id: str | None
    node: str | None
    body: bytes


_CHECKPOINTS = """
    select cursor, namespace, id as checkpoint_id, null::text as task_id, parent_id,
        null::text as node, body
    from runwire.checkpoints where thread_id = %(thread)s
"""
_WRITES = """
    select cursor, namespace, checkpoint_id, task_id, null::text as parent_id, node, body
    from runwire.writes where thread_id = %(thread)s
"""


async def between(
    db: Queries, thread_id: str, oldest: Mapping[str, str], first: int, last: int
) -> list[Stored]:
    """Give those from one cursor to another, in order. Of writes, only those that name a node.

    `oldest` has the namespaces to look in, each with the lowest id that a checkpoint may have.
    """
    in_range = "and namespace = x.key and cursor between %(first)s and %(last)s"
    rows = await db.fetch(
        f"""
        select found.* from json_each_text(%(oldest)s::json) x, lateral (
            {_CHECKPOINTS} {in_range} and id >= x.value
            union all {_WRITES} {in_range} and checkpoint_id >= x.value and node is not null
            offset 0 -- So it is always a look-up by key.
        ) found order by cursor, checkpoint_id, task_id nulls first
        """,
        {"thread": thread_id, "oldest": encode(oldest).decode(), "first": first, "last": last},
    )
    return [Stored(**row) for row in rows]


async def of_step(
    db: Queries,
    thread_id: str,
    namespace: str,
    checkpoint_id: str,
    before: int,
    only_task: str | None,
) -> list[Stored]:
    """Give a checkpoint, and then the writes that its step had before that cursor, by task."""
    of_task = "and task_id = %(task)s" if only_task else ""
    rows = await db.fetch(
        f"""
        {_CHECKPOINTS} and namespace = %(ns)s and id = %(id)s
        union all {_WRITES} and namespace = %(ns)s and checkpoint_id = %(id)s
            and coalesce(cursor, 0) < %(before)s {of_task}
        order by task_id nulls first, cursor
        """,
        {
            "thread": thread_id,
            "ns": namespace,
            "id": checkpoint_id,
            "before": before,
            "task": only_task,
        },
    )
    return [Stored(**row) for row in rows]
