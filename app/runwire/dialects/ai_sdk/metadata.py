"""An answer's `metadata`, and why it ended."""

from collections import Counter
from collections.abc import Iterable, Sequence

from runwire_protocol.marks import marks_of
from runwire_protocol.messages import Message, text_in_content, unanswered
from runwire_protocol.values import Json
from runwire_protocol.view import View

_CUTS = {"length": "length", "content_filter": "content-filter", "refusal": "content-filter"}


def metadata_of(usage: Iterable[Json], newest: View | None, is_stale: bool = False) -> Json:
    """`newest` is the thread, if the answer is its last.

    The client merges metadata key by key, so a key that can lapse within an answer is always there.
    """
    metadata: Json = {"stale": is_stale, "interrupts": newest.interrupts if newest else []}
    tokens = Counter[str]()
    for entry in usage:
        tokens.update({kind: count for kind, count in entry.items() if isinstance(count, int)})
    if tokens:
        metadata["usage"] = dict(tokens)
    if newest and newest.error:
        metadata["error"] = newest.error
    if newest and newest.waiting:
        metadata["waiting"] = [
            {"id": one["id"], "text": text_in_content(one["content"])} for one in newest.waiting
        ]
    return metadata


def was_stopped(view: View) -> bool:
    ending = view.ending
    if ending is None or ending["type"] != "RUN_FINISHED":
        return False
    return "outcome" in ending and ending["outcome"]["type"] == "cancelled"


def finish_reason(turn: Sequence[Message], newest: View | None) -> str:
    if newest and newest.error:
        return "error"
    if newest and was_stopped(newest):
        return "other"
    if unanswered(turn) or (newest and newest.interrupts):
        return "tool-calls"
    cut = marks_of(turn[-1]).get("cut") if turn else None
    return _CUTS.get(cut, "error") if cut else "stop"
