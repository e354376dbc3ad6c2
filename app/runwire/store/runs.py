"""Runs, their queue and their leases.

Invariant: a thread has at most one run with a `due_at`, its active run. From that time on, any
worker may lease it. Leasing moves `due_at` to the end of the lease, so a run whose worker has died
comes due again, and a takeover is no different from new work.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import NamedTuple, TypedDict

from runwire.store import records
from runwire.store.database import Params, Queries
from runwire.store.spec import RunSpec
from runwire_protocol.acks import ErrorInfo
from runwire_protocol.statuses import EndStatus, RunKind, RunStatus
from runwire_protocol.values import Json

_BRIEF = "id, kind, status, first_cursor, last_cursor, was_cut"
_DETAIL = f"{_BRIEF}, thread_id, seq, attempts, result, created_at, started_at, ended_at"


class Lease(NamedTuple):
    thread_id: str
    run_id: str
    token: int


@dataclass(frozen=True, slots=True)
class Run:
    id: str
    kind: RunKind
    status: RunStatus
    first_cursor: int | None
    last_cursor: int | None
    was_cut: bool
    """A client that posted for it was cut off before its end."""

    @property
    def over(self) -> bool:
        return self.status not in ("queued", "running")


@dataclass(frozen=True, slots=True)
class RunDetail(Run):
    """A run with all that its routes and its webhook show."""

    thread_id: str
    seq: int
    attempts: int
    result: bytes | None
    """Its `Result` as a stored record, once it is over."""
    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None


class Result(TypedDict, total=False):
    """What is stored of a run that is over."""

    usage: list[Json]
    error: ErrorInfo | None


class EarlierRequest(NamedTuple):
    fingerprint: Json
    run_id: str | None
    """The run that it started or joined."""


class Acted(NamedTuple):
    request_id: str
    cursor: int
    """The first at which the log may show what the request did."""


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


async def add(
    db: Queries,
    thread_id: str,
    run_id: str,
    kind: RunKind,
    spec: RunSpec,
    fingerprint: Json | None = None,
    active: bool = False,
) -> None:
    await db.fetch(
        """
        with thread as (
            update runwire.threads set updated_at = clock_timestamp() where id = %(thread)s
            returning id, agent, owner
        )
        insert into runwire.runs
            (thread_id, id, agent, owner, caller, kind, input, fingerprint, due_at)
        select id, %(id)s, agent, owner, %(caller)s, %(kind)s, %(input)b, %(fingerprint)s,
            case when %(active)s then now() end
        from thread
        """,
        {
            "thread": thread_id,
            "id": run_id,
            "caller": spec.encode_caller(),
            "kind": kind,
            "input": spec.encode(),
            "fingerprint": fingerprint and records.dump(fingerprint),
            "active": active,
        },
    )


async def find(db: Queries, thread_id: str, run_id: str) -> Run | None:
    rows = await db.fetch(
        f"select {_BRIEF} from runwire.runs where thread_id = %(thread)s and id = %(id)s",
        {"thread": thread_id, "id": run_id},
    )
    return Run(**rows[0]) if rows else None


async def active(db: Queries, thread_id: str) -> Run | None:
    rows = await db.fetch(
        f"select {_BRIEF} from runwire.runs where thread_id = %(thread)s and due_at is not null",
        {"thread": thread_id},
    )
    return Run(**rows[0]) if rows else None


async def queued(db: Queries, thread_id: str) -> list[Run]:
    """Give the runs that no worker has leased yet, oldest first."""
    rows = await db.fetch(
        f"select {_BRIEF} from runwire.runs where thread_id = %(thread)s and status = 'queued'"
        " order by seq",
        {"thread": thread_id},
    )
    return [Run(**row) for row in rows]


async def around(db: Queries, thread_id: str, cursor: int) -> Run | None:
    """Give the run that the event with that cursor belongs to."""
    rows = await db.fetch(
        f"""
        select {_BRIEF} from runwire.runs
        where thread_id = %(thread)s and first_cursor <= %(cursor)s
        order by first_cursor desc limit 1
        """,
        {"thread": thread_id, "cursor": cursor},
    )
    return Run(**rows[0]) if rows else None


async def backlog(db: Queries, thread_id: str) -> int:
    """Count a thread's queued runs, and its pending commands that have no run."""
    rows = await db.fetch(
        """
        select (select count(*) from runwire.runs
                where thread_id = %(thread)s and status = 'queued' and due_at is null)
            + (select count(*) from runwire.commands
                where thread_id = %(thread)s and status = 'accepted' and run_id is null) as count
        """,
        {"thread": thread_id},
    )
    return int(rows[0]["count"])


