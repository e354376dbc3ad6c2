"""Renewing leases from a thread of their own, so that code which blocks the loop loses none."""

import asyncio
import contextlib
import logging
import threading
from collections.abc import Callable

import psycopg
from psycopg.rows import DictRow

from runwire.store import leases
from runwire.store.database import Database
from runwire.store.leases import Lease

logger = logging.getLogger(__name__)


class LeaseKeeper:
    def __init__(
        self,
        db: Database,
        lease_seconds: float,
        own_leases: Callable[[], list[Lease]],
        on_lost: Callable[[Lease], None],
    ) -> None:
        self._db, self._lease_seconds = db, lease_seconds
        self._own_leases, self._on_lost = own_leases, on_lost
        self._loop = asyncio.get_running_loop()
        self._stopped, self._due = threading.Event(), threading.Event()
        threading.Thread(target=self._run, name="runwire-leases", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()
        self._due.set()

    def check_now(self) -> None:
        self._due.set()

    def _run(self) -> None:
        while not self._stopped.is_set():
            try:
                with self._db.pool.connect_blocking() as connection:
                    # A renewal may wait half a lease for a stuck transaction to time out.
                    while not self._stopped.is_set():
                        self._due.clear()
                        self._renew(connection)
                        self._due.wait(self._lease_seconds / 4)
            except psycopg.Error as error:
                logger.debug("Leases were not renewed: %r", error)
                self._stopped.wait(min(0.2, self._lease_seconds / 10))

    def _renew(self, connection: psycopg.Connection[DictRow]) -> None:
        if own := self._own_leases():
            rows = connection.execute(*leases.renewal(own, self._lease_seconds))
            renewed = {row["token"] for row in rows}
            for lease in own:
                if lease.token not in renewed:
                    with contextlib.suppress(RuntimeError):  # The loop has closed.
                        self._loop.call_soon_threadsafe(self._on_lost, lease)
