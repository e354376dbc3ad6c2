"""Writing one run's batch by itself, and judging whether a failure is that run's fault.

Invariant: a timeout or a want of memory counts only against a large batch. A small one is not the
cause of it, and waits. So does any that meets a lock, which has an error of its own.
"""

import asyncio
import logging

from runwire.store import bulk, log
from runwire.store.database import Database
from runwire.store.log import Batch
from runwire.store.remedies import OVERLOADS

logger = logging.getLogger(__name__)

_CONNECTIONS_PER_SLOT = 5
_RETRY_SECONDS = 0.25


class WriterApart:
    def __init__(self, db: Database) -> None:
        self._db = db
        slots = max(db.pool.max_size // _CONNECTIONS_PER_SLOT, 1)
        # Each size has its own, so that no small batch waits for a large one.
        self._large, self._small = asyncio.Semaphore(slots), asyncio.Semaphore(slots)

    async def write(self, batch: Batch) -> dict[int, bool]:
        """Give what `log.write` does, or raise the error that is the batch's own fault."""
        is_large = batch.size > bulk.LARGE_BYTES
        db = self._db if is_large and batch.is_graphs else self._db.outlasting_timeouts()
        while True:
            try:
                async with self._large if is_large else self._small:
                    return await log.write_alone(db, batch)
            except OVERLOADS:
                if is_large:
                    raise
            logger.warning("A write of run %r is held up, and is tried again.", batch.lease.run_id)
            await asyncio.sleep(_RETRY_SECONDS)
