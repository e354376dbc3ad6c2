"""Merging a client's state three ways: what it was sent, what it posts, and what stands now.

Invariant: a change that either side made holds, unless the other changed the same field. Then the
posted value wins, an edit wins over a removal, and what gave way is in a `Conflict`.
"""

from collections.abc import Iterable, Iterator
from typing import Any, Final, NotRequired, TypeAlias, TypedDict

from runwire_protocol.pairing import id_of, pair, pair_by
from runwire_protocol.patch import pointer, same
from runwire_protocol.values import Json, digest

Conflict: TypeAlias = Json
"""`{path, kept, lost}`. It has no `lost` if what gave way is a removal."""


class StateEdit(TypedDict):
    """A change to some keys of a graph's state."""

    state: Json
    """Those keys, with the values that the client wants."""
    base: NotRequired[Json]
    """What the client held for them before. With none, its values replace those that stand."""
    base_if_stale: NotRequired[Json]
    """What it held if it had missed the thread's last change, which cannot be known."""
    removed: NotRequired[list[str]]
    again: NotRequired[bool]
    """It was made before, and is repeated since the graph has gone back to an earlier step."""


_ABSENT: Final = object()


def merge(base: Json, posted: Json, current: Json) -> tuple[Json, list[Conflict]]:
    """Give the keys that change, with their new values. A key that is not posted is untouched."""
    conflicts: list[Conflict] = []
    changes = {}
    for key, value in posted.items():
        standing = current.get(key, _ABSENT)
        merged = _merge(base.get(key, _ABSENT), value, standing, pointer("", key), conflicts)
        if merged is not _ABSENT and not same(merged, standing):
            changes[key] = merged
    return changes, conflicts


def count_edits(version: Json, posted: Json) -> int:
    """Count the fields and items that a client must have changed, if it was sent that version."""
    return sum(_distance(version.get(key, _ABSENT), value) for key, value in posted.items())


def _distance(old: Any, new: Any) -> int:
    if isinstance(old, dict) and isinstance(new, dict):
        return sum(_distance(old.get(key, _ABSENT), new.get(key, _ABSENT)) for key in old | new)
    if isinstance(old, list) and isinstance(new, list):
        pairs = pair(old, new)
        unpaired = len(old) + len(new) - 2 * len(pairs)
        return unpaired + sum(_distance(old[i], new[j]) for j, i in pairs.items())
    if old is _ABSENT and isinstance(new, dict | list):
        return 1 + len(new)
    return 0 if same(old, new) else 1


def _merge(base: Any, posted: Any, current: Any, path: str, conflicts: list[Conflict]) -> Any:
    if same(posted, base) or same(posted, current):
        return current
    if same(current, base):
        return posted
    if isinstance(posted, dict) and isinstance(current, dict):
        old = base if isinstance(base, dict) else {}
        merged = {
            key: _merge(*_sides(key, old, posted, current), pointer(path, key), conflicts)
            for key in current | posted
        }
        return {key: value for key, value in merged.items() if value is not _ABSENT}
    if isinstance(posted, list) and isinstance(current, list):
        old_items = base if isinstance(base, list) else []
        return _merge_lists(old_items, posted, current, path, conflicts)
    kept, lost = (current, posted) if posted is _ABSENT else (posted, current)
    conflict = {"path": path, "kept": kept}
    if lost is not _ABSENT:
        conflict["lost"] = lost
    conflicts.append(conflict)
    return kept


def _sides(
    key: Any, base: dict[Any, Any], posted: dict[Any, Any], current: dict[Any, Any]
) -> tuple[Any, Any, Any]:
    return base.get(key, _ABSENT), posted.get(key, _ABSENT), current.get(key, _ABSENT)


def _merge_lists(
    base: list[Any], posted: list[Any], current: list[Any], path: str, conflicts: list[Conflict]
) -> list[Any]:
    old = dict(enumerate(base))
    standing, wanted = _numbered(base, current, posted)
    # The side that has moved items about decides their order.
    known = [number for number in wanted if number in old]
    has_moved = known != sorted(known)
    order = _interleaved(wanted, standing) if has_moved else _interleaved(standing, wanted)
    merged: list[Any] = []
    for number in order:
        item = _merge(*_sides(number, old, wanted, standing), pointer(path, len(merged)), conflicts)
        if item is not _ABSENT:
            merged.append(item)
    return merged


def _numbered(
    base: list[Any], current: list[Any], posted: list[Any]
) -> tuple[dict[int, Any], dict[int, Any]]:
    """Number both sides' items so that one item has one number: its index in `base`, if any."""
    in_current, in_posted = pair(base, current), pair(base, posted)
    added_now = [index for index in range(len(current)) if index not in in_current]
    added_posted = [index for index in range(len(posted)) if index not in in_posted]
    in_current |= {index: len(base) + index for index in added_now}
    in_posted |= {index: len(base) + len(current) + index for index in added_posted}
    # What both sides have added is one item.
    twins: dict[int, int] = {}
    additions = [current[i] for i in added_now], [posted[i] for i in added_posted]
    for key in (id_of, digest):
        pair_by(key, *additions, twins)
    in_posted |= {added_posted[j]: in_current[added_now[i]] for j, i in twins.items()}
    return (
        {in_current[index]: item for index, item in enumerate(current)},
        {in_posted[index]: item for index, item in enumerate(posted)},
    )


def _interleaved(leading: Iterable[int], other: Iterable[int]) -> Iterator[int]:
    """Keep the leading order. The other's own items go ahead of the next one that both have."""
    first = list(leading)
    shared = set(first)
    waiting: list[int] = []
    ahead_of: dict[int, list[int]] = {}
    for number in other:
        if number in shared:
            ahead_of[number], waiting = waiting, []
        else:
            waiting.append(number)
    for number in first:
        yield from ahead_of.get(number, ())
        yield number
    yield from waiting


def differing_keys(posted: Json, other: Json) -> set[str]:
    """Give the posted keys that the other state lacks, or holds with another value."""
    return {key for key, value in posted.items() if key not in other or not same(value, other[key])}
