"""The points to which the newest turn can go back: for a retry, and for a regeneration."""

from dataclasses import dataclass, field
from typing import TypedDict

from runwire_protocol.acks import ErrorInfo
from runwire_protocol.merge import StateEdit
from runwire_protocol.values import Json


class SubgraphPoint(TypedDict):
    task: str
    """The id of the task that runs the subgraph."""
    namespace: str
    checkpoint: str


class ReplyPoint(TypedDict):
    """Where the graph stood before a model call, down to the subgraph that made the call."""

    checkpoint: str
    subgraphs: list[SubgraphPoint]
    drafts: Json
    after: str | None
    """The id of what was then the transcript's last message."""


@dataclass(frozen=True)
class Failure:
    error: ErrorInfo
    run_with_input: str | None
    """The run that failed, if the graph never got its input."""
    earlier_edits: int
    """How many of `WaysBack.edits_since` came before the failure."""
    snapshot: Json
    """The stored fields that a retry puts back, as they were before the turn was repaired."""


@dataclass
class WaysBack:
    failure: Failure | None = None
    stopped_at: Failure | None = None
    """Where the turn was stopped. It is no error, but a client may ask to go on from there."""
    last_reply: ReplyPoint | None = None
    """It is set only while making the last model call again would repeat nothing else."""
    edits_since: list[StateEdit] = field(default_factory=list)
    """Changes of state since one of those two points. Going back makes them again."""

    def note_failure(self, error: ErrorInfo, run_with_input: str | None, snapshot: Json) -> None:
        self.failure = Failure(error, run_with_input, len(self.edits_since), snapshot)

    def note_stop(self, run_with_input: str | None, snapshot: Json) -> None:
        reason: ErrorInfo = {"code": "stopped", "message": "The run was stopped."}
        self.stopped_at = Failure(reason, run_with_input, len(self.edits_since), snapshot)

    @property
    def cut_short_at(self) -> Failure | None:
        return self.failure or self.stopped_at

    def set_last_reply(self, point: ReplyPoint | None) -> None:
        self.last_reply = point

    def forget_last_reply(self) -> None:
        self.last_reply, self.edits_since = None, []

    def forget_all(self) -> None:
        self.failure = self.stopped_at = None
        self.forget_last_reply()

    def note_edit(self, edit: StateEdit) -> None:
        can_go_back = self.cut_short_at or self.last_reply
        if can_go_back and not edit.get("again"):
            self.edits_since.append(edit)

    def edits_to_repeat(self, start: int = 0) -> list[StateEdit]:
        return [{**edit, "again": True} for edit in self.edits_since[start:]]
