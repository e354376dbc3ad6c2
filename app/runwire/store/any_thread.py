"""Queries for code that is not on the pool's event loop, or that blocks it.

Invariant: no other thread waits for that loop, since the loop may be waiting for the thread.
"""

import asyncio
import threading
from collections.abc import Coroutine
from typing import Any, TypeVar

import psycopg
from psycopg.rows import dict_row

from runwire.store.database import Database, Params, Row

T = TypeVar("T")
_OUTSIDE_POOL = threading.BoundedSemaphore(2)
"""How many such connections a process may have at once."""


class AnyThread:
    def __init__(self, db: Database) -> None:
        self._db, self._loop = db, asyncio.get_running_loop()
        self._blocking = threading.local()

    async def fetch(self, sql: str, params: Params) -> list[Row]:
        if connection := getattr(self._blocking, "connection", None):
            rows: list[Row] = connection.execute(sql, params, binary=True).fetchall()
            return rows
        if asyncio.get_running_loop() is self._loop:
            return await self._db.fetch(sql, params)
        return self.run_blocking(self.fetch(sql, params))

    def run_blocking(self, reading: Coroutine[Any, Any, T]) -> T:
        """Run a coroutine that awaits only `fetch`, on a connection of its own and with no loop."""
        options: Any = {"autocommit": True, "row_factory": dict_row, "prepare_threshold": None}
        with _OUTSIDE_POOL, psycopg.connect(self._db.conninfo, **options) as connection:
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
