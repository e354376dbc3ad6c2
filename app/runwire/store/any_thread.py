"""Queries for code that is not on the pool's event loop, or that blocks it.

Invariant: no other thread waits for that loop, since the loop may be waiting for the thread.
"""

import asyncio
import contextlib
import threading
import time
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

import psycopg
from psycopg.rows import DictRow

from runwire.store.database import Database, Params, Queries, Row

T = TypeVar("T")
_OUTSIDE_POOL = threading.BoundedSemaphore(2)
"""How many such connections a process may have at once."""


class Blocking:
    """A connection that needs no event loop. Its work is tried again as the pool's would be."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._connection: psycopg.Connection[DictRow] | None = None
        self._open = contextlib.ExitStack()

    def run(self, work: Callable[[psycopg.Connection[DictRow]], T]) -> T:
        tries = self._db.start_tries()
        while True:
            try:
                return self._try(work)
            except psycopg.Error as error:
                if self._db.pool.closed:  # The node has stopped, so nothing would end the wait.
                    raise
                time.sleep(tries.pause_after(error))

    def _try(self, work: Callable[[psycopg.Connection[DictRow]], T]) -> T:
        connection, self._connection = self._connection, None
        with self._open:  # A failure closes the connection.
            connection = connection or self._open.enter_context(self._db.pool.connect_blocking())
            result = work(connection)
            kept = self._open.pop_all()
        self._connection, self._open = connection, kept
        return result

    def close(self) -> None:
        self._open.close()


class AnyThread(Queries):
    def __init__(self, db: Database) -> None:
        self._db, self._loop = db, asyncio.get_running_loop()
        self._blocking = threading.local()

    async def fetch(self, sql: str, params: Params) -> list[Row]:
        blocking: Blocking | None = getattr(self._blocking, "connection", None)
        if blocking:
            return blocking.run(lambda own: own.execute(sql, params, binary=True).fetchall())
        if asyncio.get_running_loop() is self._loop:
            return await self._db.fetch(sql, params)
        return self.run_blocking(self.fetch(sql, params))

    def run_blocking(self, reading: Coroutine[Any, Any, T]) -> T:
        """Run a coroutine that awaits only `fetch`, on a connection of its own and with no loop."""
        with _OUTSIDE_POOL, contextlib.closing(Blocking(self._db)) as connection:
            self._blocking.connection = connection
            try:
                return finish(reading)
            finally:
                del self._blocking.connection


def finish(work: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that is never suspended, and so needs no loop."""
    try:
        work.send(None)
    except StopIteration as end:
        result: T = end.value
        return result
    raise AssertionError("The coroutine was suspended.")
