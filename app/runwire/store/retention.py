"""Finding and deleting what is past the retention period."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from runwire.store import pieces, records
from runwire.store.database import Queries
from runwire.store.threads import HEAD
from runwire_protocol.values import encode

_UNPRUNED = "last_cursor is not null and not pruned"
_IS_BUSY = "exists (select from runwire.runs where thread_id = t.id and due_at is not null)"


class Horizon(NamedTuple):
    """The end of a thread's last run that is past the period."""

    cursor: int
    time: datetime


class Outline(NamedTuple):
    """A checkpoint, without its contents."""

    namespace: str
    id: str
    parent_id: str | None
    root_id: str | None
    reach: int
    created_at: datetime


class StartingPoints(NamedTuple):
    roots: set[str]
    """The checkpoints from which a run may start: heads, and the points to go back to."""
    forks: set[str]
    """The first checkpoint of each stretch that some branch has abandoned."""


async def due_threads(
    db: Queries, age: timedelta, runs: int, agents: list[str] | None = None
) -> set[str]:
    """Give the threads of the oldest runs that are past the period, but none that is running."""
    of_agents = "true" if agents is None else "agent = any(%(agents)s)"
    rows = await db.fetch(
        f"""
        select t.id from (
            select thread_id as id, ended_at from runwire.runs
            where {_UNPRUNED} and ended_at < now() - %(age)s and {of_agents}
        ) t where not {_IS_BUSY} order by ended_at limit %(runs)s
        """,
        {"age": age, "runs": runs, "agents": agents},
    )
    return {row["id"] for row in rows}


async def lock_if_idle(db: Queries, thread_id: str) -> tuple[datetime, int] | None:
    """Lock a thread unless it is locked or running. Give a mark that any later run changes."""
    params = {"id": thread_id}
    lock = "select id from runwire.threads where id = %(id)s for no key update skip locked"
    # A statement of its own sees all that was committed before the lock was ours.
    look = f"""
        select created_at, {HEAD} as head from runwire.threads t
        where id = %(id)s and not {_IS_BUSY}
    """
    if not await db.fetch(lock, params):
        return None
    rows = await db.fetch(look, params)
    return (rows[0]["created_at"], rows[0]["head"]) if rows else None


async def move_horizon(db: Queries, thread_id: str, age: timedelta) -> Horizon | None:
    """From now on, refuse the cursors and rewinds of the runs that are past the period."""
    rows = await db.fetch(
        f"""
        update runwire.threads set pruned_cursor = greatest(pruned_cursor, old.cursor)
        from (
            select max(last_cursor) as cursor, max(ended_at) as time from runwire.runs
            where thread_id = %(id)s and {_UNPRUNED} and ended_at < now() - %(age)s
        ) old
        where id = %(id)s and old.cursor is not null returning old.cursor, old.time
        """,
        {"id": thread_id, "age": age},
    )
    return Horizon(**rows[0]) if rows else None


async def is_pruned(db: Queries, thread_id: str, message_id: str) -> bool:
    return bool(
        await db.fetch(
            """
            select m.id from runwire.messages m join runwire.threads t on t.id = m.thread_id
            where t.id = %(thread)s and m.id = %(id)s and m.first_cursor <= t.pruned_cursor
            """,
            {"thread": thread_id, "id": message_id},
        )
    )


async def starting_points(db: Queries, thread_id: str) -> StartingPoints:
    rows = await db.fetch(
        """
        select null as message_id, progress from runwire.threads where id = %(id)s
        union all
        select null, b.progress from runwire.branches b join runwire.threads t on t.id = b.thread_id
        where t.id = %(id)s and b.id <> t.branch_id
        union all
        select m.id, rewind_point
        from runwire.messages m join runwire.threads t on t.id = m.thread_id
        where t.id = %(id)s and (first_cursor is null or first_cursor > pruned_cursor)
        """,
        {"id": thread_id},
    )
    heads = [records.load(row["progress"]) for row in rows]
    unpruned = {row["message_id"] for row in rows if row["message_id"]}
    replies = [head.get("last_reply") for head in heads if head.get("turn_message") in unpruned]
    points = [*heads, *replies, *(head.get(key) for head in heads for key in ("failure", "stop"))]
    return StartingPoints(
        roots={point["checkpoint"] for point in points if point and point.get("checkpoint")},
        forks={first_id for head in heads for first_id, _ in head.get("abandoned", ())},
    )


