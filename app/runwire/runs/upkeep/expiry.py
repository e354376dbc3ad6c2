"""Deleting the threads that have been idle for longer than their own `ttl`, or the project's.

Invariant: a thread is deleted under its lock, and only if it has still expired then. So a run that
begins meanwhile keeps it, and any number of nodes may sweep at once.
"""

import asyncio
import logging
from datetime import timedelta
from functools import partial

from runwire.errors import Refusal
from runwire.project import ThreadTtl
from runwire.runs.control import deletions
from runwire.runs.services.lock import Change, change_thread
from runwire.runs.services.node import Node
from runwire.runs.upkeep.retention import BATCH_PAUSE_SECONDS, Retention
from runwire.store import expiry
from runwire.store.threads import NO_AGENT

logger = logging.getLogger(__name__)


class Expiry:
    def __init__(self, node: Node, ttl: ThreadTtl) -> None:
        self._node, self._ttl, self._agents = node, ttl, [*node.agents, NO_AGENT]

    async def run(self) -> None:
        while True:
            await self._sweep_by_default()
            await asyncio.sleep(self._ttl.sweep_interval_minutes * 60)
            await self.sweep(None)

    async def _sweep_by_default(self) -> None:
        if self._ttl.default_ttl is None:
            return
        age = timedelta(minutes=self._ttl.default_ttl)
        if self._ttl.strategy == "delete":
            await self.sweep(age)
        else:
            await Retention(self._node.db, age / timedelta(days=1), self._agents).sweep()

    async def sweep(self, age: timedelta | None) -> None:
        """With no `age`, it takes the threads that have a time to live of their own."""
        db = self._node.db
        for thread_id in await expiry.expired(db, self._agents, age, self._ttl.sweep_limit):
            try:
                await change_thread(self._node, thread_id, partial(self._delete_if_expired, age))
            except Refusal as refusal:
                if refusal.status != 404:  # With that, another node has deleted it.
                    raise
            except db.overloads as error:
                logger.warning("Thread %r is left for the next sweep: %s", thread_id, error)
            await asyncio.sleep(BATCH_PAUSE_SECONDS)

    async def _delete_if_expired(self, age: timedelta | None, change: Change) -> None:
        if await expiry.has_expired(change.db, change.thread.id, self._agents, age):
            await deletions.delete(change)
