"""Interrupts and the decisions on them: the approval inbox and the audit trail."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from runwire.store import interrupt_sources, metadata
from runwire.store.database import Queries, Row
from runwire.store.inbox import Candidate, Listing
from runwire_protocol.interrupts.changes import Edit
from runwire_protocol.interrupts.decisions import (
    Cancellation,
    Decision,
    PayloadDecision,
    Resolution,
    VerdictDecision,
)
from runwire_protocol.interrupts.meaning import Meaning, meaning_of
from runwire_protocol.interrupts.outcomes import Outcome
from runwire_protocol.interrupts.sources import InterruptSource
from runwire_protocol.interrupts.spec import InterruptSpec
from runwire_protocol.patch import same
from runwire_protocol.statuses import InterruptStatus
from runwire_protocol.values import decode, encode

_COLUMNS = """
    body, source, approvers, status, payload, is_verdict, even_if_changed, outcome, expires_at,
    coalesce(expires_at <= clock_timestamp(), false) as overdue
"""
_RECORD_COLUMNS = f"""
    {_COLUMNS}, seq, thread_id, thread_deleted, run_id, agent, owner, tool, answer, later_question,
    created_at, decided_at,
    (select json_agg(json_build_object(
            'actor', actor, 'status', status, 'at', created_at, 'payload', encode(payload, 'hex'),
            'is_verdict', is_verdict, 'even_if_changed', even_if_changed
        ) order by seq)
        from runwire.decisions where thread_id = i.thread_id and interrupt_id = i.id) as decisions
"""


@dataclass(frozen=True)
class Interrupt(InterruptSpec):
    """A stored interrupt, as it stands."""

    approvers: int
    status: InterruptStatus
    decision: Resolution | None
    """The decision that resolved it. One that is open again, after a failed run, still has it."""
    outcome: Outcome | None
    expires_at: datetime | None
    overdue: bool
    """It was past `expires_at` when it was read, by the database's clock."""

    @property
    def resolution(self) -> Resolution:
        """The `decision` of an interrupt that is known to have one."""
        assert self.decision is not None
        return self.decision

    @cached_property
    def meaning(self) -> Meaning:
        return meaning_of(self, self.resolution)

    @property
    def edit(self) -> Edit | None:
        """The arguments that the graph asked about and those that were approved, if they differ."""
        before, after = self.first_args, self.meaning.arguments
        if before is None or after is None or same(before, after):
            return None
        return Edit(before, after)

    @property
    def is_denied(self) -> bool:
        return self.status == "resolved" and self.meaning.verdict == "denied"

    @property
    def ends_turn(self) -> bool:
        """The graph must not go on."""
        if self.status == "resolved":
            return self.meaning.effect == "end_turn"
        return self.status != "open"


class Standing(NamedTuple):
    """How an interrupt stands, without what it asks or what was decided."""

    status: InterruptStatus
    ends_turn: bool


@dataclass(frozen=True)
class RecordedDecision:
    actor: str | None
    at: datetime
    decision: Decision


@dataclass(frozen=True)
class InterruptRecord:
    """An interrupt with its history: an entry of the approval inbox or of the audit trail."""

    interrupt: Interrupt
    decisions: list[RecordedDecision]
    """Each that anyone made, oldest first."""
    seq: int
    thread_id: str
    thread_deleted: bool
    run_id: str
    agent: str
    owner: str | None
    tool: str | None
    answer: bytes | None
    """What `interrupt()` returned, as JSON, if it has."""
    later_question: bytes | None
    """What the graph asked when it went on, as JSON, if that was something else."""
    created_at: datetime
    decided_at: datetime | None

    def latest_by_actor(self) -> dict[str | None, Resolution]:
        """Give each person's last word, other than a cancellation."""
        return {
            one.actor: one.decision
            for one in self.decisions
            if not isinstance(one.decision, Cancellation)
        }


async def add(
    db: Queries, thread_id: str, run_id: str, interrupt: InterruptSpec, expires_at: datetime | None
) -> None:
    tool = interrupt.marks.get("tool")
    await db.fetch(
        """
        insert into runwire.interrupts
            (thread_id, id, agent, owner, run_id, tool, body, source, task, approvers, expires_at)
        select id, %(id)s, agent, owner, %(run)s, %(tool)s, %(body)b, %(source)b, %(task)s,
            %(approvers)s, %(expires)s
        from runwire.threads where id = %(thread)s
        """,
        {
            "thread": thread_id,
            "id": interrupt.id,
            "run": run_id,
            "tool": tool and tool.replace("\0", ""),  # A `text` column takes no NUL.
            "body": encode(interrupt.body),
            "source": interrupt_sources.dump(interrupt.source),
            "task": interrupt.source.task,
            "approvers": interrupt.marks["approvers"],
            "expires": expires_at,
        },
    )


