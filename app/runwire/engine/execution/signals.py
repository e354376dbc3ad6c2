"""What a worker asks of a run while its graph is being built or is running."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Literal, Protocol, TypeAlias

HaltReason: TypeAlias = Literal["stop", "timeout", "hand_over"]


class Signals:
    def __init__(self) -> None:
        self.halt_reason: HaltReason | None = None
        """Why the run is to halt at once. The first reason stays."""
        self.is_leaving = False
        """The run is to be handed over at its next step boundary."""
        self._break_off: Callable[[], None] | None = None

    def halt(self, reason: HaltReason) -> None:
        self.halt_reason = self.halt_reason or reason
        if self._break_off:
            self._break_off()

    def leave_at_boundary(self) -> None:
        self.is_leaving = True

    @contextlib.contextmanager
    def on_halt(self, break_off: Callable[[], None]) -> Iterator[None]:
        """Say how a halt breaks off the work that is done inside."""
        self._break_off = break_off
        try:
            yield
        finally:
            self._break_off = None


class WaitingCommands(Protocol):
    async def need_boundary(self) -> bool:
        """Tell whether a steer or an edit waits. They take effect only between two steps."""
