"""Group commit: one statement writes whatever all of this process's runs have pending.

Invariant: no reader sees an event before it is committed. Batches grow only with load: nothing
waits on a timer, unless the last commit held the tokens of many runs or the run has many lanes.

A run's opening waits too, for the graph's input but no longer than `_HOLD_SECONDS`.

A batch that is large, or whose group has failed, is written apart, so that it holds up and fails no
other. A run has one batch under way at a time.
"""

import asyncio
import io
import logging
import time
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TypeAlias

from runwire.engine.record.limits import Limits
from runwire.engine.record.run import RunRecord
from runwire.errors import Refusal
from runwire.runs.services.node import Node
from runwire.runs.worker.apart import WriterApart
from runwire.runs.worker.recent import RecentChunks
from runwire.store import bulk, log
from runwire.store.chunks import Chunk
from runwire.store.database import Database
from runwire.store.leases import Lease
from runwire.store.log import Batch
from runwire.store.parts import AckRow, PartRow, RedactionRow
from runwire_protocol.acks import Rejection
from runwire_protocol.addresses import Address
from runwire_protocol.event_types import Delta, Event
from runwire_protocol.events import continues, is_delta
from runwire_protocol.files import NewFile
from runwire_protocol.frames import encode_event
from runwire_protocol.statuses import CommandStatus
from runwire_protocol.values import SAFE_CHARS, encode
from runwire_protocol.view import View

logger = logging.getLogger(__name__)

_BURST_TURNS, _LONGEST_BURST_SECONDS = 20, 0.004
_FEW_RUNS, _REST_SECONDS_PER_RUN, _LONGEST_REST_SECONDS = 5, 0.001, 0.04
_FEW_LANES, _REST_SECONDS_PER_LANE, _LONGEST_WIDE_REST_SECONDS = 50, 0.0001, 0.1
_HOLD_SECONDS = 0.01
_JOINABLE_CHARS = SAFE_CHARS // 2
"""Deltas that wait for the same commit are joined, and two of this size still fit a frame."""
_SHARED_BATCH_BYTES = 2**20
"""The most that a run may add to a group commit."""
_NEEDED_BY_NO_OTHER = ("CUSTOM", "STATE_SNAPSHOT", "STATE_DELTA")
"""A stream is valid without one of these, so one that the log has no room for is left out."""


class RunLog:
    """One run's end of the journal. Its view includes what is not committed yet."""

    def __init__(
        self,
        journal: "Journal",
        lease: Lease,
        view: View,
        record: RunRecord,
        limits: Limits,
        on_lost: Callable[[], None],
    ) -> None:
        self.lease, self.view, self.record, self.on_lost = lease, view, record, on_lost
        self.limits, self._journal = limits, journal
        self._lines, self._line_count = io.BytesIO(), 0
        """Unlike a list that is joined, it gives up its bytes with no copy."""
        self._recent = RecentChunks()
        self._rows: list[PartRow] = []
        self._files: list[NewFile] = []
        self.result_texts: dict[Address, str] = {}
        self._delta: Delta | None = None
        self._before_commit: dict[Callable[[], None], None] = {}
        self._only_deltas = True
        self._is_graphs = False
        self.backlog_bytes = 0
        self._taken = self._committed = 0
        self._holding: asyncio.TimerHandle | None = None
        self._news = asyncio.Event()
        """A batch has been committed, or the log closed."""
        self.closed = False
        """Nothing more may be written: a batch after a lost one would leave a gap."""
        self.error: Exception | None = None
        """Why Postgres refused a batch. The log is then closed, and `on_lost` is called."""
        self.has_commands = False
        """A commit saw commands waiting, whose wake-up may still be on its way."""

    def hold_first_batch(self) -> None:
        """Have the opening wait for the first row, so that it shares the commit of an input."""
        self._holding = asyncio.get_running_loop().call_later(_HOLD_SECONDS, self._stop_holding)

    @property
    def is_holding(self) -> bool:
        return self._holding is not None

    def _stop_holding(self) -> None:
        if self._holding:
            self._holding.cancel()
            self._holding = None
            if self.has_untaken:
                self._hand_in()

    def _hand_in(self) -> None:
        if self._holding is None:
            self._journal.add(self)

    def follow(self, earlier: "RunLog") -> None:
        """Go on from another log of the same lease, whose batches have used up some numbers."""
        self._taken = self._committed = earlier._taken

    def emit(self, event: Event) -> None:
        if self.closed:  # It would take a cursor that no batch will hold.
            return
        self.limits.count_event()
        if is_delta(event) and len(event["delta"]) < _JOINABLE_CHARS:
            last = self._delta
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
        self._hand_in()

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
        self._stop_holding()
        self._only_deltas = False
        self._add_size(len(row.data or b""))
        self._hand_in()

    def add_file(self, file: NewFile) -> None:
        self._files.append(file)
        self._only_deltas = False
        self._add_size(len(file.text))
        self._hand_in()

    def before_commit(self, add: Callable[[], None]) -> None:
        self._before_commit[add] = None

    @property
    def has_untaken(self) -> bool:
        return bool(self._line_count or self._rows or self._delta or self._files)

    @property
    def has_large_batch(self) -> bool:
        return self.backlog_bytes > _SHARED_BATCH_BYTES or bool(self._files)

    def has_rows(self, kind: type[PartRow]) -> bool:
        """Tell whether rows of that kind wait for a commit."""
        return any(isinstance(row, kind) for row in self._rows)

    def acknowledge(self, command_id: str, rejection: Rejection | None = None) -> None:
        status: CommandStatus = "rejected" if rejection else "applied"
        self.write(AckRow(command_id, status, encode(rejection or {})))

    async def flush(self) -> None:
        """Wait until all that was added so far is committed. If it never will be, break off.

        Nothing else would end the wait of a subgraph that runs in a thread, and threads are few.
        """
        self._stop_holding()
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
        return batch

    def take_notice_of_commands(self) -> None:
        self.has_commands = False

    def mark_committed(self, batch: Batch, has_commands: bool) -> None:
        self._committed = batch.number
        self.has_commands |= has_commands
        self._news.set()


