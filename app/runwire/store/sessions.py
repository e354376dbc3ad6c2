"""The settings that Runwire's SQL relies on, whatever the role's or the database's defaults are.

Invariant: through a pooler no setting outlasts a transaction, since other clients would get it.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import psycopg

INSPECT = """
    select pg_backend_pid() as pid, pg_is_in_recovery() as is_standby,
        json_object_agg(name, setting) as settings, bool_or('lz4' = any(enumvals)) as has_lz4
    from pg_settings where name in ('default_transaction_isolation', 'synchronous_commit',
        'lock_timeout', 'statement_timeout', 'transaction_timeout', 'default_toast_compression')
"""
END_IF_READ_ONLY = """
    select pg_terminate_backend(pg_backend_pid())
    where current_setting('transaction_read_only')::bool
"""
"""A pooler keeps its own session when ours is closed, so a read-only one has to end itself."""
LIFT_TIMEOUTS = """
    select set_config(name, '0', true) from pg_settings
    where name in ('statement_timeout', 'transaction_timeout')
"""
"""For the rest of a transaction. A wait for a lock still ends at `lock_timeout`."""


class Setup(NamedTuple):
    is_pooled: bool
    """A pooler such as PgBouncer is in between, so prepared statements and `LISTEN` do not work."""
    for_session: str = ""
    for_transaction: Sequence[str] = ()
    """If there is any such SQL, even a single statement needs a transaction."""


def required(settings: Mapping[str, str]) -> dict[str, str]:
    """Give the settings that we need in a session which has these."""
    needed = {
        # What follows the taking of a lock must see what its last holder wrote.
        "default_transaction_isolation": "read committed",
        # A commit is shown at once, so it must be on disk, and on any synchronous standby's.
        "synchronous_commit": "on",
    }
    if settings["synchronous_commit"] == "remote_apply":
        needed["synchronous_commit"] = "remote_apply"
    # A wait for a lock must end first, under its own code. It is then not taken for slow work.
    limits = [int(settings.get(name, 0)) for name in ("statement_timeout", "transaction_timeout")]
    if halves := [max(limit // 2, 1) for limit in limits if limit]:
        own = int(settings["lock_timeout"])
        needed["lock_timeout"] = str(min([*halves, own] if own else halves))
    return needed


def setup_for(connection: psycopg.BaseConnection[Any], inspected: Mapping[str, Any]) -> Setup:
    """Take the row that `INSPECT` gave on a new connection."""
    if inspected["is_standby"]:  # Its answers may be older than what a client has seen.
        raise psycopg.OperationalError("The database is a standby.")
    settings = inspected["settings"]
    needed = required(settings)
    # A pooler makes up the process id that it reports.
    if inspected["pid"] == connection.info.backend_pid:
        if inspected["has_lz4"]:  # Postgres's own compression takes most of a long value's write.
            needed["default_toast_compression"] = "lz4"
        return Setup(False, "; ".join(f"set {name} = '{needed[name]}'" for name in needed))
    differing = [name for name in needed if needed[name] != settings[name]]
    return Setup(True, "", [f"set local {name} = '{needed[name]}'" for name in differing])
