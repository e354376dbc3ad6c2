"""Streamed text that a graph keeps somewhere other than in its conversation, as in `answer`."""

import re
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from itertools import islice
from typing import Any

from langchain_core.messages import AIMessage

from runwire.engine.record.log import Log
from runwire.engine.translation.revisions import Reviser
from runwire.engine.translation.tasks import Task
from runwire.engine.translation.writes import Writes
from runwire_protocol.marks import marks_of
from runwire_protocol.messages import Message
from runwire_protocol.values import to_json


class Written:
    """The values that a task has written, in which it may have kept a model's text."""

    def __init__(self, values: list[Any], state_before: Any) -> None:
        self._values, self._state_before = values, state_before

    def holds(self, text: str) -> bool:
        """Tell whether the task has written this text, alone or as part of a longer one.

        A task may write back values that it was given. Those hold a short text only by chance.
        """
        text = text.strip()
        return bool(text) and any(
            string.strip() == text or (_has(string, text) and string not in self._strings_before)
            for string in self._strings
        )

    @cached_property
    def _strings(self) -> list[str]:
        return list(_strings_in(to_json(self._values)))

    @cached_property
    def _strings_before(self) -> set[str]:
        return set(_strings_in(self._state_before))


class KeptTexts:
    def __init__(self, log: Log, reviser: Reviser) -> None:
        self._log, self._reviser = log, reviser

    def settle(
        self, unreturned: Collection[str], written: Written, shown: Mapping[str, Message]
    ) -> dict[str, str]:
        """A reply stays if its own task keeps its text, and then each task around that one.

        Give, by id, the texts of those that the task has dropped, but for a failed attempt's.
        """
        drafts, turn = self._log.record.drafts, self._log.record.turn
        standing = [
            self._reviser.content_of(key, shown)
            for key in unreturned
            if key in turn.kept_texts and drafts.by_id[key].kept
        ]
        dropped = {}
        for reply_id in unreturned:
            draft = drafts.by_id[reply_id]
            # A subgraph's task that ends with `Command.PARENT` leaves its replies to its caller.
            is_undecided = reply_id in self._reviser.model_replies and not (
                draft.kept or draft.saved
            )
            if not is_undecided and reply_id not in turn.kept_texts:
                continue
            content = self._reviser.content_of(reply_id, shown)
            # A later attempt may have said the same as one that failed.
            is_replaced = draft.is_discarded and content in standing
            if content and not content.calls and not is_replaced and written.holds(content.text):
                drafts.keep_outside_history(reply_id)
                turn.add_kept_text(reply_id)
            else:
                if content and not draft.is_discarded:
                    dropped[reply_id] = content.text.strip()
                drafts.discard(reply_id)
                turn.forget_kept_text(reply_id)
        return dropped

    def newest(self) -> list[str]:
        """Give the newest reply, if it is such text: a later node may make a message of it."""
        record, messages = self._log.record, self._log.view.messages
        return [
            reply_id
            for reply_id in islice(reversed(record.turn.kept_texts), 1)
            if reply_id in record.withheld.held_replies
            or (messages and messages[-1]["id"] == reply_id and not is_aside(messages[-1]))
        ]

    def give_way_to(self, messages: list[str], shown: Mapping[str, Message]) -> None:
        """Take the replies that a node has made. Kept text that is in one is to show only there."""
        for reply_id, text in self._texts(shown).items() if messages else ():
            if any(_has(message, text) for message in messages):
                self._log.record.drafts.take_back(reply_id)
                self._log.record.drafts.mark_unused(reply_id)
                self._log.record.turn.forget_kept_text(reply_id)

    def follow_rewrite(self, task: Task, writes: Writes, shown: Mapping[str, Message]) -> None:
        """A guardrail may write other text to the key. Another model's answer is no such text."""
        if task.parent or task.is_cached or task.has_children or task.replies:
            return
        for reply_id, text in self._texts(shown).items():
            for key, new in writes.texts.items():
                old = self._log.view.state.get(key)
                if isinstance(old, str) and old.strip() == text and new.strip() and text not in new:
                    self._reviser.keep_as(reply_id, AIMessage(new), shown)
                    self._reviser.model_replies.pop(reply_id, None)

    def _texts(self, shown: Mapping[str, Message]) -> dict[str, str]:
        """Give the turn's, by id, but for those of branches and tools."""
        return {
            reply_id: content.text.strip()
            for reply_id in self._log.record.turn.kept_texts
            if not (reply_id in shown and is_aside(shown[reply_id]))
            and (content := self._reviser.content_of(reply_id, shown))
            and content.text.strip()
        }


def forget_kept_asides(log: Log) -> None:
    """Once the root graph's step is over, no task has a say in the texts of branches and tools."""
    for reply_id in list(log.record.turn.kept_texts):
        if (shown := log.view.find(reply_id)) and is_aside(shown):
            log.record.turn.forget_kept_text(reply_id)


def is_aside(message: Message) -> bool:
    return bool(marks_of(message).get("aside"))


def _has(string: str, text: str) -> bool:
    """A grader's "no" is not in "know". Scripts that have no spaces have no such words."""
    return text in string and bool(re.search(rf"(?a)(?<!\w){re.escape(text)}(?!\w)", string))


def _strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings_in(item)
