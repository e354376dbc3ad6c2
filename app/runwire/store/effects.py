"""The record of tools' side effects. Every write is under the run's fence."""

from typing import NamedTuple

from runwire.errors import LeaseLost
from runwire.store.database import Queries
from runwire.store.leases import Lease

_FENCE = """
    leased as (
        select thread_id from runwire.runs
        where thread_id = %(thread_id)s and id = %(run_id)s and token = %(token)s for share
    )
"""


class Effect(NamedTuple):
    tries: int
    """How often it was started, and not seen to fail."""
    result: tuple[str, bytes] | None
    """What it returned, as LangGraph's serialiser gives it: a type and bytes."""


async def find(db: Queries, thread_id: str, key: str) -> Effect | None:
    rows = await db.fetch(
        """
        select tries, result_type, result from runwire.effects
        where thread_id = %(thread)s and key = %(key)s
        """,
        {"thread": thread_id, "key": key},
    )
    if not rows:
        return None
    row = rows[0]
    result = (row["result_type"], row["result"]) if row["result_type"] else None
    return Effect(row["tries"], result)


async def record(
    db: Queries, lease: Lease, key: str, tries: int, result: tuple[str, bytes] | None = None
) -> None:
    """Record how often an effect was started and not seen to fail, and its result if any."""
    result_type, data = result or (None, None)
    rows = await db.fetch(
        f"""
        with {_FENCE}
        insert into runwire.effects (thread_id, key, tries, result_type, result)
        select thread_id, %(key)s, %(tries)s, %(type)s, %(data)b from leased
        on conflict (thread_id, key) do update
        set tries = excluded.tries, result_type = excluded.result_type, result = excluded.result
        returning key
        """,
        {**lease._asdict(), "key": key, "tries": tries, "type": result_type, "data": data},
    )
    if not rows:
        raise LeaseLost
