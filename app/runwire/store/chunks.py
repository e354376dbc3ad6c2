"""Events that were committed together, and the rows that store them."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from runwire.store import lines
from runwire.store.database import Queries, Row
from runwire.store.parts import RedactionRow
from runwire.store.records import Unreadable
from runwire_protocol.frames import Frame

PAGE_BYTES = 2**20

COLUMNS = "first_cursor, last_cursor, lines, roots"
SIZE = "coalesce(size, length(lines))"
"""How many bytes a reader gets of a row."""


class Chunk(NamedTuple):
    """Events that were committed together, one JSON line each."""

    first: int
    last: int
    lines: bytes

    def frames(self, after: int = 0) -> list[Frame]:
        numbered = enumerate(self.lines.split(b"\n"), self.first)
        return [Frame(cursor, line) for cursor, line in numbered if cursor > after]

    def split(self) -> Iterator["Chunk"]:
        """Give it as chunks of about a page, since a reader takes a row whole."""
        first, start = self.first, 0
        while (end := self.lines.find(b"\n", start + PAGE_BYTES)) >= 0:
            last = first + self.lines.count(b"\n", start, end)
            yield Chunk(first, last, self.lines[start:end])
            first, start = last + 1, end + 1
        yield Chunk(first, self.last, self.lines[start:])


class EventsRow(NamedTuple):
    first: int
    last: int
    roots: str | None
    whole: int | None
    data: bytes


class BlankedRow(NamedTuple):
    last: int
    roots: str | None
    whole: int | None
    data: bytes


class LinePieceRow(NamedTuple):
    key: str
    data: bytes


class FreedPieceRow(NamedTuple):
    key: str


StoredRow: TypeAlias = EventsRow | BlankedRow | LinePieceRow | FreedPieceRow


async def rows_for(
    db: Queries, thread_id: str, chunks: Iterable[Chunk], redactions: Sequence[RedactionRow] = ()
) -> list[StoredRow]:
    """Give the rows that store these chunks and redactions. They must commit together."""
    packer = lines.Packer(thread_id)

    async def columns(data: bytes) -> tuple[str | None, int | None, bytes]:
        packed = await packer.pack(data)
        return packed.roots.hex() if packed.roots else None, packed.size, packed.lines

    replaced = {row.last: row.data for row in redactions}
    rows: list[StoredRow] = []
    rows += [EventsRow(chunk.first, chunk.last, *await columns(chunk.lines)) for chunk in chunks]
    rows += [BlankedRow(last, *await columns(data)) for last, data in replaced.items()]
    rows += [LinePieceRow(key.hex(), data) for key, data in (await packer.new_pieces(db)).items()]
    if any(row.frees_pieces for row in redactions):
        rows += [FreedPieceRow(key.hex()) for key in await packer.freed_pieces(db, replaced)]
    return rows


async def fetch(db: Queries, sql: str, params: Row) -> list[tuple[Row, Chunk | None]]:
    """Run a query for `thread_id` and `COLUMNS`, and give each row with its chunk, if it has one.

    Pieces are read after their rows, so a redaction or retention may come in between. The rows are
    then no longer the same.
    """
    rows, failed = await db.fetch(sql, params), None
    while rows != failed:
        try:
            return await _with_chunks(db, rows)
        except lines.PieceGone:
            rows, failed = await db.fetch(sql, params), rows
    raise Unreadable("is damaged")


async def _with_chunks(db: Queries, rows: list[Row]) -> list[tuple[Row, Chunk | None]]:
    roots: dict[str, bytes] = {}
    for row in rows:
        if row["roots"]:
            roots[row["thread_id"]] = roots.get(row["thread_id"], b"") + row["roots"]
    found = {key: await lines.read(db, key, named) for key, named in roots.items()}

    def chunk_of(row: Row) -> Chunk | None:
        data = row["lines"]
        if row["roots"]:
            data = lines.unpack(data, found[row["thread_id"]])
        return None if data is None else Chunk(row["first_cursor"], row["last_cursor"], data)

    return [(row, chunk_of(row)) for row in rows]
