"""Whether a question is still the one that a person approved.

A node that resumes runs again and puts its question again, perhaps with a price that has moved.
The approval holds only if the two differ by no more than what the approver edited.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

from runwire_protocol.interrupts.questions import DEADLINE_FIELDS
from runwire_protocol.patch import same
from runwire_protocol.values import Json


class Edit(NamedTuple):
    """A call's arguments, before and after an approver changed them."""

    before: Json
    after: Json


_Change: TypeAlias = tuple[Any, Any]
"""One value in an edit, before and after."""

_NUMBER = r"\d+(?:,\d{3})*(?:\.\d+)?"


def is_same(shown: Any, asked: Any, edits: Sequence[Edit], may_change: Collection[str]) -> bool:
    """Tell whether two questions differ only in the fields that may, and by the approver's edits.

    "Pay $89.00?" and "Pay $20.00?" are the same to one who changed 89 to 20. A total that follows
    from the edit is not, since nobody has seen it.
    """
    changes: list[_Change] = []
    for i, (before, _) in enumerate(edits):
        # An edit of an edit leads from the first arguments to the last.
        for _, after in edits[i:]:
            changes += _changes(before, after)
    return _follows(shown, asked, changes, {*may_change, *DEADLINE_FIELDS})


def _changes(before: Any, after: Any) -> Iterator[_Change]:
    """Yield each difference, and each pair of values that contains one."""
    if same(before, after):
        return
    yield before, after
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            yield from _changes(before.get(key), after.get(key))
    elif isinstance(before, list) and isinstance(after, list):
        for pair in zip(before, after, strict=False):
            yield from _changes(*pair)


def _follows(shown: Any, asked: Any, changes: Sequence[_Change], free: Collection[str]) -> bool:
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


def _text_follows(shown: str, asked: str, changes: Sequence[_Change]) -> bool:
    """Cut both texts at each number and each edited value, and compare them piece by piece."""
    changed_texts = {(str(before), str(after)) for before, after in changes}
    # A text may spell a number in its own way, as "$1,000.00", and puts any sign outside the piece.
    changed_numbers = {(abs(a), abs(b)) for a, b in changes if {type(a), type(b)} <= {int, float}}
    words = {str(one) for change in changes for one in change if type(one) not in (int, float)}
    longest_first = sorted(words - {""}, key=len, reverse=True)
    whole_words = [rf"(?<!\w){re.escape(word)}(?!\w)" for word in longest_first]
    cut = re.compile(f"({'|'.join([*whole_words, _NUMBER])})")
    old, new = cut.split(shown), cut.split(asked)
    return len(old) == len(new) and all(
        a == b or (a, b) in changed_texts or (_number_in(a), _number_in(b)) in changed_numbers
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
