"""The task that works on one leased run, until the run is ended, handed over or lost.

It loads and opens the run, has `attempt` take it as far as it goes, and then lets go of the lease.
"""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable
from dataclasses import replace

from runwire.engine.execution.signals import Signals
from runwire.engine.messages import files
from runwire.engine.record.limits import Limits
from runwire.engine.record.phase import Phase
from runwire.engine.record.run import RunRecord
from runwire.errors import LeaseLost, Refusal
from runwire.runs.services.node import Node
from runwire.runs.worker import refused, rollback, unloadable
from runwire.runs.worker.attempt import attempt
from runwire.runs.worker.ending import Ending, TooManyAttempts
from runwire.runs.worker.journal import Journal
from runwire.runs.worker.last_transaction import finish
from runwire.runs.worker.loaded import LoadedRun
from runwire.runs.worker.opening import open_run
from runwire.runs.worker.pending import PendingCommands
from runwire.runs.worker.run_log import RunLog
from runwire.store import interrupts, leases, log, views
from runwire.store.database import Database
from runwire.store.leases import LeasedRun
from runwire.store.remedies import DatabaseError
from runwire_protocol.values import Json

logger = logging.getLogger(__name__)


class Runner:
    def __init__(
        self,
        node: Node,
        db: Database,
        journal: Journal,
        leased: LeasedRun,
        stored: views.Stored | None,
    ) -> None:
        """`stored` is the thread, if admission has just read it."""
        self._node, self._journal, self.leased = node, journal, leased
        # Only the journal judges a timeout. Any other comes of load, or of data that is stored.
        self._db = db.outlasting_timeouts()
        self.signals = Signals()
        self.has_news = asyncio.Event()
        """The worker sets it when commands may have come for the thread."""
        self.ending: Ending | None = None
        """How the run ended, once this attempt has committed that."""
        self._log: RunLog | None = None
        self._admitted = stored
        self._is_letting_go = False
        self.task = asyncio.create_task(self._work(), name=f"runwire-run-{leased.lease.token}")

    @property
    def shows_waiting(self) -> bool:
        return self._log is not None and bool(self._log.view.waiting)

    @property
    def usage(self) -> list[Json]:
        return self._log.record.usage.of_run if self._log else []

    def lease_expired(self) -> None:
        # Letting go ends the lease itself, by a write that has a fence of its own.
        if not self._is_letting_go:
            self._lose()

    def _lose(self) -> None:
        if not self.task.done() and not self.task.cancelling():
            if not (self._log and self._log.error):
                logger.warning("Run %r is no longer this worker's.", self.leased.lease.run_id)
            self.task.cancel()

    async def _work(self) -> None:
        try:
            if refusal := await self._refusal_of(self._attempt()):
                await self._end_refused(refusal)
        except LeaseLost:
            logger.warning("Run %r is no longer this worker's.", self.leased.lease.run_id)
        finally:
            if self._log:
                self._log.close()

    async def _attempt(self) -> None:
        if run := await self._load_or_give_up():
            ending = await attempt(run)
            ending = ending and await rollback.if_asked_for(run, ending)
            self._is_letting_go = True
            await (self._end(run, ending) if ending else self._hand_over(run))

    async def _refusal_of(self, work: Awaitable[None]) -> Refusal | None:
        """Do the work, and give the run's error if Postgres refuses what it writes."""
        error: Exception
        try:
            await work
        except asyncio.CancelledError:
            # The journal cancels this task once. Any other cancellation is meant to end it.
            if not (self._log and self._log.error) or self.task.uncancel():
                raise
            error, self._log.error = self._log.error, None
        except DatabaseError as refused_ending:
            if self._log is None:
                raise
            logger.exception("Postgres refused the end of run %r.", self.leased.lease.run_id)
            error = refused_ending
        else:
            return None
        assert self._log is not None
        return self._log.limits.passed or refused.refusal_for(error)

    async def _end_refused(self, refusal: Refusal) -> None:
        self._is_letting_go = True
        if await self._refusal_of(self._end_as_committed(refused.close, refusal)):
            await self._end_as_committed(refused.undo, refusal)

    async def _end_as_committed(
        self, close: Callable[[LoadedRun, Refusal], Awaitable[Ending]], refusal: Refusal
    ) -> None:
        if (committed := await log.committed(self._db, self.leased.lease)) is None:
            raise LeaseLost
        if run := await self._load(replace(self.leased, **committed._asdict())):
            await self._end(run, await close(run, refusal))

    async def _load_or_give_up(self) -> LoadedRun | None:
        try:
            run = await self._load(self.leased)
            if run and run.record.life.phase is Phase.QUEUED:
                if self.leased.gives_input:
                    run.log.hold_first_batch()
                await open_run(run)
                if run.log.has_large_batch:  # The graph's own writes are judged without it.
                    await run.log.flush()
        except Exception as error:
            await self._give_up(error)
            return None
        return run

    async def _load(self, leased: LeasedRun) -> LoadedRun | None:
        """Read what is stored. There is nothing if the thread was deleted."""
        db = self._db
        # A run that is given up is loaded, to end in good order. This is for when that fails too.
        if leased.give_ups > 1:
            raise TooManyAttempts(leased.losses)
        stored, self._admitted = self._admitted, None
        stored = stored or await views.load(db, leased.lease.thread_id, with_earlier_ids=True)
        if stored is None:
            return None
        record = RunRecord.decode(
            leased.record or stored.record, leased.started, is_edit=leased.kind == "edit"
        )
        _ = leased.spec  # It is decoded on first use, and a damaged one must be found here.
        run_log = self._open_log(leased, stored, record)
        await files.load_result_texts(db, leased.lease.thread_id, run_log, leased.spec.messages)
        commands, blocking = PendingCommands(db, run_log, self.signals, self.has_news), []
        if not stored.thread.is_clear:
            await commands.refresh()
            blocking = await interrupts.blocking(db, leased.lease.thread_id)
        return LoadedRun(self._node, db, leased, run_log, self.signals, commands, blocking)

    def _open_log(self, leased: LeasedRun, stored: views.Stored, record: RunRecord) -> RunLog:
        logged = (stored.new_bytes, stored.new_events) if leased.started else ()
        limits = Limits(self._node.settings, *logged)
        run_log = RunLog(self._journal, leased.lease, stored.view, record, limits, self._lose)
        if stream := leased.spec.stream:  # LangGraph's clients get each chunk as the model made it.
            run_log.joins_deltas = "messages-tuple" not in stream["modes"]
        if self._log:
            run_log.follow(self._log)
            limits.passed = self._log.limits.passed
        self._log = run_log
        return run_log

    async def _give_up(self, cause: Exception) -> None:
        logger.error("Run %r could not be loaded.", self.leased.lease.run_id, exc_info=cause)
        self._is_letting_go = True
        if self._log:
            await self._log.seal()
        with contextlib.suppress(Refusal):  # The thread was deleted.
            error = await unloadable.fail(self._node, self._db, self.leased, cause)
            self.ending = Ending("failed", error)

    async def _hand_over(self, run: LoadedRun) -> None:
        await run.log.flush()
        await leases.hand_over(self._db, self.leased.lease)
        self._node.wakeups.wake("work")

    async def _end(self, run: LoadedRun, ending: Ending) -> None:
        with contextlib.suppress(Refusal):  # The thread was deleted.
            self._journal.publish(await finish(run, ending))
            self.ending = ending
