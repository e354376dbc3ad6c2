"""Schedules, as their owners make and keep them.

Whoever locks both a thread and a schedule locks the thread first.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from runwire.store import records
from runwire.store.database import Queries
from runwire_protocol.acks import ErrorInfo
from runwire_protocol.values import Json, encode

COLUMNS = """
    nullif(owner, '') as owner, id, key, agent, thread_id, cron, timezone, fingerprint, paused,
    next_tick, last_run_at, error, refused_ticks, created_at, metadata as stored_metadata,
    assistant_id, end_time, updated_at
"""
_NAMED = "owner = %(owner)s and id = %(id)s"
THREAD_DELETED: ErrorInfo = {"code": "thread_deleted", "message": "Its thread was deleted."}


class Name(NamedTuple):
    """Each owner has their own ids."""

    owner: str | None
    id: str

    def as_params(self) -> dict[str, str]:
        return {"owner": self.owner or "", "id": self.id}


@dataclass(frozen=True, slots=True)
class Schedule:
    owner: str | None
    id: str
    key: UUID
    agent: str
    thread_id: str | None
    cron: str | None
    timezone: str | None
    fingerprint: str
    paused: bool
    next_tick: datetime | None
    """The oldest tick that is still owed a run. A schedule that has ended has none."""
    last_run_at: datetime | None
    error: bytes | None
    """Why the latest tick has no run, as a stored record."""
    refused_ticks: int
    created_at: datetime
    stored_metadata: bytes
    assistant_id: str | None
    """The saved assistant through which it runs its agent."""
    end_time: datetime | None
    updated_at: datetime | None
    """When its job or its timing was last changed, if ever."""

    @property
    def is_past_its_end(self) -> bool:
        """Its next tick will make no run, unless it is given a later end by then."""
        return bool(self.next_tick and self.end_time and self.next_tick > self.end_time)


async def now(db: Queries) -> datetime:
    [row] = await db.fetch("select clock_timestamp() as now", {})
    found: datetime = row["now"]
    return found


async def lock_owner(db: Queries, owner: str | None) -> None:
    """Keep others from adding a schedule of that owner's until this commits."""
    lock = "select pg_advisory_xact_lock(hashtext('runwire schedules'), hashtext(%(owner)s))"
    await db.execute(lock, {"owner": owner or ""})


async def count_live(db: Queries, owner: str | None) -> int:
    [row] = await db.fetch(
        "select count(*) from runwire.schedules where owner = %(owner)s and next_tick is not null",
        {"owner": owner or ""},
    )
    return int(row["count"])


async def add(
    db: Queries,
    name: Name,
    *,
    agent: str,
    thread_id: str | None,
    metadata: Json,
    cron: str | None,
    timezone: str | None,
    job: bytes,
    fingerprint: str,
    first_tick: datetime,
    created_at: datetime,
    assistant_id: str | None = None,
    end_time: datetime | None = None,
    paused: bool = False,
) -> Schedule:
    [row] = await db.fetch(
        f"""
        insert into runwire.schedules
            (owner, id, agent, thread_id, cron, timezone, job, fingerprint, next_tick, due_at,
            created_at, metadata, assistant_id, end_time, paused)
        values (%(owner)s, %(id)s, %(agent)s, %(thread)s, %(cron)s, %(timezone)s, %(job)b,
            %(fingerprint)s, %(tick)s, %(due)s, %(created_at)s, %(metadata)b, %(assistant)s,
            %(end)s, %(paused)s)
        returning {COLUMNS}
        """,
        {
            **name.as_params(),
            "agent": agent,
            "thread": thread_id,
            "metadata": encode(metadata),
            "cron": cron,
            "timezone": timezone,
            "job": job,
            "fingerprint": fingerprint,
            "tick": first_tick,
            "due": None if paused else first_tick,
            "created_at": created_at,
            "assistant": assistant_id,
            "end": end_time,
            "paused": paused,
        },
    )
    return Schedule(**row)


async def find(db: Queries, name: Name, *, lock: bool = False) -> Schedule | None:
    rows = await db.fetch(
        f"select {COLUMNS} from runwire.schedules where {_NAMED} {'for update' if lock else ''}",
        name.as_params(),
    )
    return Schedule(**rows[0]) if rows else None


async def job_of(db: Queries, key: UUID) -> bytes | None:
    """A schedule that has ended, or is deleted, has none."""
    rows = await db.fetch("select job from runwire.schedules where key = %(key)s", {"key": key})
    return rows[0]["job"] if rows else None


async def jobs_of(db: Queries, keys: list[UUID]) -> dict[UUID, bytes | None]:
    sql = "select key, job from runwire.schedules where key = any(%(keys)s)"
    return {row["key"]: row["job"] for row in await db.fetch(sql, {"keys": keys})}


async def page(
    db: Queries,
    owner: str | None,
    agent: str | None,
    thread_id: str | None,
    before: tuple[datetime, str] | None,
    limit: int,
) -> list[Schedule]:
    """Give schedules, the newest first. A filter that is `None` lets all pass."""
    filters = {"owner": owner, "agent": agent, "thread_id": thread_id}
    where = [f"{name} = %({name})s" for name, value in filters.items() if value is not None]
    if before:
        where.append("(created_at, id) < (%(at)s, %(id)s)")
    at, schedule_id = before or (None, None)
    rows = await db.fetch(
        f"""
        select {COLUMNS} from runwire.schedules where {" and ".join(where) or "true"}
        order by created_at desc, id desc limit %(limit)s
        """,
        {**filters, "at": at, "id": schedule_id, "limit": limit},
    )
    return [Schedule(**row) for row in rows]


async def set_paused(db: Queries, key: UUID, paused: bool, next_tick: datetime | None) -> Schedule:
    [row] = await db.fetch(
        f"""
        update runwire.schedules
        set paused = %(paused)s, next_tick = %(tick)s, due_at = %(due)s
        where key = %(key)s returning {COLUMNS}
        """,
        {"key": key, "paused": paused, "tick": next_tick, "due": None if paused else next_tick},
    )
    return Schedule(**row)


async def change(db: Queries, to: Schedule, job: bytes) -> Schedule:
    [row] = await db.fetch(
        f"""
        update runwire.schedules
        set cron = %(cron)s, timezone = %(timezone)s, end_time = %(end)s, metadata = %(metadata)b,
            job = %(job)b, paused = %(paused)s, next_tick = %(tick)s, due_at = %(due)s,
            updated_at = clock_timestamp()
        where key = %(key)s returning {COLUMNS}
        """,
        {
            "key": to.key,
            "cron": to.cron,
            "timezone": to.timezone,
            "end": to.end_time,
            "metadata": to.stored_metadata,
            "job": job,
            "paused": to.paused,
            "tick": to.next_tick,
            "due": None if to.paused else to.next_tick,
        },
    )
    return Schedule(**row)


async def delete_of_assistant(db: Queries, assistant_id: str) -> None:
    sql = "delete from runwire.schedules where assistant_id = %(id)s"
    await db.execute(sql, {"id": assistant_id})


async def delete(db: Queries, key: UUID) -> None:
    await db.execute("delete from runwire.schedules where key = %(key)s", {"key": key})


async def end_with_thread(db: Queries, thread_id: str) -> None:
    """End the schedules of a thread that is about to be deleted, so that none brings it back."""
    await db.execute(
        """
        update runwire.schedules set next_tick = null, due_at = null, job = null, error = %(error)b
        where thread_id = %(thread)s and next_tick is not null
        """,
        {"thread": thread_id, "error": records.dump({"error": THREAD_DELETED})},
    )
