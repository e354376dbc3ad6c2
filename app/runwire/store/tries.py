"""When a piece of work that the database has failed is tried again, and when it is given up."""

import logging
import time

from psycopg_pool import PoolClosed

from runwire.errors import database_unavailable
from runwire.store.remedies import OVERLOADS, Remedy, remedy_for

logger = logging.getLogger(__name__)

_OVERLOAD_PAUSE_SECONDS = 0.5


class Tries:
    def __init__(self, patience_seconds: float, overload_tries: int) -> None:
        self._deadline = time.monotonic() + patience_seconds
        self._overload_tries, self._failures = overload_tries, 0

    def pause_after(self, error: Exception) -> float:
        """Give the seconds until the next try, or raise if there is to be none."""
        pause = min(0.01 * self._failures, 0.25)
        if isinstance(error, OVERLOADS) and self._overload_tries > 1:
            self._overload_tries -= 1
            pause = _OVERLOAD_PAUSE_SECONDS
        elif remedy_for(error) is Remedy.FAIL:
            raise error
        if isinstance(error, PoolClosed) or time.monotonic() >= self._deadline:
            raise database_unavailable() from error
        if not self._failures:
            logger.warning("Waiting for the database: %r", str(error).partition("\n")[0])
        self._failures += 1
        return pause
