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

_LOOK_SECONDS = 0.25
_SILENCE_SECONDS = 2
"""A host that has not answered for this long gives way to one that is as good."""
# Each promotion starts a timeline with a higher number, which begins the name of every log file.
_TIMELINE = """
    select ('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::bigint
    where not pg_is_in_recovery()
"""
_NO_TIMELINE = "select 0 where not pg_is_in_recovery()"
_KEEPS_ITS_LOG_PRIVATE = (
    psycopg.errors.InsufficientPrivilege,
    psycopg.errors.FeatureNotSupported,
    psycopg.errors.ObjectNotInPrerequisiteState,
)


def split_hosts(conninfo: str) -> list[str]:
    """Give a connection string for each host."""
    options = conninfo_to_dict(conninfo)
    names = [name for name in ("host", "hostaddr", "port") if name in options]
    lists = {name: str(options[name]).split(",") for name in names}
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


def choose(current: str, its_timeline: int, primaries: Mapping[str, int]) -> str:
    """Pick among the hosts that say that they are the primary, each given with its timeline.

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
        """Each host's timeline, or `None` if it is not a primary, and when it said so."""
        self._sockets: weakref.WeakSet[socket.socket] = weakref.WeakSet()
        self._changed = threading.Condition()
        self._stopped = threading.Event()

    def start(self) -> None:
        """Begin to watch, and wait a little for every host's first answer."""
        if len(self._hosts) == 1:
            return
        for host in self._hosts:
            threading.Thread(
                target=self._watch, args=[host], name="runwire-primary", daemon=True
            ).start()
        with self._changed:
            self._changed.wait_for(lambda: set(self._answers) == set(self._hosts), _SILENCE_SECONDS)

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
        sql = _TIMELINE
        while not self._stopped.is_set():
            try:
                with psycopg.connect(host, autocommit=True, prepare_threshold=None) as connection:
                    while not self._stopped.is_set():
                        row = connection.execute(sql).fetchone()
                        self._note(host, row[0] if row else None)
                        self._stopped.wait(_LOOK_SECONDS)
            except _KEEPS_ITS_LOG_PRIVATE:
                sql = _NO_TIMELINE
            except psycopg.Error:
                self._note(host, None)
            self._stopped.wait(_LOOK_SECONDS)

    def _note(self, host: str, timeline: int | None) -> None:
        with self._changed:
            self._answers[host] = (timeline, time.monotonic())
            primaries = self._primaries()
            self._timeline = primaries.get(self.conninfo, self._timeline)
            chosen = choose(self.conninfo, self._timeline, primaries)
            if chosen != self.conninfo:
                self._move_to(chosen, primaries[chosen])
            self._changed.notify_all()

    def _primaries(self) -> dict[str, int]:
        lately = time.monotonic() - _SILENCE_SECONDS
        return {
            host: timeline
            for host, (timeline, said_at) in self._answers.items()
            if timeline is not None and said_at > lately
        }

    def _move_to(self, host: str, timeline: int) -> None:
        self.conninfo, self._timeline = host, timeline
        options = conninfo_to_dict(host)
        logger.info(
            "The primary is at %s, port %s.", options.get("host"), options.get("port", 5432)
        )
        for duplicate in self._sockets:
            _cut(duplicate)


def _cut(duplicate: socket.socket) -> None:
    """Whoever waits on the connection then finds it broken, in whatever thread."""
    with contextlib.suppress(OSError):
        duplicate.shutdown(socket.SHUT_RDWR)
