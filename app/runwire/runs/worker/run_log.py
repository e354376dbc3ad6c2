"""One run's end of the journal. Its view includes what is not committed yet."""

import asyncio
import io
from collections.abc import Callable
from functools import partial
from typing import Protocol

from runwire.engine.record.limits import Limits
from runwire.engine.record.run import RunRecord
from runwire.runs.worker.recent import RecentChunks
from runwire.runs.worker.rest import Rest
from runwire.store.chunks import Chunk
from runwire.store.leases import Lease
from runwire.store.log import Batch
from runwire.store.parts import AckRow, PartRow, RedactionRow
from runwire_protocol.acks import Rejection
from runwire_protocol.addresses import Address
from runwire_protocol.event_types import Delta, Event
from runwire_protocol.events import MEANINGFUL, continues, is_delta
from runwire_protocol.files import NewFile
from runwire_protocol.frames import encode_event
from runwire_protocol.statuses import CommandStatus
from runwire_protocol.values import SAFE_CHARS, encode
from runwire_protocol.view import View

_JOINABLE_CHARS = SAFE_CHARS // 2
"""Deltas that wait for the same commit are joined, and two of this size still fit a frame."""
SHARED_BATCH_BYTES = 2**20
"""The most that a run may add to a group commit."""
_NEEDED_BY_NO_OTHER = ("CUSTOM", "STATE_SNAPSHOT", "STATE_DELTA")
"""A stream is valid without one of these, so one that the log has no room for is left out."""


class Committer(Protocol):
    def add(self, run_log: "RunLog") -> None:
        """Take its next batch soon."""


