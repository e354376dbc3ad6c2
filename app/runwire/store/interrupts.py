"""Interrupts and the decisions on them: the approval inbox and the audit trail."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from runwire.store import records
from runwire.store.database import Queries, Row
from runwire_protocol.decisions import Decision, Meaning, meaning_of
from runwire_protocol.questions import Outcome
from runwire_protocol.values import Json, decode, encode

_COLUMNS = """
    id, body, source, approvers, status, payload, is_verdict, even_if_changed, outcome, expires_at,
    coalesce(expires_at <= clock_timestamp(), false) as overdue
"""
_RECORD = """
    i.*,
    (select json_agg(json_build_object(
            'actor', actor, 'status', status, 'at', created_at, 'payload', encode(payload, 'hex'),
            'is_verdict', is_verdict, 'even_if_changed', even_if_changed
        ) order by seq)
        from runwire.decisions where thread_id = i.thread_id and interrupt_id = i.id) as decisions
"""


@dataclass(frozen=True)
class Interrupt:
    id: str
    body: Json
    """The AG-UI interrupt."""
    source: Json
    approvers: int
    status: str
    decision: Decision | None
    """The answer that settled it. One that is open again, after a failed run, still has it."""
    outcome: Outcome | None
    expires_at: datetime | None
    overdue: bool

    @cached_property
    def meaning(self) -> Meaning:
        """Only one that has a `decision` has a meaning."""
        assert self.decision is not None
        return meaning_of(self.body, self.source, self.decision)

    @property
    def is_denied(self) -> bool:
        return self.status == "resolved" and self.meaning.verdict == "denied"

    @property
    def ends_turn(self) -> bool:
        """The graph must not go on."""
        if self.status == "resolved":
            return self.meaning.effect == "end_turn"
        return self.status != "open"


def _decoded(row: Row) -> Row:
    stored = row.pop("payload"), row.pop("is_verdict"), row.pop("even_if_changed")
    decision = None if stored[0] is None else Decision(decode(stored[0]), *stored[1:])
    if decision and decision.payload is None and row["status"] not in ("open", "resolved"):
        decision = None
    body, source = decode(row["body"]), records.load(row["source"])
    return row | {"body": body, "source": source, "decision": decision}


def _interrupt(row: Row) -> Interrupt:
    return Interrupt(**_decoded(row))


def _columns_of(decision: Decision | None) -> Row:
    return {
        "payload": decision and encode(decision.payload),
        "is_verdict": bool(decision and decision.is_verdict),
        "even_if_changed": bool(decision and decision.even_if_changed),
    }


async def add(
    db: Queries, thread_id: str, run_id: str, body: Json, source: Json, expires_at: datetime | None
) -> None:
    ours = body["metadata"]["runwire"]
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
            "id": body["id"],
            "run": run_id,
            "tool": ours["tool"].replace("\0", "") if "tool" in ours else None,
            "body": encode(body),
            "source": records.dump(source),
            "task": source["task"],
            "approvers": ours["approvers"],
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


async def answered_in(db: Queries, thread_id: str, tasks: Collection[str]) -> list[Interrupt]:
    """Give the answered interrupts of these tasks, from this pause and earlier ones."""
    rows = await db.fetch(
        f"""
        select {_COLUMNS} from runwire.interrupts
        where thread_id = %(thread)s and task = any(%(tasks)s) and status = 'resolved' order by seq
        """,
        {"thread": thread_id, "tasks": list(tasks)},
    )
    return [_interrupt(row) for row in rows]


async def set_status(
    db: Queries, thread_id: str, interrupt_id: str, status: str, decision: Decision | None
) -> None:
    await db.fetch(
        """
        update runwire.interrupts
        set status = %(status)s, payload = %(payload)s, is_verdict = %(is_verdict)s,
            even_if_changed = %(even_if_changed)s,
            decided_at = case when %(status)s <> 'open' then clock_timestamp() end
        where thread_id = %(thread)s and id = %(id)s
        """,
        {"thread": thread_id, "id": interrupt_id, "status": status, **_columns_of(decision)},
    )


async def release(db: Queries, thread_id: str, interrupt_id: str, outcome: Outcome) -> None:
    """Record that the graph has left an interrupt, and what came of it."""
    await db.fetch(
        "update runwire.interrupts set holds = false, outcome = %(outcome)s"
        " where thread_id = %(thread)s and id = %(id)s",
        {"thread": thread_id, "id": interrupt_id, "outcome": outcome},
    )


async def add_decision(
    db: Queries, thread_id: str, interrupt_id: str, actor: str | None, decision: Decision | None
) -> None:
    """Record one person's answer. With no `decision`, they have cancelled the interrupt."""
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
            "status": "resolved" if decision else "cancelled",
            **_columns_of(decision or Decision()),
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


async def record(db: Queries, thread_id: str, interrupt_id: str) -> Row:
    """Give an interrupt with its decisions."""
    rows = await db.fetch(
        f"select {_RECORD} from runwire.interrupts i where thread_id = %(thread)s and id = %(id)s",
        {"thread": thread_id, "id": interrupt_id},
    )
    return _record(rows[0])


async def page(
    db: Queries,
    decided: bool,
    filters: dict[str, str | None],
    before: tuple[datetime | None, int] | None,
    limit: int,
) -> list[Row]:
    """Give records, newest first. `filters` may name `owner`, `agent`, `thread_id`, `tool`."""
    where = ["status <> 'open'" if decided else "status = 'open'"]
    names = ("owner", "agent", "thread_id", "tool")
    where += [f"{name} = %({name})s" for name in names if filters.get(name)]
    if before:
        where.append("(decided_at, seq) < (%(at)s, %(seq)s)" if decided else "seq < %(seq)s")
    at, seq = before or (None, None)
    rows = await db.fetch(
        f"""
        select {_RECORD} from runwire.interrupts i where {" and ".join(where)}
        order by {"decided_at desc," if decided else ""} seq desc limit %(limit)s
        """,
        {**filters, "at": at, "seq": seq, "limit": limit},
    )
    return [_record(row) for row in rows]


def _record(row: Row) -> Row:
    """Each of its `decisions` has `actor`, `status`, `at` and `decision`."""
    for one in row["decisions"] or ():
        payload = decode(bytes.fromhex(one.pop("payload")))
        one["decision"] = Decision(payload, one.pop("is_verdict"), one.pop("even_if_changed"))
    return _decoded(row) | {"decisions": row["decisions"] or []}
