"""Webhooks that wait to be delivered. One is added in the transaction that makes it true."""

from collections.abc import Sequence

from runwire.store.database import Queries, Row


async def add(db: Queries, thread_id: str, urls: Sequence[str], body: bytes) -> None:
    await db.fetch(
        """
        insert into runwire.outbox (thread_id, url, body)
        select %(thread)s, unnest(%(urls)s::text[]), %(body)b
        """,
        {"thread": thread_id, "urls": list(urls), "body": body},
    )


async def lease_due(db: Queries, url: str, limit: int, lease_seconds: float) -> list[Row]:
    """Take due webhooks. If the sender dies, they are due again after `lease_seconds`."""
    return await db.fetch(
        """
        with due as (
            select thread_id, id from runwire.outbox where due_at <= now() and url = %(url)s
            order by due_at limit %(limit)s for update skip locked
        )
        update runwire.outbox o
        set attempts = attempts + 1, due_at = now() + make_interval(secs => %(lease)s)
        from due where (o.thread_id, o.id) = (due.thread_id, due.id)
        returning o.thread_id, o.id, body, attempts
        """,
        {"url": url, "limit": limit, "lease": lease_seconds},
    )


async def postpone(db: Queries, webhook: Row, seconds: float) -> None:
    await db.fetch(
        """
        update runwire.outbox set due_at = now() + make_interval(secs => %(seconds)s)
        where thread_id = %(thread_id)s and id = %(id)s
        """,
        {**webhook, "seconds": seconds},
    )


async def remove(db: Queries, webhook: Row) -> None:
    await db.fetch(
        "delete from runwire.outbox where thread_id = %(thread_id)s and id = %(id)s", webhook
    )
