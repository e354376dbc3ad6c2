"""Letting delayed runs into their threads' queues when their time has come.

Invariant: a delay is ended under its thread's lock, so any number of nodes may do this at once.
"""

import asyncio
import contextlib
import math

from runwire.errors import Refusal
from runwire.runs.control.schedule import schedule
from runwire.runs.services.hub import wait_and_clear
from runwire.runs.services.lock import Change, change_thread
from runwire.runs.services.node import Node
from runwire.store import delays

IDLE_POLLS = 10
"""With no delay about to end, it looks this many times less often than the node polls for runs."""


class Delays:
    def __init__(self, node: Node) -> None:
        self._node, self._db = node, node.db.with_patience(math.inf)
        self._changed = asyncio.Event()
        node.wakeups.on("schedules", lambda _: self._changed.set())

    async def run(self) -> None:
        longest_wait = self._node.settings.poll_seconds * IDLE_POLLS
        while True:
            delay = await delays.shortest(self._db)
            if delay and delay.seconds_left <= 0:
                with contextlib.suppress(Refusal):  # The thread was deleted.
                    await change_thread(self._node, delay.thread_id, _let_in, db=self._db)
            else:
                wait = min(delay.seconds_left if delay else math.inf, longest_wait)
                await wait_and_clear(self._changed, wait)


async def _let_in(change: Change) -> None:
    await delays.end_those_over(change.db, change.thread.id)
    await schedule(change)
