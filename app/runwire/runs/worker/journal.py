"""Group commit: one statement writes whatever all of this process's runs have pending.

Invariant: no reader sees an event before it is committed. Batches grow only with load: nothing
waits on a timer, unless the last commit held the tokens of many runs.
"""

import asyncio
import logging
import time
from collections.abc import Callable

from runwire.engine.record.run import RunRecord
from runwire.errors import Refusal
from runwire.runs.services.node import Node
from runwire.store import log
from runwire.store.database import Database
from runwire.store.leases import Lease
from runwire.store.log import Batch, Chunk
from runwire.store.parts import AckRow, PartRow
from runwire_protocol.acks import Rejection
from runwire_protocol.event_types import Delta, Event
from runwire_protocol.events import continues, is_delta
from runwire_protocol.frames import encode_event
from runwire_protocol.statuses import CommandStatus
from runwire_protocol.values import SAFE_CHARS, encode
from runwire_protocol.view import View

logger = logging.getLogger(__name__)

_BURST_TURNS, _LONGEST_BURST_SECONDS = 20, 0.004
_FEW_RUNS, _REST_SECONDS_PER_RUN, _LONGEST_REST_SECONDS = 5, 0.001, 0.04
_JOINABLE_CHARS = SAFE_CHARS // 2
"""Deltas that wait for the same commit are joined, and two of this size still fit a frame."""


class RunLog:
    """One run's end of the journal. Its view includes what is not committed yet."""

    def __init__(
        self,
        journal: "Journal",
        lease: Lease,
        view: View,
        record: RunRecord,
        on_lost: Callable[[], None],
    ) -> None:
        self.lease, self.view, self.record, self.on_lost = lease, view, record, on_lost
        self._journal = journal
        self._lines: list[bytes] = []
        self._rows: list[PartRow] = []
        self._delta: Delta | None = None
        self._only_deltas = True
        self._taken = self._committed = 0
        self._news = asyncio.Event()
        """A batch has been committed, or the log closed."""
        self.closed = False
        """Nothing more may be written: a batch after a lost one would leave a gap."""
        self.has_commands = False
        """A commit saw commands waiting, whose wake-up may still be on its way."""

    def emit(self, event: Event) -> None:
        if self.closed:  # It would take a cursor that no batch will hold.
            return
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
            self.view.apply(event)
            self.view.cursor += len(lines) - 1
            self._lines += lines
            self._only_deltas = False
        self._journal.add(self)

    def _encode_delta(self) -> None:
        if self._delta:
            self._lines.append(encode(self._delta))
            self._delta = None

    def write(self, row: PartRow) -> None:
        self._rows.append(row)
        self._only_deltas = False
        self._journal.add(self)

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
        has_untaken = self._lines or self._rows or self._delta
        number = self._taken + 1 if has_untaken else self._taken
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
        self._encode_delta()
        self._taken += 1
        batch = Batch(self.lease, self._taken, rows=self._rows)
        if self._lines:
            last = self.view.cursor
            batch.chunk = Chunk(last - len(self._lines) + 1, last, b"\n".join(self._lines))
        if not self._only_deltas:
            batch.record = self.record.encode()
        self._lines, self._rows, self._only_deltas = [], [], True
        return batch

    def take_notice_of_commands(self) -> None:
        self.has_commands = False

    def mark_committed(self, batch: Batch, has_commands: bool) -> None:
        self._committed = batch.number
        self.has_commands |= has_commands
        self._news.set()


class Journal:
    def __init__(self, node: Node, db: Database) -> None:
        self._node, self._db = node, db
        self._pending: dict[RunLog, None] = {}
        self._has_pending = asyncio.Event()
        self.writing_since: float | None = None
        """When the group commit under way began, by `time.monotonic`. Any thread may read it."""

    def add(self, run_log: RunLog) -> None:
        self._pending[run_log] = None
        self._has_pending.set()

    async def run(self) -> None:
        while True:
            await self._has_pending.wait()
            await _let_burst_end()
            self._has_pending.clear()
            pending, self._pending = self._pending, {}
            if work := [(run_log, run_log.take()) for run_log in pending if not run_log.closed]:
                self.writing_since = time.monotonic()
                try:
                    await self._commit(work)
                finally:
                    self.writing_since = None
                await _rest(sum(batch.record is None for _, batch in work))

    async def _commit(self, work: list[tuple[RunLog, Batch]]) -> None:
        try:
            held = await log.write(self._db, [batch for _, batch in work])
        except Refusal:
            raise
        except Exception:
            if len(work) > 1:  # One run's data must not fail the others.
                for one in work:
                    await self._commit([one])
                return
            logger.exception("Postgres refused what run %r wrote.", work[0][1].lease.run_id)
            held = {}
        for run_log, batch in work:
            if batch.lease.token in held:
                self.publish(batch)
                run_log.mark_committed(batch, held[batch.lease.token])
            else:
                run_log.close()
                run_log.on_lost()

    def publish(self, batch: Batch) -> None:
        """Tell readers of a batch that has committed."""
        thread_id, wakeups = batch.lease.thread_id, self._node.wakeups
        if batch.chunk:
            self._node.hub.committed(thread_id, batch.chunk)
            wakeups.wake_others("events", thread_id)
        if batch.number == 1 or any(isinstance(row, AckRow) for row in batch.rows):
            wakeups.wake("thread", thread_id)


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
