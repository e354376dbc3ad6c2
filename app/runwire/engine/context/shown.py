"""A state key's value as clients see it, made from what they were shown of it before.

Invariant: a part that has not changed is the very object that was shown, so `diff` passes over it.
"""

from collections.abc import Iterable
from typing import Any

import orjson

from runwire.engine.context.hints import part_hint, without_excluded
from runwire_protocol.patch import replaced_places
from runwire_protocol.values import MAX_DEPTH, simplify, to_json

_AS_TO_JSON_DOES = orjson.OPT_PASSTHROUGH_DATACLASS | orjson.OPT_PASSTHROUGH_DATETIME


def as_shown(value: Any, hint: Any, shown: Any = None, parents: tuple[int, ...] = ()) -> Any:
    """Look at all of a value, since any part may have changed in place.

    With a `hint` other than `Any`, it is made afresh: `shown` may have a field that is now private.
    """
    if hint is Any and shown is not None and id(value) not in parents and len(parents) < MAX_DEPTH:
        if _is_json_of(value, shown):
            return shown
        if _are_alike(value, shown):
            return _with_changed_parts(value, shown, parents)
    return without_excluded(hint, to_json(value, parents))


def _with_changed_parts(value: Any, shown: Any, parents: tuple[int, ...]) -> Any:
    if isinstance(value, list):
        has_only_grown = _is_json_of(value[: len(shown)], shown)
        places = range(len(shown) if has_only_grown else 0, len(value))
        return _with_items(value, Any, shown, places, parents)
    if not _are_names(value.keys() - shown.keys()):
        return to_json(value, parents)
    inside = (*parents, id(value))
    return {key: as_shown(item, Any, shown.get(key), inside) for key, item in value.items()}


def after_writes(value: Any, hint: Any, shown: Any, before: Any, named: set[Any]) -> Any:
    """Look only at the parts that a reducer has put in, and the keys that writes have `named`.

    `before` is a shallow copy of the value that `shown` stands for. If the value has no new part,
    the reducer may have changed one in place.
    """
    places = []
    if _are_alike(value, shown) and _are_alike(before, shown):
        places = replaced_places(before, value)
    if places and isinstance(value, list):
        return _with_items(value, hint, shown, places, ())
    if not places or not _are_names(places) or not before.keys() <= value.keys():
        return as_shown(value, hint, shown)
    fields = dict(shown)
    for key in dict.fromkeys([*places, *(key for key in named if key in shown and key in value)]):
        if (field_hint := part_hint(hint, key)) is not None:
            fields[key] = as_shown(value[key], field_hint, shown.get(key), (id(value),))
    return fields


def _with_items(
    value: list[Any], hint: Any, shown: list[Any], places: Iterable[int], parents: tuple[int, ...]
) -> list[Any]:
    items = shown[: len(value)]
    items += [None] * (len(value) - len(shown))
    item_hint, inside = part_hint(hint, None), (*parents, id(value))
    for index in places:
        items[index] = as_shown(value[index], item_hint, items[index], inside)
    return items


def _are_alike(value: Any, shown: Any) -> bool:
    return type(value) is type(shown) and type(value) in (dict, list)


def _are_names(keys: Iterable[Any]) -> bool:
    """Tell whether JSON has these keys as they are."""
    return all(type(key) is str and to_json(key) == key for key in keys)


def _is_json_of(value: Any, shown: Any) -> bool:
    """Encoding both is far faster than converting one."""
    if type(value) is str:
        return bool(value == shown)
    try:
        return orjson.dumps(value, simplify, _AS_TO_JSON_DOES) == orjson.dumps(shown)
    except orjson.JSONEncodeError:
        return False
