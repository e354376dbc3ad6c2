"""Loads of a running thread whose clients have yet to ask for its stream.

Such a request has no cursor. If the run has ended meanwhile, only this says that it lacks the end.
"""

from runwire.store.database import Queries

_IS_RECENT = "l.loaded_at > clock_timestamp() - interval '1 minute'"


async def add(db: Queries, thread_id: str, left_id: str) -> None:
    await db.fetch(
        f"""
        insert into runwire.loads as l
        select id, %(left)s, 1, clock_timestamp() from runwire.threads
        where id = %(thread)s for key share
        on conflict (thread_id) do update set left_id = excluded.left_id,
            loaded_at = excluded.loaded_at,
            unfollowed = 1 + case when {_IS_RECENT} then l.unfollowed else 0 end
        """,
        {"thread": thread_id, "left": left_id},
    )


async def take(db: Queries, thread_id: str) -> str | None:
    rows = await db.fetch(
        f"""
        update runwire.loads l set unfollowed = unfollowed - 1
        where thread_id = %(thread)s and unfollowed > 0 and {_IS_RECENT} returning left_id
        """,
        {"thread": thread_id},
    )
    return rows[0]["left_id"] if rows else None


async def forget(db: Queries, thread_id: str) -> None:
    await db.fetch("delete from runwire.loads where thread_id = %(thread)s", {"thread": thread_id})
