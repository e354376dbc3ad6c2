"""A throwaway Postgres, and fresh databases in it."""

import os
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import psycopg
from psycopg import sql
from psycopg.conninfo import make_conninfo

from runwire.store.private.postgres import private_postgres


@contextmanager
def temporary_postgres():
    """Give the conninfo of a new Postgres, and remove it afterwards."""
    with tempfile.TemporaryDirectory() as folder, private_postgres(Path(folder)) as conninfo:
        with psycopg.connect(conninfo, autocommit=True) as connection:
            major = str(connection.info.server_version // 10_000)
            assert major == (os.environ.get("POSTGRES") or major), f"This is Postgres {major}."
            # No test takes the machine down, and flushing hundreds of databases takes long.
            connection.execute("alter system set fsync = off")
            connection.execute("select pg_reload_conf()")
        yield conninfo


def create_database(conninfo):
    """Make an empty database and return its conninfo."""
    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(conninfo, autocommit=True) as connection:
        connection.execute(sql.SQL("create database {}").format(sql.Identifier(name)))
    return make_conninfo(conninfo, dbname=name)


def tables_mentioning(conninfo, text):
    """Name the tables that have `text` in some row, whatever the schema looks like."""
    tables = "select schemaname, relname from pg_stat_user_tables"
    search = sql.SQL("select from {} r where strpos(r::text, %s) > 0 limit 1")
    with psycopg.connect(conninfo) as connection:
        return [
            table
            for schema, table in connection.execute(tables).fetchall()
            if connection.execute(search.format(sql.Identifier(schema, table)), [text]).rowcount
        ]
