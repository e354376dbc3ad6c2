"""The event log, and the one statement that writes for any number of runs.

Invariant: a batch's events, checkpoints, command results and run record commit together, and only
if its run still has the batch's token. The statement is its own transaction, so a worker that
freezes holds no lock, and writing the same batch twice changes nothing.
"""

from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from typing import NamedTuple

from runwire.store import parts
from runwire.store.database import Queries, Row
from runwire.store.leases import Lease
from runwire_protocol.frames import Frame
from runwire_protocol.values import encode

PAGE_ROWS = 256
PAGE_BYTES = 2**20


class Chunk(NamedTuple):
    """Events that were committed together, one JSON line each."""

    first: int
    last: int
    lines: bytes

    def frames(self, after: int = 0) -> list[Frame]:
        numbered = enumerate(self.lines.split(b"\n"), self.first)
        return [Frame(cursor, line) for cursor, line in numbered if cursor > after]


@dataclass(slots=True)
class Batch:
    """What one run has to write."""

    lease: Lease
    number: int
    chunk: Chunk | None = None
    record: bytes | None = None
    """The run's record. A batch of only deltas has none, and leaves the run's row as it is."""
    rows: list[parts.PartRow] = field(default_factory=list)


class LogPage(NamedTuple):
    thread_created_at: datetime
    """It tells the thread from an earlier one that had the same id and was deleted."""
    chunks: list[Chunk]


# Each row names a slice of one shared parameter, which spares escaping and array building.
_SLICE = "substring(%(data)b::bytea from x.start for x.size)"
# A run's slice is its record. A batch of nothing but deltas brings none, so its `size` is null:
# it then leaves the run's row as it is, and does not ask whether commands wait.
_FENCE = f"""
    with leased as (
        select r.thread_id, r.id, x.*
        from (
            select * from json_to_recordset(%(runs)s::json) as x(
                thread text, run text, token bigint, number bigint, first bigint, last bigint,
                start int, size int)
            order by thread
        ) x, lateral (
            select thread_id, id from runwire.runs
            where thread_id = x.thread and id = x.run and token = x.token and batch <= x.number
            for no key update
        ) r
    ), advanced as (
        update runwire.runs r
        set batch = x.number, first_cursor = coalesce(first_cursor, x.first),
            progress = {_SLICE}
        from leased x where (r.thread_id, r.id) = (x.thread_id, x.id) and x.size is not null
            and r.due_at is not null -- True of all that are leased. It leads to a small index.
    )
"""
_RESULT = """
    select token, size is not null and (
        select true from runwire.commands c
        where c.thread_id = leased.thread_id and c.status = 'accepted' limit 1
    ) is not null as has_commands
    from leased
"""


def _rows(part: str, columns: str) -> str:
    return (
        f"json_to_recordset(%({part})s::json) as x(token bigint, start int, size int, {columns})"
        " join leased using (token)"
    )


_PARTS = {
    "events": f"""
        insert into runwire.events (thread_id, first_cursor, last_cursor, lines)
        select leased.thread_id, x.first, x.last, {_SLICE}
        from {_rows("events", "first bigint, last bigint")} on conflict do nothing
    """,
    "checkpoints": f"""
        insert into runwire.checkpoints
            (thread_id, namespace, id, parent_id, root_id, reach, body, pieces)
        select leased.thread_id, x.ns, x.id, x.parent, x.root, x.reach, {_SLICE},
            decode(x.pieces, 'hex')
        from {_rows("checkpoints", "ns text, id text, parent text, root text, reach int, pieces text")}
        on conflict (thread_id, namespace, id)
        do update set body = excluded.body, pieces = excluded.pieces
    """,  # noqa: E501
    "writes": f"""
        insert into runwire.writes
            (thread_id, namespace, checkpoint_id, task_id, position, body, pieces)
        select leased.thread_id, x.ns, x.checkpoint, x.task, x.position, {_SLICE},
            decode(x.pieces, 'hex')
        from {_rows("writes", "ns text, checkpoint text, task text, position int, pieces text")}
        on conflict (thread_id, namespace, checkpoint_id, task_id, position)
        do update set body = excluded.body, pieces = excluded.pieces where excluded.position < 0
    """,
    "pieces": f"""
        insert into runwire.pieces (thread_id, key, data)
        select leased.thread_id, decode(x.key, 'hex'), {_SLICE}
        from {_rows("pieces", "key text")} on conflict do nothing
    """,
    "acks": f"""
        update runwire.commands c set status = x.status, detail = {_SLICE}, run_id = leased.id
        from {_rows("acks", "command text, status text")}
        where (c.thread_id, c.id) = (leased.thread_id, x.command) and c.status = 'accepted'
    """,
    # An answer that the graph once got stays on record, whatever a repeat of its step finds.
    "outcomes": f"""
        update runwire.interrupts i
        set outcome = case when i.outcome = 'delivered' then i.outcome else x.outcome end,
            answer = coalesce(i.answer, decode(x.answer, 'hex')),
            later_question = coalesce({_SLICE}, i.later_question)
        from {_rows("outcomes", "interrupt text, outcome text, answer text")}
        where (i.thread_id, i.id) = (leased.thread_id, x.interrupt)
    """,
    "redactions": f"""
        update runwire.events e set lines = {_SLICE}
        from {_rows("redactions", "last bigint")}
        where (e.thread_id, e.last_cursor) = (leased.thread_id, x.last)
    """,
}
_PART_NAMES = {
    parts.CheckpointRow: "checkpoints",
    parts.WriteRow: "writes",
    parts.PieceRow: "pieces",
    parts.AckRow: "acks",
    parts.OutcomeRow: "outcomes",
    parts.RedactionRow: "redactions",
}
# One statement cannot update a row twice, so the last row with a key stands for them all.
_KEYS = {
    "checkpoints": ("ns", "id"),
    "writes": ("ns", "checkpoint", "task", "position"),
    "pieces": ("key",),
    "acks": ("command",),
    "outcomes": ("interrupt",),
    "redactions": ("last",),
    "events": (),
}


