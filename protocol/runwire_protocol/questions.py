"""A graph's question: how it reads, and whether it is still the one that a person approved."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any, TypeAlias

from runwire_protocol.patch import same
from runwire_protocol.values import Json, encode

Edit: TypeAlias = tuple[Json, Json]
"""A call's arguments, before and after an approver changed them."""

# These say how to ask, and are no part of what is asked.
_SETTINGS = {"reason", "approvers", "responseSchema", "response_schema", "toolCallId"}
_SETTINGS |= {"tool_call_id", "expiresInSeconds", "expires_in_seconds"}
_SUMMARY_CHARS = 4000
_NUMBER = re.compile(r"\d+(?:,\d{3})*(?:\.\d+)?")
_BLANK = "\0"


def summary(question: Any) -> str | None:
    """Give a question as text. One that has no `message` of its own shows every field."""
    if isinstance(question, str) or question is None:
        return question
    if not isinstance(question, dict):
        lines = [_text(question)]
    elif isinstance(question.get("message"), str):
        return str(question["message"])
    else:
        fields = {key: value for key, value in question.items() if key not in _SETTINGS}
        lines = [_text(fields.pop("question"))] if "question" in fields else []
        lines += [f"{key}: {_text(value)}" for key, value in fields.items()]
    text = "\n".join(lines)
    return (text if len(text) <= _SUMMARY_CHARS else f"{text[:_SUMMARY_CHARS]}…") or None


def _text(value: Any) -> str:
    return value if isinstance(value, str) else encode(value).decode()


def is_same(shown: Any, asked: Any, edits: Sequence[Edit], may_change: Collection[str]) -> bool:
    """Tell whether two questions differ only in the fields that may, and by the approver's edits.

    "Pay $89.00?" and "Pay $20.00?" are the same to one who changed 89 to 20. A total that follows
    from the edit is not, since nobody has seen it.
    """
    edited = [value for before, after in edits for value in _differing(before, after)]
    return same(_blanked(shown, edited, may_change), _blanked(asked, edited, may_change))


def _differing(before: Any, after: Any) -> Iterator[Any]:
    """Yield both sides of each difference, and of each value that holds one, outermost first."""
    if same(before, after):
        return
    yield from (before, after)
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            yield from _differing(before.get(key), after.get(key))
    elif isinstance(before, list) and isinstance(after, list):
        for pair in zip(before, after, strict=False):
            yield from _differing(*pair)


def _blanked(value: Any, edited: Sequence[Any], fields: Collection[str]) -> Any:
    if any(same(value, other) for other in edited):
        return _BLANK
    if isinstance(value, dict):
        return {k: _blanked(v, edited, fields) for k, v in value.items() if k not in fields}
    if isinstance(value, list):
        return [_blanked(item, edited, fields) for item in value]
    return _blanked_text(value, edited) if isinstance(value, str) and edited else value


def _blanked_text(text: str, edited: Sequence[Any]) -> str:
    numbers = {abs(value) for value in edited if type(value) in (int, float)}
    spellings = {str(value) for value in edited if type(value) not in (int, float) and value != ""}
    for spelling in sorted(spellings, key=len, reverse=True):
        text = re.sub(rf"(?<!\w){re.escape(spelling)}(?!\w)", _BLANK, text)

    def blank(number: re.Match[str]) -> str:
        return _BLANK if float(number[0].replace(",", "")) in numbers else number[0]

    return _NUMBER.sub(blank, text)


def with_edit(value: Any, edit: Edit, texts: dict[str, str]) -> Any:
    """Give a question with the new arguments in place of the old, and those `texts` replaced."""
    before, after = edit
    if isinstance(value, dict):
        if same(value, before):
            return after
        stale = {key for key in value.keys() & before.keys() if same(value[key], before[key])}
        return {
            key: after.get(key) if key in stale else with_edit(item, edit, texts)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [with_edit(item, edit, texts) for item in value]
    return texts.get(value, value) if isinstance(value, str) else value
