"""Which part of a graph's value each part of its JSON stands for."""

import dataclasses
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

from pydantic import BaseModel, RootModel

from runwire_protocol.pairing import id_of, pair
from runwire_protocol.patch import same
from runwire_protocol.values import Json, encode, to_json


@dataclass(frozen=True)
class Part:
    """A value as the graph holds it, and the JSON that clients are shown for it."""

    held: Any
    shown: Any

    def __deepcopy__(self, _: object) -> Self:
        """A patch copies the JSON that points here. The graph's value may not bear a copy."""
        return self


def is_record(value: Any) -> bool:
    return isinstance(value, BaseModel) or dataclasses.is_dataclass(type(value))


def fields_of(record: Any) -> dict[str, Any]:
    if isinstance(record, BaseModel):
        return dict(BaseModel.__iter__(record))
    return {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}


def by_field_name(record: Any, shown: Json) -> Json:
    """Put each field's name in place of its aliases."""
    names: dict[str, str] = {}
    declared = getattr(type(record), "__pydantic_fields__", {})
    for name, field in declared.items():
        names |= {field.alias: name, field.serialization_alias: name}
    return {key if key in declared else names.get(key, key): item for key, item in shown.items()}


def keys_by_name(mapping: Mapping[Any, Any]) -> dict[str, Any]:
    """Give a mapping's keys by the text that stands for each in JSON."""
    return {name: key for key in mapping for name in to_json({key: None})}


def parts_of(whole: Part) -> dict[Any, Part]:
    """Give the shown parts, by key or index. A value that is not shown part by part has none."""
    held, shown = whole.held, whole.shown
    if isinstance(held, RootModel):
        return parts_of(Part(held.root, shown))
    if isinstance(shown, dict) and is_record(held):
        fields, keys = fields_of(held), by_field_name(held, {key: key for key in shown})
        return {key: Part(fields[name], shown[key]) for name, key in keys.items() if name in fields}
    if isinstance(shown, dict) and isinstance(held, Mapping):
        keys = keys_by_name(held)
        return {name: Part(held[key], shown[name]) for name, key in keys.items() if name in shown}
    if isinstance(held, set | frozenset):
        held = sorted(held, key=lambda item: encode(to_json(item)))
    if isinstance(shown, list) and isinstance(held, list | tuple | deque):
        return dict(enumerate(map(Part, held, shown))) if len(held) == len(shown) else {}
    return {}


def _is_shown_whole(held: Any, shown: Any) -> bool:
    """Tell whether a value is its own JSON. Most are, and need no search for what is left out."""
    if type(held) is not type(shown):
        return False
    if isinstance(held, dict):
        has_same_keys = held.keys() == shown.keys()
        return has_same_keys and all(_is_shown_whole(held[key], shown[key]) for key in held)
    if isinstance(held, list):
        return len(held) == len(shown) and all(map(_is_shown_whole, held, shown))
    return bool(held == shown)


def stand_ins(whole: Part) -> Iterator[str]:
    """Yield each text that is shown in place of a value: a mask, a class's name or a cut text."""
    held, shown = whole.held, whole.shown
    if _is_shown_whole(held, shown):
        return
    is_cut = isinstance(held, str) and isinstance(shown, str) and len(held) != len(shown)
    is_masked = hasattr(held, "get_secret_value") and isinstance(shown, str) and shown != ""
    if is_cut or is_masked or shown == f"<{type(held).__name__}>":
        yield shown
    for part in parts_of(whole).values():
        yield from stand_ins(part)


class Traced:
    """JSON that knows which part it stands for, wherever a patch moves or copies it."""

    origin: Part


_TRACED = {kind: type("Traced", (Traced, kind), {}) for kind in (dict, list, str)}


def traced(whole: Part) -> Any:
    """Give a value's JSON, in which each part knows its origin."""
    if _is_shown_whole(whole.held, whole.shown):
        return whole.shown
    shown, parts = whole.shown, parts_of(whole)
    if parts and isinstance(shown, dict):
        shown = shown | {key: traced(part) for key, part in parts.items()}
    elif parts:
        shown = [traced(part) for part in parts.values()]
    # What only its surroundings hide would come to light if it were moved.
    if type(shown) in _TRACED and same(to_json(whole.held), shown):
        shown = _TRACED[type(shown)](shown)
        shown.origin = whole
    return shown


def origins(old: Part, items: list[Any]) -> list[Part | None]:
    """Give the part that each item of an edited list was before, or `None` if it is new."""
    parts = parts_of(old)
    moved = {id(item.origin.held) for item in items if isinstance(item, Traced)}
    free = {index: part for index, part in parts.items() if id(part.held) not in moved}
    found = {index: item.origin for index, item in enumerate(items) if isinstance(item, Traced)}
    places, untraced = list(free), [index for index in range(len(items)) if index not in found]
    pairs = pair([part.shown for part in free.values()], [items[index] for index in untraced])
    found |= {untraced[new]: free.pop(places[was]) for new, was in pairs.items()}
    # A merge is wary of pairs, since it can keep both items. Here the old one would be lost.
    for index, part in free.items() if len(items) == len(parts) else ():
        if index not in found and id_of(part.shown) == id_of(items[index]):
            found[index] = part
    return [found.get(index) for index in range(len(items))]