async def now(db: Queries) -> datetime:
    """Give the database's time, by which interrupts expire."""
    at: datetime = (await db.fetch("select clock_timestamp() as at", {}))[0]["at"]
    return at


async def find(db: Queries, thread_id: str, interrupt_id: str) -> Interrupt | None:
    rows = await db.fetch(
        f"select {_COLUMNS} from runwire.interrupts"
        " where thread_id = %(thread)s and id = %(id)s and not thread_deleted",
        {"thread": thread_id, "id": interrupt_id},
    )
    return _interrupt(rows[0]) if rows else None


async def blocking(db: Queries, thread_id: str) -> list[Interrupt]:
    """Give the interrupts at which the graph is paused, decided or not."""
    rows = await db.fetch(
        f"select {_COLUMNS} from runwire.interrupts where thread_id = %(thread)s and holds"
        " order by seq",
        {"thread": thread_id},
    )
    return [_interrupt(row) for row in rows]


async def of_thread(db: Queries, thread_id: str) -> list[Interrupt]:
    """Give all that the thread has had, oldest first."""
    rows = await db.fetch(
        f"select {_COLUMNS} from runwire.interrupts"
        " where thread_id = %(thread)s and not thread_deleted order by seq",
        {"thread": thread_id},
    )
    return [_interrupt(row) for row in rows]


async def among(
    db: Queries, thread_id: str, ids: Collection[str], only_blocking: bool = False
) -> list[Interrupt]:
    rows = await db.fetch(
        f"""
        select i.* from unnest(%(ids)b::text[]) as x(id), lateral (
            select seq, holds, {_COLUMNS} from runwire.interrupts
            where thread_id = %(thread)s and id = x.id offset 0
        ) i {"where holds" if only_blocking else ""} order by seq
        """,
        {"thread": thread_id, "ids": list(ids)},
    )
    return [_interrupt(row) for row in rows]


async def standings(db: Queries, thread_id: str) -> list[Standing]:
    """Give each way in which one of the blocking interrupts stands, once."""
    rows = await db.fetch(
        """
        select distinct status, ends_turn or status not in ('open', 'resolved') as ends_turn
        from runwire.interrupts where thread_id = %(thread)s and holds
        """,
        {"thread": thread_id},
    )
    return [Standing(**row) for row in rows]


async def open_ids(db: Queries, thread_id: str) -> list[str]:
    [row] = await db.fetch(
        """
        select json_agg(id order by seq)::text as ids from runwire.interrupts
        where thread_id = %(thread)s and holds and status = 'open'
        """,
        {"thread": thread_id},
    )
    ids: list[str] = decode(row["ids"] or "[]")
    return ids


async def answered_in(db: Queries, thread_id: str, tasks: Collection[str]) -> list[Interrupt]:
    """Give the resolved interrupts of these tasks, from this pause and earlier ones."""
    rows = await db.fetch(
        f"""
        select {_COLUMNS} from runwire.interrupts
        where thread_id = %(thread)s and task = any(%(tasks)s) and status = 'resolved' order by seq
        """,
        {"thread": thread_id, "tasks": list(tasks)},
    )
    return [_interrupt(row) for row in rows]


async def resolved_with_cursors(db: Queries, thread_id: str) -> list[tuple[int, Interrupt]]:
    """Give each resolved interrupt, after the cursor at which the run that asked has ended."""
    rows = await db.fetch(
        f"""
        select {_COLUMNS}, (
            select last_cursor from runwire.runs where thread_id = i.thread_id and id = i.run_id
        ) as asked_at
        from runwire.interrupts i
        where thread_id = %(thread)s and status = 'resolved' and not thread_deleted
        """,
        {"thread": thread_id},
    )
    return [(row.pop("asked_at") or 0, _interrupt(row)) for row in rows]


