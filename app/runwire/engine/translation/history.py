"""Watching each graph's conversation from step to step, for changes that no task returns.

A graph may remove a message, or change a reply or the list itself in place.
"""

from collections import Counter
from dataclasses import dataclass, field
from itertools import filterfalse
from operator import is_
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from runwire.engine.messages import convert
from runwire.engine.translation.removals import replies_taken_back
from runwire.engine.translation.replies import ReplyContext
from runwire.engine.translation.reply_texts import ReplyTexts
from runwire.engine.translation.revisions import Reviser


@dataclass
class LastStep:
    """One graph's conversation, as its last step left it."""

    live: list[Any] = field(default_factory=list)
    """The very list that its nodes are given."""
    items: list[Any] = field(default_factory=list)
    """A copy of that. With no reducer, it may have plain dicts."""
    messages: list[BaseMessage] = field(default_factory=list)
    """The same, with only real messages, and none that is silenced."""
    by_id: dict[str | None, BaseMessage] = field(default_factory=dict)
    reply_texts: ReplyTexts = field(default_factory=ReplyTexts)
    plain_turn: list[BaseMessage] = field(default_factory=list)
    """The turn as it read then, if it ends with a plain dict or a pair, which has no id."""
    has_removals: bool = False
    """A task of the step under way has removed messages."""
    starts_afresh: bool = False
    """Such a task has also left a summary, or has replaced it all."""

    def is_start_of(self, items: list[Any]) -> bool:
        """Tell whether a history has only added to this one, which is all messages with ids."""
        count = len(self.items)
        return len(self.by_id) == count <= len(items) and all(map(is_, self.items, items))

    def take_appended(self) -> list[Any]:
        """Give what a node has appended to the list itself, once."""
        appended = self.live[len(self.items) :]
        self.items += appended
        return appended

    def without_old_items(self, write: Any) -> Any:
        """A node may return its history along with what is new.

        An old message is known by its id, so it can stay. An item with no id is dropped if it is
        the very object that the history has, or equal to the one in the same place.
        """
        history = self.items
        if not isinstance(write, list) or not history or not write:
            return write
        if all(isinstance(item, BaseMessage) and item.id for item in write):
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
            if isinstance(item, BaseMessage) and item.id:
                kept.append(item)
            elif not is_same_object:
                is_in_same_place = starts_as_history and [item] == history[index : index + 1]
                if not is_in_same_place:
                    kept.append(item)
        return kept


class History:
    """The root graph and each subgraph have their own messages, so all here is by namespace."""

    def __init__(self, context: ReplyContext, reviser: Reviser) -> None:
        self._log, self._ids, self._reviser = context.log, context.ids, reviser
        self.silenced_ids: set[str | None] = set()
        """What tasks returned with emission off. It shows if their caller goes on to return it."""
        self._last_steps: dict[str, LastStep] = {}

    def of(self, namespace: str) -> LastStep:
        return self._last_steps.get(namespace) or LastStep()

    def step_ended(self, namespace: str, items: list[Any]) -> None:
        """Take a graph's messages after a step."""
        drafts, shown_as = self._log.record.drafts, self._ids.shown_as
        old = self.of(namespace)
        start = old if old.is_start_of(items) else LastStep()
        real = [item for item in items[len(start.items) :] if isinstance(item, BaseMessage)]
        added = list(filterfalse(self._is_silenced, map(convert.in_usual_role, real)))
        messages, by_id = start.messages + added, start.by_id | {m.id: m for m in added if m.id}
        if self._ids.without_graph_id and namespace in self._last_steps:
            self._link_new_ids([message for message in added if message.id not in old.by_id])
        unknown = [start.by_id[key] for key in filterfalse(shown_as.__contains__, start.by_id)]
        for message in unknown + added:
            if not namespace or message.id not in drafts.awaiting_caller:
                self._ids.note_in_history(message)
        if namespace:  # A subgraph that is tried again may go on from its finished steps.
            for graph_id in by_id:
                drafts.keep(shown_as.get(graph_id, ""))
        # A reducer may also give messages new ids, which removes none of them.
        if old.has_removals or len(old.live) < len(old.items):
            is_by_model = self._reviser.is_by_model
            for reply in replies_taken_back(old.messages, messages, old.starts_afresh, is_by_model):
                drafts.take_back(shown_as[reply.id])
        if old.plain_turn:
            self._follow_plain_reply(old, items)
        is_plain = bool(items) and not isinstance(items[-1], BaseMessage)
        start.reply_texts.take_changed()
        start.reply_texts.add(added)
        self._last_steps[namespace] = LastStep(
            items,
            list(items),
            messages,
            by_id,
            start.reply_texts,
            _turn_in(items) if is_plain else [],
        )

    def _link_new_ids(self, messages: list[BaseMessage]) -> None:
        """A reply that has got its id only from the reducer is known by what it says.

        That id may be the same as in an attempt that failed.
        """
        drafts, shown_as = self._log.record.drafts, self._ids.shown_as
        for message in reversed(messages):
            is_unknown = message.id not in shown_as or drafts.is_discarded(shown_as[message.id])
            if message.id and is_unknown and isinstance(message, AIMessage):
                shown = self._reviser.shown_by_id()
                unlinked = {key: shown[key] for key in shown if key in self._ids.without_graph_id}
                if reply_id := self._reviser.newest_copy_of(message, unlinked):
                    self._ids.link(message.id, reply_id)

    def _follow_plain_reply(self, old: LastStep, items: list[Any]) -> None:
        """Such a reply is known only by its text. A step may have changed or removed it."""
        question, reply, turn = old.plain_turn[0], old.plain_turn[-1], _turn_in(items)
        text = convert.text_in(reply).strip()
        if not isinstance(reply, AIMessage) or turn[:1] != [question]:
            return
        if any(text in convert.text_in(message) for message in turn[1:]):
            return
        shown = self._reviser.shown_by_id()
        if reply_id := self._reviser.newest_copy_of(reply, shown):
            if items[-1] is old.items[-1]:
                self._reviser.keep_as(reply_id, turn[-1], shown)
            else:
                self._log.record.drafts.take_back(reply_id)

    def _is_silenced(self, message: BaseMessage) -> bool:
        return message.id in self.silenced_ids and message.id not in self._ids.shown_as

    def follow_changes_in_place(self, namespace: str, has_called_model: bool) -> None:
        """A node may redact a reply's object and return nothing.

        If it only adds text, or has also called a model, it is taken to be shaping a prompt.
        """
        for reply, old in self.of(namespace).reply_texts.take_changed():
            if not has_called_model and old.strip() not in convert.text_in(reply):
                shown_id = self._ids.shown_as[reply.id]
                self._reviser.keep_as(shown_id, reply, self._reviser.shown_by_id())


def _turn_in(items: list[Any]) -> list[BaseMessage]:
    """Give the newest user's message and what follows it, with no work for earlier turns."""
    turn: list[BaseMessage] = []
    for item in reversed(items):
        turn[:0] = convert.messages_in([item])
        if turn and isinstance(turn[0], HumanMessage):
            return turn
    return []