@cache
def _statement(part_names: tuple[str, ...]) -> str:
    writes = "".join(f", write_{part} as ({_PARTS[part]})" for part in part_names)
    return f"{_FENCE}{writes} {_RESULT}"


async def write(db: Queries, batches: Sequence[Batch]) -> dict[int, bool]:
    """Commit the batches whose tokens are still valid.

    Give those tokens, each with whether commands wait. A batch of deltas does not look for any.
    """
    data = bytearray()
    tables: dict[str, dict[object, Row]] = {}

    def add(part: str, token: int, row: Row) -> None:
        row["token"] = token
        if (value := row.pop("data", None)) is not None:
            row["start"], row["size"] = len(data) + 1, len(value)
            data.extend(value)
        key = (token, *(row[name] for name in _KEYS.get(part, ())))
        tables.setdefault(part, {})[key] = row

    for batch in batches:
        thread_id, run_id, token = batch.lease
        run = {"thread": thread_id, "run": run_id, "number": batch.number, "data": batch.record}
        if chunk := batch.chunk:
            run["first"] = chunk.first
            add("events", token, {"first": chunk.first, "last": chunk.last, "data": chunk.lines})
        add("runs", token, run)
        for row in batch.rows:
            add(_PART_NAMES[type(row)], token, row._asdict())
    params = {part: encode(list(rows.values())).decode() for part, rows in tables.items()}
    sql = _statement(tuple(part for part in _PARTS if part in tables))
    leased = await db.fetch(sql, {**params, "data": data})
    return {row["token"]: row["has_commands"] for row in leased}


async def append(db: Queries, thread_id: str, chunk: Chunk) -> None:
    """Add events under the thread's lock, when no worker can be writing."""
    await db.fetch(
        "insert into runwire.events values (%(thread)s, %(first)s, %(last)s, %(lines)b)",
        {"thread": thread_id, **chunk._asdict()},
    )


async def between(db: Queries, thread_id: str, first: int, last: int) -> AsyncIterator[Chunk]:
    """Yield the chunks that hold the events from one cursor to another, a page at a time."""
    after = first - 1
    while after < last:
        page = (await read(db, {thread_id: after})).get(thread_id)
        if page is None or not page.chunks:
            return
        for chunk in page.chunks:
            if chunk.first <= last:
                yield chunk
        after = page.chunks[-1].last


async def read(db: Queries, after: Mapping[str, int]) -> dict[str, LogPage]:
    """Give each thread's next page of chunks. A thread that does not exist gets none."""
    rows = await db.fetch(
        f"""
        select t.id, t.created_at, e.first_cursor, e.last_cursor, e.lines
        from json_each_text(%(after)s::json) x
        cross join lateral (select id, created_at from runwire.threads where id = x.key limit 1) t
        left join lateral (
            select *, sum(length(lines)) over (order by last_cursor) - length(lines) as offset_bytes
            from runwire.events where thread_id = t.id and last_cursor > x.value::bigint
            order by last_cursor limit {PAGE_ROWS}
        ) e on offset_bytes < {PAGE_BYTES}
        order by e.last_cursor
        """,
        {"after": encode(after).decode()},
    )
    pages: dict[str, LogPage] = {}
    for row in rows:
        _, chunks = pages.setdefault(row["id"], LogPage(row["created_at"], []))
        if row["lines"] is not None:
            chunks.append(Chunk(row["first_cursor"], row["last_cursor"], row["lines"]))
    return pages