async def set_status(
    db: Queries,
    thread_id: str,
    interrupt_id: str,
    status: InterruptStatus,
    decision: Resolution | None,
    ends_turn: bool = False,
) -> None:
    """`ends_turn` is what the decision of a resolved interrupt means."""
    await db.fetch(
        """
        update runwire.interrupts
        set status = %(status)s, payload = %(payload)s, is_verdict = %(is_verdict)s,
            even_if_changed = %(even_if_changed)s, ends_turn = %(ends_turn)s,
            decided_at = case when %(status)s <> 'open' then clock_timestamp() end
        where thread_id = %(thread)s and id = %(id)s
        """,
        {
            "thread": thread_id,
            "id": interrupt_id,
            "status": status,
            "ends_turn": ends_turn,
            **_columns_of(decision),
        },
    )


async def set_source(
    db: Queries, thread_id: str, interrupt_id: str, source: InterruptSource
) -> None:
    await db.fetch(
        "update runwire.interrupts set source = %(source)b"
        " where thread_id = %(thread)s and id = %(id)s",
        {"thread": thread_id, "id": interrupt_id, "source": interrupt_sources.dump(source)},
    )


async def unblock(db: Queries, thread_id: str, interrupt_id: str, outcome: Outcome) -> None:
    """Record that the graph has left an interrupt, and what came of it."""
    await db.fetch(
        "update runwire.interrupts set holds = false, outcome = %(outcome)s"
        " where thread_id = %(thread)s and id = %(id)s",
        {"thread": thread_id, "id": interrupt_id, "outcome": outcome},
    )


async def add_decision(
    db: Queries, thread_id: str, interrupt_id: str, actor: str | None, decision: Decision
) -> None:
    """Record one person's decision, whether or not it settles the interrupt."""
    await db.fetch(
        """
        insert into runwire.decisions
            (thread_id, interrupt_id, actor, status, payload, is_verdict, even_if_changed)
        values (%(thread)s, %(id)s, %(actor)s, %(status)s, %(payload)b, %(is_verdict)s,
            %(even_if_changed)s)
        """,
        {
            "thread": thread_id,
            "id": interrupt_id,
            "actor": actor,
            "status": decision.status,
            **_columns_of(decision),
        },
    )


async def outlive_thread(db: Queries, thread_id: str) -> None:
    """Delete a thread's interrupts, but for those on which someone other than its owner decided."""
    await db.fetch(
        """
        with own as (
            delete from runwire.interrupts i
            where thread_id = %(thread)s and not exists (
                select from runwire.decisions
                where thread_id = i.thread_id and interrupt_id = i.id
                    and actor is not null and actor is distinct from i.owner
            ) returning id
        )
        update runwire.interrupts
        set thread_deleted = true, holds = false, outcome = coalesce(outcome, 'turn_ended'),
            status = case when status = 'open' then 'withdrawn' else status end,
            decided_at = coalesce(decided_at, clock_timestamp())
        where thread_id = %(thread)s and id not in (select id from own)
        """,
        {"thread": thread_id},
    )


async def remove_outliving(db: Queries, thread_id: str) -> int:
    """Delete the records that have outlived a thread, and count them."""
    rows = await db.fetch(
        "delete from runwire.interrupts where thread_id = %(thread)s and thread_deleted"
        " returning id",
        {"thread": thread_id},
    )
    return len(rows)


async def overdue_threads(db: Queries, limit: int) -> list[str]:
    rows = await db.fetch(
        """
        select thread_id from runwire.interrupts where status = 'open' and expires_at <= now()
        order by expires_at limit %(limit)s
        """,
        {"limit": limit},
    )
    return list(dict.fromkeys(row["thread_id"] for row in rows))


async def record(db: Queries, thread_id: str, interrupt_id: str) -> InterruptRecord:
    """Give an interrupt with its decisions."""
    rows = await db.fetch(
        f"select {_RECORD_COLUMNS} from runwire.interrupts i"
        " where thread_id = %(thread)s and id = %(id)s",
        {"thread": thread_id, "id": interrupt_id},
    )
    return _record(rows[0])


