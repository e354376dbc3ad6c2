"""JSON Patch (RFC 6902) between two states."""

import copy
from collections.abc import Iterator
from itertools import compress, count, filterfalse, repeat
from operator import is_not
from typing import Any

import jsonpatch
from jsonpointer import JsonPointer, resolve_pointer

from runwire_protocol.values import MAX_DEPTH, MAX_VALUE_BYTES, Json, encode

# The stock client refuses a path through these names, so their parent is replaced whole.
_BANNED_KEYS = frozenset({"__proto__", "constructor"})
# The state itself is a level, and `to_json` lets a value in it have one over the limit.
_MAX_STATE_DEPTH = MAX_DEPTH + 2
_ABSENT = object()


class PatchError(ValueError):
    """A patch that does not apply."""


def pointer(path: str, key: str | int) -> str:
    """Extend a JSON Pointer by one key."""
    return f"{path}/{str(key).replace('~', '~0').replace('/', '~1')}"


def diff(old: Any, new: Any, path: str = "") -> Iterator[Json]:
    """Yield operations that turn `old` into `new`. Parts that they share cost next to nothing."""
    if old is new:
        return
    if isinstance(old, dict) and isinstance(new, dict) and _addressable(old, new):
        for key in filterfalse(new.__contains__, old):
            yield {"op": "remove", "path": pointer(path, key)}
        for key in replaced_places(old, new):
            if key in old:
                yield from diff(old[key], new[key], pointer(path, key))
            else:
                yield {"op": "add", "path": pointer(path, key), "value": new[key]}
    elif isinstance(old, list) and isinstance(new, list) and len(new) >= len(old):
        for index in replaced_places(old, new):
            if index < len(old):
                yield from diff(old[index], new[index], pointer(path, index))
            else:
                yield {"op": "add", "path": pointer(path, index), "value": new[index]}
    elif not same(old, new):
        yield {"op": "replace", "path": path, "value": new}


def replaced_places(old: Any, new: Any) -> list[Any]:
    """Of two dicts or two lists, give each key or index at which `new` has another object."""
    if isinstance(new, dict):
        return [*compress(new, map(is_not, new.values(), map(old.get, new, repeat(_ABSENT))))]
    added = range(len(old), len(new))
    if not any(map(is_not, old, new)):
        return [*added]
    return [*compress(count(), map(is_not, old, new)), *added]


def _addressable(old: Json, new: Json) -> bool:
    return not any(key in old or key in new for key in _BANNED_KEYS)


def same(a: Any, b: Any) -> bool:
    """Compare as JSON does, where `true` is not `1`."""
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(same(value, b[key]) for key, value in a.items())
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(same, a, b))
    return bool(a == b) and isinstance(a, bool) == isinstance(b, bool)


def follow(state: Json, patch: list[Json]) -> Json:
    """Apply what `diff` has made. The result shares all else with `state`, which stays as it is."""
    root, copies = {"": state}, dict[int, Any]()
    for operation in patch:
        outer: Any = root
        place: Any = ""
        for part in JsonPointer(operation["path"]).parts:
            if id(outer[place]) not in copies:
                outer[place] = outer[place].copy()
                copies[id(outer[place])] = outer[place]
            outer = outer[place]
            place = int(part) if isinstance(outer, list) else part
        if operation["op"] == "remove":
            del outer[place]
        elif operation["op"] == "add" and isinstance(outer, list):
            outer.insert(place, operation["value"])
        else:
            outer[place] = operation["value"]
    return root[""]


def apply(state: Json, patch: list[Json]) -> Json:
    """Give the patched copy of `state`, or raise `PatchError`."""
    try:
        result = _apply_bounded(copy.deepcopy(state), patch)
    except jsonpatch.JsonPatchTestFailed:
        raise PatchError("A `test` operation failed: the state has another value.") from None
    except (jsonpatch.JsonPatchException, jsonpatch.JsonPointerException, TypeError) as error:
        raise PatchError(f"The patch does not apply: {str(error)[:200]}") from None
    if not isinstance(result, dict):
        raise PatchError("The state must stay an object.")
    return result


def _apply_bounded(document: Any, patch: list[Json]) -> Any:
    """Apply a patch within limits: a small one could double the state with each `copy`."""
    carried = 0
    for operation in patch:
        value = operation.get("value")
        if operation["op"] in ("copy", "move"):
            value = resolve_pointer(document, operation["from"])
            carried += len(encode(value))
            if carried > MAX_VALUE_BYTES:
                raise PatchError(f"A patch may copy and move at most {MAX_VALUE_BYTES} bytes.")
        if operation["path"].count("/") + _depth(value) > _MAX_STATE_DEPTH:
            raise PatchError(f"The state may nest at most {MAX_DEPTH} levels.")
        document = jsonpatch.apply_patch(document, [operation], in_place=True)
    return document


def _depth(value: Any) -> int:
    if not isinstance(value, dict | list):
        return 0
    items = value.values() if isinstance(value, dict) else value
    return 1 + max(map(_depth, items), default=0)
