"""Watching each graph's `messages` from step to step, for changes that no task returns.

A guardrail may remove a message, swap the user's for another, or change one in place.
"""

from collections import Counter
from collections.abc import Collection
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage

from runwire.engine.messages import convert
from runwire.engine.record.drafts import Draft
from runwire.engine.translation.removals import Removals, keeps_text, start_of_turn
from runwire.engine.translation.replies import ReplyContext
from runwire.engine.translation.revisions import ReplyContent, Reviser
from runwire.engine.translation.tasks import Task


class History:
    """The root graph and each subgraph have their own messages, so all here is by namespace."""

    def __init__(self, context: ReplyContext, reviser: Reviser) -> None:
        self._log, self._ids, self._reviser = context.log, context.ids, reviser
        self.silenced_ids: set[str | None] = set()
        """What tasks returned with emission off. It shows if their caller goes on to return it."""
        self._items: dict[str, list[Any]] = {}
        """A graph's `messages` after its last step. With no reducer, it may have plain dicts."""
        self._messages: dict[str, list[BaseMessage]] = {}
        """The same, with only real messages, and none that is silenced."""
        self._turn_texts: dict[str, list[tuple[BaseMessage, str]]] = {}
        """The turn's user message and replies, each with the text that it had."""

    def step_ended(
        self, namespace: str, items: list[Any], model_replies: Collection[ReplyContent]
    ) -> None:
        """Take a graph's messages after a step. `model_replies` are those that a model wrote."""
        self._items[namespace] = list(items)
        messages = [m for m in items if isinstance(m, BaseMessage) and not self._is_silenced(m)]
        for message in messages:
            self._ids.note_in_history(message)
        self._follow(Removals(self._messages.get(namespace, ()), messages), model_replies)
        self._messages[namespace] = messages
        self._note_texts(namespace)

    def _is_silenced(self, message: BaseMessage) -> bool:
        return message.id in self.silenced_ids and message.id not in self._ids.shown_as

    def _follow(self, removals: Removals, model_replies: Collection[ReplyContent]) -> None:
        def is_by_model(message: AIMessage) -> bool:
            return any(map(ReplyContent.in_graph(message).is_copy_of, model_replies))

        shown_as = self._ids.shown_as
        for reply in removals.replies_taken_back(is_by_model):
            # A draft that is saved and not kept is withdrawn.
            self._log.record.drafts.add(shown_as[reply.id], Draft("", saved=True))
        if swap := removals.swapped_user_message():
            old, new = swap
            shown_as[new.id] = shown_as[old.id]
            self._revise(new)

    def _note_texts(self, namespace: str) -> None:
        messages = self._messages.get(namespace, [])
        self._turn_texts[namespace] = [
            (message, convert.text_in(message))
            for message in messages[start_of_turn(messages) :]
            if message.id and message.type in ("human", "ai")
        ]

    def follow_changes_in_place(self, task: Task) -> None:
        """A node may redact a message object and return nothing.

        If it has also called a model, the change is taken for the shaping of a prompt.
        """
        texts = self._turn_texts.get(task.namespace, ())
        changed = [(message, old) for message, old in texts if convert.text_in(message) != old]
        for message, old in changed:
            if not task.replies and not keeps_text(old, convert.text_in(message)):
                self._revise(message)
        if changed:
            self._note_texts(task.namespace)

    def _revise(self, given: BaseMessage) -> None:
        self._reviser.keep_as(self._ids.shown_as[given.id], given, self._reviser.shown_by_id())

    def without_old_items(self, namespace: str, write: Any) -> Any:
        """A node may return its history along with what is new.

        An old message is known by its id, so it can stay. A plain dict has no id, and is dropped
        if it is the very object that the history has, or equal to the one in the same place.
        """
        history = self._items.get(namespace)
        if not isinstance(write, list) or not history or not write:
            return write
        unseen = Counter(map(id, history))
        starts_as_history = write[0] == history[0]
        has_old_message = any(isinstance(i, BaseMessage) and id(i) in unseen for i in write)
        if not starts_as_history and not has_old_message:
            return write
        kept = []
        for index, item in enumerate(write):
            is_same_object = unseen[id(item)] > 0
            unseen[id(item)] -= 1
            if isinstance(item, BaseMessage):
                kept.append(item)
            elif not is_same_object:
                is_in_same_place = starts_as_history and [item] == history[index : index + 1]
                if not is_in_same_place:
                    kept.append(item)
        return kept