async def page(
    db: Queries,
    decided: bool,
    filters: dict[str, str | None],
    before: tuple[datetime | None, int] | None,
    limit: int,
    conditions: Sequence[metadata.Condition] | None = None,
) -> list[InterruptRecord]:
    """Give records, newest first. `filters` may name `owner`, `agent`, `thread_id`, `tool`.

    With `conditions`, `owner` must reach a record's thread by them, or have owned it if it is gone.
    """
    where = ["status <> 'open'" if decided else "status = 'open'"]
    where += [
        f"{name} = %({name})s" for name in ("agent", "thread_id", "tool") if filters.get(name)
    ]
    if before:
        where.append("(decided_at, seq) < (%(at)s, %(seq)s)" if decided else "seq < %(seq)s")
    at, seq = before or (None, None)
    order = f"order by {'decided_at desc,' if decided else ''} seq desc limit %(limit)s"
    is_reached, compared = metadata.where_reached(conditions or ())
    source = "runwire.interrupts"
    if conditions is not None:  # An `or` would keep Postgres from starting at the threads.
        some = f"select * from runwire.interrupts i where {' and '.join(where)}"
        source = f"""(
            ({some} and not thread_deleted
                and thread_id in (select id from runwire.threads t where {is_reached}) {order})
            union all ({some} and thread_deleted and owner = %(owner)s {order})
        )"""
    elif filters.get("owner"):
        where.append("owner = %(owner)s")
    rows = await db.fetch(
        f"select {_RECORD_COLUMNS} from {source} i where {' and '.join(where)} {order}",
        {**filters, **compared, "at": at, "seq": seq, "limit": limit},
    )
    return [_record(row) for row in rows]


async def records_of(
    db: Queries, listing: Listing, candidates: Sequence[Candidate]
) -> list[InterruptRecord]:
    """Give the records of those that are still in their places in the listing."""
    if not candidates:
        return []
    rows = await db.fetch(
        f"""
        select found.* from unnest(
            %(threads)s::text[], %(ids)s::text[], %(ats)s::timestamptz[], %(seqs)s::int8[]
        ) with ordinality c (thread, id, at, seq, n), lateral (
            select {_RECORD_COLUMNS} from runwire.interrupts i
            where thread_id = c.thread and id = c.id limit 1
        ) found
        where found.seq = c.seq and {listing.status_sql} and (c.at is null or decided_at = c.at)
        order by n
        """,
        {
            "threads": [one.thread_id for one in candidates],
            "ids": [one.id for one in candidates],
            "ats": [one.place[0] for one in candidates],
            "seqs": [one.place[1] for one in candidates],
        },
    )
    return [_record(row) for row in rows]


def _interrupt(row: Row) -> Interrupt:
    return Interrupt(
        body=decode(row["body"]),
        source=interrupt_sources.load(row["source"]),
        approvers=row["approvers"],
        status=row["status"],
        decision=_standing_decision(row),
        outcome=row["outcome"],
        expires_at=row["expires_at"],
        overdue=row["overdue"],
    )


def _record(row: Row) -> InterruptRecord:
    return InterruptRecord(
        interrupt=_interrupt(row),
        decisions=[_recorded_decision(one) for one in row["decisions"] or ()],
        seq=row["seq"],
        thread_id=row["thread_id"],
        thread_deleted=row["thread_deleted"],
        run_id=row["run_id"],
        agent=row["agent"],
        owner=row["owner"],
        tool=row["tool"],
        answer=row["answer"],
        later_question=row["later_question"],
        created_at=row["created_at"],
        decided_at=row["decided_at"],
    )


def _standing_decision(row: Row) -> Resolution | None:
    if row["payload"] is None:
        return None
    decision = _resolution(row, row["payload"])
    # Format 1 stored a JSON `null` also for an interrupt that was closed with no decision.
    if decision.payload is None and row["status"] not in ("open", "resolved"):
        return None
    return decision


def _recorded_decision(row: Row) -> RecordedDecision:
    decision: Decision = Cancellation()
    if row["status"] == "resolved":
        decision = _resolution(row, bytes.fromhex(row["payload"]))
    return RecordedDecision(row["actor"], datetime.fromisoformat(row["at"]), decision)


def _resolution(row: Row, payload: bytes) -> Resolution:
    kind = VerdictDecision if row["is_verdict"] else PayloadDecision
    return kind(decode(payload), row["even_if_changed"])


def _columns_of(decision: Decision | None) -> Row:
    """Both tables store a decision in these three columns."""
    if decision is None:
        return {"payload": None, "is_verdict": False, "even_if_changed": False}
    return {
        "payload": encode(decision.payload),
        "is_verdict": isinstance(decision, VerdictDecision),
        "even_if_changed": decision.even_if_changed,
    }
