"""What helps after a database error, by the classes of Postgres's "Appendix A. Error Codes"."""

import enum

import psycopg
from psycopg_pool import PoolTimeout


class Remedy(enum.Enum):
    WAIT = enum.auto()
    """Something else is in the way, so the same statement is sent again."""
    RECONNECT = enum.auto()
    """The connection is of no more use, and neither are those that were opened beside it."""
    FAIL = enum.auto()
    """The statement is at fault, so the error goes to the caller."""


_BY_SQLSTATE = {
    "08": Remedy.RECONNECT,  # Connection exception. PgBouncer gives 08P01 for all of its own.
    "25006": Remedy.RECONNECT,  # Read-only. A session stays so after its database has ceased to be.
    "25P03": Remedy.WAIT,  # This process stalled in a transaction, and only that session was ended.
    "26000": Remedy.RECONNECT,  # A prepared statement is missing.
    "40": Remedy.WAIT,  # Transaction rollback: a deadlock or a failure to serialise.
    "40002": Remedy.FAIL,  # A constraint that is checked at the commit.
    "42P05": Remedy.RECONNECT,  # A prepared statement exists already.
    "53": Remedy.WAIT,  # Insufficient resources: a full disk, or too many connections.
    "53200": Remedy.FAIL,  # Out of memory.
    "53400": Remedy.FAIL,  # A limit for one statement, such as `temp_file_limit`.
    "55006": Remedy.WAIT,  # Object in use.
    "55P03": Remedy.WAIT,  # `lock_timeout`.
    "57": Remedy.RECONNECT,  # Operator intervention: a shutdown, or `idle_session_timeout`.
    "57014": Remedy.FAIL,  # `statement_timeout`, or a cancellation.
    "72000": Remedy.WAIT,  # Snapshot too old.
}
"""A code goes by its own row, or else by that of its class. Whatever has neither fails."""

TIMEOUTS = (psycopg.errors.QueryCanceled, psycopg.errors.TransactionTimeout)
OVERLOADS = (*TIMEOUTS, psycopg.errors.OutOfMemory)
"""Failures that come of too large a statement, and also of a server that is busy for a moment."""

DatabaseError = psycopg.Error
"""What a `Database` raises when the remedy is to fail."""


def remedy_for(error: BaseException) -> Remedy:
    if not isinstance(error, psycopg.Error):
        return Remedy.FAIL
    if error.sqlstate is None:
        return _without_sqlstate(error)
    # After a migration has changed a column. Its code, 0A000, is also that of lasting errors.
    if error.diag.source_function == "RevalidateCachedQuery":
        return Remedy.RECONNECT
    of_class = _BY_SQLSTATE.get(error.sqlstate[:2], Remedy.FAIL)
    return _BY_SQLSTATE.get(error.sqlstate, of_class)


def _without_sqlstate(error: psycopg.Error) -> Remedy:
    """The error is the driver's own: the pool is busy, the line is dead, or a value is bad."""
    if isinstance(error, PoolTimeout):
        return Remedy.WAIT
    if isinstance(error, psycopg.OperationalError):
        return Remedy.RECONNECT
    return Remedy.FAIL
