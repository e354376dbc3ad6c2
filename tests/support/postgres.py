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


def create_database(conninfo, options=""):
    """Make an empty database and return its conninfo."""
    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(conninfo, autocommit=True) as connection:
        connection.execute(f"create database {name} {options}")
    return make_conninfo(conninfo, dbname=name)


def create_role(conninfo, *statements):
    """Make a role with no privilege, and return its conninfo for the same database.

    Unlike the tests' own role it is not named `runwire`, so its path does not lead to that schema.
    In `statements`, which a superuser runs, `{role}` and `{database}` stand for the names.
    """
    role = f"role_{uuid.uuid4().hex}"
    with psycopg.connect(conninfo) as connection:
        connection.execute("revoke create on schema public from public")  # As from Postgres 15 on.
        for statement in ("create role {role} login", *statements):
            connection.execute(statement.format(role=role, database=connection.info.dbname))
    return make_conninfo(conninfo, user=role)


def execute(conninfo, statement, params=None):
    """Run a statement, and return its rows if it has any."""
    with psycopg.connect(conninfo, autocommit=True) as connection:
        cursor = connection.execute(statement, params)
        return cursor.description and cursor.fetchall()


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
