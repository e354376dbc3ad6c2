"""Halting one pass through a graph, from any thread.

Invariant: once the brake is on, nothing that the graph does is shown or stored, and a model or tool
that is still running in a thread is broken off at its next callback.
"""

import asyncio
import threading
from collections.abc import Callable
from contextvars import ContextVar
from enum import Enum, auto

_FEW_CALLS = 32
_late_calls = ContextVar("runwire_late_calls", default=0)


class Cause(Enum):
    SIGNAL = auto()
    """The worker asked: for a stop, a timeout or a hand-over."""
    RECHECK = auto()
    """A recheck came to a model call, or to a tool that had not asked."""
    FRONTEND = auto()
    """A model call lacks the results of frontend tools."""
    BUDGET = auto()
    """One step has used up the run's budget."""
    NODE_MISSING = auto()
    LIMIT = auto()
    """The run has logged or stored too much."""
    PASS_OVER = auto()


class Brake:
    def __init__(self, on_applied: Callable[[], None]) -> None:
        self._on_applied = on_applied
        self._loop, self._thread = asyncio.get_running_loop(), threading.get_ident()
        self.cause: Cause | None = None
        """Why the brake is on. The first cause stays."""

    def apply(self, cause: Cause) -> None:
        if self.cause is None:
            self.cause = cause
            if threading.get_ident() == self._thread:
                self._on_applied()
            else:
                self._loop.call_soon_threadsafe(self._on_applied)

    def check(self) -> None:
        """Break off the calling code if the brake is on. `except Exception` cannot catch that."""
        if self.cause:
            raise asyncio.CancelledError

    def check_if_persistent(self) -> None:
        """As `check`, but let through the few calls that code makes as it cleans up.

        The gaps double, so a loop that catches everything still comes to its next `await`.
        """
        if self.cause:
            calls = _late_calls.get() + 1
            _late_calls.set(calls)
            if calls >= _FEW_CALLS and calls.bit_count() == 1:
                self.check()

    def halt_if(self, condition: bool, cause: Cause) -> None:
        if condition:
            self.apply(cause)
        self.check()

    def tell(self, handler: Callable[..., object], *args: object) -> None:
        """Call a handler on the event loop, in order, unless the brake is on by then."""
        if self.cause:
            return
        if threading.get_ident() == self._thread:
            handler(*args)
        else:
            self._loop.call_soon_threadsafe(self.tell, handler, *args)
