"""Webhooks that wait to be delivered. One is added in the transaction that makes it true."""

from collections.abc import Sequence
from dataclasses import dataclass
from uuid import UUID

from runwire.store.database import Queries


@dataclass(frozen=True, slots=True)
class Delivery:
    """One webhook on its way to one URL."""

    thread_id: str
    id: UUID
    body: bytes
    attempts: int
    """How often it was tried, with the try that is about to be made."""


async def add(db: Queries, thread_id: str, urls: Sequence[str], body: bytes) -> None:
    await db.fetch(
        """
        insert into runwire.outbox (thread_id, url, body)
        select %(thread)s, unnest(%(urls)s::text[]), %(body)b
        """,
        {"thread": thread_id, "urls": list(urls), "body": body},
    )


async def lease_due(db: Queries, url: str, limit: int, lease_seconds: float) -> list[Delivery]:
    """Take due webhooks. If the sender dies, they are due again after `lease_seconds`."""
    rows = await db.fetch(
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
    return [Delivery(**row) for row in rows]


async def postpone(db: Queries, webhook: Delivery, seconds: float) -> None:
    await db.fetch(
        """
        update runwire.outbox set due_at = now() + make_interval(secs => %(seconds)s)
        where thread_id = %(thread_id)s and id = %(id)s
        """,
        {"thread_id": webhook.thread_id, "id": webhook.id, "seconds": seconds},
    )


async def remove(db: Queries, webhook: Delivery) -> None:
    await db.fetch(
        "delete from runwire.outbox where thread_id = %(thread_id)s and id = %(id)s",
        {"thread_id": webhook.thread_id, "id": webhook.id},
    )
