"""How much one run may log and store.

Invariant: the limits hold while the graph runs, and passing one halts it with the brake, so no code
of the graph can catch that and go on. What opens, repairs or ends a run is never held to them, or a
thread that had reached one could take no other turn.
"""

import asyncio
import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar

from runwire.errors import Refusal
from runwire.settings import Settings

_EVENTS_PER_LOOK = 256
"""How often the event loop is asked whether it has had a turn."""

current_limits: ContextVar["Limits | None"] = ContextVar("runwire_limits", default=None)
"""Those of the pass that this code is part of."""


class Limits:
    def __init__(self, settings: Settings, log_bytes: int = 0, log_events: int = 0) -> None:
        """The counts are of what earlier attempts at the run have logged."""
        self.settings = settings
        self.passed: Refusal | None = None
        """The first limit that the run has passed."""
        self.are_enforced = False
        self._halt: Callable[[], None] = lambda: None
        self._log_bytes, self._log_events, self._burst_events = log_bytes, log_events, 0
        self._most_events = settings.max_log_events

    @contextlib.contextmanager
    def enforced(self, halt: Callable[[], None]) -> Iterator[None]:
        """Hold the tasks that start inside to the limits. `halt` may be called from any thread."""
        self._halt, self.are_enforced = halt, True
        token = current_limits.set(self)
        try:
            yield
        finally:
            current_limits.reset(token)
            self.are_enforced = False

    def allow(self, limit: str, amount: int, place: str | None = None) -> bool:
        """Tell whether an amount is within the limit of that name. If not, halt the graph."""
        if not self.are_enforced or amount <= getattr(self.settings, limit):
            return True
        if self.passed is None:
            refusal = self.settings.refusal(limit)
            cause = f" It was passed by {place}." if place else ""
            self.passed = Refusal(refusal.status, refusal.code, refusal.message + cause)
        self._halt()
        return False

    def count_event(self) -> None:
        """A token counts as one, though it may be joined to the one before."""
        self._log_events += 1
        if self._log_events > self._most_events:
            self.allow("max_log_events", self._log_events)
        if not self._log_events % _EVENTS_PER_LOOK and self.are_enforced:
            self._count_burst()

    def _count_burst(self) -> None:
        self.allow("max_burst_events", self._burst_events)
        if not self._burst_events:
            asyncio.get_running_loop().call_soon(self._end_burst)
        self._burst_events += _EVENTS_PER_LOOK

    def _end_burst(self) -> None:
        self._burst_events = 0

    def count_bytes(self, size: int) -> bool:
        """Tell whether the log has room for so many more."""
        if self.are_enforced:
            self._log_bytes += size
        return self.allow("max_log_bytes", self._log_bytes)
