"""Leaving out of a model's input the attachments that it cannot take, as AG-UI requires.

No list says what a model takes, and its error does not say which part it means. So a refused call
is made again with less, and only what it then succeeds without counts as refused.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from runwire.engine.messages import model_errors, providers
from runwire_protocol.values import Json, digest

_MOST_COMBINED = 3
"""Each guess may cost a request, so only so many attachments, or kinds of them, are combined."""


class Attachment(NamedTuple):
    place: tuple[int, int]
    """The index of its message, and that of its block."""
    message_id: str | None
    part: Json

    @property
    def kind(self) -> tuple[str, str, str | None]:
        source = self.part["source"]
        return self.part["type"], source["type"], source.get("mimeType")

    def key(self, model: str) -> str:
        """Name it together with a model, since another model may take it."""
        return digest([model, self.message_id, self.part])


def attachments_in(messages: Sequence[BaseMessage]) -> list[Attachment]:
    """Give those of users' and tools' messages, newest first."""
    found = [
        Attachment((index, number), message.id, part)
        for index, message in enumerate(messages)
        if isinstance(message, HumanMessage | ToolMessage) and isinstance(message.content, list)
        for number, block in enumerate(message.content)
        if isinstance(block, dict) and block.get("type") != "text"
        for part in providers.media(HumanMessage([block]))
    ]
    return found[::-1]


def without(messages: Sequence[BaseMessage], left_out: Sequence[Attachment]) -> list[BaseMessage]:
    """Give the messages with a note in place of each of these attachments."""
    changed = list(messages)
    for (index, number), _, part in left_out:
        note = f"[The attachment {providers.file_name(part) or part['type']} was left out.]"
        content = list(changed[index].content)
        content[number] = {"type": "text", "text": note}
        changed[index] = changed[index].model_copy(update={"content": content})
    return changed


def without_unread(history: Sequence[BaseMessage], ids: Collection[str]) -> list[BaseMessage]:
    """Give the history without those attachments of these messages that no reply follows."""
    unread = _unread(history, attachments_in(history))
    return without(history, [one for one in unread if one.message_id in ids])


def _unread(messages: Sequence[BaseMessage], found: list[Attachment]) -> list[Attachment]:
    replies = [index for index, message in enumerate(messages) if isinstance(message, AIMessage)]
    last_reply = max(replies, default=-1)
    return [one for one in found if one.place[0] > last_reply]


class ShrinkingInput:
    """The input of one model call, less what the model is known or suspected to refuse."""

    def __init__(
        self,
        messages: Sequence[BaseMessage],
        known: list[Attachment],
        others: list[Attachment],
        on_refused: Callable[[list[Attachment]], None],
    ) -> None:
        self._whole, self._on_refused = without(messages, known), on_refused
        self._guesses = _distinct(_guesses(others, _unread(messages, others)))
        self._suspected: list[Attachment] = []

    @property
    def messages(self) -> list[BaseMessage]:
        return without(self._whole, self._suspected)

    def try_less(self, error: Exception) -> bool:
        self._suspected = next(self._guesses, []) if model_errors.may_refuse_input(error) else []
        return bool(self._suspected)

    def note_taken(self) -> None:
        if self._suspected:
            self._on_refused(self._suspected)


def _guesses(found: list[Attachment], unread: list[Attachment]) -> Iterator[list[Attachment]]:
    """Yield what to leave out, from the least and likeliest to all."""
    for scope in (unread, found):
        yield from _unions([[one] for one in scope])
        kinds = dict.fromkeys(one.kind for one in scope)
        yield from _unions([[one for one in scope if one.kind == kind] for kind in kinds])
        yield scope


def _unions(groups: list[list[Attachment]]) -> Iterator[list[Attachment]]:
    for size in range(1, _MOST_COMBINED):
        for chosen in combinations(groups[:_MOST_COMBINED], size):
            yield [one for group in chosen for one in group]


def _distinct(guesses: Iterator[list[Attachment]]) -> Iterator[list[Attachment]]:
    tried = {frozenset[tuple[int, int]]()}
    for guess in guesses:
        if (places := frozenset(one.place for one in guess)) not in tried:
            tried.add(places)
            yield guess
