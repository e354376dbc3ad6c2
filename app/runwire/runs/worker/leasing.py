"""Finding runs for a worker: new ones in turn, lost ones apart, and stopped ones of any agent.

A run that this node admits may be leased in that very commit. Until the commit is answered, the run
has a *reservation*, which counts as a run of the worker's.
"""

import asyncio
import contextlib
import contextvars
import math
import time
import uuid
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Protocol

from runwire.errors import Refusal
from runwire.runs.services.hub import wait_and_clear
from runwire.runs.services.node import Node, Settle
from runwire.runs.worker.held import Held
from runwire.runs.worker.suspects import triage
from runwire.runs.worker.watchdog import Watchdog
from runwire.store import leases, losses
from runwire.store.database import Transaction
from runwire.store.leases import LeasedRun, Lessee, Room, RunKey
from runwire.store.views import Stored


class Start(Protocol):
    def __call__(self, due: list[LeasedRun], stored: Stored | None = None) -> None: ...


class Leasing:
    def __init__(
        self,
        node: Node,
        watchdog: Watchdog,
        held: Collection[Held],
        start: Start,
    ) -> None:
        self._node, self._settings, self._watchdog = node, node.settings, watchdog
        self._held, self._start = held, start
        # It is not retried, since what it may take over depends on how long the outage was.
        self._db = node.db.with_patience(0)
        self._id = uuid.uuid4()
        self._takes_over_at = self._reviews_at = 0.0
        self._work, self._under_way = asyncio.Event(), asyncio.Lock()
        self._is_over = self._has_left_runs = False
        self._asked_for = 0
        """How many runs the query under way may bring."""
        self._reserved: dict[asyncio.Future[None], str | None] = {}
        """The owner of each reservation's run. The future is done once it is settled."""
        self._in_doubt: list[RunKey] = []
        self._context = contextvars.copy_context()
        """A run inherits nothing from the request that it was admitted by."""
        if self._settings.role != "api":
            node.wakeups.on("work", lambda _: self._work.set())

    @property
    def has_runs(self) -> bool:
        return bool(self._held)

    @property
    def _agents(self) -> list[str]:
        """An app may add an agent while it runs."""
        return [name for name in self._node.agents if self._node.runs_graph_of(name)]

    @property
    def _caps(self) -> dict[str, int]:
        return {name: cap for name in self._agents if (cap := self._node.agents[name].max_runs)}

    async def run(self) -> None:
        while True:
            began = time.monotonic()
            try:
                # While commits wait for a standby, a query that leases nothing would not notice.
                if not await self._db.is_writable(self._settings.lease_seconds / 10):
                    await self._outlast_outage(began)
                elif await self._lease() < leases.AT_ONCE:
                    await wait_and_clear(self._work, self._settings.poll_seconds)
            except Refusal:
                await self._outlast_outage(began)

    async def end(self) -> None:
        """Lease no more. A query or an admission that is under way still brings its runs."""
        self._is_over = True
        async with self._under_way:
            if self._reserved:
                await asyncio.wait(self._reserved)
            with contextlib.suppress(Refusal):
                await self._give_back()

    def reserve(self, db: Transaction, stored: Stored, run_id: str) -> Settle | None:
        """Workers count a capped agent's runs one at a time, so those are left to `_lease`."""
        thread = stored.thread
        if not self._may_lease or thread.agent not in self._agents or thread.agent in self._caps:
            return None
        # All that the query under way brings may be this owner's.
        room = self._room().with_runs(self._asked_for, thread.owner)
        if room.places <= 0:
            return None
        run = RunKey(thread.id, run_id)
        leased = leases.lease_admitted(db, self._lessee(), room, run, thread.owner)
        settled = asyncio.get_running_loop().create_future()
        self._reserved[settled] = thread.owner

        def settle(has_committed: bool) -> None:
            del self._reserved[settled]
            settled.set_result(None)
            if not has_committed:
                self._in_doubt.append(run)
                self._work.set()
            elif due := leased():
                self._context.run(self._start, due, stored)
            else:
                self._node.wakeups.wake("work")

        return settle

    @property
    def _may_lease(self) -> bool:
        return not (self._is_over or self._watchdog.stuck)

    def note_ended(self, leased: LeasedRun) -> None:
        """Look again, if a run may have been waiting for this one."""
        if leased.suspicions or leased.agent in self._caps or self._has_left_runs:
            self._work.set()

    async def _outlast_outage(self, began: float) -> None:
        """Other workers could not renew their leases either, so they get that time back."""
        await self._node.db.with_patience(math.inf).ping()
        now = time.monotonic()
        outage = now - began
        left_from_last_outage = max(self._takes_over_at - began, 0)
        self._takes_over_at = now + min(
            outage + left_from_last_outage, self._settings.lease_seconds
        )

    async def _lease(self) -> int:
        """Give the number of new runs."""
        async with self._under_way:
            await self._give_back()
            if not self._may_lease:
                return 0
            if time.monotonic() >= max(self._reviews_at, self._takes_over_at):
                self._reviews_at = time.monotonic() + self._settings.poll_seconds
                self._start(await self._lease_lost())
                self._start(await leases.lease_stopped(self._db, self._lessee()))
            due = await self._lease_due()
            self._start(due)
            room = self._room()
            self._has_left_runs = room.places <= 0 or bool(room.sated_owners)
            return len(due)

    async def _give_back(self) -> None:
        """A lease that this worker does not know of would lapse, and count as its death."""
        while self._in_doubt:
            await leases.give_back(self._db, self._lessee(), self._in_doubt[0])
            del self._in_doubt[0]
            self._node.wakeups.wake_others("work")

    @contextlib.contextmanager
    def _asking_for(self, runs: int) -> Iterator[None]:
        self._asked_for = runs
        try:
            yield
        finally:
            self._asked_for = 0

    async def _lease_due(self) -> list[LeasedRun]:
        lessee, room = self._lessee(), self._room()
        if room.places <= 0 or not self._agents:
            return []
        with self._asking_for(min(room.places, leases.AT_ONCE)):
            if self._caps:
                return await self._db.transact(lambda db: leases.lease_due(db, lessee, room))
            return await leases.lease_due(self._db, lessee, room)

    async def _lease_lost(self) -> list[LeasedRun]:
        if not self._agents:
            return []
        lessee, settings = self._lessee(), self._settings
        await losses.note_lapsed(self._db, lessee)
        lost = await losses.lost_runs(self._db, lessee, settings.max_attempts)
        if lost:  # Look again before each new run, which would otherwise take every free place.
            self._reviews_at = 0
        trials = [one.as_trial() for one in self._held if one.leased.suspicions]
        plan = triage(lost, trials, self._places(), settings.max_attempts, settings.lease_seconds)
        if not (plan.to_run or plan.to_give_up):
            return []
        with self._asking_for(len(plan.to_run)):
            return await leases.lease_lost(self._db, lessee, plan.to_run, plan.to_give_up)

    def _lessee(self) -> Lessee:
        tokens = [one.lease.token for one in self._held]
        return Lessee(self._id, self._agents, self._settings.lease_seconds, tokens)

    def _places(self) -> int:
        return self._settings.max_runs - len(self._placed()) - len(self._reserved)

    def _placed(self) -> Collection[Held]:
        """A run that is calling the server may wait for another run, so it leaves it its place."""
        if not (calling := set(self._node.calling_threads.values())):
            return self._held
        return [one for one in self._held if one.lease.thread_id not in calling]

    def _room(self) -> Room:
        owners = [*(one.leased.owner for one in self._placed()), *self._reserved.values()]
        counts = Counter(owner for owner in owners if owner is not None)
        return Room(self._places(), counts, self._caps)
