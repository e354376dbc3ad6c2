"""The connection pool, and the one place that retries when Postgres is away.

Invariant: whatever is passed to `fetch`, `transact` or `retry` may run twice, because a
connection can break between a commit and its reply.
"""

import asyncio
import contextlib
import copy
import logging
import math
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Protocol, Self, TypeAlias, TypeVar

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.rows import DictRow, dict_row
from psycopg_pool import AsyncConnectionPool

from runwire.errors import Refusal

logger = logging.getLogger(__name__)

T = TypeVar("T")
Row: TypeAlias = dict[str, Any]
"""A row as psycopg gives it. The function that has the SQL turns it into a type of its own."""
Params: TypeAlias = Mapping[str, object]
Connection: TypeAlias = psycopg.AsyncConnection[DictRow]

REQUEST_PATIENCE_SECONDS = 10.0
# Connection faults, deadlocks, exhausted resources, shutdowns, a transaction that idled too long,
# and a primary that has become a standby.
_PASSING_STATES = ("08", "40", "53", "57", "25P03", "25006")
_CONNECTION_DEFAULTS: dict[str, str | int | None] = {
    "application_name": "runwire",
    "client_encoding": "utf8",
    "connect_timeout": 5,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "tcp_user_timeout": 20_000,
}


class Queries(Protocol):
    """Where a statement runs: the pool, or an open transaction."""

    async def fetch(self, sql: str, params: Params) -> list[Row]: ...


def with_defaults(url: str) -> str:
    """Give a connection string that notices a dead server, unless the URL says otherwise."""
    return make_conninfo("", **(_CONNECTION_DEFAULTS | conninfo_to_dict(url)))


def is_passing(error: Exception) -> bool:
    """Tell whether the same statement may well work a moment later."""
    if not isinstance(error, psycopg.Error):
        return False
    if error.sqlstate is None:
        return isinstance(error, psycopg.OperationalError)
    return error.sqlstate.startswith(_PASSING_STATES)


async def is_pooled(connection: psycopg.AsyncConnection[Any]) -> bool:
    """Tell whether a pooler such as PgBouncer stands between us and the server.

    A pooler makes up the process id that it reports. Through one, neither prepared statements
    nor `LISTEN` can be relied on.
    """
    sql = "select where pg_backend_pid() <> %s"
    cursor = await connection.execute(sql, [connection.info.backend_pid], prepare=False)
    return cursor.rowcount > 0


class Transaction:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    async def fetch(self, sql: str, params: Params) -> list[Row]:
        cursor = await self._connection.execute(sql, params, binary=True)
        return await cursor.fetchall() if cursor.rownumber is not None else []


class Database:
    def __init__(self, conninfo: str, pool_size: int, lease_seconds: float) -> None:
        self.conninfo = conninfo
        self.pool: AsyncConnectionPool[Connection] = AsyncConnectionPool(
            conninfo,
            connection_class=psycopg.AsyncConnection[DictRow],
            kwargs={"autocommit": True, "row_factory": dict_row},
            configure=_configure,
            min_size=2,
            max_size=pool_size,
            timeout=2,
            # The pool backs off exponentially; giving up early makes the next caller try at once.
            reconnect_timeout=1,
            open=False,
        )
        self._patience_seconds = REQUEST_PATIENCE_SECONDS
        # A frozen process must lose its row locks before its lease runs out.
        idle_ms = math.ceil(lease_seconds * 500)
        self._begin = f"begin; set local idle_in_transaction_session_timeout = {idle_ms}"

    def with_patience(self, seconds: float) -> Self:
        """Give the same pool, retrying for that long."""
        other = copy.copy(self)
        other._patience_seconds = seconds
        return other

    async def fetch(self, sql: str, params: Params) -> list[Row]:
        """Run one statement as its own transaction."""

        async def attempt() -> list[Row]:
            connection = await self.pool.getconn()
            try:
                return await Transaction(connection).fetch(sql, params)
            finally:
                await self.pool.putconn(connection)

        return await self.retry(attempt)

    async def transact(self, work: Callable[[Transaction], Awaitable[T]]) -> T:
        """Run `work` in a transaction, which commits unless it raises."""

        async def attempt() -> T:
            # The pool's context commits or rolls back whatever transaction is open.
            async with self.pool.connection() as connection:
                await connection.execute(self._begin, prepare=False)
                return await work(Transaction(connection))

        return await self.retry(attempt)

    async def retry(self, attempt: Callable[[], Awaitable[T]]) -> T:
        deadline = time.monotonic() + self._patience_seconds
        failures = 0
        while True:
            try:
                return await _heeding_cancellation(attempt())
            except Exception as error:
                if not is_passing(error):
                    raise
                if self.pool.closed or time.monotonic() >= deadline:
                    message = "The database cannot be reached. Try again shortly."
                    raise Refusal(503, "database_unavailable", message) from error
                if not failures:
                    logger.warning("Waiting for the database: %r", str(error).partition("\n")[0])
            # After a restart every pooled connection is dead, and each try uses up one of them.
            await asyncio.sleep(min(0.01 * failures, 0.25))
            failures += 1

    async def ping(self) -> None:
        await self.fetch("select 1 as ok", {})

    async def is_reachable(self) -> bool:
        with contextlib.suppress(Refusal):
            await self.with_patience(1).ping()
            return True
        return False


async def _heeding_cancellation(work: Awaitable[T]) -> T:
    """On Python 3.11 the pool drops a cancellation that comes just as a connection does."""
    task = asyncio.current_task()
    assert task is not None
    before = task.cancelling()
    try:
        result = await work
    except Exception:
        if task.cancelling() <= before:
            raise
    else:
        if task.cancelling() <= before:
            return result
    raise asyncio.CancelledError


async def _configure(connection: Connection) -> None:
    connection.prepare_threshold = None if await is_pooled(connection) else 0