async def unfinished(db: Queries, owner: str) -> int:
    """Count a user's queued and running runs. Nobody else counts them until this commits."""
    params = {"owner": owner}
    await db.fetch("select pg_advisory_xact_lock(hashtext('runwire'), hashtext(%(owner)s))", params)
    rows = await db.fetch(
        "select count(*) from runwire.runs"
        " where owner = %(owner)s and status in ('queued', 'running')",
        params,
    )
    return int(rows[0]["count"])


async def detail(db: Queries, thread_id: str, run_id: str) -> RunDetail | None:
    rows = await db.fetch(
        f"select {_DETAIL} from runwire.runs where thread_id = %(thread)s and id = %(id)s",
        {"thread": thread_id, "id": run_id},
    )
    return RunDetail(**rows[0]) if rows else None


async def latest(db: Queries, thread_id: str) -> RunDetail | None:
    """Give the run that started last."""
    rows = await db.fetch(
        f"""
        select {_DETAIL} from runwire.runs where thread_id = %(thread)s and kind <> 'notice'
        order by first_cursor desc nulls last limit 1
        """,
        {"thread": thread_id},
    )
    return RunDetail(**rows[0]) if rows else None


async def page(db: Queries, thread_id: str, before: int, limit: int) -> list[RunDetail]:
    rows = await db.fetch(
        f"""
        select {_DETAIL} from runwire.runs
        where thread_id = %(thread)s and seq < %(before)s and kind <> 'notice'
        order by seq desc limit %(limit)s
        """,
        {"thread": thread_id, "before": before, "limit": limit},
    )
    return [RunDetail(**row) for row in rows]


async def activate(db: Queries, thread_id: str, run_id: str) -> None:
    await db.fetch(
        "update runwire.runs set due_at = now() where thread_id = %(thread)s and id = %(id)s",
        {"thread": thread_id, "id": run_id},
    )


async def cancel_queued(db: Queries, thread_id: str, run_ids: Collection[str]) -> list[str]:
    """Cancel those of the runs that no worker has leased, and give their ids."""
    rows = await db.fetch(
        """
        update runwire.runs set status = 'cancelled', due_at = null, ended_at = clock_timestamp()
        where thread_id = %(thread)s and id = any(%(ids)s) and status = 'queued' returning id
        """,
        {"thread": thread_id, "ids": list(run_ids)},
    )
    return [row["id"] for row in rows]


async def queued_spec(db: Queries, thread_id: str, run_id: str) -> RunSpec | None:
    """Give the spec of a run that no worker has leased. None can until the transaction ends."""
    rows = await db.fetch(
        "select input from runwire.runs"
        " where thread_id = %(thread)s and id = %(id)s and status = 'queued' for no key update",
        {"thread": thread_id, "id": run_id},
    )
    return RunSpec.decode(rows[0]["input"]) if rows else None


async def spec_of(db: Queries, thread_id: str, run_id: str) -> RunSpec:
    [row] = await db.fetch(
        "select input from runwire.runs where thread_id = %(thread)s and id = %(id)s",
        {"thread": thread_id, "id": run_id},
    )
    return RunSpec.decode(row["input"])


async def set_spec(db: Queries, thread_id: str, run_id: str, spec: RunSpec) -> None:
    await db.fetch(
        "update runwire.runs set input = %(input)b where thread_id = %(thread)s and id = %(id)s",
        {"thread": thread_id, "id": run_id, "input": spec.encode()},
    )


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
                -- No lease could be renewed while the database was down.
                and (token is null or %(takes_over)s and token <> all(%(held)s::bigint[])
                    and pg_postmaster_start_time() < now() - make_interval(secs => %(lease)s))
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
            case when owner is not null then coalesce(caller, (
                select caller from runwire.runs
                where thread_id = r.thread_id and caller is not null and started_at is not null
                order by seq desc limit 1)) end as stored_caller,
            extract(epoch from now() - started_at)::float8 as age_seconds,
            extract(epoch from clock_timestamp() - created_at)::float8 as waited_seconds
        """,
        {
            "agents": list(agents),
            "held": list(own_tokens),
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
        with held as (
            select thread_id, id from runwire.runs
            where thread_id = any(%(threads)s) and token = any(%(tokens)s) and due_at is not null
            order by thread_id for no key update
        )
        update runwire.runs r set due_at = clock_timestamp() + make_interval(secs => %(lease)s)
        from held where (r.thread_id, r.id) = (held.thread_id, held.id) returning token
    """
    threads, _, tokens = zip(*leases, strict=True)
    return sql, {"threads": list(threads), "tokens": list(tokens), "lease": lease_seconds}


