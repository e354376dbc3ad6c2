"""What a worker must remember about a run. It commits with the events and checkpoints."""

import copy
from dataclasses import dataclass, field, fields
from typing import Literal, Self, TypeVar

from runwire.store import records
from runwire_protocol.frontend import Frontend
from runwire_protocol.merge import StateEdit
from runwire_protocol.values import Json, Message

T = TypeVar("T")

# Where the graph stands. A retry puts these back as they were before the failure was repaired.
_POSITION = (
    *("checkpoint", "drafts", "unrepaired", "cut_at", "fork", "posted"),
    *("held", "claims", "denied", "unchecked", "asking", "made", "unshown"),
)
_CARRIED = (*_POSITION, "page", "results", "turn_message", "failure", "last_reply", "edits")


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
    page: Frontend = field(default_factory=Frontend)
    held: dict[str, Json] = field(default_factory=dict)
    """By message id, text that a guardrail may still change."""
    claims: list[Json] = field(default_factory=list)
    """Sentences that wait for a tool to succeed."""
    results: dict[str, int] = field(default_factory=dict)
    """The cursors of the newest tool results, by their calls' ids, for citations."""
    unchecked: bool = False
    """State changed under open interrupts, and only a model or tool call leads back to them."""
    asking: list[str] = field(default_factory=list)
    """The tasks of the root graph's current step that have asked a question."""
    denied: list[str] = field(default_factory=list)
    """The turn's tool calls to which a person said no, for the claim gate."""
    made: dict[str, bool] = field(default_factory=dict)
    """Calls whose tool has returned, but not yet its node: whether that is all there is to do."""
    unshown: dict[str, Json] = field(default_factory=dict)
    """By their ids, this step's calls that a subgraph made with emission off."""
    turn_message: str | None = None
    """The id of the newest turn's last user message. It is empty if that turn has none."""
    failure: Json | None = None
    """If the newest turn failed: where the graph stood, and the `run` if its input is still due."""
    last_reply: Json | None = None
    """Where the graph stood before the newest turn's last model call, if it may go back there."""
    edits: list[StateEdit] = field(default_factory=list)
    """Changes of state since one of those two points, each as its `base` and its `state`."""
    fork: Json | None = None
    """A `last_reply` to which the graph has yet to go back."""
    posted: list[StateEdit] = field(default_factory=list)
    """Changes of state that the checkpoint has yet to get."""

    # These last for one run.
    prepared: bool = False
    entered: bool = False
    """The graph has this run's input."""
    boundary: str | None = None
    """The namespace of the last checkpoint that the graph stored, if a drain may stop there."""
    edited: bool = False
    """State changed under open interrupts, which have not been checked since."""
    probe: Literal["quick", "full"] | None = None
    """That check is under way. It is `full` once the graph has gone on, and may call a model."""
    rewritten: dict[str, bool] = field(default_factory=dict)
    """By interrupt, whether an approver's arguments could be put into the call."""
    steps: int = 0
    """The root graph's, for the budget."""
    at_breakpoint: bool = False
    predicted: bool = False
    """A page may have changed its copy of the state, so a patch might not fit it."""
    not_made: list[str] = field(default_factory=list)
    """Tool calls that a denial kept from running, whatever result the graph writes for them."""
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
        return records.dump(vars(self) | {"drafts": self.stored_drafts()})

    @classmethod
    def decode(cls, data: bytes | None) -> Self:
        return cls._of(records.load(data))

    @classmethod
    def _of(cls, stored: Json) -> Self:
        drafts = {key: _with_fields(Draft(""), d) for key, d in stored.get("drafts", {}).items()}
        return _with_fields(cls(), stored | {"drafts": drafts})

    def stored_drafts(self) -> Json:
        return {key: dict(vars(draft)) for key, draft in self.drafts.items()}

    def unknown(self) -> Json:
        """Give the fields that a newer Runwire has stored."""
        known = {one.name for one in fields(self)}
        return {name: value for name, value in vars(self).items() if name not in known}

    def for_next_run(self) -> Self:
        carried = {name: getattr(self, name) for name in _CARRIED}
        return _with_fields(type(self)(), self.unknown() | carried)

    def for_rewind(self, point: Json, message_id: str) -> Self:
        drafts = {key: Draft("", saved=True, kept=True) for key in point["carry"]}
        rewound = type(self)(point["checkpoint"], drafts, unrepaired=True, cut_at=message_id)
        return _with_fields(rewound, self.unknown())

    def for_retry(self) -> Self:
        """Give the position before the failure, with the edits since then to be made again."""
        assert self.failure is not None
        position = {name: self.failure[name] for name in _POSITION}
        retried = self._of(vars(self) | position | {"failure": None})
        retried.posted = [*retried.posted, *self._edits_again(self.failure["edits"])]
        return retried

    def for_regeneration(self) -> Self:
        """Give the position before the last reply, with the edits since then to be made again."""
        assert self.last_reply is not None
        position = {name: self.last_reply[name] for name in ("checkpoint", "drafts")}
        again = self._of(vars(self) | position | {"unrepaired": False, "fork": self.last_reply})
        again.posted = [*self._edits_again(0), *self.posted]
        return again

    def _edits_again(self, start: int) -> list[StateEdit]:
        return [{**edit, "again": True} for edit in self.edits[start:]]

    def position(self) -> Json:
        """Give where the graph stands, as a `failure` has it."""
        now = {name: getattr(self, name) for name in _POSITION} | {"drafts": self.stored_drafts()}
        return copy.deepcopy(now) | {"edits": len(self.edits)}

    def begin_turn(self, entering: list[Message]) -> None:
        """The results of a page's tools go on with the turn of the message before them."""
        asked = [message["id"] for message in entering if message["role"] == "user"]
        if asked or not entering:
            self.turn_message, self.denied, self.made = "".join(asked[-1:]), [], {}
        self.failure, self.last_reply, self.edits, self.unchecked = None, None, [], False

    def note_edit(self, edit: StateEdit) -> None:
        if (self.failure or self.last_reply) and not edit.get("again"):
            self.edits.append(edit)

    def mark_rewind_point(self, message_id: str) -> None:
        """Note where the graph stands, as the user message with this id is about to enter."""
        carry = [key for key, draft in self.drafts.items() if draft.carry and draft.kept]
        before = carry[: carry.index(message_id)] if message_id in carry else carry
        self.rewind_points[message_id] = {"checkpoint": self.checkpoint, "carry": before}


def _with_fields(record: T, stored: Json) -> T:
    """Fields that the class does not have are kept too, and so are stored again."""
    vars(record).update(stored)
    return record
