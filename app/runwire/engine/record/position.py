"""Where the graph stands, and what its checkpoint still needs before the graph may run."""

from dataclasses import dataclass, field
from typing import TypedDict

from runwire.engine.record.ways_back import ReplyPoint
from runwire_protocol.merge import StateEdit


class Overwrite(TypedDict):
    """A client's change of messages that some of this branch's checkpoints have as they were."""

    checkpoint: str
    """The last one from before the change."""
    by_input: bool
    """Then the repairs and the input that follow that checkpoint are from before it too."""
    lost: dict[str, int]
    """By the id of its copy, where each message stood that was removed or replaced."""
    written: list[str]
    """The ids of those that were added or replaced."""


@dataclass
class Position:
    checkpoint_id: str | None = None
    """The root graph's newest checkpoint. A pointer holds across branches and skewed clocks."""
    boundary_namespace: str | None = None
    """The namespace of the checkpoint that the graph stored last, if a drain may stop there."""
    root_steps: int = 0
    """How many steps the root graph has begun in this run, for the budget."""
    step_bytes: dict[str, int] = field(default_factory=dict)
    """By namespace, how much the step that is under way has stored."""
    needs_repair: bool = False
    """The last turn was cut short, and the graph still stands in the middle of it."""
    cut_at: str | None = None
    """The repair is a rewind: it drops this message, and all that came of it."""
    cut_from: str | None = None
    """A later checkpoint whose history the rewind cuts, since a client may have revised it."""
    is_revised: bool = False
    """A client has written to this branch's history directly."""
    overwrites: list[Overwrite] = field(default_factory=list)
    """Those of this branch, oldest first. A fork from before one undoes it."""
    fork_from: ReplyPoint | None = None
    """The point to which the graph has yet to go back, for a regeneration."""
    is_revisited: bool = False
    """Another branch has gone on from the checkpoint, and its tasks' writes are that one's."""
    is_redirected: bool = False
    """The run has made the fork, the command or the update that its spec asks for."""
    unapplied_edits: list[StateEdit] = field(default_factory=list)
    abandoned: list[list[str]] = field(default_factory=list)
    """The first and last id of each stretch of checkpoints that other branches have made.

    They are those of subgraphs that keep their state, which go on from the newest of the rest.
    """

    def move_to(self, checkpoint_id: str) -> None:
        self.is_revisited &= checkpoint_id == self.checkpoint_id
        self.checkpoint_id = checkpoint_id

    def revisit(self, earlier: "Position") -> None:
        self.checkpoint_id, self.abandoned = earlier.checkpoint_id, earlier.abandoned
        self.is_revisited, self.unapplied_edits = True, []
        self.is_revised, self.overwrites = earlier.is_revised, earlier.overwrites
        self.mark_repaired()

    def mark_revised(self) -> None:
        self.is_revised = True

    def note_overwrite(self, overwrite: Overwrite) -> None:
        self.overwrites.append(overwrite)

    def mark_redirected(self) -> None:
        self.is_redirected = True

    def set_boundary(self, namespace: str | None) -> None:
        self.boundary_namespace = namespace

    def count_root_step(self) -> None:
        self.root_steps += 1

    def count_stored(self, namespace: str, size: int) -> int:
        """Give how much that graph's step has now stored."""
        self.step_bytes[namespace] = self.step_bytes.get(namespace, 0) + size
        return self.step_bytes[namespace]

    def end_step(self, namespace: str) -> None:
        """With the root graph's step, those of all subgraphs have ended too."""
        if namespace:
            self.step_bytes.pop(namespace, None)
        else:
            self.step_bytes = {}

    def leave_unrepaired(self) -> None:
        self.needs_repair = True

    def mark_repaired(self) -> None:
        self.needs_repair, self.cut_at, self.cut_from = False, None, None

    def go_back_to(self, point: ReplyPoint, edits_since: list[StateEdit]) -> None:
        self.checkpoint_id, self.fork_from, self.needs_repair = point["checkpoint"], point, False
        self.unapplied_edits = [*edits_since, *self.unapplied_edits]

    def abandon(self, first_id: str, last_id: str) -> None:
        """The stretch reaches to the newest checkpoint, so it covers any that starts later."""
        earlier = [stretch for stretch in self.abandoned if stretch[0] < first_id]
        self.abandoned = [*earlier, [first_id, last_id]]

    def abandoned_from(self, checkpoint_id: str) -> str | None:
        """Give the start of an abandoned stretch that has this checkpoint."""
        starts = (first for first, last in self.abandoned if first <= checkpoint_id <= last)
        return next(starts, None)

    def mark_forked(self) -> None:
        self.fork_from = None

    def queue_edit(self, edit: StateEdit) -> None:
        self.unapplied_edits.append(edit)

    def drop_first_edit(self) -> None:
        del self.unapplied_edits[0]
