"""What clients have been shown ahead of the root graph's checkpoint."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Self

from runwire.engine.record.by_task import ByTask
from runwire_protocol.messages import Message, MessageContent
from runwire_protocol.values import digest


def text_key(text: str) -> str:
    """Name a reply whose id is not known by what it says."""
    return digest(text.strip())


def words_key(text: str) -> str:
    """Name a text, however its parts were joined. An empty one has no name."""
    words = "".join(text.split())
    return digest(words) if words else ""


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
    goes_before: str | None = None
    """The message ahead of which the next snapshot is to put it."""

    @property
    def is_discarded(self) -> bool:
        return self.saved and not self.kept

    @property
    def is_taken_back(self) -> bool:
        """The graph has removed it, after its step was over."""
        return self.is_discarded and not self.task

    @classmethod
    def of_no_task(cls, carry: bool = True) -> Self:
        """Make one for a message that no task will return again, such as a user's."""
        return cls(task="", saved=True, kept=True, carry=carry)


@dataclass
class Drafts:
    by_id: dict[str, Draft] = field(default_factory=dict)
    revisions: dict[str, Message] = field(default_factory=dict)
    """By id, the new versions of shown messages, which the next snapshot is to carry."""
    redactions: dict[str, MessageContent] = field(default_factory=dict)
    """The same for new content, which may be for a message of a turn that is not loaded.

    A key is an id or a `text_key`.
    """
    history_rewrites: dict[str, str] = field(default_factory=dict)
    """By the graph's id, the text that a subgraph has given a shown message. If the turn is cut
    short, the root graph's history must get it too."""
    awaiting_caller: list[str] = field(default_factory=list)
    """The ids of a subgraph's messages that are not shown. They show if its caller keeps them."""
    state_is_predicted: bool = False
    """A frontend may have changed its copy of the state, so a patch might not fit it."""

    def __post_init__(self) -> None:
        self._by_task: ByTask[str] | None = None
        """It is made when it is first needed, and is not stored."""
        self.unused: set[str] = set()
        """The discarded replies that the graph has only worked with. It is not stored."""

    def add(self, message_id: str, draft: Draft) -> None:
        self.by_id[message_id] = draft
        if self._by_task is not None:
            self._by_task.add(draft.task, message_id)

    def within(self, task_path: str) -> list[str]:
        """Give the ids of a task's drafts, and of those of the tasks inside it."""
        if self._by_task is None:
            self._by_task = ByTask()
            for message_id, draft in self.by_id.items():
                self._by_task.add(draft.task, message_id)
        return self._by_task.within(task_path)

    def keep(self, message_id: str) -> None:
        if draft := self.by_id.get(message_id):
            draft.kept = True

    def keep_outside_history(self, message_id: str) -> None:
        if draft := self.by_id.get(message_id):
            draft.kept, draft.carry = True, False

    def discard(self, message_id: str) -> None:
        if draft := self.by_id.get(message_id):
            draft.saved, draft.kept = True, False
            self.unused.discard(message_id)

    def mark_unused(self, message_id: str) -> None:
        self.unused.add(message_id)

    def is_discarded(self, message_id: str) -> bool:
        return message_id in self.by_id and self.by_id[message_id].is_discarded

    def take_back(self, message_id: str) -> None:
        """Have a message withdrawn, though its step may be over."""
        self.add(message_id, Draft("", saved=True))
        self.unused.discard(message_id)

    def mark_saved(self, message_id: str, is_in_root: bool = False) -> None:
        """What a task of the root graph has stored reaches the history with no help."""
        if draft := self.by_id.get(message_id):
            draft.saved = True
            draft.carry = draft.carry and not is_in_root

    def forget(self, message_ids: Collection[str]) -> None:
        self.by_id = {key: draft for key, draft in self.by_id.items() if key not in message_ids}
        self.unused.difference_update(message_ids)
        self._by_task = None

    def forget_all(self, but: Collection[str] = ()) -> None:
        self.by_id = {key: draft for key, draft in self.by_id.items() if key in but}
        self._by_task = None
        self.awaiting_caller, self.history_rewrites = [], {}

    def await_caller(self, graph_id: str) -> None:
        self.awaiting_caller.append(graph_id)

    def discarded_but_awaited(self) -> list[str]:
        awaited = self.by_id.keys() & self.awaiting_caller
        return [key for key in awaited if not self.by_id[key].kept]

    def revise(self, message: Message) -> None:
        self.revisions[message["id"]] = message

    def redact(self, message_id: str, content: MessageContent) -> None:
        self.redactions[message_id] = content

    def rewrite_in_history(self, graph_id: str, text: str) -> None:
        self.history_rewrites[graph_id] = text

    @property
    def needs_snapshot(self) -> bool:
        has_moves = any(draft.goes_before for draft in self.by_id.values())
        return bool(self.revisions or self.redactions or has_moves)

    def mark_revisions_shown(self) -> None:
        self.revisions, self.redactions = {}, {}
        for draft in self.by_id.values():
            draft.goes_before = None

    def set_state_predicted(self, is_predicted: bool) -> None:
        self.state_is_predicted = is_predicted
