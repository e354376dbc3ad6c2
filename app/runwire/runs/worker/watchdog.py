"""Noticing, from a thread of its own, that the event loop or the journal makes no progress.

It counts its own ticks and not the clock's, so a process that was frozen is not taken for stuck.
"""

import asyncio
import contextlib
import logging
import math
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any, Literal, TypeAlias

from runwire.runs.worker.journal import Journal

logger = logging.getLogger(__name__)

Part: TypeAlias = Literal["event loop", "journal"]
_LONGEST_TICK_SECONDS = 0.25


class Watchdog:
    def __init__(self, journal: Journal, seconds: float, on_change: Callable[[], None]) -> None:
        self._journal, self._seconds, self._on_change = journal, seconds, on_change
        self._loop, self._loop_thread = asyncio.get_running_loop(), threading.get_ident()
        self._has_answered = True
        self._journal_task: asyncio.Task[Any] | None = None
        self._stopped = threading.Event()
        self.stuck: Part | None = None

    def start(self) -> None:
        threading.Thread(target=self._watch, name="runwire-watchdog", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    async def run_journal(self) -> None:
        """Run it in a task whose stack can be shown."""
        self._journal_task = asyncio.current_task()
        await self._journal.run()

    def _watch(self) -> None:
        tick_seconds = min(self._seconds / 4, _LONGEST_TICK_SECONDS)
        limit = math.ceil(self._seconds / tick_seconds)
        loop_ticks = journal_ticks = 0
        last_write = None
        while not self._stopped.wait(tick_seconds) and not self._loop.is_closed():
            loop_ticks = 0 if self._ask_loop() else loop_ticks + 1
            write = self._journal.writing_since
            if write is None or write != last_write:
                journal_ticks, last_write = 0, write
            elif not loop_ticks:  # A blocked loop holds the journal up too.
                journal_ticks += 1
            if loop_ticks >= limit:
                self._note("event loop")
            else:
                self._note("journal" if journal_ticks >= limit else None)

    def _ask_loop(self) -> bool:
        """Tell whether it has answered the last time that it was asked."""
        if not self._has_answered:
            return False
        self._has_answered = False
        with contextlib.suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(setattr, self, "_has_answered", True)
        return True

    def _note(self, stuck: Part | None) -> None:
        if stuck == self.stuck:
            return
        before, self.stuck = self.stuck, stuck
        self._on_change()
        if stuck is None:
            logger.warning("The %s goes on again.", before)
            return
        logger.error(
            "The %s has made no progress for %g s (RUNWIRE_STUCK_SECONDS), so this node is "
            "unready and offers its runs to other workers. It stands at:\n%s",
            stuck,
            self._seconds,
            "".join(self._stack_of(stuck).format()).rstrip(),
        )

    def _stack_of(self, part: Part) -> traceback.StackSummary:
        if part == "journal" and self._journal_task:
            return traceback.StackSummary.extract(_awaiting(self._journal_task.get_coro()))
        return traceback.extract_stack(sys._current_frames()[self._loop_thread])


def _awaiting(coroutine: Any) -> Iterator[tuple[FrameType, int]]:
    """A task's own `get_stack` gives only the outermost frame."""
    while frame := getattr(coroutine, "cr_frame", None):
        yield frame, frame.f_lineno
        coroutine = coroutine.cr_await
