"""What a worker must remember about a run. It commits with the events and checkpoints."""

from dataclasses import dataclass, field
from typing import Literal, Protocol, Self

from runwire.store.database import Row
from runwire_protocol.values import Event, Json, Message, decode, encode
from runwire_protocol.view import View

_CARRIED = (
    "checkpoint",
    "drafts",
    "unrepaired",
    "cut_at",
    "page",
    "held",
    "claims",
    "results",
    "unchecked",
)


@dataclass
class Draft:
    """A message that is in the transcript, but not yet in the root graph's checkpoint."""

    task: str
    """The ids of the task that made it and of those around it, outermost first."""
    saved: bool = False
    """The task's result is stored, so the task will not run again."""
    kept: bool = False
    """The graph used the message. One that is saved and not kept is withdrawn."""
    carry: bool = True
    """If the turn is cut short, the message must be put into the graph's history."""


@dataclass
class Progress:
    # These pass from run to run.
    checkpoint: str | None = None
    """The root graph's head. It is a pointer, so it holds across branches and skewed clocks."""
    drafts: dict[str, Draft] = field(default_factory=dict)
    unrepaired: bool = False
    """The last turn was cut short, and the graph still stands in the middle of it."""
    cut_at: str | None = None
    """The repair is a rewind: it drops this message, and all that came of it."""
    page: Json = field(default_factory=dict)
    held: dict[str, Json] = field(default_factory=dict)
    """By message id, text that a guardrail may still change."""
    claims: list[Json] = field(default_factory=list)
    """Sentences that wait for a tool to succeed."""
    results: dict[str, int] = field(default_factory=dict)
    """The cursors of the newest tool results, by their calls' ids, for citations."""
    unchecked: bool = False
    """State changed under open interrupts, and only a model or tool call leads back to them."""

    # These last for one run.
    prepared: bool = False
    entered: bool = False
    """The graph has this run's input."""
    boundary: str | None = None
    """The namespace of the last checkpoint that the graph stored, if a drain may stop there."""
    edited: bool = False
    """State changed under open interrupts, which have not been checked since."""
    probe: Literal["quick", "full"] | None = None
    """That check is under way, or has found the questions changed. A full one may call a model."""
    delivered: list[str] = field(default_factory=list)
    """Tasks that have stored their answers. Sent again, one would answer the next question too."""
    at_breakpoint: bool = False
    predicted: bool = False
    """A page may have changed its copy of the state, so a patch might not fit it."""
    denied: list[str] = field(default_factory=list)
    """Tool calls to which a person said no."""
    steered: str | None = None
    revisions: dict[str, Message] = field(default_factory=dict)
    rewind_points: Json = field(default_factory=dict)
    usage: list[Json] = field(default_factory=list)
    lane_usage: dict[str, list[Json]] = field(default_factory=dict)
    settled: dict[str, Json] = field(default_factory=dict)
    """Commands that are done, and are acknowledged when the run ends: their rejection, or `{}`."""
    ending: Json | None = None
    """The turn is repaired, and all that is left is to end the run like this."""

    def encode(self) -> bytes:
        return encode(self)

    @classmethod
    def decode(cls, data: bytes | None) -> Self:
        fields = decode(data or b"{}")
        drafts = {key: Draft(**draft) for key, draft in fields.get("drafts", {}).items()}
        return cls(**fields | {"drafts": drafts})

    def for_next_run(self) -> Self:
        return type(self)(**{name: getattr(self, name) for name in _CARRIED})

    def mark_rewind_point(self, message_id: str) -> None:
        """Note where the graph stands, as the user message with this id is about to enter."""
        carry = [key for key, draft in self.drafts.items() if draft.carry and draft.kept]
        before = carry[: carry.index(message_id)] if message_id in carry else carry
        self.rewind_points[message_id] = {"checkpoint": self.checkpoint, "carry": before}


class Log(Protocol):
    """Where the engine writes. What it adds between two `await`s commits together, in order."""

    view: View
    progress: Progress

    def emit(self, event: Event) -> None: ...

    def write(self, part: str, row: Row) -> None: ...

    async def flush(self) -> None: ...
