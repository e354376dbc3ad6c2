"""The ticks of schedules: leasing those that are due, using them up, and the runs they made.

Invariant: a tick is used up only by `pass_tick`, which does nothing unless it is the schedule's
`next_tick`. The run is added in that same transaction. `due_at` only spreads the work over nodes.
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from runwire.store import records
from runwire.store.database import Queries
from runwire.store.runs import DETAIL, RunDetail
from runwire.store.schedules import COLUMNS, Schedule
from runwire_protocol.acks import ErrorInfo

_AT_TICK = """
    key = %(key)s and next_tick = %(tick)s and not paused
    and updated_at is not distinct from %(updated_at)s
"""
_MINE = "agent = any(%(agents)s) and key <> all(%(busy)s::uuid[])"


@dataclass(frozen=True, slots=True)
class Due(Schedule):
    """A schedule whose next tick this node is to try."""

    next_tick: datetime
    now: datetime


@dataclass(frozen=True, slots=True)
class TickRun(RunDetail):
    tick: datetime


def _at_tick(due: Due) -> dict[str, object]:
    return {"key": due.key, "tick": due.next_tick, "updated_at": due.updated_at}


async def seconds_until_due(
    db: Queries, agents: Collection[str], busy: Collection[UUID]
) -> float | None:
    """Tell when the first of these agents' schedules is due, apart from the `busy` ones."""
    rows = await db.fetch(
        f"""
        select extract(epoch from due_at - clock_timestamp())::float8 as seconds
        from runwire.schedules where due_at is not null and {_MINE} order by due_at limit 1
        """,
        {"agents": list(agents), "busy": list(busy)},
    )
    return rows[0]["seconds"] if rows else None


async def lease_due(
    db: Queries, agents: Collection[str], busy: Collection[UUID], limit: int, lease_seconds: float
) -> list[Due]:
    """Take due schedules. If this node dies, they are due again after `lease_seconds`."""
    rows = await db.fetch(
        f"""
        with due as materialized (
            select key from runwire.schedules where due_at <= now() and {_MINE}
            order by due_at limit %(limit)s for update skip locked
        )
        update runwire.schedules set due_at = now() + make_interval(secs => %(lease)s)
        where key in (select key from due) returning {COLUMNS}, now()
        """,
        {"agents": list(agents), "busy": list(busy), "limit": limit, "lease": lease_seconds},
    )
    return [Due(**row) for row in rows]


async def pass_tick(
    db: Queries, due: Due, following: datetime | None, refusal: ErrorInfo | None = None
) -> bool:
    """Go on to the following tick, or with none end the schedule. Tell whether it was still due.

    A schedule that is behind goes to the back of the line, so that it holds up no other.
    """
    rows = await db.fetch(
        f"""
        update runwire.schedules
        set next_tick = %(following)s,
            due_at = case when not %(ends)s then greatest(%(following)s, now()) end,
            job = case when not %(ends)s then job end,
            error = %(error)b,
            refused_ticks = refused_ticks + %(is_refused)s::int,
            last_run_at = case when %(is_refused)s then last_run_at else now() end
        where {_AT_TICK} returning key
        """,
        {
            **_at_tick(due),
            "following": following,
            "ends": following is None,
            "is_refused": refusal is not None,
            "error": records.dump({"error": refusal}) if refusal else None,
        },
    )
    return bool(rows)


async def end(db: Queries, due: Due) -> None:
    """End a schedule in place of its tick."""
    ended = "next_tick = null, due_at = null, job = null"
    await db.execute(f"update runwire.schedules set {ended} where {_AT_TICK}", _at_tick(due))


async def note_run(db: Queries, due: Due, thread_id: str, run_id: str) -> None:
    await db.execute(
        "insert into runwire.ticks values (%(thread)s, %(key)s, %(tick)s, %(run)s)",
        {"thread": thread_id, "key": due.key, "tick": due.next_tick, "run": run_id},
    )


async def postpone(db: Queries, due: Due, seconds: float, error: ErrorInfo) -> None:
    await db.execute(
        f"""
        update runwire.schedules
        set due_at = now() + make_interval(secs => %(seconds)s), error = %(error)b
        where {_AT_TICK}
        """,
        {
            **_at_tick(due),
            "seconds": seconds,
            "error": records.dump({"error": error}),
        },
    )


async def runs_of(db: Queries, key: UUID, before: datetime | None, limit: int) -> list[TickRun]:
    rows = await db.fetch(
        f"""
        select r.*, t.at as tick from runwire.ticks t, lateral (
            select {DETAIL} from runwire.runs where thread_id = t.thread_id and id = t.run_id
        ) r
        where t.schedule = %(key)s and t.at < coalesce(%(before)s::timestamptz, 'infinity')
        order by t.at desc limit %(limit)s
        """,
        {"key": key, "before": before, "limit": limit},
    )
    return [TickRun(**row) for row in rows]
