"""Leasing runs to workers.

Invariant: any worker may lease a run from its `due_at` on. Leasing moves that time a lease ahead,
so new work and takeovers share one path. Each lease has a new token, which every write checks.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from runwire.store.database import Params, Queries
from runwire.store.spec import RunSpec
from runwire_protocol.statuses import RunKind


class Lease(NamedTuple):
    thread_id: str
    run_id: str
    token: int


@dataclass(frozen=True)
class LeasedRun:
    """A run as the worker that has its lease knows it.

    One statement leases many runs. Their stored records are decoded only on first use, so that a
    damaged one fails no run but its own.
    """

    lease: Lease
    agent: str
    kind: RunKind
    stored_spec: bytes
    tries: int
    """Its attempts so far, with this one, less those that were handed over in good order."""
    started: bool
    record: bytes | None
    """What its last worker stored of the run's record, if it has had one."""
    age_seconds: float
    waited_seconds: float = 0
    """Since the run was accepted."""
    was_lost: bool = False
    """Its last worker fell silent, and did not hand it over."""
    owner: str | None = None
    """The thread's owner, to whom its memories belong."""
    stored_caller: bytes | None = None

    @cached_property
    def spec(self) -> RunSpec:
        return RunSpec.decode(self.stored_spec, self.stored_caller)

    @property
    def gives_input(self) -> bool:
        """The run gives the graph an input, and does not go on from a checkpoint."""
        return self.kind in ("turn", "rewind") or self.spec.repeats_input


async def lease_due(
    db: Queries,
    agents: Sequence[str],
    own_tokens: Sequence[int],
    limit: int,
    lease_seconds: float,
    takes_over: bool,
) -> list[LeasedRun]:
    """Lease due runs under new tokens.

    If it `takes_over`, also those whose lease has lapsed, unless this worker is still at them.
    """
    rows = await db.fetch(
        """
        with due as (
            select thread_id, id, token is not null as was_lost from runwire.runs
            where due_at <= now() and agent = any(%(agents)s)
                and (token is null or (
                    -- The lease has lapsed. This worker may itself be at the run, and only slow.
                    %(takes_over)s and token <> all(%(own_tokens)s::bigint[])
                    -- No lease could be renewed while the database was down.
                    and pg_postmaster_start_time() < now() - make_interval(secs => %(lease)s)))
            order by due_at limit %(limit)s for update skip locked
        )
        update runwire.runs r
        set status = 'running', token = nextval('runwire.tokens'), attempts = attempts + 1,
            batch = 0, due_at = clock_timestamp() + make_interval(secs => %(lease)s),
            started_at = coalesce(started_at, now())
        from due where (r.thread_id, r.id) = (due.thread_id, due.id)
        returning r.thread_id, r.id, token, agent, kind, input as stored_spec,
            attempts - handover_count as tries,
            first_cursor is not null as started, was_lost, progress as record, owner,
            -- A run that names no caller, as a resume, goes on for the last one that started.
            case when owner is not null then coalesce(caller, (
                select caller from runwire.runs
                where thread_id = r.thread_id and caller is not null and started_at is not null
                order by seq desc limit 1)) end as stored_caller,
            extract(epoch from now() - started_at)::float8 as age_seconds,
            extract(epoch from clock_timestamp() - created_at)::float8 as waited_seconds
        """,
        {
            "agents": list(agents),
            "own_tokens": list(own_tokens),
            "limit": limit,
            "lease": lease_seconds,
            "takes_over": takes_over,
        },
    )
    return [
        LeasedRun(Lease(row.pop("thread_id"), row.pop("id"), row.pop("token")), **row)
        for row in rows
    ]


def renewal(leases: Collection[Lease], lease_seconds: float) -> tuple[str, Params]:
    """Give the statement that extends leases, and returns the tokens that are still valid."""
    sql = """
        with leased as (
            select thread_id, id from runwire.runs
            where thread_id = any(%(threads)s) and token = any(%(tokens)s) and due_at is not null
            order by thread_id for no key update
        )
        update runwire.runs r set due_at = clock_timestamp() + make_interval(secs => %(lease)s)
        from leased where (r.thread_id, r.id) = (leased.thread_id, leased.id) returning token
    """
    threads, _, tokens = zip(*leases, strict=True)
    return sql, {"threads": list(threads), "tokens": list(tokens), "lease": lease_seconds}


async def has_lease(db: Queries, lease: Lease) -> bool:
    """Tell whether the token is still the run's. If so, it stays so until the transaction ends."""
    return bool(
        await db.fetch(
            """
            select 1 as leased from runwire.runs
            where thread_id = %(thread_id)s and id = %(run_id)s and token = %(token)s for share
            """,
            lease._asdict(),
        )
    )


async def hand_over(db: Queries, lease: Lease) -> None:
    """Give up a run, so that another worker leases it at once."""
    await db.fetch(
        """
        update runwire.runs set token = null, due_at = now(), handover_count = handover_count + 1
        where thread_id = %(thread_id)s and id = %(run_id)s and token = %(token)s
        """,
        lease._asdict(),
    )
