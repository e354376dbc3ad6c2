"""The event log, and the one statement that writes for any number of runs.

Invariant: a batch's events, checkpoints, command results and run record commit together, and only
if its run still has the batch's token. The statement is its own transaction, so a worker that
freezes holds no lock, and writing the same batch twice changes nothing.

A large batch takes a transaction, whose last statement is that one. The fence locks the run's row,
which the renewal of all the node's leases waits for, so the bulk is written before it is taken.
"""

import contextlib
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache
from typing import NamedTuple

from runwire.store import bulk, chunks, files, parts
from runwire.store.chunks import PAGE_BYTES, Chunk, StoredRow
from runwire.store.database import Database, Queries, Row
from runwire.store.leases import Lease
from runwire_protocol.files import NewFile
from runwire_protocol.values import encode

PAGE_ROWS = 256
_EVENT_BYTES_AT_ONCE = 4 * 2**20
"""How many events have piled up is no measure of a run, so no timeout should depend on it."""
_VALUE_BYTES_AT_ONCE = 8 * 2**20
"""A statement is built on the event loop, and the driver holds it three times over."""


@dataclass(slots=True)
class Batch:
    """What one run has to write."""

    lease: Lease
    number: int
    chunk: Chunk | None = None
    record: bytes | None = None
    """The run's record. A batch of only deltas has none, and leaves the run's row as it is."""
    rows: list[parts.PartRow] = field(default_factory=list)
    files: list[NewFile] = field(default_factory=list)
    """Only `write_alone` stores these."""
    is_graphs: bool = True
    """Otherwise it only opens, repairs or ends the run, with data that the thread already has."""
    size: int = 0
    """How many bytes of data it has."""


class Committed(NamedTuple):
    """How far a run has come, by its row."""

    record: bytes | None
    started: bool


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
        from leased x where (r.thread_id, r.id) = (x.thread_id, x.id)
            -- Of an equality Postgres expects few rows, so it looks each up, even in a new table.
            and sign(x.size) = 1
    )
