"""The rows that commit together with a run's events. `log.write` has a statement for each kind.

A row's fields reach Postgres as JSON, except `data`, which goes in one shared binary parameter.
So any other bytes in a row are given in hex.
"""

from typing import NamedTuple, TypeAlias

from runwire_protocol.interrupts.outcomes import Outcome
from runwire_protocol.statuses import CommandStatus


class CheckpointRow(NamedTuple):
    ns: str
    id: str
    parent: str | None
    root: str | None
    """For a subgraph's checkpoint, the root graph's checkpoint under which it ran."""
    reach: int
    """How many of its ancestors are needed to read it."""
    pieces: str
    """The keys of the pieces that `data` refers to."""
    data: bytes
    cursor: int
    """That of the last event before it. A checkpoint that is changed in place keeps its first."""


class WriteRow(NamedTuple):
    """What a task wrote to one channel."""

    ns: str
    checkpoint: str | None
    task: str
    position: int
    pieces: str
    data: bytes
    cursor: int
    node: str | None
    """The task's, if it is one that clients are shown."""


class PieceRow(NamedTuple):
    key: str
    data: bytes


class AckRow(NamedTuple):
    """Settles a command."""

    command: str
    status: CommandStatus
    data: bytes
    """Its `Rejection`, or else an empty object."""


class OutcomeRow(NamedTuple):
    """Says what came of an interrupt."""

    interrupt: str
    outcome: Outcome
    answer: str | None
    data: bytes | None
    """The question that the graph asked in its place, if any."""


class RedactionRow(NamedTuple):
    """Replaces the lines of the chunk of events that ends at cursor `last`."""

    last: int
    data: bytes
    frees_pieces: bool
    """It changes a line that was stored as pieces, so those that held the text must go."""


class FileRemovalRow(NamedTuple):
    """Removes the files of a message whose content was taken back."""

    message: str
    kept: list[str]
    """The addresses that its new content has."""
    data: None = None


PartRow: TypeAlias = (
    CheckpointRow | WriteRow | PieceRow | AckRow | OutcomeRow | RedactionRow | FileRemovalRow
)
