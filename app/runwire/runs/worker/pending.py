"""The commands that wait for a run, as its worker sees them."""

import asyncio
import contextlib
import logging
from collections.abc import Iterator

from runwire.engine.execution.signals import Signals
from runwire.runs.control.notices import waiting_events
from runwire.runs.services.hub import wait_and_clear
from runwire.runs.worker.run_log import RunLog
from runwire.store import commands, messages
from runwire.store.commands import Pending
from runwire.store.database import Database
from runwire_protocol.acks import Rejection
from runwire_protocol.statuses import CommandType
from runwire_protocol.waiting import WaitingMessage

logger = logging.getLogger(__name__)


class PendingCommands:
    def __init__(
        self, db: Database, log: RunLog, signals: Signals, has_news: asyncio.Event
    ) -> None:
        self._db, self._log, self._signals, self._has_news = db, log, signals, has_news
        self._pending: list[Pending] = []
        self._waiting: list[WaitingMessage] = []
        self._reading = asyncio.Lock()
        # A read may be older than the commit that settles a command.
        self._done = set(log.record.life.settled_commands)

    async def refresh(self) -> None:
        thread_id = self._log.lease.thread_id
        async with self._reading:
            self._log.take_notice_of_commands()
            try:
                self._pending = await commands.pending(self._db, thread_id)
                self._waiting = await messages.waiting(self._db, thread_id)
            except Exception:
                self._log.has_commands = True  # No boundary may pass them by.
                raise

    @contextlib.contextmanager
    def following(self) -> Iterator[None]:
        """While inside, read new commands as they come, and halt the run at a stop."""
        task = asyncio.create_task(self._follow(), name="runwire-commands")
        try:
            yield
        finally:
            task.cancel()

    async def _follow(self) -> None:
        while True:
            await wait_and_clear(self._has_news, None)
            try:
                await self.refresh()
            except Exception:
                # The worker's poll brings the news again, for as long as a command waits.
                logger.exception("The commands for run %r were not read.", self._log.lease.run_id)
            else:
                self._halt_if_stopped()
                self.show_waiting()

    async def need_boundary(self) -> bool:
        """It counts every command that was accepted before the log's last commit."""
        if self._log.has_commands or self._reading.locked():
            await self.refresh()
        self._halt_if_stopped()
        return self.has_edit_or_steer()

    def _halt_if_stopped(self) -> None:
        if self.of_type("stop"):
            self._signals.halt("stop")

    def has_edit_or_steer(self) -> bool:
        return bool(self.of_type("edit_state") or self.steers())

    def show_waiting(self) -> None:
        for event in waiting_events(self._log.view, self._waiting):
            self._log.emit(event)

    def of_type(self, *types: CommandType) -> list[Pending]:
        return [c for c in self._pending if c.type in types and c.id not in self._done]

    def steers(self) -> list[Pending]:
        return [command for command in self.of_type("steer") if command.run_id is None]

    def openers(self) -> list[Pending]:
        """Give the commands that asked for this run."""
        run_id = self._log.lease.run_id
        its_own = [c for c in self._pending if c.run_id == run_id and c.id not in self._done]
        return [command for command in its_own if command.type != "stop"]

    def settle(
        self, command: Pending, rejection: Rejection | None = None, at_end: bool = False
    ) -> None:
        """Settle a command with the log's next commit, or with the run's last."""
        self._done.add(command.id)
        if at_end:
            self._log.record.life.settle_at_end(command.id, rejection)
        else:
            self._log.acknowledge(command.id, rejection)
