"""Queued runs that are not to start before some time."""

from typing import NamedTuple

from runwire.store.database import Queries

_IS_DELAYED = "not_before is not null and status = 'queued'"


class Delay(NamedTuple):
    thread_id: str
    seconds_left: float


async def set_delay(db: Queries, thread_id: str, run_id: str, seconds: float) -> None:
    await db.execute(
        "update runwire.runs set not_before = created_at + make_interval(secs => %(seconds)s)"
        " where thread_id = %(thread)s and id = %(id)s",
        {"thread": thread_id, "id": run_id, "seconds": float(seconds)},
    )


async def shortest(db: Queries) -> Delay | None:
    rows = await db.fetch(
        f"""
        select thread_id, extract(epoch from not_before - clock_timestamp())::float8 as seconds_left
        from runwire.runs where {_IS_DELAYED} order by not_before limit 1
        """,
        {},
    )
    return Delay(**rows[0]) if rows else None


async def end_those_over(db: Queries, thread_id: str) -> None:
    await db.execute(
        "update runwire.runs set not_before = null"
        f" where thread_id = %(thread)s and {_IS_DELAYED} and not_before <= clock_timestamp()",
        {"thread": thread_id},
    )