"""
_NO_FENCE = """
    with leased as (
        select thread as thread_id, token
        from json_to_recordset(%(runs)s::json) as x(thread text, token bigint)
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


_CHECKPOINT_COLUMNS = (
    "ns text, id text, parent text, root text, reach int, pieces text, cursor bigint"
)
_WRITE_COLUMNS = (
    "ns text, checkpoint text, task text, position int, pieces text, cursor bigint, node text"
)
_PARTS = {
    "events": f"""
        insert into runwire.events (thread_id, first_cursor, last_cursor, lines, roots, size)
        select leased.thread_id, x.first, x.last, {_SLICE}, decode(x.roots, 'hex'), x.whole
        from {_rows("events", "first bigint, last bigint, roots text, whole int")}
        on conflict do nothing
    """,
    "line_pieces": f"""
        insert into runwire.line_pieces (thread_id, key, data)
        select leased.thread_id, decode(x.key, 'hex'), {_SLICE}
        from {_rows("line_pieces", "key text")} on conflict do nothing
    """,
    "freed": f"""
        delete from runwire.line_pieces p using {_rows("freed", "key text")}
        where (p.thread_id, p.key) = (leased.thread_id, decode(x.key, 'hex'))
    """,
    "checkpoints": f"""
        insert into runwire.checkpoints
            (thread_id, namespace, id, parent_id, root_id, reach, body, pieces, cursor)
        select leased.thread_id, x.ns, x.id, x.parent, x.root, x.reach, {_SLICE},
            decode(x.pieces, 'hex'), x.cursor
        from {_rows("checkpoints", _CHECKPOINT_COLUMNS)}
        on conflict (thread_id, namespace, id)
        do update set body = excluded.body, pieces = excluded.pieces
    """,
    "writes": f"""
        insert into runwire.writes
            (thread_id, namespace, checkpoint_id, task_id, position, body, pieces, cursor, node)
        select leased.thread_id, x.ns, x.checkpoint, x.task, x.position, {_SLICE},
            decode(x.pieces, 'hex'), x.cursor, x.node
        from {_rows("writes", _WRITE_COLUMNS)}
        on conflict (thread_id, namespace, checkpoint_id, task_id, position)
        do update set body = excluded.body, pieces = excluded.pieces, cursor = excluded.cursor
        where excluded.position < 0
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
        update runwire.events e set lines = {_SLICE}, roots = decode(x.roots, 'hex'), size = x.whole
        from {_rows("redactions", "last bigint, roots text, whole int")}
        where (e.thread_id, e.last_cursor) = (leased.thread_id, x.last)
    """,
    "file_removals": f"""
        delete from runwire.files f using {_rows("file_removals", "message text, kept text[]")}
        where (f.thread_id, f.message_id) = (leased.thread_id, x.message)
            and f.address <> all(x.kept)
    """,
}
_PART_NAMES = {
    parts.FileRemovalRow: "file_removals",
    parts.CheckpointRow: "checkpoints",
    parts.WriteRow: "writes",
    parts.PieceRow: "pieces",
    parts.AckRow: "acks",
    parts.OutcomeRow: "outcomes",
    chunks.EventsRow: "events",
    chunks.BlankedRow: "redactions",
    chunks.LinePieceRow: "line_pieces",
    chunks.FreedPieceRow: "freed",
}
# One statement cannot update a row twice, so the last row with a key stands for them all.
_KEYS = {
    "checkpoints": ("ns", "id"),
    "writes": ("ns", "checkpoint", "task", "position"),
    "pieces": ("key",),
    "acks": ("command",),
    "outcomes": ("interrupt",),
    "redactions": ("last",),
    "events": ("last",),
    "line_pieces": ("key",),
    "freed": ("key",),
    "file_removals": ("message",),
}
_VALUE_ROWS = (parts.PieceRow,)
_EVENT_ROWS = (chunks.EventsRow, chunks.BlankedRow, chunks.LinePieceRow)


@cache
def _sql(part_names: tuple[str, ...], is_fenced: bool) -> str:
    writes = "".join(f", write_{part} as ({_PARTS[part]})" for part in part_names)
    return f"{_FENCE}{writes} {_RESULT}" if is_fenced else f"{_NO_FENCE}{writes} select"


class _Statement:
    def __init__(self) -> None:
        self.data = bytearray()
        self._tables: dict[str, dict[object, Row]] = {}

    def add_run(self, batch: Batch) -> None:
        thread_id, run_id, token = batch.lease
        run = {"thread": thread_id, "run": run_id, "number": batch.number, "data": batch.record}
        if batch.chunk:
            run["first"] = batch.chunk.first
        self._add("runs", token, run)

    def add_row(self, token: int, row: StoredRow | parts.PartRow) -> None:
        self._add(_PART_NAMES[type(row)], token, row._asdict())

    def _add(self, part: str, token: int, row: Row) -> None:
        row["token"] = token
        if (value := row.pop("data", None)) is not None:
            row["start"], row["size"] = len(self.data) + 1, len(value)
            self.data.extend(value)
        key = (token, *(row[name] for name in _KEYS.get(part, ())))
        rows = self._tables.setdefault(part, {})
        if part == "checkpoints" and key in rows:
            row["cursor"] = rows[key]["cursor"]
        rows[key] = row

    async def run(self, db: Queries, is_fenced: bool = True) -> list[Row]:
        params = {part: encode(list(rows.values())).decode() for part, rows in self._tables.items()}
        bulk.check_size(len(self.data) + sum(map(len, params.values())))
        sql = _sql(tuple(part for part in _PARTS if part in params), is_fenced)
        return await db.fetch(sql, {**params, "data": self.data})


async def write(db: Queries, batches: Sequence[Batch]) -> dict[int, bool]:
    """Commit the batches whose tokens are still valid.

    Give those tokens, each with whether commands wait. A batch of deltas does not look for any.
    """
    statement = _Statement()
    for batch in batches:
        statement.add_run(batch)
        for row in await _rows_of(db, batch, [batch.chunk] if batch.chunk else ()):
            statement.add_row(batch.lease.token, row)
    return {row["token"]: row["has_commands"] for row in await statement.run(db)}


async def _rows_of(
    db: Queries, batch: Batch, events: Iterable[Chunk]
) -> list[StoredRow | parts.PartRow]:
    redactions = [row for row in batch.rows if isinstance(row, parts.RedactionRow)]
    others = [row for row in batch.rows if not isinstance(row, parts.RedactionRow)]
    return [*others, *await chunks.rows_for(db, batch.lease.thread_id, events, redactions)]


class _Undone(Exception):
    """It rolls a transaction back."""


async def write_alone(db: Database, batch: Batch) -> dict[int, bool]:
    """As `write`, for one batch of any size."""

    async def work(transaction: Queries) -> dict[int, bool]:
        leased = await (await _write_bulk(transaction, batch)).run(transaction)
        if not leased:
            raise _Undone
        return {row["token"]: row["has_commands"] for row in leased}

    with contextlib.suppress(_Undone):
        return await db.transact(work)
    return {}


async def append_batch(transaction: Queries, batch: Batch) -> None:
    """As `append`, for a batch of any size."""
    await (await _write_bulk(transaction, batch)).run(transaction, is_fenced=False)


async def _write_bulk(transaction: Queries, batch: Batch) -> _Statement:
    """Write a batch's files, values and events, and give the statement that writes the rest."""
    value_bytes = sum(len(row.data or b"") for row in batch.rows)
    await bulk.make_way(transaction, min(value_bytes, _VALUE_BYTES_AT_ONCE))
    for file in batch.files:
        await files.add(transaction, batch.lease.thread_id, file)
    rows = await _rows_of(transaction, batch, batch.chunk.split() if batch.chunk else ())
    for statement in _bulk_of(batch, rows):
        await statement.run(transaction, is_fenced=False)
    last = _Statement()
    last.add_run(batch)
    for row in rows:
        if not isinstance(row, _VALUE_ROWS + _EVENT_ROWS):
            last.add_row(batch.lease.token, row)
    return last


def _bulk_of(batch: Batch, rows: Sequence[StoredRow | parts.PartRow]) -> Iterator[_Statement]:
    for kinds, size in ((_VALUE_ROWS, _VALUE_BYTES_AT_ONCE), (_EVENT_ROWS, _EVENT_BYTES_AT_ONCE)):
        yield from _statements(batch, [row for row in rows if isinstance(row, kinds)], size)


def _statements(
    batch: Batch, rows: Iterable[StoredRow | parts.PartRow], size: int
) -> Iterator[_Statement]:
    statement = _Statement()
    for row in rows:
        if not statement.data:
            statement.add_run(replace(batch, record=None))
        statement.add_row(batch.lease.token, row)
        if len(statement.data) >= size:
            yield statement
            statement = _Statement()
    if statement.data:
        yield statement


async def committed(db: Queries, lease: Lease) -> Committed | None:
    """There is nothing if the token is no longer the run's."""
    rows = await db.fetch(
        """
        select progress as record, first_cursor is not null as started from runwire.runs
        where thread_id = %(thread_id)s and id = %(run_id)s and token = %(token)s
        """,
        lease._asdict(),
    )
    return Committed(**rows[0]) if rows else None


async def append(db: Queries, thread_id: str, chunk: Chunk) -> None:
    """Add events under the thread's lock, when no worker can be writing."""
    batch, statement = Batch(Lease(thread_id, "", 0), 0), _Statement()
    statement.add_run(batch)
    for row in await chunks.rows_for(db, thread_id, chunk.split()):
        statement.add_row(batch.lease.token, row)
    await statement.run(db, is_fenced=False)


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
    rows = await chunks.fetch(
        db,
        f"""
        select t.id as thread_id, t.created_at, {chunks.COLUMNS}
        from json_each_text(%(after)s::json) x
        cross join lateral (select id, created_at from runwire.threads where id = x.key limit 1) t
        left join lateral (
            select *, sum({chunks.SIZE}) over (order by last_cursor) - {chunks.SIZE} as offset_bytes
            from runwire.events where thread_id = t.id and last_cursor > x.value::bigint
            order by last_cursor limit {PAGE_ROWS}
        ) e on offset_bytes < {PAGE_BYTES}
        order by e.last_cursor
        """,
        {"after": encode(after).decode()},
    )
    pages: dict[str, LogPage] = {}
    for row, chunk in rows:
        page = pages.setdefault(row["thread_id"], LogPage(row["created_at"], []))
        if chunk:
            page.chunks.append(chunk)
    return pages