class RunLog:
    def __init__(
        self,
        journal: Committer,
        lease: Lease,
        view: View,
        record: RunRecord,
        limits: Limits,
        on_lost: Callable[[], None],
    ) -> None:
        self.lease, self.view, self.record, self.on_lost = lease, view, record, on_lost
        self.limits = limits
        self._lines, self._line_count = io.BytesIO(), 0
        """Unlike a list that is joined, it gives up its bytes with no copy."""
        self._recent = RecentChunks()
        self._rows: list[PartRow] = []
        self._files: list[NewFile] = []
        self.result_texts: dict[Address, str] = {}
        self._delta: Delta | None = None
        self.joins_deltas = True
        self._before_commit: dict[Callable[[], None], None] = {}
        self._only_deltas = True
        self._is_graphs = False
        self.backlog_bytes = 0
        self._taken = self._committed = 0
        self._rest = Rest(partial(journal.add, self))
        self._has_shown_anything = self.is_holding = False
        self._news = asyncio.Event()
        """A batch has been committed, or the log closed."""
        self.closed = False
        """Nothing more may be written: a batch after a lost one would leave a gap."""
        self.error: Exception | None = None
        """Why Postgres refused a batch. The log is then closed, and `on_lost` is called."""
        self.has_commands = False
        """A commit saw commands waiting, whose wake-up may still be on its way."""

    def hold_first_batch(self) -> None:
        """Have the opening share the commit of the graph's input, unless that takes long."""
        self._rest.begin()
        self.is_holding = True

    def follow(self, earlier: "RunLog") -> None:
        """Go on from another log of the same lease, whose batches have used up some numbers."""
        self._taken = self._committed = earlier._taken

    def emit(self, event: Event) -> None:
        if self.closed:  # It would take a cursor that no batch will hold.
            return
        self.limits.count_event()
        if is_delta(event) and len(event["delta"]) < _JOINABLE_CHARS:
            last = self._delta if self.joins_deltas else None
            if last and continues(last, event) and len(last["delta"]) < _JOINABLE_CHARS:
                last["delta"] += event["delta"]
                self.view.apply(event, self.view.cursor)
                return
            self._encode_delta()
            self._delta = event
            self.view.apply(event)
        else:
            self._encode_delta()
            lines = encode_event(event)
            size = sum(map(len, lines))
            if not self.limits.count_bytes(size) and event["type"] in _NEEDED_BY_NO_OTHER:
                return
            self.view.apply(event)
            self.view.cursor += len(lines) - 1
            for line in lines:
                self._add_line(line)
            self._only_deltas = False
        self._rest.hand_in_after()
        if not self._has_shown_anything and event["type"] in MEANINGFUL:
            self._has_shown_anything = True
            self._rest.cut_short()

    def _encode_delta(self) -> None:
        if self._delta:
            line, self._delta = encode(self._delta), None
            self.limits.count_bytes(len(line))
            self._add_line(line)

    def _add_line(self, line: bytes) -> None:
        if self._line_count:
            self._lines.write(b"\n")
        self._lines.write(line)
        self._line_count += 1
        self._add_size(len(line) + 1)

    def _add_size(self, size: int) -> None:
        self.backlog_bytes += size
        self._is_graphs |= self.limits.are_enforced

    def chunks_since(self, first: int) -> list[Chunk] | None:
        """Give the events from that cursor on, committed or not, if they are all in memory."""
        untaken = self._untaken_chunk()
        if untaken and first >= untaken.first:
            return [untaken]
        taken = self._recent.since(first)
        return [*taken, untaken] if untaken and taken is not None else taken

    def _untaken_chunk(self) -> Chunk | None:
        self._encode_delta()
        if not self._line_count:
            return None
        last = self.view.cursor
        return Chunk(last - self._line_count + 1, last, self._lines.getvalue())

    def blank(self, row: RedactionRow) -> None:
        """Replace a chunk. If it is from `chunks_since`, no event may have been added since."""
        untaken = self._untaken_chunk()
        if untaken and untaken.last == row.last:
            self._lines = io.BytesIO()
            self._lines.write(row.data)
        else:
            self._recent.replace(row.last, row.data)
            self.write(row)

    def write(self, row: PartRow) -> None:
        self._rows.append(row)
        self.is_holding = False
        self._only_deltas = False
        self._add_size(len(row.data or b""))
        self._rest.hand_in_after()

    def add_file(self, file: NewFile) -> None:
        self._files.append(file)
        self._only_deltas = False
        self._add_size(len(file.text))
        self._rest.hand_in_after()

    def before_commit(self, add: Callable[[], None]) -> None:
        self._before_commit[add] = None

    @property
    def has_untaken(self) -> bool:
        return bool(self._line_count or self._rows or self._delta or self._files)

    @property
    def has_large_batch(self) -> bool:
        return self.backlog_bytes > SHARED_BATCH_BYTES or bool(self._files)

    def has_rows(self, kind: type[PartRow]) -> bool:
        """Tell whether rows of that kind wait for a commit."""
        return any(isinstance(row, kind) for row in self._rows)

    def acknowledge(self, command_id: str, rejection: Rejection | None = None) -> None:
        status: CommandStatus = "rejected" if rejection else "applied"
        self.write(AckRow(command_id, status, encode(rejection or {})))
        self._rest.cut_short()

    async def flush(self) -> None:
        """Wait until all that was added so far is committed. If it never will be, break off.

        Nothing else would end the wait of a subgraph that runs in a thread, and threads are few.
        """
        if self.has_untaken:
            self._rest.cut_short()
        number = self._taken + 1 if self.has_untaken else self._taken
        while self._committed < number:
            if self.closed:
                raise asyncio.CancelledError
            await self._next_news()

    async def _next_news(self) -> None:
        self._news.clear()
        await self._news.wait()

    def close(self) -> None:
        self.closed = True
        self._news.set()

    async def seal(self) -> Batch:
        """Leave the journal, and give what is pending for the run's last transaction."""
        self.close()
        while self._committed < self._taken:
            await self._next_news()
        return self.take()

    def take(self) -> Batch:
        last_additions, self._before_commit = self._before_commit, {}
        for add in last_additions:
            add()
        chunk = self._untaken_chunk()
        self._taken += 1
        batch = Batch(self.lease, self._taken, chunk, rows=self._rows, is_graphs=self._is_graphs)
        batch.files, self._files = self._files, []
        if chunk:
            self._recent.add(chunk)
        if not self._only_deltas:
            batch.record = self.record.encode()
        batch.size = self.backlog_bytes + len(batch.record or b"")
        self._lines, self._line_count = io.BytesIO(), 0
        self._rows, self._only_deltas = [], True
        self.backlog_bytes, self._is_graphs = 0, False
        self.is_holding = False
        if batch.record:
            self._rest.begin(len(self.view.open_lanes))
        else:  # After one late token, each would meet a rest.
            self._rest.skip()
        return batch

    def take_notice_of_commands(self) -> None:
        self.has_commands = False

    def mark_committed(self, batch: Batch, has_commands: bool) -> None:
        self._committed = batch.number
        self.has_commands |= has_commands
        self._news.set()
