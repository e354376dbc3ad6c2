"""Noticing that a node has changed the text of a reply in place."""

import copy
from collections.abc import Iterable
from itertools import compress, count
from operator import attrgetter, ne
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from runwire.engine.messages.convert import text_in

_content = attrgetter("content")


class ReplyTexts:
    """Those of a history's last turn. Comparing contents costs far less than reading their text."""

    def __init__(self) -> None:
        self._replies: list[AIMessage] = []
        self._contents: list[Any] = []
        self._texts: list[str] = []
        self._is_in_turn = False

    def add(self, messages: Iterable[BaseMessage]) -> None:
        """Take the history's next messages."""
        replies: list[AIMessage] = []
        for message in messages:
            if isinstance(message, HumanMessage):
                self._replies, self._contents, self._texts, replies = [], [], [], []
                self._is_in_turn = True
            elif self._is_in_turn and message.id and isinstance(message, AIMessage):
                replies.append(message)
        self._replies += replies
        self._contents += [copy.deepcopy(reply.content) for reply in replies]
        self._texts += map(text_in, replies)

    def take_changed(self) -> list[tuple[AIMessage, str]]:
        """Give each reply whose text has changed since the last look, with the text that it had."""
        changed = []
        for index in [*compress(count(), map(ne, map(_content, self._replies), self._contents))]:
            reply, old = self._replies[index], self._texts[index]
            self._contents[index], self._texts[index] = copy.deepcopy(reply.content), text_in(reply)
            if self._texts[index] != old:
                changed.append((reply, old))
        return changed
