"""Renewing leases from a thread of their own, so that code which blocks the loop loses none.

While the node is stuck, it renews only the leases of runs that have blocked the loop, and offers
the others. They stay this worker's until another takes them, so with no other they repeat nothing.
"""

import asyncio
import contextlib
import logging
import math
import threading
import time
from collections.abc import Callable, Sequence
from typing import TypeAlias

import psycopg
from psycopg.rows import DictRow

from runwire.engine.execution.signals import HaltReason
from runwire.runs.worker.held import Held
from runwire.runs.worker.unblocking import Unblocker
from runwire.runs.worker.watchdog import Watchdog
from runwire.settings import Settings
from runwire.store import leases
from runwire.store.database import Database
from runwire.store.losses import RENEWALS_PER_LEASE

logger = logging.getLogger(__name__)

_Connection: TypeAlias = psycopg.Connection[DictRow]


class LeaseKeeper:
    def __init__(self, db: Database, settings: Settings, held: Callable[[], list[Held]]) -> None:
        self._db, self._settings, self._held = db, settings, held
        self._lease_seconds = settings.lease_seconds
        self._loop, self._unblocker = asyncio.get_running_loop(), Unblocker()
        self._stopped, self._due = threading.Event(), threading.Event()
        self._troubled_at = -math.inf
        """When the database last failed a renewal, or held one up."""

    def start(self, watchdog: Watchdog) -> None:
        self._watchdog = watchdog
        threading.Thread(target=self._run, name="runwire-leases", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()
        self._due.set()
        self._unblocker.close()

    def check_now(self) -> None:
        self._due.set()

    def _run(self) -> None:
        while not self._stopped.is_set():
            if self._settings.role == "api" and not self._held():  # It may never have a run.
                self._rest()
                continue
            try:
                with self._db.pool.connect_blocking() as connection:
                    while not self._stopped.is_set():
                        self._renew(connection)
                        self._rest()
            except psycopg.Error as error:
                logger.debug("Leases were not renewed: %r", error)
                self._troubled_at = time.monotonic()
                self._stopped.wait(min(0.2, self._lease_seconds / 10))

    def _rest(self) -> None:
        # A renewal may wait half a lease for a stuck transaction to time out.
        self._due.wait(self._lease_seconds / RENEWALS_PER_LEASE)
        self._due.clear()

    def _renew(self, connection: _Connection) -> None:
        if not (held := self._held()):
            return
        began = time.monotonic()
        offered = [one.lease for one in self._to_offer(connection, held)]
        renewal = leases.renewal([one.lease for one in held], self._lease_seconds, offered)
        renewed = {row["token"] for row in connection.execute(*renewal)}
        if time.monotonic() - began > self._lease_seconds / 2:
            self._troubled_at = time.monotonic()
        for one in held:
            if one.lease.token not in renewed:
                with contextlib.suppress(RuntimeError):  # The loop has closed.
                    self._loop.call_soon_threadsafe(one.runner.lease_expired)
                if self._watchdog.stuck == "event loop" and one.is_on_loop:
                    self._unblocker.break_off(one, "hand_over")

    def _to_offer(self, connection: _Connection, held: Sequence[Held]) -> Sequence[Held]:
        match self._watchdog.stuck:
            case None:
                return ()
            case "journal":
                # After an outage, every node's journal has waited, and is about to go on.
                has_worked_for = time.monotonic() - self._troubled_at
                return held if has_worked_for > self._settings.stuck_seconds else ()
        return [one for one in held if not self._keeps(connection, one)]

    def _keeps(self, connection: _Connection, one: Held) -> bool:
        """A run that has blocked may not have stored its step yet, and would block another node."""
        one.has_blocked |= one.is_on_loop
        if not one.has_blocked:
            return False
        reason = _why_to_end(connection, one)
        if reason and one.is_on_loop:  # If this does not work, another worker ends it.
            self._unblocker.break_off(one, reason)
        return reason is None


def _why_to_end(connection: _Connection, blocker: Held) -> HaltReason | None:
    if connection.execute(*leases.stop_of(blocker.lease)).rowcount:
        return "stop"
    return "timeout" if blocker.is_overdue else None
