"""The part of a node that leases runs and keeps them going."""

import asyncio
import contextlib
import math
import time
from functools import partial

from runwire.errors import Refusal
from runwire.runs.control import decisions
from runwire.runs.control.schedule import schedule
from runwire.runs.services.hub import wait_and_clear
from runwire.runs.services.lock import Change, change_thread
from runwire.runs.services.node import Node
from runwire.runs.worker.lease_keeper import LeaseKeeper
from runwire.runs.worker.runner import Runner
from runwire.runs.worker.telemetry import TimedJournal, start_attempt
from runwire.store import commands, interrupts, leases
from runwire.store.leases import Lease

LEASE_AT_ONCE = 32
RELEASE_PATIENCE_SECONDS = 5


class Worker:
    def __init__(self, node: Node) -> None:
        self._node, self._settings = node, node.settings
        # A run waits for the database for as long as it takes.
        self._db = node.db.with_patience(math.inf)
        # Leasing is not retried, since what it may take over depends on how long the outage was.
        self._leasing_db = node.db.with_patience(0)
        self._takes_over_at = 0.0
        self.journal = TimedJournal(node, self._db)
        self._runners: dict[Lease, Runner] = {}
        self._by_thread: dict[str, Runner] = {}
        self._work = asyncio.Event()
        self._leasing = asyncio.Lock()
        self._draining = False
        self._leases = LeaseKeeper(
            node.db, self._settings.lease_seconds, self._own_leases, self._lease_expired
        )
        node.wakeups.on("work", lambda _: self._work.set())
        node.wakeups.on("commands", self._tell)
        node.wakeups.on("deleted", lambda _: self._leases.check_now())

    def _own_leases(self) -> list[Lease]:
        return list(self._runners)

    def _lease_expired(self, lease: Lease) -> None:
        if runner := self._runners.get(lease):
            runner.lease_expired()

    def _tell(self, thread_id: str) -> None:
        if runner := self._by_thread.get(thread_id):
            runner.has_news.set()

    async def lease_runs(self) -> None:
        while True:
            room = min(self._settings.max_runs - len(self._runners), LEASE_AT_ONCE)
            began = time.monotonic()
            try:
                # While commits wait for a standby, a query that leases nothing would not notice.
                if not await self._db.is_writable(
                    trusted_seconds=self._settings.lease_seconds / 10
                ):
                    await self._outlast_outage(began)
                elif room <= 0 or await self._lease(room) < room:
                    await wait_and_clear(self._work, self._settings.poll_seconds)
            except Refusal:
                await self._outlast_outage(began)

    async def _outlast_outage(self, began: float) -> None:
        """Other workers could not renew their leases either, so they get that time back."""
        await self._db.ping()
        now = time.monotonic()
        outage = now - began
        left_from_last_outage = max(self._takes_over_at - began, 0)
        self._takes_over_at = now + min(
            outage + left_from_last_outage, self._settings.lease_seconds
        )

    async def _lease(self, room: int) -> int:
        async with self._leasing:
            if self._draining:
                return 0
            own, agents = [lease.token for lease in self._runners], list(self._node.agents)
            takes_over = time.monotonic() >= self._takes_over_at
            due = await leases.lease_due(
                self._leasing_db, agents, own, room, self._settings.lease_seconds, takes_over
            )
            for leased in due:
                runner = start_attempt(self._node, self._db, self.journal, leased)
                self._runners[leased.lease] = self._by_thread[leased.lease.thread_id] = runner
                runner.task.add_done_callback(partial(self._ended, runner))
            return len(due)

    def _ended(self, runner: Runner, _: object) -> None:
        lease = runner.leased.lease
        if len(self._runners) >= self._settings.max_runs:
            self._work.set()
        del self._runners[lease]
        if self._by_thread.get(lease.thread_id) is runner:
            del self._by_thread[lease.thread_id]

    async def poll(self) -> None:
        """Find the commands whose wake-up was lost, and expire interrupts."""
        while True:
            await asyncio.sleep(self._settings.poll_seconds)
            if self._by_thread:
                news = await commands.threads_with_news(self._db, self._by_thread)
                for thread_id, runner in self._by_thread.items():
                    if thread_id in news or runner.shows_waiting:
                        runner.has_news.set()
            for thread_id in await interrupts.overdue_threads(self._db, 100):
                with contextlib.suppress(Refusal):  # The thread was deleted.
                    await change_thread(self._node, thread_id, _expire)

    async def drain(self, hurry: asyncio.Event) -> None:
        """Hand every run over at its next step boundary, or at once when time is up."""
        self._draining = True
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(1), self._leasing:
                pass  # A query for due runs that is under way brings runs to hand over too.
        for runner in self._runners.values():
            runner.signals.leave_at_boundary()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(self._settings.drain_seconds):
                while self._runners and not hurry.is_set():
                    await self._wait_for_runs(0.1)
        for runner in self._runners.values():
            runner.signals.halt("hand_over")
        await self._wait_for_runs(RELEASE_PATIENCE_SECONDS)
        for runner in self._runners.values():
            runner.task.cancel()
        self._leases.stop()

    async def _wait_for_runs(self, timeout: float) -> None:
        if self._runners:
            await asyncio.wait([runner.task for runner in self._runners.values()], timeout=timeout)


async def _expire(change: Change) -> None:
    await decisions.expire_overdue(change)
    await schedule(change)
