"""What a client wants of a thread, in whatever dialect or command it has said so.

An intent is plain data, and `submit` acts on it. Its messages are in the stored form, AG-UI's.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from runwire.runs.control.last_turn import LastTurn
from runwire.store.spec import JobInput
from runwire_protocol.directions import GraphCommand, StateUpdate
from runwire_protocol.merge import StateEdit
from runwire_protocol.messages import Message
from runwire_protocol.values import Json


@dataclass(frozen=True, kw_only=True)
class _MayEditState:
    state_edit: StateEdit | None = None
    """A change to the graph's state. A new run starts with it. With no new run, it is queued."""


@dataclass(frozen=True)
class StartTurn(_MayEditState):
    """Run the graph on new messages, or with none on its state. On a busy thread the turn waits."""

    messages: Sequence[Message] = ()
    stops_first: bool = False
    """Stop all that is running, queued or paused, so as not to wait for it."""
    job: JobInput | None = None
    """The graph's own input, if the turn is a job."""
    fork_from: str | None = None
    """An earlier checkpoint, from which the turn starts a new branch."""
    ends_pause: bool = False
    """Wait for what is running, but not for a decision: cancel the interrupts of a paused turn."""
    may_repeat: bool = False
    """Some of its messages are on record, from a run that was rolled back."""


@dataclass(frozen=True)
class Resume(_MayEditState):
    """Go on with the paused turn. The decisions that end its pause have been made."""

    command: GraphCommand | None = None


@dataclass(frozen=True)
class Continue(_MayEditState):
    """Run what the graph has left to do, with no input and no decision.

    On a paused thread that is not stopped first, the nodes that have asked run again.
    """

    command: GraphCommand | None = None
    fork_from: str | None = None
    """An earlier checkpoint, from which it goes on, on a new branch."""
    stops_first: bool = False


@dataclass(frozen=True)
class UpdateState(_MayEditState):
    """Write to the state through its reducers, and run nothing. No run may be active."""

    update: StateUpdate
    fork_from: str | None = None
    """An earlier checkpoint, which the update follows on a new branch."""


@dataclass(frozen=True)
class Retry(_MayEditState):
    """Go on from the step at which the last turn failed or was stopped."""

    turn: LastTurn
    command: GraphCommand | None = None


@dataclass(frozen=True)
class Regenerate(_MayEditState):
    """Make the last turn's last model call again, on a new branch."""

    message_id: str
    """That turn's user message."""


@dataclass(frozen=True)
class Rewind(_MayEditState):
    """Go back to a user message on a new branch, and answer it again."""

    message_id: str
    content: str | list[Json] | None = None
    """What the message is to say instead, if it is edited."""
    later: Sequence[Message] = ()
    """New user messages that follow the edited one. With no `content`, they take its place."""
    stops_first: bool = False
    """Stop all that is running, queued or paused. A rewind that waited would erase that work."""
    posted_id: str | None = None
    """The id under which the client has the message, if an earlier edit has given it another."""


@dataclass(frozen=True)
class Steer(_MayEditState):
    """Put the user messages among these into the current turn, before its next model call."""

    messages: Sequence[Message]


@dataclass(frozen=True)
class Join(_MayEditState):
    """Start nothing, and watch a run. If that is over and another is active, watch that one."""

    run_id: str | None


@dataclass(frozen=True)
class StandStill(_MayEditState):
    """Have a run that leaves the graph where it stands, for a client that must be given one."""


Intent: TypeAlias = (
    StartTurn
    | StandStill
    | Resume
    | Continue
    | UpdateState
    | Retry
    | Regenerate
    | Rewind
    | Steer
    | Join
)
