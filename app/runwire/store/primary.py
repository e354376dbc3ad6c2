"""Which of a URL's hosts is the primary, from one failover to the next.

libpq would try the hosts in order for each new connection, and do nothing for an open one. That
waits for ever on a primary that hangs, and goes back to one that wakes after it was replaced.

Invariant: every connection is to one host, and is cut when another takes its place. Threads watch
the hosts, since code that blocks the event loop may itself be waiting for the database.
"""

import contextlib
import logging
import os
import random
import socket
import threading
import time
import weakref
from collections.abc import Mapping
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

logger = logging.getLogger(__name__)

_LOOK_SECONDS, _RECONNECT_SECONDS = 0.25, 1
_SILENCE_SECONDS = 2
"""A host that has not answered for this long gives way to one that is as good."""
# Each promotion starts a timeline with a higher number, which begins the name of every log file.
_TIMELINE = "('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::bigint"
_LOOK = "select {}, current_setting('transaction_read_only')::bool where not pg_is_in_recovery()"
_KEEPS_ITS_LOG_PRIVATE = (
    psycopg.errors.InsufficientPrivilege,
    psycopg.errors.FeatureNotSupported,
    psycopg.errors.ObjectNotInPrerequisiteState,
)


def split_hosts(conninfo: str) -> list[str]:
    """Give a connection string for each host."""
    options = conninfo_to_dict(conninfo)
    # A service's own file comes before the environment, and only libpq reads that.
    given = options if "service" in options else _from_environment() | options
    names = [name for name in ("host", "hostaddr", "port") if name in given]
    lists = {name: str(given[name]).split(",") for name in names}
    count = max(map(len, lists.values()), default=1)
    if count == 1:
        return [conninfo]
    # We ask each host what it is. libpq would believe a pooler, which may remember an old answer.
    options["target_session_attrs"] = "any"
    hosts = []
    for index in range(count):
        own = {name: values[index % len(values)] for name, values in lists.items()}
        hosts.append(make_conninfo("", **(options | own)))
    if options.get("load_balance_hosts") == "random":
        random.shuffle(hosts)
    return hosts


def _from_environment() -> dict[str, str]:
    defaults = [one for one in psycopg.pq.Conninfo.get_defaults() if one.val != one.compiled]
    return {one.keyword.decode(): os.fsdecode(one.val) for one in defaults if one.val}


def find_primary(conninfo: str) -> str:
    """Give the host that a pool would take. With none, give all, so that libpq names each fault."""
    primary = Primary(conninfo)
    try:
        return primary.conninfo if primary.start() else conninfo
    finally:
        primary.stop()


def choose(current: str, its_timeline: int, primaries: Mapping[str, int]) -> str:
    """Pick among the hosts that take writes, each given with its timeline, in the URL's order.

    An older timeline than that of the current host has been replaced, even if no other answers.
    """
    newest = max([its_timeline, *primaries.values()])
    best = [host for host, timeline in primaries.items() if timeline == newest]
    return current if current in best or not best else best[0]


class Primary:
    def __init__(self, conninfo: str) -> None:
        self._hosts = split_hosts(conninfo)
        self.conninfo = self._hosts[0]
        """Where to connect now."""
        self._timeline = 0
        self._answers: dict[str, tuple[int | None, float]] = {}
        """Each host's timeline, or `None` if it takes no writes, and when it said so."""
        self._sockets: weakref.WeakSet[socket.socket] = weakref.WeakSet()
        self._changed = threading.Condition()
        self._has_started, self._stopped = False, threading.Event()

    def start(self) -> bool:
        """Begin to watch, and tell whether one of several hosts takes writes.

        The first choice waits a little for every host, or nodes would each take the quickest.
        """
        if len(self._hosts) == 1:
            return False
        for host in self._hosts:
            threading.Thread(
                target=self._watch, args=[host], name="runwire-primary", daemon=True
            ).start()
        with self._changed:
            self._changed.wait_for(lambda: set(self._answers) == set(self._hosts), _SILENCE_SECONDS)
            self._has_started = True
            self._choose()
            return bool(self._primaries())

    def stop(self) -> None:
        self._stopped.set()

    def track(self, connection: psycopg.BaseConnection[Any], conninfo: str) -> None:
        """Cut a connection, which was made with `conninfo`, once its host has been replaced."""
        if len(self._hosts) == 1:
            return
        # Another thread may close the connection's own descriptor, and reuse its number.
        duplicate = socket.socket(fileno=os.dup(connection.fileno()))
        weakref.finalize(connection, duplicate.close)
        with self._changed:
            self._sockets.add(duplicate)
            if conninfo != self.conninfo:
                _cut(duplicate)

    def _watch(self, host: str) -> None:
        sql, has_warned = _LOOK.format(_TIMELINE), False
        while not self._stopped.is_set():
            try:
                with psycopg.connect(host, autocommit=True, prepare_threshold=None) as connection:
                    has_warned = False
                    self._ask_repeatedly(host, connection, sql)
            except psycopg.Error as error:
                if isinstance(error, _KEEPS_ITS_LOG_PRIVATE) and _TIMELINE in sql:
                    sql = _LOOK.format(0)
                    continue
                # A standby that refuses this node would otherwise be found out by the failover.
                if self._has_started and not (has_warned or self._stopped.is_set()):
                    has_warned = True
                    cause = str(error).partition("\n")[0]
                    logger.warning("The database at %s cannot be used: %r", _address(host), cause)
            self._note(host, None)
            self._stopped.wait(_RECONNECT_SECONDS)

    def _ask_repeatedly(self, host: str, connection: psycopg.Connection[Any], sql: str) -> None:
        while not self._stopped.is_set():
            timeline, is_read_only = connection.execute(sql).fetchone() or (None, False)
            if is_read_only:  # A session stays so after its database has ceased to be.
                return
            self._note(host, timeline)
            self._stopped.wait(_LOOK_SECONDS)

    def _note(self, host: str, timeline: int | None) -> None:
        with self._changed:
            self._answers[host] = (timeline, time.monotonic())
            if self._has_started and not self._stopped.is_set():
                self._choose()
            self._changed.notify_all()

    def _choose(self) -> None:
        primaries = self._primaries()
        self._timeline = primaries.get(self.conninfo, self._timeline)
        chosen = choose(self.conninfo, self._timeline, primaries)
        if chosen != self.conninfo:
            self.conninfo, self._timeline = chosen, primaries[chosen]
            logger.info("The primary is at %s.", _address(chosen))
            for duplicate in self._sockets:
                _cut(duplicate)

    def _primaries(self) -> dict[str, int]:
        lately = time.monotonic() - _SILENCE_SECONDS
        answers = {host: self._answers[host] for host in self._hosts if host in self._answers}
        return {
            host: timeline
            for host, (timeline, said_at) in answers.items()
            if timeline is not None and said_at > lately
        }


def _address(host: str) -> str:
    options = conninfo_to_dict(host)
    return f"{options.get('host') or options.get('hostaddr')}:{options.get('port') or 5432}"


def _cut(duplicate: socket.socket) -> None:
    """Whoever waits on the connection then finds it broken, in whatever thread."""
    with contextlib.suppress(OSError):
        duplicate.shutdown(socket.SHUT_RDWR)