async def has_lease(db: Queries, lease: Lease) -> bool:
    """Tell whether the token is still the run's. If so, it stays so until the transaction ends."""
    return bool(
        await db.fetch(
            """
            select 1 as held from runwire.runs
            where thread_id = %(thread_id)s and id = %(run_id)s and token = %(token)s for share
            """,
            lease._asdict(),
        )
    )


async def release(db: Queries, lease: Lease) -> None:
    """Give up a run, so that another worker leases it at once."""
    await db.fetch(
        """
        update runwire.runs set token = null, due_at = now(), handover_count = handover_count + 1
        where thread_id = %(thread_id)s and id = %(run_id)s and token = %(token)s
        """,
        lease._asdict(),
    )


async def end(
    db: Queries, thread_id: str, run_id: str, status: EndStatus, result: Result, cursors: range
) -> None:
    """Mark a run as over. `cursors` are those of its last events."""
    await db.fetch(
        """
        update runwire.runs
        set status = %(status)s, result = %(result)s, token = null, due_at = null, progress = null,
            first_cursor = coalesce(first_cursor, %(first)s), last_cursor = %(last)s,
            ended_at = clock_timestamp()
        where thread_id = %(thread)s and id = %(id)s
        """,
        {
            "thread": thread_id,
            "id": run_id,
            "status": status,
            "result": records.dump({**result}),
            "first": cursors[0],
            "last": cursors[-1],
        },
    )


async def add_join(
    db: Queries,
    thread_id: str,
    join_id: str,
    fingerprint: Json,
    run_id: str | None,
    edit_cursor: int | None,
) -> None:
    """If the POST changes the state, `edit_cursor` is the first at which that may show."""
    await db.fetch(
        "insert into runwire.joins"
        " values (%(thread)s, %(id)s, %(fingerprint)b, %(run)s, %(cursor)s)",
        {
            "thread": thread_id,
            "id": join_id,
            "fingerprint": records.dump(fingerprint),
            "run": run_id,
            "cursor": edit_cursor,
        },
    )


async def last_request(db: Queries, thread_id: str, after: int) -> Acted | None:
    """Give the newest POST or switch that acted after that cursor."""
    rows = await db.fetch(
        """
        select id, first_cursor as cursor from runwire.runs
        where thread_id = %(thread)s and first_cursor > %(after)s
            and (fingerprint is not null or kind = 'switch')
        union all
        select id, edit_cursor from runwire.joins
        where thread_id = %(thread)s and edit_cursor > %(after)s
        order by cursor desc limit 1
        """,
        {"thread": thread_id, "after": after},
    )
    return Acted(rows[0]["id"], rows[0]["cursor"]) if rows else None


async def mark_cut(db: Queries, thread_id: str, run_id: str) -> None:
    await db.fetch(
        "update runwire.runs set was_cut = true where thread_id = %(thread)s and id = %(id)s",
        {"thread": thread_id, "id": run_id},
    )


async def resolve(db: Queries, thread_id: str, posted_id: str) -> EarlierRequest | None:
    """Give the POST that had that `runId`. It may have joined a run with another id."""
    rows = await db.fetch(
        """
        select fingerprint, id as run_id from runwire.runs
        where thread_id = %(thread)s and id = %(id)s
        union all
        select fingerprint, run_id from runwire.joins where thread_id = %(thread)s and id = %(id)s
        """,
        {"thread": thread_id, "id": posted_id},
    )
    if not rows:
        return None
    return EarlierRequest(records.load(rows[0]["fingerprint"]), rows[0]["run_id"])
