"""Connections to the primary that are set up for Runwire: pooled ones, and those apart."""

import asyncio
import contextlib
import math
import time
import uuid
from collections.abc import AsyncIterator, Iterator
from typing import Any, Self

import psycopg
from psycopg.errors import (
    Diagnostic,
    DuplicatePreparedStatement,
    InvalidSqlStatementName,
    ReadOnlySqlTransaction,
)
from psycopg.rows import DictRow, dict_row
from psycopg_pool import AsyncConnectionPool

from runwire.store.pipeline import Pipeline
from runwire.store.primary import Primary
from runwire.store.sessions import END_IF_READ_ONLY, INSPECT, Setup, setup_for

_RENEWAL_SECONDS = 0.5
_OPTIONS: dict[str, Any] = {"autocommit": True, "row_factory": dict_row, "prepare_threshold": None}


class Commits:
    """What is known of one connection's commits."""

    def __init__(self) -> None:
        self.writer = uuid.uuid4()
        self.may_be_unreplicated = False

    def take_notice(self, notice: Diagnostic) -> None:
        """A commit whose wait for the standby is cancelled succeeds, with only a warning."""
        if notice.source_function == "SyncRepWaitForLSN":
            self.may_be_unreplicated = True


class Connection(psycopg.AsyncConnection[DictRow]):
    setup: Setup
    commits: Commits
    statements: Pipeline

    @classmethod
    async def connect(cls, conninfo: str = "", **options: Any) -> Self:
        primary: Primary = options.pop("primary")
        connection = await super().connect(conninfo, **options, **_OPTIONS)
        try:
            primary.track(connection, conninfo)
            await connection._set_up()
        except BaseException:
            await connection.close()
            raise
        return connection

    async def _set_up(self) -> None:
        self.commits, self.statements = Commits(), Pipeline(self)
        self.add_notice_handler(self.commits.take_notice)
        [inspected] = await (await self.execute(INSPECT)).fetchall()
        self.setup = setup_for(self, inspected)
        if self.setup.for_session:
            await self.execute(self.setup.for_session)

    async def end_read_only_session(self) -> None:
        if self.setup.is_pooled:
            with contextlib.suppress(psycopg.Error):
                await self.execute(END_IF_READ_ONLY)


class Pool(AsyncConnectionPool[Connection]):
    def __init__(self, conninfo: str, size: int) -> None:
        self._primary = Primary(conninfo)
        self._renewed_at = -math.inf
        self._may_prepare = True
        super().__init__(
            lambda: self._primary.conninfo,
            connection_class=Connection,
            kwargs={"primary": self._primary},
            configure=self._allow_preparing,
            min_size=2,
            max_size=size,
            timeout=2,
            # The pool backs off exponentially; giving up early makes the next caller try at once.
            reconnect_timeout=1,
            open=False,
        )

    async def open(self, wait: bool = False, timeout: float = 30.0) -> None:
        await asyncio.to_thread(self._primary.start)
        await super().open(wait, timeout)

    async def close(self, timeout: float = 5.0) -> None:
        self._primary.stop()
        await super().close(timeout)

    async def _allow_preparing(self, connection: Connection) -> None:
        connection.statements.may_prepare = self._may_prepare and not connection.setup.is_pooled

    async def _get_ready_connection(self, timeout: float | None) -> Connection | None:
        """Take the one that was used last, whose plans and memory are warm, not the oldest."""
        self._pool.rotate()
        return await super()._get_ready_connection(timeout)

    async def renew(self, cause: Exception) -> None:
        """Replace every connection, unless that has just been done for another's failure."""
        if isinstance(cause, InvalidSqlStatementName | DuplicatePreparedStatement):
            self._may_prepare = False  # There is a pooler that does not show.
        if time.monotonic() - self._renewed_at > _RENEWAL_SECONDS:
            self._renewed_at = time.monotonic()
            await self.drain()

    @contextlib.asynccontextmanager
    async def connect_apart(self) -> AsyncIterator[Connection]:
        connection = await Connection.connect(self._primary.conninfo, primary=self._primary)
        async with connection:
            yield connection

    @contextlib.contextmanager
    def connect_blocking(self) -> Iterator[psycopg.Connection[DictRow]]:
        """Give a connection that needs no event loop. Each statement is its own transaction."""
        conninfo = self._primary.conninfo
        with psycopg.Connection[DictRow].connect(conninfo, **_OPTIONS) as connection:
            self._primary.track(connection, conninfo)
            [inspected] = connection.execute(INSPECT)
            setup = setup_for(connection, inspected)
            if setup.for_session:
                connection.execute(setup.for_session)
            try:
                yield connection
            except ReadOnlySqlTransaction:
                if setup.is_pooled:
                    with contextlib.suppress(psycopg.Error):
                        connection.execute(END_IF_READ_ONLY)
                raise
