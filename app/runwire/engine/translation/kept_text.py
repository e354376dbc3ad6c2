"""Whether a task has kept a model's text somewhere other than in the conversation."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from runwire_protocol.values import to_json


class KeptText:
    def __init__(self, written: list[Any], state_before: Any) -> None:
        self._written, self._state_before = written, state_before

    def holds(self, text: str) -> bool:
        """Tell whether the task has written this text, alone or as part of a longer one.

        A task may write back values that it was given. Those hold a short text only by chance.
        """
        text = text.strip()
        return bool(text) and any(
            string.strip() == text or (text in string and string not in self._strings_before)
            for string in self._strings
        )

    @cached_property
    def _strings(self) -> list[str]:
        return list(_strings_in(to_json(self._written)))

    @cached_property
    def _strings_before(self) -> set[str]:
        return set(_strings_in(self._state_before))


def _strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings_in(item)
