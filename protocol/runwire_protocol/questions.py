"""A graph's question: how it reads, and whether it is still the one that a person approved."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any, Literal, TypeAlias

from runwire_protocol.patch import same
from runwire_protocol.values import Json, encode

Edit: TypeAlias = tuple[Json, Json]
"""A call's arguments, before and after an approver changed them."""
Change: TypeAlias = tuple[Any, Any]
"""One value in them, before and after."""
Outcome: TypeAlias = Literal[
    "delivered",
    "call_skipped",
    "turn_ended",
    "question_changed",
    "refused",
    "not_asked",
    "edited",
    "unknown",
]
"""What came of a question and its answer."""

_DEADLINES = {"expiresInSeconds", "expires_in_seconds"}
# These say how to ask, and a summary leaves them out.
_SETTINGS = {"reason", "approvers", "responseSchema", "response_schema", "toolCallId"}
_SETTINGS |= {"tool_call_id", *_DEADLINES}
_MAX_APPROVERS = 1000
_SUMMARY_CHARS = 4000
_NUMBER = r"\d+(?:,\d{3})*(?:\.\d+)?"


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


def approvers_for(question: Any, least: int = 1) -> int:
    """Give how many people must approve. A question may ask for more than `least`, not fewer."""
    asked: Any = question.get("approvers") if isinstance(question, dict) else None
    wanted = int(asked) if type(asked) in (int, float) else 1
    return min(max(least, wanted, 1), _MAX_APPROVERS)


def is_same(shown: Any, asked: Any, edits: Sequence[Edit], may_change: Collection[str]) -> bool:
    """Tell whether two questions differ only in the fields that may, and by the approver's edits.

    "Pay $89.00?" and "Pay $20.00?" are the same to one who changed 89 to 20. A total that follows
    from the edit is not, since nobody has seen it.
    """
    # An edit of an edit leads from the first arguments to the last.
    spans = [(before, after) for i, (before, _) in enumerate(edits) for _, after in edits[i:]]
    changes = [change for span in spans for change in _changes(*span)]
    return _follows(shown, asked, changes, {*may_change, *_DEADLINES})


def _changes(before: Any, after: Any) -> Iterator[Change]:
    """Yield each difference, and each pair of values that holds one."""
    if same(before, after):
        return
    yield before, after
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            yield from _changes(before.get(key), after.get(key))
    elif isinstance(before, list) and isinstance(after, list):
        for pair in zip(before, after, strict=False):
            yield from _changes(*pair)


def _follows(shown: Any, asked: Any, changes: Sequence[Change], free: Collection[str]) -> bool:
    """A value may only go the way that an edit went: 89 may become 20, but 20 may not become 89."""
    if same(shown, asked) or any(same([shown, asked], list(change)) for change in changes):
        return True
    if isinstance(shown, dict) and isinstance(asked, dict):
        return all(
            key in shown and key in asked and _follows(shown[key], asked[key], changes, free)
            for key in shown | asked
            if key not in free
        )
    if isinstance(shown, list) and isinstance(asked, list) and len(shown) == len(asked):
        return all(_follows(*pair, changes, free) for pair in zip(shown, asked, strict=True))
    if isinstance(shown, str) and isinstance(asked, str) and changes:
        return _text_follows(shown, asked, changes)
    return False


def _text_follows(shown: str, asked: str, changes: Sequence[Change]) -> bool:
    """Cut both texts at each number and each edited value, and compare them piece by piece."""
    spelt = {(str(before), str(after)) for before, after in changes}
    sizes = {(abs(a), abs(b)) for a, b in changes if {type(a), type(b)} <= {int, float}}
    words = {str(one) for change in changes for one in change if type(one) not in (int, float)}
    longest_first = sorted(words - {""}, key=len, reverse=True)
    choices = [*(rf"(?<!\w){re.escape(word)}(?!\w)" for word in longest_first), _NUMBER]
    old, new = (re.split(f"({'|'.join(choices)})", text) for text in (shown, asked))
    return len(old) == len(new) and all(
        a == b or (a, b) in spelt or (_number_in(a), _number_in(b)) in sizes
        for a, b in zip(old, new, strict=True)
    )


def _number_in(piece: str) -> float | None:
    return float(piece.replace(",", "")) if re.fullmatch(_NUMBER, piece) else None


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
