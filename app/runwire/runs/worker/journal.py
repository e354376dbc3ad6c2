"""Group commit: one statement writes whatever all of this process's runs have pending.

Invariant: no reader sees an event before it is committed. Batches grow with load: the journal waits
on no timer, unless the last commit held the tokens of many runs.

A batch that is large, or whose group has failed, is written apart, so that it holds up and fails no
other. A run has one batch under way at a time.
"""

import asyncio
import logging
import time
from collections.abc import Iterator
from functools import cached_property
from typing import TypeAlias

from runwire.errors import Refusal
from runwire.runs.services.node import Node
from runwire.runs.worker.apart import WriterApart
from runwire.runs.worker.run_log import SHARED_BATCH_BYTES, RunLog
from runwire.store import bulk, log
from runwire.store.database import Database
from runwire.store.log import Batch
from runwire.store.parts import AckRow

logger = logging.getLogger(__name__)

_BURST_TURNS, _LONGEST_BURST_SECONDS = 20, 0.004
_FEW_RUNS, _REST_SECONDS_PER_RUN, _LONGEST_REST_SECONDS = 5, 0.001, 0.04

_Work: TypeAlias = list[tuple[RunLog, Batch]]


class Journal:
    def __init__(self, node: Node, db: Database) -> None:
        self._node, self._db = node, db
        self._pending: dict[RunLog, None] = {}
        self._has_pending = asyncio.Event()
        self._apart: dict[RunLog, asyncio.Task[None]] = {}
        self.writing_since: float | None = None
        """When the group commit under way began, by `time.monotonic`. Any thread may read it."""

    def add(self, run_log: RunLog) -> None:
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
                if batch.size > SHARED_BATCH_BYTES or batch.files:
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
        else:
            run_log.close()
            run_log.on_lost()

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
