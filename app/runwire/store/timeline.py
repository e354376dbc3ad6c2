"""The event log with its commit times."""

from datetime import datetime

from runwire.store import chunks
from runwire.store.chunks import COLUMNS, PAGE_BYTES, SIZE, Chunk
from runwire.store.database import Queries


async def read(db: Queries, thread_id: str, after: int, limit: int) -> list[tuple[datetime, Chunk]]:
    """Give the chunks that hold the next `limit` events, or fewer if those are large."""
    rows = await chunks.fetch(
        db,
        f"""
        select thread_id, created_at, {COLUMNS} from (
            select *, sum({SIZE}) over (order by last_cursor) - {SIZE} as offset_bytes
            from runwire.events where thread_id = %(thread)s and last_cursor > %(after)s
            order by last_cursor limit %(limit)s
        ) e
        where offset_bytes < {PAGE_BYTES} and first_cursor <= %(after)s::bigint + %(limit)s
        order by last_cursor
        """,
        {"thread": thread_id, "after": after, "limit": limit},
    )
    return [(row["created_at"], chunk) for row, chunk in rows if chunk]
