"""How a run is to end."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Self

from runwire.engine.interrupts.builder import NewInterrupt
from runwire.engine.record.phase import WorkStatus
from runwire.errors import Refusal
from runwire_protocol.acks import ErrorInfo


class TooManyAttempts(Refusal):
    def __init__(self, losses: int) -> None:
        message = f"The run lost its worker {losses} times, and was given up."
        super().__init__(500, "too_many_attempts", message)


@dataclass(frozen=True)
class Ending:
    status: WorkStatus
    """A run that has `succeeded` is stored as `interrupted` if any interrupt is open."""
    error: ErrorInfo | None = None
    new_interrupts: Sequence[NewInterrupt] = ()
    """The new interrupts at which the graph has paused."""
    kept: Collection[str] = ()
    """The ids of earlier interrupts at which the graph is still paused.

    If the run has failed, those that were decided and not denied are opened again.
    """
    output: Any = None
    """What the graph has returned, as JSON, if the turn is a job or the graph is an entrypoint."""
    leaves_nodes: bool = False
    """An update has left nodes to run, and asks nobody. Its run is stored as `interrupted` too."""
    is_entrypoints: bool = False
    """An entrypoint has no state to show its output, so the run's last event has it."""
    is_undone: bool = False
    """The thread has been put back as the run found it, so the run's checkpoints must go."""

    @property
    def is_paused(self) -> bool:
        return bool(self.new_interrupts or self.kept)

    @classmethod
    def failed(cls, refusal: Refusal) -> Self:
        return cls("failed", refusal.as_error())
