"""The task that works on one leased run, until the run is ended, handed over or lost.

It loads and opens the run, has `attempt` take it as far as it goes, and then lets go of the lease.
"""

import asyncio
import contextlib
import logging

from runwire.engine.execution.signals import Signals
from runwire.engine.record.phase import Phase
from runwire.engine.record.run import RunRecord
from runwire.errors import LeaseLost, Refusal
from runwire.runs.services.node import Node
from runwire.runs.worker import unloadable
from runwire.runs.worker.attempt import attempt
from runwire.runs.worker.ending import Ending, TooManyAttempts
from runwire.runs.worker.journal import Journal, RunLog
from runwire.runs.worker.last_transaction import finish
from runwire.runs.worker.loaded import LoadedRun
from runwire.runs.worker.opening import open_run
from runwire.runs.worker.pending import PendingCommands
from runwire.store import interrupts, leases, views
from runwire.store.database import Database
from runwire.store.leases import LeasedRun
from runwire_protocol.values import Json

logger = logging.getLogger(__name__)


class Runner:
    def __init__(self, node: Node, db: Database, journal: Journal, leased: LeasedRun) -> None:
        self._node, self._db, self._journal, self.leased = node, db, journal, leased
        self.signals = Signals()
        self.has_news = asyncio.Event()
        """The worker sets it when commands may have come for the thread."""
        self.ending: Ending | None = None
        """How the run ended, once this attempt has committed that."""
        self._log: RunLog | None = None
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
            logger.warning("Run %r is no longer this worker's.", self.leased.lease.run_id)
            self.task.cancel()

    async def _work(self) -> None:
        try:
            if run := await self._load_or_give_up():
                ending = await attempt(run)
                self._is_letting_go = True
                await (self._end(run, ending) if ending else self._hand_over(run))
        except LeaseLost:
            logger.warning("Run %r is no longer this worker's.", self.leased.lease.run_id)
        finally:
            if self._log:
                self._log.close()

    async def _load_or_give_up(self) -> LoadedRun | None:
        try:
            run = await self._load()
            if run and run.record.life.phase is Phase.QUEUED:
                await open_run(run)
        except Exception as error:
            await self._give_up(error)
            return None
        return run

    async def _load(self) -> LoadedRun | None:
        """Read what is stored. There is nothing if the thread was deleted."""
        leased, db = self.leased, self._db
        # A run that is given up is loaded, to end in good order. This is for when that fails too.
        if leased.give_ups > 1:
            raise TooManyAttempts(leased.losses)
        stored = await views.load(db, leased.lease.thread_id, with_earlier_ids=True)
        if stored is None:
            return None
        record = RunRecord.decode(
            leased.record or stored.record, leased.started, is_edit=leased.kind == "edit"
        )
        _ = leased.spec  # It is decoded on first use, and a damaged one must be found here.
        log = self._log = RunLog(self._journal, leased.lease, stored.view, record, self._lose)
        commands, blocking = PendingCommands(db, log, self.signals, self.has_news), []
        if not stored.thread.is_clear:
            await commands.refresh()
            blocking = await interrupts.blocking(db, leased.lease.thread_id)
        return LoadedRun(self._node, db, leased, log, self.signals, commands, blocking)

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
