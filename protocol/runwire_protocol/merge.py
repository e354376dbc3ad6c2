"""Merging a client's state three ways: what it was sent, what it posts, and what stands now.

Invariant: a change that either side made holds, unless the other changed the same field. Then the
posted value wins, an edit wins over a removal, and what gave way is in a `Conflict`.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any, Final, TypeAlias

from runwire_protocol.patch import pointer, same
from runwire_protocol.values import Json, digest

Conflict: TypeAlias = Json
"""`{path, kept, lost}`. It has no `lost` if what gave way is a removal."""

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
        pairs = _pair(old, new)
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
    conflicts.append({"path": path, "kept": kept} | ({} if lost is _ABSENT else {"lost": lost}))
    return kept


def _sides(
    key: Any, base: dict[Any, Any], posted: dict[Any, Any], current: dict[Any, Any]
) -> tuple[Any, Any, Any]:
    return base.get(key, _ABSENT), posted.get(key, _ABSENT), current.get(key, _ABSENT)


def _merge_lists(
    base: list[Any], posted: list[Any], current: list[Any], path: str, conflicts: list[Conflict]
) -> list[Any]:
    old = dict(enumerate(base))
    theirs, ours = _named(base, current, posted)
    # The side that has moved items about decides their order.
    known = [name for name in ours if name in old]
    order = _interleaved(ours, theirs) if known != sorted(known) else _interleaved(theirs, ours)
    merged: list[Any] = []
    for name in order:
        item = _merge(*_sides(name, old, ours, theirs), pointer(path, len(merged)), conflicts)
        if item is not _ABSENT:
            merged.append(item)
    return merged


def _named(
    base: list[Any], current: list[Any], posted: list[Any]
) -> tuple[dict[int, Any], dict[int, Any]]:
    """Number both sides' items so that one item has one number: its index in `base`, if any."""
    in_current, in_posted = _pair(base, current), _pair(base, posted)
    added_now = [index for index in range(len(current)) if index not in in_current]
    added_posted = [index for index in range(len(posted)) if index not in in_posted]
    in_current |= {index: len(base) + index for index in added_now}
    in_posted |= {index: len(base) + len(current) + index for index in added_posted}
    # What both sides have added is one item.
    twins: dict[int, int] = {}
    additions = [current[i] for i in added_now], [posted[i] for i in added_posted]
    for key in (_id, digest):
        _pair_by(key, *additions, twins)
    in_posted |= {added_posted[j]: in_current[added_now[i]] for j, i in twins.items()}
    return (
        {in_current[index]: item for index, item in enumerate(current)},
        {in_posted[index]: item for index, item in enumerate(posted)},
    )


def _interleaved(leading: Iterable[int], other: Iterable[int]) -> Iterator[int]:
    """Keep the leading order. The other's own items go ahead of the next one that both have."""
    first = list(leading)
    shared, waiting, ahead_of = set(first), list[int](), dict[int, list[int]]()
    for name in other:
        if name in shared:
            ahead_of[name], waiting = waiting, []
        else:
            waiting.append(name)
    for name in first:
        yield from ahead_of.get(name, ())
        yield name
    yield from waiting


def _pair(old: Sequence[Any], new: Sequence[Any]) -> dict[int, int]:
    """For each index of `new` whose item is an old one, changed or not, give its index in `old`."""
    pairs: dict[int, int] = {}
    in_place = range(len(old)) if len(old) == len(new) else ()
    _pair_by(_id, old, new, pairs)
    pairs |= {i: i for i in in_place if _id(old[i]) is None and same(old[i], new[i])}
    _pair_by(digest, old, new, pairs)
    _pair_by_own_field(old, new, pairs)
    # What is left has been changed where it stood, if nothing has moved.
    taken = set(pairs.values())
    if all(j == i for j, i in pairs.items()):
        places = (i for i in range(min(len(old), len(new))) if i not in pairs and i not in taken)
        pairs |= {i: i for i in places if _may_be_edit(old[i], new[i], bool(in_place))}
    return pairs


def _id(item: Any) -> Hashable:
    return digest(item["id"]) if isinstance(item, dict) and item.get("id") is not None else None


def _pair_by(key: Any, old: Sequence[Any], new: Sequence[Any], pairs: dict[int, int]) -> None:
    taken, free = set(pairs.values()), defaultdict[Hashable, deque[int]](deque)
    for index, item in enumerate(old):
        if index not in taken and (name := key(item)) is not None:
            free[name].append(index)
    for index, item in enumerate(new):
        if index not in pairs and (alike := free.get(key(item))):
            pairs[index] = alike.popleft()


def _pair_by_own_field(old: Sequence[Any], new: Sequence[Any], pairs: dict[int, int]) -> None:
    """An object with no `id` is known by a text that no other item has, such as its title."""
    olds, news, taken = _own_texts(old), _own_texts(new), set(pairs.values())
    for field, index in news.items():
        if field in olds and index not in pairs and olds[field] not in taken:
            pairs[index] = olds[field]
            taken.add(olds[field])


def _own_texts(items: Sequence[Any]) -> dict[tuple[str, str], int]:
    """Give the texts of those fields that tell all the items apart, each with its item's index."""
    fields = [
        ((key, value), index)
        for index, item in enumerate(items)
        if isinstance(item, dict) and _id(item) is None
        for key, value in item.items()
        if isinstance(value, str)
    ]
    counts = Counter(field for field, _ in fields)
    repeating = {key for (key, _), count in counts.items() if count > 1}
    return {field: index for field, index in fields if field[0] not in repeating}


def _may_be_edit(old: Any, new: Any, keeps_length: bool) -> bool:
    if not isinstance(old, dict) or not isinstance(new, dict):
        return keeps_length
    has_id = _id(old) is not None or _id(new) is not None
    return not has_id and any(key in new and same(value, new[key]) for key, value in old.items())
