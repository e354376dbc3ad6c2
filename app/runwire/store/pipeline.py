"""Sending several statements to Postgres in one round trip, by libpq's pipeline mode.

A short statement costs less than its round trip does. psycopg's own pipeline saves that trip, but
spends as much on cursors, so this one uses only its adapters and its wrapper of libpq.

Invariant: statements run in order, each with its own snapshot, and none runs after one has failed.
"""

import re
import uuid
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import psycopg
from psycopg import adapt
from psycopg.abc import PQGen, Transformer
from psycopg.adapt import PyFormat
from psycopg.errors import error_from_result
from psycopg.pq import ConnStatus, ExecStatus, Format
from psycopg.pq.abc import PGconn, PGresult
from psycopg.waiting import Wait

Row: TypeAlias = dict[str, Any]
"""A row as psycopg gives it. The function that has the SQL turns it into a type of its own."""
Params: TypeAlias = Mapping[str, object]
_Key: TypeAlias = tuple[bytes, tuple[int, ...]]
"""What is prepared: a query, for parameters of these types."""

MOST_PREPARED = 200
_TRIP_BYTES = 32 * 1024
"""A socket takes so much at once."""
_PLACEHOLDER = re.compile(r"%%|%\((\w+)\)([sbt])")


class _Query(NamedTuple):
    text: bytes
    names: list[str]
    formats: list[PyFormat]


@lru_cache(maxsize=1024)
def _numbered(sql: str) -> _Query:
    """Turn psycopg's named placeholders into Postgres's numbered ones."""
    formats: dict[str, PyFormat] = {}

    def number(placeholder: re.Match[str]) -> str:
        name, letter = placeholder.groups()
        if name is None:
            return "%"
        formats.setdefault(name, PyFormat(letter))
        return f"${list(formats).index(name) + 1}"

    text = _PLACEHOLDER.sub(number, sql)
    return _Query(text.encode(), list(formats), list(formats.values()))


class Statement:
    """One use of a query. A value that Postgres cannot be given is refused as it is made."""

    rows: list[Row]
    """It is set once the statement has run."""

    def __init__(self, adapters: Transformer, sql: str, params: Params) -> None:
        text, names, formats = _numbered(sql)
        self.values = adapters.dump_sequence([params[name] for name in names], formats)
        self.formats = adapters.formats
        self.key: _Key = text, adapters.types or ()
        self.size = sum(len(value) for value in self.values if value)


_Step: TypeAlias = Statement | _Key
"""A statement to run, or a query to prepare."""


class Pipeline:
    def __init__(self, connection: psycopg.AsyncConnection[Any]) -> None:
        self._connection, self._adapters = connection, adapt.Transformer(connection)
        self.may_prepare = False
        self._prepared: dict[_Key, bytes] = {}

    def statement(self, sql: str, params: Params) -> Statement:
        return Statement(self._adapters, sql, params)

    async def run(self, statements: Sequence[Statement]) -> None:
        """Give each statement its rows, or raise the error of the first that fails.

        They may take more than one trip, so several must be inside a `begin`.
        """
        connection = self._connection
        async with connection.lock:
            try:
                for trip in _trips(self._steps(statements)):
                    # If the task is cancelled, `wait` cancels the statement and reads to the end.
                    await connection.wait(self._exchange(connection.pgconn, trip))
            finally:
                if not connection.closed and connection.pgconn.pipeline_status:
                    connection.pgconn.finish()  # Nobody knows what is still to come on it.

    def _steps(self, statements: Sequence[Statement]) -> list[_Step]:
        steps: list[_Step] = []
        if len(self._prepared) > MOST_PREPARED:
            self._prepared.clear()
            steps.append(self.statement("deallocate all", {}))
        for statement in statements:
            key = statement.key
            if self.may_prepare and key not in self._prepared and key not in steps:
                steps.append(key)
            steps.append(statement)
        return steps

    def _exchange(self, pgconn: PGconn, trip: Sequence[_Step]) -> PQGen[None]:
        pgconn.enter_pipeline_mode()
        new: dict[_Key, bytes] = {}
        for step in trip:
            if isinstance(step, Statement):
                _send(pgconn, step, self._prepared.get(step.key) or new.get(step.key))
            else:
                # Behind a pooler that does not show, it must not name another client's statement.
                new[step] = f"runwire_{uuid.uuid4().hex}".encode()
                pgconn.send_prepare(new[step], *step)
        pgconn.pipeline_sync()
        results = yield from _results(pgconn)
        for index, result in enumerate(results):
            # The commit of a lone statement may fail too, and then brings one result more.
            if result.status == ExecStatus.FATAL_ERROR:
                raise _error_of(result)
            if isinstance(step := trip[index], Statement):
                step.rows = self._rows_of(result)
            else:
                self._prepared[step] = new[step]

    def _rows_of(self, result: PGresult) -> list[Row]:
        if not result.ntuples:
            return []
        names = [(result.fname(index) or b"").decode() for index in range(result.nfields)]
        self._adapters.set_pgresult(result)
        try:
            rows = self._adapters.load_rows(0, result.ntuples, tuple)
        finally:
            self._adapters.set_pgresult(None)  # It may be large.
        return [dict(zip(names, row, strict=True)) for row in rows]


def _trips(steps: Sequence[_Step]) -> Iterator[list[_Step]]:
    """Cut the steps into round trips. A large statement has one to itself.

    Postgres counts a session as idle only until the first message of a trip has come. So a process
    that froze in the middle of a later one would keep its locks for ever.
    """
    trip: list[_Step] = []
    size = 0
    for step in steps:
        more = step.size if isinstance(step, Statement) else 0
        if trip and size + more > _TRIP_BYTES:
            yield trip
            trip, size = [], 0
        trip.append(step)
        size += more
    if trip:
        yield trip


def _send(pgconn: PGconn, statement: Statement, prepared_as: bytes | None) -> None:
    if prepared_as:
        pgconn.send_query_prepared(prepared_as, statement.values, statement.formats, Format.BINARY)
    else:
        text, types = statement.key
        pgconn.send_query_params(text, statement.values, types, statement.formats, Format.BINARY)


def _results(pgconn: PGconn) -> PQGen[list[PGresult]]:
    """Send what is buffered, and read up to the end of the pipeline or of the connection."""
    results: list[PGresult] = []
    try:
        while pgconn.flush():
            yield Wait.RW
            pgconn.consume_input()  # The server stops reading while its answers are not read.
        while True:
            while pgconn.is_busy():
                if (yield Wait.R):
                    pgconn.consume_input()
            result = pgconn.get_result()
            if result is None:  # One statement's results have ended.
                if pgconn.status != ConnStatus.OK:
                    raise psycopg.OperationalError("The connection was lost.")
            elif result.status == ExecStatus.PIPELINE_SYNC:
                pgconn.exit_pipeline_mode()
                return results
            else:
                results.append(result)
    except psycopg.OperationalError:
        # A server that ends a session says why first.
        if any(result.status == ExecStatus.FATAL_ERROR for result in results):
            return results
        raise


def _error_of(result: PGresult) -> psycopg.Error:
    error = error_from_result(result)
    # Only libpq's own errors have no code, and those are about the connection.
    return error if error.sqlstate else psycopg.OperationalError(str(error))
