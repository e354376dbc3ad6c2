"""Lists that must go out in one frame, however large their items are.

Invariant: an item that loses anything is marked `truncated`, and a call's arguments are either
whole or absent, so that nobody approves a part of them for the whole.
"""

from collections.abc import Callable, Sequence
from itertools import accumulate

from runwire_protocol.messages import marks, marks_of, text_of
from runwire_protocol.values import MAX_VALUE_BYTES, Json, encode

TOO_LARGE = "This request is too large to show in full. Read it in the approval inbox first."
_LABEL_CHARS = 256
_PREVIEW_CHARS = 1000


def fit_interrupts(interrupts: Sequence[Json], limit: int = MAX_VALUE_BYTES) -> list[Json]:
    """Give the interrupts as a run's last event shows them."""
    return _fit(interrupts, limit, _outline)


def fit_waiting(messages: Sequence[Json]) -> list[Json]:
    """Give waiting messages as clients see them. Of very many, only the first are shown."""
    shown = _fit(messages, MAX_VALUE_BYTES, _preview)
    sizes = accumulate(len(encode(message)) + 1 for message in shown)
    return shown[: sum(size <= MAX_VALUE_BYTES for size in sizes)]


def _fit(items: Sequence[Json], limit: int, shrink: Callable[[Json, int], Json]) -> list[Json]:
    """If the items pass the limit, shrink those that take more than an equal share of it."""
    sizes = [len(encode(item)) + 1 for item in items]
    if sum(sizes) <= limit:
        return list(items)
    room = limit // len(items)
    pairs = zip(items, sizes, strict=True)
    return [item if size <= room else shrink(item, room) for item, size in pairs]


def _preview(message: Json, room: int) -> Json:
    text = text_of(message)[: min(_PREVIEW_CHARS, room // 8)]
    return message | {"content": f"{text}…", "metadata": marks(truncated=True)}


def _outline(interrupt: Json, room: int) -> Json:
    large = ("args", "answers", "previous")
    ours = {key: value for key, value in marks_of(interrupt).items() if key not in large}
    ours["truncated"] = True
    outline = {
        "id": interrupt["id"],
        "reason": interrupt["reason"][:_LABEL_CHARS],
        "message": TOO_LARGE,
        "metadata": {"langgraph": {"raw": TOO_LARGE}, "runwire": ours},
    }
    for source, target, key in (
        (interrupt, outline, "subagentRunId"),
        (interrupt, outline, "toolCallId"),
        (interrupt, outline, "responseSchema"),
        *((marks_of(interrupt), ours, name) for name in large),
    ):
        if key in source and len(encode(outline)) + len(encode({key: source[key]})) < room:
            target[key] = source[key]
    return outline
