"""How much of the database a thread takes, and making that less."""

import asyncio

import psycopg

from runwire.runs.upkeep.retention import Retention
from runwire.store.database import Database

CHECKPOINT_TABLES = ("checkpoints", "writes", "pieces")
_TIMES = {"runs": "ended_at", "checkpoints": "created_at", "files": "created_at"}


def measure(conninfo, thread_id, table, what="sum(pg_column_size(t.*))", empty="0"):
    sql = f"select coalesce({what}, {empty}) from runwire.{table} t where thread_id = %s"
    with psycopg.connect(conninfo) as connection:
        return connection.execute(sql, [thread_id]).fetchone()[0]


async def rows_read(transaction):
    """Give a count that goes up with each row or index entry that the transaction reads."""
    sql = """
        select sum(pg_stat_get_xact_tuples_returned(oid)) as rows from pg_class
        where relnamespace = 'runwire'::regnamespace
    """
    return (await transaction.fetch(sql, {}))[0]["rows"]


def checkpoint_bytes(conninfo, thread_id):
    return sum(measure(conninfo, thread_id, table) for table in CHECKPOINT_TABLES)


def log_bytes(conninfo, thread_id):
    """Before Postgres compresses them."""
    events = measure(conninfo, thread_id, "events", "sum(length(lines || coalesce(roots, '')))")
    return events + measure(conninfo, thread_id, "line_pieces", "sum(length(key || data))")


def grow_old(conninfo, thread_id):
    """Move all that the thread has done so far two days back."""
    with psycopg.connect(conninfo) as connection:
        for table, column in _TIMES.items():
            sql = f"update runwire.{table} set {column} = {column} - interval '2 days'"
            connection.execute(f"{sql} where thread_id = %s", [thread_id])


def prune(conninfo, nodes=1):
    """Sweep as that many nodes would at once, with a retention of one day."""

    async def sweep():
        db = Database(conninfo, 4, 10)
        async with db.pool:
            await asyncio.gather(*[Retention(db, days=1).sweep() for _ in range(nodes)])

    asyncio.run(sweep())


def age_and_prune(chat):
    chat.settled()
    grow_old(chat.server.database, chat.id)
    prune(chat.server.database)
