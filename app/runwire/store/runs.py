"""Runs and their queue.

Invariant: a thread has at most one run with a `due_at`. That is its active run, which a worker may
lease from that time on.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime
from typing import TypedDict

from runwire.store import records
from runwire.store.database import Queries
from runwire.store.spec import RunSpec
from runwire_protocol.acks import ErrorInfo
from runwire_protocol.statuses import EndStatus, RunKind, RunStatus
from runwire_protocol.values import Json

_BRIEF = "id, kind, status, first_cursor, last_cursor, was_cut, not_before"
DETAIL = f"{_BRIEF}, thread_id, seq, attempts, result, created_at, started_at, ended_at"


@dataclass(frozen=True, slots=True)
class Run:
    id: str
    kind: RunKind
    status: RunStatus
    first_cursor: int | None
    last_cursor: int | None
    was_cut: bool
    """A client that posted for it was cut off before its end."""
    not_before: datetime | None = field(default=None, kw_only=True)
    """While it has one, a queued run is passed over."""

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


async def caller_ids(db: Queries, thread_id: str, with_queued: bool = False) -> set[str]:
    """Give for whom the last turn that started ran, and for whom the active run is to run."""
    is_ahead = "(due_at is not null or status = 'queued')" if with_queued else "due_at is not null"
    rows = await db.fetch(
        f"""
        (select caller from runwire.runs
            where thread_id = %(thread)s and caller is not null and started_at is not null
            order by seq desc limit 1)
        union all select caller from runwire.runs
        where thread_id = %(thread)s and caller is not null and {is_ahead}
        """,
        {"thread": thread_id},
    )
    return {records.load(row["caller"])["id"] for row in rows}


async def add(
    db: Queries,
    thread_id: str,
    run_id: str,
    kind: RunKind,
    spec: RunSpec,
    fingerprint: Json | None = None,
    active: bool = False,
    note: Json | None = None,
) -> None:
    await db.execute(
        """
        with thread as (
            update runwire.threads set updated_at = clock_timestamp() where id = %(thread)s
            returning id, agent, owner
        )
        insert into runwire.runs
            (thread_id, id, agent, owner, caller, kind, input, fingerprint, due_at, note)
        select id, %(id)s, agent, owner, %(caller)s, %(kind)s, %(input)b, %(fingerprint)s,
            case when %(active)s then now() end, %(note)s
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
            "note": note and records.dump(note),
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


async def usage_since(db: Queries, thread_id: str, cursor: int) -> list[tuple[int, list[Json]]]:
    """Give the first cursor and the usage of each run that has ended at that cursor or later."""
    rows = await db.fetch(
        """
        select first_cursor, result from runwire.runs
        where thread_id = %(thread)s and last_cursor >= %(cursor)s order by first_cursor
        """,
        {"thread": thread_id, "cursor": cursor},
    )
    return [(row["first_cursor"], records.load(row["result"]).get("usage", [])) for row in rows]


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
    lock = "select pg_advisory_xact_lock(hashtext('runwire'), hashtext(%(owner)s))"
    await db.execute(lock, params)
    rows = await db.fetch(
        "select count(*) from runwire.runs"
        " where owner = %(owner)s and status in ('queued', 'running')",
        params,
    )
    return int(rows[0]["count"])


async def detail(db: Queries, thread_id: str, run_id: str) -> RunDetail | None:
    rows = await db.fetch(
        f"select {DETAIL} from runwire.runs where thread_id = %(thread)s and id = %(id)s",
        {"thread": thread_id, "id": run_id},
    )
    return RunDetail(**rows[0]) if rows else None


async def latest(db: Queries, thread_id: str) -> RunDetail | None:
    """Give the run that started last."""
    rows = await db.fetch(
        f"""
        select {DETAIL} from runwire.runs where thread_id = %(thread)s and kind <> 'notice'
        order by first_cursor desc nulls last limit 1
        """,
        {"thread": thread_id},
    )
    return RunDetail(**rows[0]) if rows else None


async def page(db: Queries, thread_id: str, before: int, limit: int) -> list[RunDetail]:
    rows = await db.fetch(
        f"""
        select {DETAIL} from runwire.runs
        where thread_id = %(thread)s and seq < %(before)s and kind <> 'notice'
        order by seq desc limit %(limit)s
        """,
        {"thread": thread_id, "before": before, "limit": limit},
    )
    return [RunDetail(**row) for row in rows]


async def activate(db: Queries, thread_id: str, run_id: str) -> None:
    await db.execute(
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
    await db.execute(
        "update runwire.runs set input = %(input)b where thread_id = %(thread)s and id = %(id)s",
        {"thread": thread_id, "id": run_id, "input": spec.encode()},
    )


async def end(
    db: Queries, thread_id: str, run_id: str, status: EndStatus, result: Result, cursors: range
) -> None:
    """Mark a run as over. `cursors` are those of its last events."""
    await db.execute(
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


async def mark_cut(db: Queries, thread_id: str, run_id: str) -> None:
    await db.fetch(
        "update runwire.runs set was_cut = true where thread_id = %(thread)s and id = %(id)s",
        {"thread": thread_id, "id": run_id},
    )
