"""Keeping a graph's threads from sending events faster than the log commits them."""

import asyncio
import concurrent.futures
import threading

from runwire.engine.record.log import Log
from runwire_protocol.values import encode

_BYTES_AHEAD, _BYTES_PER_EVENT = 2**20, 2**10
_LONGEST_WAIT_SECONDS = 0.25
"""An async node may block the event loop while it waits for this very thread."""


class _Ahead(threading.local):
    size = 0


class Pace:
    def __init__(self, log: Log) -> None:
        self._log, self._ahead = log, _Ahead()
        self._loop, self._thread = asyncio.get_running_loop(), threading.get_ident()

    def keep(self, sent: object = None) -> None:
        """Note that the calling thread has sent some JSON. If it is far ahead, have it wait."""
        if threading.get_ident() == self._thread:
            return
        self._ahead.size += _BYTES_PER_EVENT + len(encode(sent))
        if self._ahead.size > _BYTES_AHEAD:
            self._ahead.size = 0
            committed = asyncio.run_coroutine_threadsafe(self._log.flush(), self._loop)
            concurrent.futures.wait([committed], _LONGEST_WAIT_SECONDS)
