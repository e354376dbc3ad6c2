"""The pause after a run's commit, in which what it adds gathers for the next.

A commit costs as much as some ten tokens. With a rest, a quick step has one and not three. None
follows a commit that has only tokens.
"""

import asyncio
from collections.abc import Callable
from time import monotonic

REST_SECONDS = 0.01
FEW_LANES = 50
_SECONDS_PER_LANE, _LONGEST_SECONDS = 0.0001, 0.1


class Rest:
    def __init__(self, hand_in: Callable[[], None]) -> None:
        self._hand_in = hand_in
        self._until, self._is_firm = 0.0, False
        self._timer: asyncio.TimerHandle | None = None

    def begin(self, lanes: int = 0) -> None:
        """A commit has the run's whole record, which grows with its lanes. So does the rest."""
        self._cancel_timer()
        self._is_firm = lanes > FEW_LANES
        seconds = min(max(REST_SECONDS, lanes * _SECONDS_PER_LANE), _LONGEST_SECONDS)
        self._until = monotonic() + seconds

    def hand_in_after(self) -> None:
        """The run has something to commit."""
        if self._timer is None:
            if (seconds := self._until - monotonic()) > 0:
                self._timer = asyncio.get_running_loop().call_later(seconds, self._end)
            else:
                self._hand_in()

    def cut_short(self) -> None:
        """Somebody waits for the next commit."""
        if self._is_firm:
            return
        self._until = 0
        if self._timer:
            self._end()

    def skip(self) -> None:
        self._cancel_timer()
        self._until = 0

    def _end(self) -> None:
        self.skip()
        self._hand_in()

    def _cancel_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
