"""Which item of a changed list is which item of the list before.

In doubt an item is taken for a new one. A merge then keeps both, where a wrong pair would move the
other side's change, such as a tick, to an item that it was not meant for.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeAlias

from runwire_protocol.patch import same
from runwire_protocol.values import digest

Pairs: TypeAlias = dict[int, int]
"""For each index of the new list whose item is an old one, changed or not, its old index."""


def pair(old: Sequence[Any], new: Sequence[Any]) -> Pairs:
    """Pair items by the surest sign first: id, equal value, a field that names them, place."""
    pairs: Pairs = {}
    pair_by(id_of, old, new, pairs)
    for index, (was, now) in enumerate(zip(old, new, strict=False)):
        if id_of(was) is None and same(was, now):
            pairs[index] = index
    pair_by(digest, old, new, pairs)
    if (name := _naming_field(old, new)) is not None:
        pair_by(lambda item: _value_of(item, name), old, new, pairs)
    _pair_by_place(old, new, pairs)
    return pairs


def id_of(item: Any) -> Hashable:
    if isinstance(item, dict) and item.get("id") is not None:
        return digest(item["id"])
    return None


def pair_by(
    key: Callable[[Any], Hashable], old: Sequence[Any], new: Sequence[Any], pairs: Pairs
) -> None:
    """Add the pairs of items that have the same key, in their order. `None` is no key."""
    taken = set(pairs.values())
    free: defaultdict[Hashable, deque[int]] = defaultdict(deque)
    for index, item in enumerate(old):
        if index not in taken and (name := key(item)) is not None:
            free[name].append(index)
    for index, item in enumerate(new):
        if index not in pairs and (alike := free.get(key(item))):
            pairs[index] = alike.popleft()


def _value_of(item: Any, field: str) -> Hashable:
    """Give a field's text or number, if the item is an object with no `id`."""
    if not isinstance(item, dict) or item.get("id") is not None:
        return None
    value = item.get(field)
    return value if type(value) in (str, int, float) else None


def _naming_field(old: Sequence[Any], new: Sequence[Any]) -> str | None:
    """Give the field by which objects with no `id` are best known, such as a title.

    No two items have the same value of it. A text is better than a number, which may be an amount.
    """
    olds, news = _unique_fields(old), _unique_fields(new)

    def merit(field: str) -> tuple[bool, int, int]:
        kept = olds[field].keys() & news[field].keys()
        in_place = sum(olds[field][value] == news[field][value] for value in kept)
        return any(isinstance(value, str) for value in kept), len(kept), in_place

    return max((field for field in olds if field in news), key=merit, default=None)


def _unique_fields(items: Sequence[Any]) -> dict[str, dict[Hashable, int]]:
    """For each field that tells the items apart, give each value's index."""
    places: defaultdict[str, dict[Hashable, int]] = defaultdict(dict)
    repeating = set()
    for index, item in enumerate(items):
        for field in item if isinstance(item, dict) else ():
            value = _value_of(item, field)
            if value is None:
                continue
            if value in places[field]:
                repeating.add(field)
            else:
                places[field][value] = index
    return {field: values for field, values in places.items() if field not in repeating}


def _pair_by_place(old: Sequence[Any], new: Sequence[Any], pairs: Pairs) -> None:
    """Pair what was changed where it stood: at the start, or behind an item that is paired."""
    taken, last_paired = set(pairs.values()), max(pairs, default=-1)
    for index, item in enumerate(new):
        if index in pairs or (index > 0 and index - 1 not in pairs):
            continue
        place = pairs[index - 1] + 1 if index > 0 else 0
        if place in taken or place >= len(old):
            continue
        # Between the same two neighbours as the old item, it is surely that item. At the end of a
        # list, it may as well be an addition that follows a removal.
        is_enclosed = index < last_paired and pairs.get(index + 1) == place + 1
        if _may_be_edit(old[place], item, is_enclosed, len(old) == len(new)):
            pairs[index] = place
            taken.add(place)


def _may_be_edit(old: Any, new: Any, is_enclosed: bool, keeps_length: bool) -> bool:
    """Tell whether `new`, which stands where `old` stood, is like enough to be `old` changed."""
    if id_of(old) is not None or id_of(new) is not None:
        return False
    if isinstance(old, dict) and isinstance(new, dict):
        texts = [field for field, value in old.items() if isinstance(value, str)]
        return is_enclosed or all(new.get(field) == old[field] for field in texts)
    if isinstance(old, list) and isinstance(new, list):
        shares_item = not {*map(digest, old)}.isdisjoint(map(digest, new))
        return is_enclosed or keeps_length or shares_item or not old
    is_other_text = isinstance(old, str) and isinstance(new, str) and bool(old and new)
    return is_enclosed or (keeps_length and not is_other_text)
