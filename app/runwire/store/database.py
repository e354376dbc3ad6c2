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
from psycopg_pool import AsyncConnectionPool, PoolClosed

from runwire.errors import Refusal, database_unavailable
from runwire.store.remedies import OVERLOADS, Remedy, remedy_for

logger = logging.getLogger(__name__)

T = TypeVar("T")
Row: TypeAlias = dict[str, Any]
"""A row as psycopg gives it. The function that has the SQL turns it into a type of its own."""
Params: TypeAlias = Mapping[str, object]
Connection: TypeAlias = psycopg.AsyncConnection[DictRow]

REQUEST_PATIENCE_SECONDS = 10.0
OVERLOAD_TRIES = 3
_OVERLOAD_PAUSE_SECONDS = 0.5
_DRAIN_INTERVAL_SECONDS = 0.5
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


class _Tries:
    """The tries of one piece of work."""

    def __init__(self, patience_seconds: float, overload_tries: int) -> None:
        self._deadline = time.monotonic() + patience_seconds
        self._overloads_left = overload_tries
        self.failures = 0

    def pause_after(self, error: Exception) -> float:
        """Give the seconds until the next try, or raise if there is to be none."""
        pause = min(0.01 * self.failures, 0.25)
        if isinstance(error, OVERLOADS) and self._overloads_left > 1:
            self._overloads_left -= 1
            pause = _OVERLOAD_PAUSE_SECONDS
        elif remedy_for(error) is Remedy.FAIL:
            raise error
        if isinstance(error, PoolClosed) or time.monotonic() >= self._deadline:
            raise database_unavailable() from error
        if not self.failures:
            logger.warning("Waiting for the database: %r", str(error).partition("\n")[0])
        self.failures += 1
        return pause


class _Pool(AsyncConnectionPool[Connection]):
    _renewed_at = -math.inf

    async def renew(self) -> None:
        """Replace every connection, unless that has just been done for another's failure."""
        if time.monotonic() - self._renewed_at > _DRAIN_INTERVAL_SECONDS:
            self._renewed_at = time.monotonic()
            await self.drain()


class Database:
    overloads = OVERLOADS

    def __init__(self, conninfo: str, pool_size: int, lease_seconds: float) -> None:
        self.conninfo = conninfo
        self.pool = _Pool(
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
        self._overload_tries = OVERLOAD_TRIES
        # A frozen process must lose its row locks before its lease runs out.
        idle_ms = math.ceil(lease_seconds * 500)
        self._begin = f"begin; set local idle_in_transaction_session_timeout = {idle_ms}"

    def with_patience(self, seconds: float) -> Self:
        """Give the same pool, retrying for that long."""
        other = copy.copy(self)
        other._patience_seconds = seconds
        return other

    def failing_fast(self) -> Self:
        """Give the same pool, for a caller that has something better to try after a timeout."""
        other = copy.copy(self)
        other._overload_tries = 1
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
        """Try until it works, or raise a 503 `Refusal` when the patience is used up.

        An error for which the statement is at fault is raised as it is. A timeout counts as
        that once it has come `OVERLOAD_TRIES` times.
        """
        tries = _Tries(self._patience_seconds, self._overload_tries)
        while True:
            try:
                return await _heeding_cancellation(attempt())
            except Exception as error:
                if remedy_for(error) is Remedy.RECONNECT:
                    await self.pool.renew()
                pause = tries.pause_after(error)
            await asyncio.sleep(pause)

    async def ping(self) -> None:
        """Wait until the database takes writes. This one matches no row, so it logs nothing."""
        await self.fetch("delete from runwire.runs where false", {})

    async def is_writable(self) -> bool:
        with contextlib.suppress(Refusal, psycopg.Error):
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
