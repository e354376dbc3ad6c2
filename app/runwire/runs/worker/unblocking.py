"""Breaking off a run that is to end, and that blocks the event loop so that it cannot be told.

Only a signal reaches code that never awaits. Python handles one in the main thread, between two
instructions or inside a blocking call such as `time.sleep`, as it does for Ctrl-C.
"""

import signal
import threading
from types import FrameType

from runwire.engine.execution.signals import HaltReason
from runwire.runs.worker.held import Held

_SIGNAL = signal.SIGUSR2


class BrokenOff(BaseException):
    """It is raised in the code that blocks."""


class Unblocker:
    """It does nothing if the loop is in another thread, or the host app uses the signal."""

    def __init__(self) -> None:
        self._thread = threading.get_ident()
        self._wanted: tuple[Held, HaltReason] | None = None
        is_main = threading.current_thread() is threading.main_thread()
        if is_main and signal.getsignal(_SIGNAL) is signal.SIG_DFL:
            signal.signal(_SIGNAL, self._handle)

    @property
    def _is_installed(self) -> bool:
        return signal.getsignal(_SIGNAL) == self._handle

    def close(self) -> None:
        if self._is_installed:
            signal.signal(_SIGNAL, signal.SIG_DFL)

    def break_off(self, blocker: Held, reason: HaltReason) -> None:
        """Call it from another thread."""
        if self._is_installed:
            self._wanted = blocker, reason
            signal.pthread_kill(self._thread, _SIGNAL)

    def _handle(self, number: int, frame: FrameType | None) -> None:
        wanted, self._wanted = self._wanted, None
        if wanted is None:
            return
        blocker, reason = wanted
        if blocker.is_on_loop:  # Otherwise it has let go in the meantime.
            blocker.runner.signals.halt(reason)
            raise BrokenOff
