"""Lists that must go out in one frame, however large their items are.

Invariant: an item that loses anything is marked `truncated`, and a call's arguments are either
whole or absent, so that nobody approves a part of them for the whole.
"""

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Final, Literal, TypeVar

from runwire_protocol.interrupts.body import InterruptBody, marks_in, metadata_for
from runwire_protocol.marks import marks
from runwire_protocol.messages import text_in_content
from runwire_protocol.values import MAX_VALUE_BYTES, encode
from runwire_protocol.waiting import WaitingMessage

TOO_LARGE = "This request is too large to show in full. Read it in the approval inbox first."
_LABEL_CHARS = 256
_PREVIEW_CHARS = 1000
_OPTIONAL_FIELDS: Final = ("subagentRunId", "toolCallId", "responseSchema")
_LARGE_MARKS: tuple[Literal["args", "answers", "previous"], ...] = ("args", "answers", "previous")

_Item = TypeVar("_Item")


def fit_interrupts(
    interrupts: Sequence[InterruptBody], limit: int = MAX_VALUE_BYTES
) -> list[InterruptBody]:
    """Give the interrupts as a run's last event shows them."""
    return _fit(interrupts, limit, _outline)


def fit_waiting(messages: Sequence[WaitingMessage]) -> list[WaitingMessage]:
    """Give waiting messages as clients see them. Of very many, only the first are shown."""
    shown = _fit(messages, MAX_VALUE_BYTES, preview)
    return shown[: count_fitting(shown)]


def count_fitting(items: Sequence[object]) -> int:
    """Count how many of a list's first items fit one frame."""
    totals = accumulate(len(encode(item)) + 1 for item in items)
    return sum(total <= MAX_VALUE_BYTES for total in totals)


def _fit(items: Sequence[_Item], limit: int, shrink: Callable[[_Item, int], _Item]) -> list[_Item]:
    """If the items pass the limit, shrink those that take more than an equal share of it."""
    sizes = [len(encode(item)) + 1 for item in items]
    if sum(sizes) <= limit:
        return list(items)
    room = limit // len(items)
    pairs = zip(items, sizes, strict=True)
    return [item if size <= room else shrink(item, room) for item, size in pairs]


def preview(message: WaitingMessage, room: int) -> WaitingMessage:
    text = text_in_content(message["content"])[: min(_PREVIEW_CHARS, room // 8)]
    return {**message, "content": f"{text}…", "metadata": dict(marks(truncated=True))}


def _outline(interrupt: InterruptBody, room: int) -> InterruptBody:
    """Leave out the question, and put back each other large part for which there is room."""
    all_marks = marks_in(interrupt)
    kept_marks = all_marks.copy()
    for mark in _LARGE_MARKS:
        kept_marks.pop(mark, None)
    kept_marks["truncated"] = True
    outline: InterruptBody = {
        "id": interrupt["id"],
        "reason": interrupt["reason"][:_LABEL_CHARS],
        "message": TOO_LARGE,
        "metadata": metadata_for(TOO_LARGE, kept_marks),
    }

    def has_room(key: str, value: object) -> bool:
        return len(encode(outline)) + len(encode({key: value})) < room

    for field in _OPTIONAL_FIELDS:
        if field in interrupt and has_room(field, interrupt[field]):
            outline[field] = interrupt[field]
    for mark in _LARGE_MARKS:
        if mark in all_marks and has_room(mark, all_marks[mark]):
            kept_marks[mark] = all_marks[mark]
    return outline
