"""Which phase a run is in, and what it will report when it ends."""

from dataclasses import dataclass, field
from typing import Literal, NotRequired, TypeAlias, TypedDict

from runwire.engine.record.phase import Move, Phase, phase_after
from runwire_protocol.acks import ErrorInfo, Rejection

WorkStatus: TypeAlias = Literal["succeeded", "cancelled", "failed"]
"""How a run's work ended. Whether the thread is left paused is another matter."""


class PlannedEnding(TypedDict):
    status: WorkStatus
    error: NotRequired[ErrorInfo | None]


@dataclass
class Life:
    phase: Phase = Phase.QUEUED
    planned_ending: PlannedEnding | None = None
    """It is set in the phase `CLOSING`."""
    settled_commands: dict[str, Rejection | None] = field(default_factory=dict)
    """Commands that are done, and are acknowledged when the run ends, each with any rejection."""

    @property
    def graph_has_gone_on(self) -> bool:
        """It has taken the run's input, or left the pause at which the run found it."""
        return self.phase in (Phase.RUNNING, Phase.AT_BREAKPOINT)

    def move(self, move: Move) -> None:
        self.phase = phase_after(self.phase, move)

    def cut_short(self, status: WorkStatus, error: ErrorInfo | None = None) -> None:
        self.move(Move.CUT_SHORT)
        self.planned_ending = {"status": status, "error": error}

    def settle_at_end(self, command_id: str, rejection: Rejection | None) -> None:
        self.settled_commands[command_id] = rejection
