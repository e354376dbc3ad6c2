"""Keeping a graph's threads and tasks from sending events faster than the log commits them."""

import asyncio
import concurrent.futures
import threading

from runwire.engine.isolation.tenant import current_tenant
from runwire.engine.record.log import Log
from runwire_protocol.values import encode

_BYTES_AHEAD, _BYTES_PER_EVENT = 2**20, 2**10
_LONGEST_WAIT_SECONDS = 0.25
"""An async node may block the event loop while it waits for this very thread."""
_MOST_BACKLOG_BYTES = 16 * 2**20
"""A task cannot wait for a commit as it sends, so past this it is paused at its next `await`."""


class _Ahead(threading.local):
    size = 0


class Pace:
    def __init__(self, log: Log) -> None:
        self._log, self._ahead = log, _Ahead()
        self._loop, self._thread = asyncio.get_running_loop(), threading.get_ident()

    def keep(self, sent: object = None) -> None:
        """Note that the caller has sent some JSON. If it is far ahead, have it wait."""
        if threading.get_ident() != self._thread:
            self._keep_thread(sent)
        elif self._log.backlog_bytes > _MOST_BACKLOG_BYTES and (tenant := current_tenant()):
            tenant.slow_down()

    def _keep_thread(self, sent: object) -> None:
        self._ahead.size += _BYTES_PER_EVENT + len(encode(sent))
        if self._ahead.size > _BYTES_AHEAD:
            self._ahead.size = 0
            committed = asyncio.run_coroutine_threadsafe(self._log.flush(), self._loop)
            concurrent.futures.wait([committed], _LONGEST_WAIT_SECONDS)
