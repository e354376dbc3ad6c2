"""Bring the database's tables up to date. Any number of nodes may do so at once."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import psycopg
import sqlalchemy
from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory
from alembic.util import CommandError

import runwire_migrations
from runwire.errors import SetupError

_LOCK = int.from_bytes(b"runwire")


def migrate(conninfo: str, store_migrations: Sequence[str]) -> None:
    """Apply our migrations and those of LangGraph's store, in one transaction under one lock."""
    config = _config()
    with _transaction(conninfo) as connection:
        connection.exec_driver_sql(f"select pg_advisory_xact_lock({_LOCK})")
        if connection.exec_driver_sql("select to_regnamespace('runwire')").scalar() is None:
            connection.exec_driver_sql("create schema runwire")
        config.attributes["connection"] = connection
        try:
            command.upgrade(config, "head")
        except CommandError as error:
            raise SetupError(
                f"The database was set up by a newer Runwire ({error}). Upgrade this node."
            ) from None
        _apply(connection, "store_migrations", store_migrations)


def check_migrated(conninfo: str, store_migrations: Sequence[str]) -> None:
    """Refuse tables that are behind, and change nothing. Newer ones are fine during an upgrade."""
    scripts = ScriptDirectory.from_config(_config())
    outdated = {None, *(s.revision for s in scripts.walk_revisions() if not s.is_head)}
    with _transaction(conninfo) as connection:
        if _newest(
            connection, "runwire.alembic_version", "version_num"
        ) in outdated or _next_version(connection, "store_migrations") < len(store_migrations):
            raise SetupError(
                "The database's tables are missing or out of date. "
                "Run `runwire migrate`, or unset RUNWIRE_MIGRATE."
            )


def _config() -> Config:
    config = Config()
    location = str(Path(runwire_migrations.__file__).parent)
    config.set_main_option("script_location", location.replace("%", "%%"))
    return config


@contextlib.contextmanager
def _transaction(conninfo: str) -> Iterator[sqlalchemy.Connection]:
    engine = sqlalchemy.create_engine(
        "postgresql+psycopg://",
        creator=lambda: psycopg.connect(conninfo, prepare_threshold=None),
        poolclass=sqlalchemy.NullPool,
    )
    try:
        with engine.begin() as connection:
            yield connection
    except sqlalchemy.exc.DBAPIError as error:
        reason = str(error.orig).partition("\n")[0]
        raise SetupError(
            f"Cannot use the database ({reason}). Check that it is up, and RUNWIRE_DATABASE_URL."
        ) from None


def _newest(connection: sqlalchemy.Connection, table: str, column: str) -> object:
    if connection.exec_driver_sql(f"select to_regclass('{table}')").scalar() is None:
        return None
    return connection.exec_driver_sql(f"select max({column}) from {table}").scalar()


def _next_version(connection: sqlalchemy.Connection, table: str) -> int:
    newest = _newest(connection, table, "v")
    return newest + 1 if isinstance(newest, int) else 0


def _apply(connection: sqlalchemy.Connection, table: str, migrations: Sequence[str]) -> None:
    # LangGraph's own `setup()` builds indexes concurrently, which no transaction can hold. So it
    # could not share our lock, the only kind that also works through a transaction pooler.
    connection.exec_driver_sql(f"create table if not exists {table} (v integer primary key)")
    for version in range(_next_version(connection, table), len(migrations)):
        connection.exec_driver_sql(migrations[version].replace(" CONCURRENTLY", ""))
        connection.exec_driver_sql(f"insert into {table} values (%s)", (version,))
