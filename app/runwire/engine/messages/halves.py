"""Joining the two halves of an emoji, which a provider may send in two chunks."""

from typing import Any, TypeVar

from langchain_core.messages import AIMessage

from runwire_protocol.values import clean

_Reply = TypeVar("_Reply", bound=AIMessage)
_WRITTEN = ("content", "tool_calls", "invalid_tool_calls", "tool_call_chunks", "additional_kwargs")


class Joiner:
    """Cleans streamed text, keeping a first half back until the next piece."""

    _first_half = ""

    def add(self, piece: str) -> str:
        text, self._first_half = self._first_half + piece, ""
        if "\ud800" <= text[-1:] <= "\udbff":
            text, self._first_half = text[:-1], text[-1]
        return clean(text)

    def end(self) -> str:
        rest, self._first_half = self._first_half, ""
        return clean(rest)


def joined(reply: _Reply) -> _Reply:
    """Python leaves the halves apart in a sum of chunks, and no request could then carry it."""
    written = {name: value for name, value in reply if name in _WRITTEN}
    cleaned = _cleaned(written)
    return reply if cleaned == written else reply.model_copy(update=cleaned)


def _cleaned(value: Any) -> Any:
    if type(value) is dict:
        return {_cleaned(key): _cleaned(item) for key, item in value.items()}
    if type(value) is list:
        return [_cleaned(item) for item in value]
    return clean(value) if type(value) is str else value
