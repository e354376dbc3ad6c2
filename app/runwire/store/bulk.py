"""Statements that move many bytes, and so meet the limits of Postgres.

A database's `statement_timeout` judges what a graph writes. It does not judge data that the thread
already has: a thread that could be stored piece by piece must not become too large to open or end.
"""

import psycopg

from runwire.store.database import Database, Params, Queries, Row
from runwire.store.sessions import LIFT_TIMEOUTS

LARGE_BYTES = 8 * 2**20
"""A statement that moves less is not slow because of its size."""
_MOST_BYTES = 1000 * 2**20
_SLOWEST_BYTES_PER_MS = 2000


def check_size(size: int) -> None:
    """Postgres answers a message of 1 GB by hanging up, which would look like an outage."""
    if size > _MOST_BYTES:
        raise psycopg.errors.ProgramLimitExceeded(f"One statement cannot carry {size} bytes.")


async def lift_timeout(transaction: Queries) -> None:
    await transaction.fetch(LIFT_TIMEOUTS, {})


async def make_way(transaction: Queries, size: int) -> None:
    """Prepare a transaction for statements that bring up to so many bytes each.

    A session counts as idle while a statement is on its way to it. And Postgres's own compression
    takes most of a large write's time, so a server that has LZ4 uses that.
    """
    await transaction.fetch(
        """
        select set_config(name, case when name = 'default_toast_compression' then 'lz4'
            else (setting::bigint + %(ms)s)::text end, true)
        from pg_settings where name = 'idle_in_transaction_session_timeout' and setting <> '0'
            or name = 'default_toast_compression' and 'lz4' = any(enumvals)
        """,
        {"ms": size // _SLOWEST_BYTES_PER_MS},
    )


async def fetch(db: Queries, sql: str, params: Params) -> list[Row]:
    """Run a statement for as long as it takes. An open transaction stays without a timeout."""

    async def work(transaction: Queries) -> list[Row]:
        await lift_timeout(transaction)
        return await transaction.fetch(sql, params)

    return await (db.transact(work) if isinstance(db, Database) else work(db))
