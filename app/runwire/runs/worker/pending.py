"""The commands that wait for a run, as its worker sees them."""

import asyncio
from collections.abc import Callable

from runwire.runs.control.notices import waiting_events
from runwire.runs.worker.journal import RunLog
from runwire.store import commands, messages
from runwire.store.commands import Pending
from runwire.store.database import Database
from runwire_protocol.values import Json


class PendingCommands:
    def __init__(self, db: Database, log: RunLog) -> None:
        self._db, self._log = db, log
        self._pending: list[Pending] = []
        self._waiting: list[Json] = []
        self._reading = asyncio.Lock()
        # A read may be older than the commit that settles a command.
        self._done = set(log.progress.settled)

    async def refresh(self) -> None:
        thread_id = self._log.lease.thread_id
        async with self._reading:
            self._log.has_commands = False
            self._pending = await commands.pending(self._db, thread_id)
            self._waiting = await messages.waiting(self._db, thread_id)

    async def catch_up(self) -> None:
        """Know of every command that was accepted before the log's last commit."""
        if self._log.has_commands or self._reading.locked():
            await self.refresh()

    async def follow(self, news: asyncio.Event, on_stop: Callable[[], None]) -> None:
        while True:
            await news.wait()
            news.clear()
            await self.refresh()
            if self.of_type("stop"):
                on_stop()
            self.show_waiting()

    def show_waiting(self) -> None:
        for event in waiting_events(self._log.view, self._waiting):
            self._log.emit(event)

    def of_type(self, *types: str) -> list[Pending]:
        return [c for c in self._pending if c.type in types and c.id not in self._done]

    def steers(self) -> list[Pending]:
        return [command for command in self.of_type("steer") if command.run_id is None]

    def openers(self) -> list[Pending]:
        """Give the commands that asked for this run."""
        asking = self.of_type("steer", "follow_up", "retry", "rewind", "switch_branch")
        return [command for command in asking if command.run_id == self._log.lease.run_id]

    def settle(self, command: Pending, rejection: Json | None = None, at_end: bool = False) -> None:
        """Settle a command with the log's next commit, or with the run's last."""
        self._done.add(command.id)
        if at_end:
            self._log.progress.settled[command.id] = rejection or {}
        else:
            self._log.acknowledge(command.id, rejection)
