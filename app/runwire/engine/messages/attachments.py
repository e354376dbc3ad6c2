"""Leaving out of a model's input the attachments that it cannot take, as AG-UI requires.

No list says what a model takes, and its error does not say which part it means. So a refused call
is made again with less, and only what it then succeeds without counts as refused.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple, Protocol

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from runwire.engine.messages import model_errors, providers
from runwire_protocol.files import file_name
from runwire_protocol.values import SAFE_CHARS, Json, digest

_MOST_COMBINED = 3
"""Each guess may cost a request, so only so many attachments, or kinds of them, are combined."""
_END_CHARS = 16 * 1024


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
        data = self.part["source"]["value"]
        if self.message_id is None or len(data) < SAFE_CHARS:
            return digest([model, self.message_id, self.part])
        # Each model call asks again. Within one message, this much tells a large file from another.
        ends = [data[:_END_CHARS], data[-_END_CHARS:]]
        return digest([model, self.message_id, self.kind, len(data), ends])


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
        note = f"[The attachment {file_name(part) or part['type']} was left out.]"
        content = list(changed[index].content)
        content[number] = {"type": "text", "text": note}
        changed[index] = changed[index].model_copy(update={"content": content})
    return changed


def without_unread(history: Sequence[BaseMessage]) -> list[BaseMessage]:
    return without(history, _unread(history, attachments_in(history)))


def _unread(messages: Sequence[BaseMessage], found: list[Attachment]) -> list[Attachment]:
    """Give those of the attachments that no reply follows."""
    replies = [index for index, message in enumerate(messages) if isinstance(message, AIMessage)]
    last_reply = max(replies, default=-1)
    return [one for one in found if one.place[0] > last_reply]


class Experience(Protocol):
    """What a thread has learnt of one model."""

    @property
    def was_failing(self) -> bool:
        """Its last call with attachments, before this pass, ended in an unexplained error."""

    def has_refused(self, attachment: Attachment) -> bool: ...

    def note_failing(self) -> None: ...

    def note_taken(self, left_out: list[Attachment], are_refused: bool) -> None: ...


class ShrinkingInput:
    """The input of one model call, less what the model is known or suspected to refuse."""

    def __init__(self, messages: Sequence[BaseMessage], experience: Experience) -> None:
        found = attachments_in(messages)
        self._offered = [one for one in found if not experience.has_refused(one)]
        self._whole = without(messages, [one for one in found if one not in self._offered])
        self._experience = experience
        self._guesses = _distinct(_guesses(self._offered, _unread(messages, self._offered)))
        self._last_resorts = _distinct(iter([self._offered[:1], self._offered]))
        self._suspected: list[Attachment] = []
        self._has_failed = self._is_refusal = False

    @property
    def messages(self) -> list[BaseMessage]:
        return without(self._whole, self._suspected)

    def try_again(self, error: Exception) -> bool:
        if not self._offered or not model_errors.is_unexplained(error):
            return False
        is_first, self._has_failed = not self._has_failed, True
        self._is_refusal = model_errors.may_refuse_input(error)
        if not self._is_refusal:
            return self._try_last_resort()
        if is_first and model_errors.status_of(error) is None:
            # A block with no form fails again at no cost, and a mishap like an empty answer passes.
            return True
        self._suspected = next(self._guesses, [])
        return bool(self._suspected)

    def _try_last_resort(self) -> bool:
        """Such an error may pass, so attachments are suspected only if it has come before."""
        self._experience.note_failing()
        self._suspected = next(self._last_resorts, []) if self._experience.was_failing else []
        return bool(self._suspected)

    def note_taken(self) -> None:
        if self._offered:
            self._experience.note_taken(self._suspected, self._is_refusal)


def _guesses(found: list[Attachment], newest: list[Attachment]) -> Iterator[list[Attachment]]:
    """Yield what to leave out, from the least and likeliest to all."""
    for scope in (newest, found):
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
