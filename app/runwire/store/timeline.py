"""The event log with its commit times."""

from datetime import datetime

from runwire.store.database import Queries
from runwire.store.log import PAGE_BYTES, Chunk


async def read(db: Queries, thread_id: str, after: int, limit: int) -> list[tuple[datetime, Chunk]]:
    """Give the chunks that hold the next `limit` events, or fewer if those are large."""
    rows = await db.fetch(
        f"""
        select created_at, first_cursor, last_cursor, lines from (
            select *, sum(length(lines)) over (order by last_cursor) - length(lines) as offset_bytes
            from runwire.events where thread_id = %(thread)s and last_cursor > %(after)s
            order by last_cursor limit %(limit)s
        ) e
        where offset_bytes < {PAGE_BYTES} and first_cursor <= %(after)s::bigint + %(limit)s
        order by last_cursor
        """,
        {"thread": thread_id, "after": after, "limit": limit},
    )
    return [
        (row["created_at"], Chunk(row["first_cursor"], row["last_cursor"], row["lines"]))
        for row in rows
    ]
