"""Runs whose worker has died, and the evidence of which of them killed it.

Invariant: all the runs that a worker loses at once are suspected of the same death. A run stays so
unless its next attempt lasts its probation: twice as long as the lost one may have.
"""

from dataclasses import dataclass

from runwire.store.database import Queries
from runwire.store.leases import COULD_RENEW, HAS_STOP, IS_ANOTHERS, LEASE, Lessee, Loss

RENEWALS_PER_LEASE = 4
_LONGEST_WAIT = f"30 * {LEASE}"
"""How long a verdict waits for another run to be cleared, which may have been running for days."""

_LASTED = f"greatest(r.due_at - {LEASE} - r.leased_at, '0')"
"""How long an attempt is known to have lived: until its last renewal."""


@dataclass(frozen=True)
class LostRun:
    loss: Loss
    suspicions: int
    """Of how many deaths in a row it is suspected."""
    probation_seconds: float
    is_stopped: bool = False
    was_given_up: bool = False
    was_alone: bool = False
    """No other run was lost in the last of those deaths."""
    has_rival: bool = False
    """Another that was lost in it is suspected of a second death too."""
    awaits_others: bool = False
    """Another that was lost in it has yet to last its own probation, or this run's."""


async def note_lapsed(db: Queries, lessee: Lessee) -> None:
    """Take their runs from the workers that have let a lease lapse, if this one could run it."""
    await db.fetch(
        f"""
        with dead as (
            select worker, min(due_at) as lapsed_at, min(token) as death from runwire.runs
            where due_at <= now() and token is not null and not is_offered and {IS_ANOTHERS}
                and agent = any(%(agents)s) and {COULD_RENEW}
            group by worker
        ), lost as (
            select thread_id, id, death from dead join runwire.runs r
                on r.worker is not distinct from dead.worker
            -- What the worker leased after its last renewal would lapse a little later.
            where due_at < lapsed_at + {LEASE} / 2
                and token is not null and not is_offered and {IS_ANOTHERS}
            for update of r skip locked
        )
        update runwire.runs r
        set token = null, is_lost = true, losses = losses + 1, due_at = least(due_at, now()),
            suspected_of = case when {_LASTED} < probation then suspected_of end || death,
            probation = 2 * ({_LASTED} + {LEASE} / {RENEWALS_PER_LEASE})
        from lost where (r.thread_id, r.id) = (lost.thread_id, lost.id)
        """,
        lessee.params(),
    )


async def lost_runs(db: Queries, lessee: Lessee, max_attempts: int) -> list[LostRun]:
    """Give those that wait for a worker. Only one past its attempts is compared with others.

    Each death is summed up once, for all the runs that were lost in it. A run finds that there
    are others in it if the first or the last of their threads is not its own.
    """
    rows = await db.fetch(
        f"""
        with lost as (
            select thread_id, id, losses, suspected_of, probation, due_at,
                {HAS_STOP} as is_stopped, give_ups > 0 as was_given_up,
                case when losses >= %(max_attempts)s
                    then suspected_of[cardinality(suspected_of)] end as death
            from runwire.runs r where due_at <= now() and is_lost and agent = any(%(agents)s)
        ), deaths as materialized (
            select death, suspects.*
            from (select distinct death from lost where death is not null) d, lateral (
                select array[min(thread_id), max(thread_id)] as threads,
                    array[min(thread_id) filter (where is_rival),
                        max(thread_id) filter (where is_rival)] as rivals,
                    count(*) filter (where is_ours and is_lost) > 1 as has_another_lost,
                    bool_or(lasted < least(probation, {_LONGEST_WAIT})) as has_uncleared,
                    min(lasted) as least_lasted
                from runwire.runs, lateral (
                    select cardinality(suspected_of) > 1 as is_rival,
                        due_at is not null and agent = any(%(agents)s) as is_ours
                ) facts, lateral (
                    select case when is_ours and not is_lost
                        then due_at - {LEASE} - leased_at end as lasted
                ) trial
                where losses > 0 and suspected_of @> array[d.death]
            ) suspects
        )
        select thread_id, id, losses, cardinality(suspected_of) as suspicions,
            extract(epoch from probation)::float8 as probation_seconds, is_stopped, was_given_up,
            (thread_id = all(threads)) is true as was_alone,
            (thread_id <> any(rivals)) is true as has_rival,
            (has_another_lost or has_uncleared or least_lasted < probation) is true as awaits_others
        from lost left join deaths using (death)
        order by due_at
        """,
        {**lessee.params(), "max_attempts": max_attempts},
    )
    return [
        LostRun(Loss(row.pop("thread_id"), row.pop("id"), row.pop("losses")), **row) for row in rows
    ]
