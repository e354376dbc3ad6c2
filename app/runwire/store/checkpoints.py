"""Reading checkpoints. They are written with the events, by `log.write`."""

from typing import NamedTuple

from runwire.store.database import Queries


class Saved(NamedTuple):
    id: str
    parent_id: str | None
    body: bytes
    writes: list[bytes]
    cursor: int | None = None
    """That of the last event before it, so in the run that stored it. Old ones have none."""


class Place(NamedTuple):
    """Where in the log a checkpoint was first stored: right after the event at `cursor`."""

    cursor: int
    run_id: str


class Stretch(NamedTuple):
    """Checkpoints that follow each other in a namespace."""

    namespace: str
    first_id: str
    last_id: str


_COLUMNS = """
    c.id, c.parent_id, c.body, c.cursor, array(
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


async def place_of(db: Queries, thread_id: str, namespace: str, checkpoint_id: str) -> Place | None:
    """There is none if the checkpoint is gone, or an earlier release has stored it."""
    rows = await db.fetch(
        f"""
        select c.cursor, (
            select id from runwire.runs where thread_id = %(thread)s and first_cursor <= c.cursor
            order by first_cursor desc limit 1
        ) as run_id
        from {_IN_NAMESPACE} and id = %(id)s and c.cursor is not null
        """,
        {"thread": thread_id, "ns": namespace, "id": checkpoint_id},
    )
    return Place(**rows[0]) if rows else None


async def is_dead_end(db: Queries, thread_id: str, checkpoint_id: str) -> bool:
    """Tell whether nothing follows a root checkpoint, though a later one has the same parent."""
    [row] = await db.fetch(
        f"""
        select coalesce(bool_or(parent_id = own.parent) and not bool_or(parent_id = %(id)s), false)
            as is_dead_end
        from (select parent_id as parent from {_IN_NAMESPACE} and id = %(id)s) own,
            {_IN_NAMESPACE} and id > %(id)s
        """,
        {"thread": thread_id, "ns": "", "id": checkpoint_id},
    )
    return bool(row["is_dead_end"])


async def made_after(db: Queries, thread_id: str, checkpoint_id: str) -> list[Stretch]:
    rows = await db.fetch(
        """
        select namespace, min(id) as first_id, max(id) as last_id from runwire.checkpoints
        where thread_id = %(thread)s and id > %(id)s group by namespace
        """,
        {"thread": thread_id, "id": checkpoint_id},
    )
    return [Stretch(**row) for row in rows]


async def last_of_step(db: Queries, thread_id: str, root_id: str) -> str:
    """Give the id of the newest checkpoint that a subgraph made in a root checkpoint's step."""
    [row] = await db.fetch(
        """
        select coalesce(max(id), %(root)s) as id from runwire.checkpoints
        where thread_id = %(thread)s and root_id = %(root)s
        """,
        {"thread": thread_id, "root": root_id},
    )
    return str(row["id"])


async def has_ancestors(
    db: Queries, thread_id: str, namespace: str, checkpoint_id: str, count: int
) -> bool:
    """Tell whether so many of a checkpoint's ancestors are stored, or all that it ever had."""
    [row] = await db.fetch(
        f"""
        with recursive line(parent, n) as (
            select parent_id, 0 from {_IN_NAMESPACE} and id = %(id)s
            union all
            select found.parent_id, n + 1 from line, lateral (
                select parent_id from {_IN_NAMESPACE} and id = line.parent limit 1
            ) found where n < %(count)s
        )
        select coalesce(bool_or(parent is null or n = %(count)s), false) as has_all from line
        """,
        {"thread": thread_id, "ns": namespace, "id": checkpoint_id, "count": count},
    )
    return bool(row["has_all"])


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


async def delete_stored_by(db: Queries, thread_id: str, run_id: str) -> None:
    """Delete the checkpoints and writes of the run that is the last in the thread's log."""
    for table in ("checkpoints", "writes"):
        await db.execute(
            f"""
            delete from runwire.{table} where thread_id = %(thread)s and cursor >= (
                select first_cursor from runwire.runs where thread_id = %(thread)s and id = %(run)s)
            """,
            {"thread": thread_id, "run": run_id},
        )


async def last_between(db: Queries, thread_id: str, first: int, last: int) -> str | None:
    """Give the id of the root graph's last checkpoint that was stored between those cursors."""
    rows = await db.fetch(
        f"select id from {_IN_NAMESPACE} and cursor between %(first)s and %(last)s"
        " order by id desc limit 1",
        {"thread": thread_id, "ns": "", "first": first, "last": last},
    )
    return rows[0]["id"] if rows else None