_Work: TypeAlias = list[tuple[RunLog, Batch]]


class Journal:
    def __init__(self, node: Node, db: Database) -> None:
        self._node, self._db = node, db
        self._pending: dict[RunLog, None] = {}
        self._has_pending = asyncio.Event()
        self._apart: dict[RunLog, asyncio.Task[None]] = {}
        self._resting: set[RunLog] = set()
        self.writing_since: float | None = None
        """When the group commit under way began, by `time.monotonic`. Any thread may read it."""

    def add(self, run_log: RunLog) -> None:
        if run_log not in self._resting:
            self._pending[run_log] = None
            self._has_pending.set()

    async def run(self) -> None:
        try:
            while True:
                await self._has_pending.wait()
                await _let_burst_end()
                await self._write_pending()
        except asyncio.CancelledError:
            for task in self._apart.values():
                task.cancel()
            raise

    async def _write_pending(self) -> None:
        work = self._take_small_batches()
        for group in _groups(work):
            await self._commit(group)
        await _rest(sum(batch.record is None for _, batch in work))

    def _take_small_batches(self) -> _Work:
        work = []
        for run_log in list(self._pending):
            if not run_log.closed and run_log not in self._apart:
                batch = run_log.take()
                if batch.size > _SHARED_BATCH_BYTES or batch.files:
                    self._set_apart(run_log, batch)
                else:
                    work.append((run_log, batch))
        self._has_pending.clear()
        self._pending = {}
        return work

    async def _commit(self, group: _Work) -> None:
        self.writing_since = time.monotonic()
        try:
            held = await log.write(self._db.failing_fast(), [batch for _, batch in group])
        except Refusal:
            raise
        except Exception:
            for run_log, batch in group:
                self._set_apart(run_log, batch)
            return
        finally:
            self.writing_since = None
        for run_log, batch in group:
            self._settle(run_log, batch, held)

    def _settle(self, run_log: RunLog, batch: Batch, held: dict[int, bool]) -> None:
        if batch.lease.token in held:
            self.publish(batch)
            run_log.mark_committed(batch, held[batch.lease.token])
            self._rest_if_wide(run_log)
        else:
            run_log.close()
            run_log.on_lost()

    def _rest_if_wide(self, run_log: RunLog) -> None:
        """A commit writes the run's whole record, which has entries for each branch."""

        def go_on() -> None:
            self._resting.remove(run_log)
            if run_log.has_untaken:
                self.add(run_log)

        if (lanes := len(run_log.view.open_lanes)) > _FEW_LANES:
            self._resting.add(run_log)
            self._pending.pop(run_log, None)
            seconds = min(lanes * _REST_SECONDS_PER_LANE, _LONGEST_WIDE_REST_SECONDS)
            asyncio.get_running_loop().call_later(seconds, go_on)

    def _set_apart(self, run_log: RunLog, batch: Batch) -> None:
        work = self._commit_apart(run_log, batch)
        self._apart[run_log] = asyncio.create_task(work, name="runwire-write-apart")

    async def _commit_apart(self, run_log: RunLog, batch: Batch) -> None:
        held = {}
        try:
            held = await self._writer_apart.write(batch)
        except Refusal:
            pass  # The node is shutting down.
        except Exception as error:
            logger.exception("Postgres refused what run %r wrote.", batch.lease.run_id)
            run_log.error = error
        finally:
            del self._apart[run_log]
        self._settle(run_log, batch, held)
        if run_log.has_untaken:
            self.add(run_log)

    @cached_property
    def _writer_apart(self) -> WriterApart:
        return WriterApart(self._db)

    def publish(self, batch: Batch) -> None:
        """Tell readers of a batch that has committed."""
        thread_id, wakeups = batch.lease.thread_id, self._node.wakeups
        if batch.chunk:
            for chunk in batch.chunk.split():
                self._node.hub.committed(thread_id, chunk)
            wakeups.wake_others("events", thread_id)
        if batch.number == 1 or any(isinstance(row, AckRow) for row in batch.rows):
            wakeups.wake("thread", thread_id)


def _groups(work: _Work) -> Iterator[_Work]:
    """However many runs write at once, no statement is large."""
    group: _Work = []
    size = 0
    for run_log, batch in work:
        if size + batch.size > bulk.LARGE_BYTES:
            yield group
            group, size = [], 0
        group.append((run_log, batch))
        size += batch.size
    if group:
        yield group


async def _let_burst_end() -> None:
    """A step's events come over several turns of the loop. An idle loop turns in microseconds."""
    until = time.monotonic() + _LONGEST_BURST_SECONDS
    for _ in range(_BURST_TURNS):
        await asyncio.sleep(0)
        if time.monotonic() > until:
            return


async def _rest(streaming_runs: int) -> None:
    """A commit costs as much as some ten tokens, so under load let more of them share the next."""
    if streaming_runs > _FEW_RUNS:
        await asyncio.sleep(min(streaming_runs * _REST_SECONDS_PER_RUN, _LONGEST_REST_SECONDS))
