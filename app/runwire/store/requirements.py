"""What Runwire needs of a database, and what to tell someone whose database falls short."""

import re
from typing import Any

import psycopg

from runwire.errors import SetupError

OLDEST_MAJOR = 14

_WRITABLE = "Point RUNWIRE_DATABASE_URL at the primary, with default_transaction_read_only off."
_GRANT = "Grant that to the role, or name another role in RUNWIRE_DATABASE_URL."
# An error while connecting has no SQLSTATE, so these go by the text. The first that fits is given.
_ADVICE = {
    "read-only|hot standby": _WRITABLE,
    "permission denied for database.*CONNECT": _GRANT,
    "permission denied for database": (
        "Grant the role CREATE on the database, or make it the owner of a schema named runwire."
    ),
    "must be owner": "Run `runwire migrate` as the role that owns Runwire's tables.",
    "permission denied": _GRANT,
    'authentication failed|no password supplied|role ".*" (does not exist|is not permitted)': (
        "Check the user and the password in RUNWIRE_DATABASE_URL."
    ),
    'database ".*" does not exist|no such database': (
        "Create it, or correct its name in RUNWIRE_DATABASE_URL."
    ),
    "pg_hba.conf": "Let this client in there, or check sslmode in RUNWIRE_DATABASE_URL.",
    "invalid .*(value|port)|bad value|could not match": "Correct that in RUNWIRE_DATABASE_URL.",
    "too many|connection slots": "Close other connections, or raise the server's limit.",
    "Connection refused|No such file|timeout expired|resolve host|No route|unreachable": (
        "Check that it is up, and the host and the port in RUNWIRE_DATABASE_URL."
    ),
}
_SERVER = """
    select current_setting('server_version_num')::int / 10000, current_setting('server_encoding'),
        current_setting('transaction_read_only')::bool
"""
# A node only reads the two tables that list migrations. An identity column needs no privilege.
_MISSING_PRIVILEGES = """
    select format('%s on runwire.%I', privilege, relname)
    from pg_class, unnest(array['SELECT', 'INSERT', 'UPDATE', 'DELETE']) privilege
    where relnamespace = 'runwire'::regnamespace and relkind = 'r'
        and relname not in ('alembic_version', 'store_migrations')
        and not has_table_privilege(oid, privilege)
    union all
    select 'USAGE on runwire.tokens'
    where not has_sequence_privilege('runwire.tokens', 'USAGE, UPDATE')
"""


def check_server(connection: psycopg.Connection[Any]) -> None:
    [(major, encoding, is_read_only)] = connection.execute(_SERVER)
    if shortfall := shortfall_of(major, encoding, is_read_only):
        raise SetupError(shortfall)


def shortfall_of(major: int, encoding: str, is_read_only: bool) -> str | None:
    if major < OLDEST_MAJOR:
        return f"The database runs Postgres {major}. Upgrade it to {OLDEST_MAJOR} or later."
    # SQL_ASCII stores any bytes, but its `jsonb` refuses the escape of a character beyond ASCII.
    if encoding != "UTF8":
        return (
            f"The database's encoding is {encoding}, and Runwire needs UTF8 to store any text. "
            "Make one with `create database NAME encoding 'UTF8' locale 'C' template template0`, "
            "bring any data over with pg_dump, and name it in RUNWIRE_DATABASE_URL."
        )
    if is_read_only:
        return f"The database is read-only. {_WRITABLE}"
    return None


def check_privileges(connection: psycopg.Connection[Any]) -> None:
    """Refuse a role that would start, and then fail at its first use of some table."""
    missing = [privilege for (privilege,) in connection.execute(_MISSING_PRIVILEGES)]
    if missing:
        raise SetupError(
            f"The role {connection.info.user} lacks the privilege {missing[0]}. Grant it SELECT, "
            "INSERT, UPDATE and DELETE on all tables in the schema runwire, and USAGE on its "
            "sequences."
        )


def explain(error: psycopg.Error) -> SetupError:
    """Give Postgres's own words, for each host that was tried, and advice only where it fits."""
    text = error.diag.message_primary or str(error)
    cause = " ".join(text.rpartition("All failures were:")[2].split())
    advice = (advice for pattern, advice in _ADVICE.items() if re.search(pattern, cause))
    return SetupError(f"Cannot use the database ({cause}). {next(advice, '')}".strip())
