"""Reading checkpoints. They are written with the events, by `log.write`."""

from typing import NamedTuple

from runwire.store.database import Queries


class Saved(NamedTuple):
    id: str
    parent_id: str | None
    body: bytes
    writes: list[bytes]


_COLUMNS = """
    c.id, c.parent_id, c.body, array(
        select body from runwire.writes
        where thread_id = %(thread)s and namespace = %(ns)s and checkpoint_id = c.id
    ) as writes
"""
_IN_NAMESPACE = "runwire.checkpoints c where thread_id = %(thread)s and namespace = %(ns)s"


async def find(db: Queries, thread_id: str, namespace: str, checkpoint_id: str) -> Saved | None:
    rows = await db.fetch(
        f"select {_COLUMNS} from {_IN_NAMESPACE} and id = %(id)s",
        {"thread": thread_id, "ns": namespace, "id": checkpoint_id},
    )
    return Saved(**rows[0]) if rows else None


async def newest(
    db: Queries, thread_id: str, namespace: str, before: str | None = None
) -> Saved | None:
    rows = await db.fetch(
        f"select {_COLUMNS} from {_IN_NAMESPACE} and id < %(before)s order by id desc limit 1",
        {"thread": thread_id, "ns": namespace, "before": before or "~"},
    )
    return Saved(**rows[0]) if rows else None


async def ancestors(
    db: Queries, thread_id: str, namespace: str, checkpoint_id: str, limit: int
) -> list[Saved]:
    """Give a checkpoint's parent, then that one's, and so on."""
    rows = await db.fetch(
        f"""
        with recursive line(id, n) as (
            select %(id)s::text collate "C", 0
            union all
            select (select parent_id from {_IN_NAMESPACE} and id = line.id), n + 1
            from line where id is not null and n < %(limit)s
        )
        select found.* from line, lateral (
            select {_COLUMNS} from {_IN_NAMESPACE} and id = line.id limit 1
        ) found where n > 0 order by n
        """,
        {"thread": thread_id, "ns": namespace, "id": checkpoint_id, "limit": limit},
    )
    return [Saved(**row) for row in rows]