async def outlines(db: Queries, thread_id: str) -> list[Outline]:
    """Give all of a thread's checkpoints, oldest first within each namespace."""
    rows = await db.fetch(
        f"select {', '.join(Outline._fields)} from runwire.checkpoints where thread_id = %(id)s"
        " order by namespace, id",
        {"id": thread_id},
    )
    return [Outline(**row) for row in rows]


async def written_to(db: Queries, thread_id: str) -> set[tuple[str, str]]:
    """Give the namespace and id of each checkpoint that has writes. It may not exist itself."""
    rows = await db.fetch(
        "select distinct namespace, checkpoint_id from runwire.writes where thread_id = %(id)s",
        {"id": thread_id},
    )
    return {(row["namespace"], row["checkpoint_id"]) for row in rows}


async def unused_pieces(db: Queries, thread_id: str) -> list[bytes]:
    [row] = await db.fetch(
        """
        select array(select key from runwire.pieces where thread_id = %(id)s) as stored, (
            select string_agg(pieces, '') from (
                select pieces from runwire.checkpoints where thread_id = %(id)s
                union select pieces from runwire.writes where thread_id = %(id)s
                union select pieces from runwire.files where thread_id = %(id)s
            ) named
        ) as named
        """,
        {"id": thread_id},
    )
    named = row["named"] or b""
    groups = await pieces.read(db, thread_id, named, kinds=(pieces.GROUP,))
    used = {key for keys in (named, *groups.values()) for key in pieces.split(keys)}
    return list(set(row["stored"]) - used)


async def delete_events(db: Queries, thread_id: str, horizon: Horizon, limit: int) -> int:
    [row] = await db.fetch(
        """
        with gone as (
            delete from runwire.events where ctid = any(array(
                select ctid from runwire.events
                where thread_id = %(id)s and last_cursor <= %(cursor)s limit %(limit)s
            )) returning 1
        ) select count(*) from gone
        """,
        {"id": thread_id, "cursor": horizon.cursor, "limit": limit},
    )
    return int(row["count"])


async def delete_checkpoints(db: Queries, thread_id: str, keys: Sequence[tuple[str, str]]) -> None:
    """Delete checkpoints, by namespace and id, with their writes."""
    await db.fetch(
        """
        with doomed as (
            select value ->> 0 as namespace, value ->> 1 as id
            from json_array_elements(%(keys)s::json)
        ), writes as (
            delete from runwire.writes w using doomed d
            where (w.thread_id, w.namespace, w.checkpoint_id) = (%(id)s, d.namespace, d.id)
        )
        delete from runwire.checkpoints c using doomed d
        where (c.thread_id, c.namespace, c.id) = (%(id)s, d.namespace, d.id)
        """,
        {"id": thread_id, "keys": encode(keys).decode()},
    )


async def delete_files(db: Queries, thread_id: str, horizon: Horizon) -> None:
    """Delete the old files of messages that are on no branch, and are not waiting to enter one."""
    await db.fetch(
        """
        delete from runwire.files where thread_id = %(id)s and created_at < %(time)s
            and message_id not in (
                select m.id from runwire.messages m
                left join runwire.runs r on (r.thread_id, r.id) = (m.thread_id, m.run_id)
                where m.thread_id = %(id)s and (
                    position is not null or waiting is not null or r.status = 'queued'
                )
                union all
                select unnest(message_ids) from runwire.branches where thread_id = %(id)s
            )
        """,
        {"id": thread_id, "time": horizon.time},
    )


async def delete_pieces(db: Queries, thread_id: str, keys: Sequence[bytes]) -> None:
    await db.fetch(
        "delete from runwire.pieces where thread_id = %(id)s and key = any(%(keys)b::bytea[])",
        {"id": thread_id, "keys": keys},
    )


async def mark_pruned(db: Queries, thread_id: str, horizon: Horizon) -> None:
    await db.fetch(
        f"""
        update runwire.runs set pruned = true, output = null, note = null
        where thread_id = %(id)s and {_UNPRUNED} and last_cursor <= %(cursor)s
        """,
        {"id": thread_id, "cursor": horizon.cursor},
    )
