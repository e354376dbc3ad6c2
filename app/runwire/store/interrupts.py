"""Interrupts and the decisions on them: the approval inbox and the audit trail."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from runwire.store.database import Queries, Row
from runwire_protocol.values import Json, decode, encode

_COLUMNS = """
    id, body, source, approvers, status, payload,
    coalesce(expires_at <= clock_timestamp(), false) as overdue
"""
_RECORD = """
    i.*,
    (select json_agg(json_build_object(
            'actor', actor, 'status', status, 'at', created_at, 'payload', encode(payload, 'hex')
        ) order by seq)
        from runwire.decisions where thread_id = i.thread_id and interrupt_id = i.id) as decisions
"""


@dataclass(frozen=True, slots=True)
class Interrupt:
    id: str
    body: Json
    """The AG-UI interrupt."""
    source: Json
    approvers: int
    status: str
    payload: Any
    overdue: bool


def _interrupt(row: Row) -> Interrupt:
    stored = ("body", "source", "payload")
    return Interrupt(**row | {key: decode(row[key] or b"null") for key in stored})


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
            "source": encode(source),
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
        f"select {_COLUMNS} from runwire.interrupts where thread_id = %(thread)s and id = %(id)s",
        {"thread": thread_id, "id": interrupt_id},
    )
    return _interrupt(rows[0]) if rows else None


async def holding(db: Queries, thread_id: str) -> list[Interrupt]:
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
    db: Queries, thread_id: str, interrupt_id: str, status: str, payload: Any = None
) -> None:
    await db.fetch(
        """
        update runwire.interrupts
        set status = %(status)s, payload = %(payload)b, decided_at = clock_timestamp()
        where thread_id = %(thread)s and id = %(id)s
        """,
        {"thread": thread_id, "id": interrupt_id, "status": status, "payload": encode(payload)},
    )


async def release(db: Queries, thread_id: str, ids: Collection[str], unused: bool) -> None:
    """Record that the graph has left these interrupts, if `unused` without their answers."""
    await db.fetch(
        "update runwire.interrupts set holds = false, unused = %(unused)s"
        " where thread_id = %(thread)s and id = any(%(ids)s)",
        {"thread": thread_id, "ids": list(ids), "unused": unused},
    )


async def add_decision(
    db: Queries, thread_id: str, interrupt_id: str, actor: str | None, status: str, payload: Any
) -> None:
    await db.fetch(
        """
        insert into runwire.decisions (thread_id, interrupt_id, actor, status, payload)
        values (%(thread)s, %(id)s, %(actor)s, %(status)s, %(payload)b)
        """,
        {
            "thread": thread_id,
            "id": interrupt_id,
            "actor": actor,
            "status": status,
            "payload": encode(payload),
        },
    )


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
    decisions = [
        decision | {"payload": decode(bytes.fromhex(decision["payload"]))}
        for decision in row["decisions"] or ()
    ]
    stored = {key: decode(row[key] or b"null") for key in ("body", "source", "payload")}
    return row | stored | {"decisions": decisions}
