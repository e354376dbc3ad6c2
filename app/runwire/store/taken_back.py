"""Which of a thread's messages have lost text to a guardrail. Its checkpoints still have that."""

from collections.abc import Sequence
from typing import NamedTuple

from runwire.store.database import Queries
from runwire.store.leases import Lease


class TakenBack(NamedTuple):
    message_id: str
    text_key: str
    """A hash of the text that it had, by which a copy with another id or none is known."""


async def add(db: Queries, lease: Lease, taken: Sequence[TakenBack]) -> None:
    """It may commit ahead of the snapshot, since it only has readers go by the transcript."""
    await db.execute(
        """
        insert into runwire.taken_back (thread_id, message_id, text_key)
        select thread_id, unnest(%(ids)b::text[]), unnest(%(keys)b::text[]) from runwire.runs
        where thread_id = %(thread)s and id = %(run)s and token = %(token)s
        on conflict do nothing
        """,
        {
            "thread": lease.thread_id,
            "run": lease.run_id,
            "token": lease.token,
            "ids": [one.message_id for one in taken],
            "keys": [one.text_key for one in taken],
        },
    )


async def of_thread(db: Queries, thread_id: str) -> list[TakenBack]:
    sql = "select message_id, text_key from runwire.taken_back where thread_id = %(thread)s"
    return [TakenBack(**row) for row in await db.fetch(sql, {"thread": thread_id})]
