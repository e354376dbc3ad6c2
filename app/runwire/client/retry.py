"""When to try again, and when to give up."""

import asyncio
import random
import time
from collections.abc import Callable
from dataclasses import dataclass

import httpx
from websockets.exceptions import WebSocketException

from runwire.errors import Refusal, RunwireError

FIRST_DELAY_SECONDS = 0.05
LONGEST_DELAY_SECONDS = 3.0
# A node that is draining, or a proxy with no node behind it.
PASSING_STATUSES = (502, 503, 504)
FAULTS = (httpx.TransportError, WebSocketException, OSError, Refusal)


class Unreachable(RunwireError):
    """The server stayed out of reach. What was sent may have arrived: retry it under its id."""


@dataclass
class Backoff:
    """The waits of one operation, which gives up when `retry_seconds` bring no answer."""

    url: str
    retry_seconds: float
    on_outage: Callable[[], None] | None
    _deadline: float | None = None
    _delay_seconds: float = FIRST_DELAY_SECONDS

    def reset(self) -> None:
        self._deadline, self._delay_seconds = None, FIRST_DELAY_SECONDS

    async def wait(self, fault: Exception) -> None:
        """Wait for the next try, or raise if there is to be none."""
        if isinstance(fault, Refusal) and fault.status not in PASSING_STATUSES:
            raise fault
        if self._deadline is None:
            self._deadline = time.monotonic() + self.retry_seconds
            if self.on_outage:
                self.on_outage()
        if time.monotonic() >= self._deadline:
            reason = str(fault).rstrip(".") or type(fault).__name__
            raise Unreachable(f"Cannot reach {self.url}: {reason}.") from fault
        # Jitter keeps the clients of a restarted node from all coming back at once.
        await asyncio.sleep(self._delay_seconds * random.uniform(0.5, 1))
        self._delay_seconds = min(self._delay_seconds * 2, LONGEST_DELAY_SECONDS)
