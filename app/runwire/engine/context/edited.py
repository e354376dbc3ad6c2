"""Making a client's edit of JSON in the value that the JSON stands for.

Invariant: a part whose JSON is unchanged stays the very object that it was. JSON cannot bring back
a secret, a set or a field that is not shown, so only what has changed is made from it.

The value is built twice. The draft has plain JSON where something is new. Pydantic gives that its
types, and the result takes only those new parts from what Pydantic made.
"""

import contextlib
import copy
import functools
from collections import deque
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import Any, Final

from langgraph.checkpoint.serde.base import SerializerProtocol
from pydantic import BaseModel, ConfigDict, RootModel, TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from runwire.engine.context.hints import adapter_for
from runwire.engine.context.parts import (
    Part,
    Traced,
    by_field_name,
    fields_of,
    is_record,
    keys_by_name,
    origins,
    parts_of,
)
from runwire.engine.serde import can_store
from runwire_protocol.patch import same
from runwire_protocol.values import Json, decode, encode

_DRAFT: Final = object()
"""In place of what Pydantic made, while the draft is built."""
_UNTYPED: Final = object()
"""In place of what Pydantic made, where it made nothing."""
_adapter_of_class: Callable[[type], TypeAdapter[Any]] = functools.lru_cache(maxsize=1024)(
    adapter_for
)


def edited(
    adapter: TypeAdapter[Any],
    old: Part | None,
    wanted: Any,
    stand_ins: set[str],
    serde: SerializerProtocol,
) -> Any:
    """Give the value for which `wanted` is the JSON. Raises `ValueError` if there is none.

    `stand_ins` are texts that clients are shown in place of values. None may become a value.
    """
    check_json(adapter, [old.shown] if old else [], wanted)
    builder = _Builder(stand_ins, serde)
    draft = builder.build(old, wanted, _DRAFT)
    return builder.build(old, wanted, _typed(adapter, [old.held] if old else [], draft))


def check_json(adapter: TypeAdapter[Any], before: list[Any], wanted: Any) -> None:
    """Refuse JSON of the wrong kind, such as a text for a number."""

    def validate(value: Any) -> Any:
        return adapter.validate_json(encode(value), strict=True, extra="allow", by_name=True)

    _unless_newly_invalid(validate, before, wanted)


def _typed(adapter: TypeAdapter[Any], before: list[Any], draft: Any) -> Any:
    validate = functools.partial(adapter.validate_python, strict=False, extra="allow", by_name=True)
    return _unless_newly_invalid(validate, before, draft)


def _unless_newly_invalid(validate: Callable[[Any], Any], before: list[Any], value: Any) -> Any:
    """An edit does not answer for faults that were there before, such as a NaN shown as null."""
    try:
        return validate(value)
    except ValidationError as error:
        faults = set(map(_gist, error.errors()))
        for old in before:
            try:
                validate(old)
            except ValidationError as old_error:
                faults -= set(map(_gist, old_error.errors()))
        if faults:
            raise
    return _UNTYPED


def _gist(fault: ErrorDetails) -> Hashable:
    """Say what is wrong, in a way that outlasts a move of the part or a change beside it."""
    field = [step for step in fault["loc"] if isinstance(step, str)][-1:]
    given = None if isinstance(fault["input"], dict | list) else repr(fault["input"])
    return fault["msg"], *field, given


class _Builder:
    """In each method, `typed` is what Pydantic made of this part of the draft."""

    def __init__(self, stand_ins: set[str], serde: SerializerProtocol) -> None:
        self._stand_ins, self._serde = stand_ins, serde

    def build(self, old: Part | None, wanted: Any, typed: Any) -> Any:
        if isinstance(wanted, Traced):
            old = wanted.origin
        if old is None:
            return self._new(None, wanted, typed)
        return old.held if same(old.shown, wanted) else self._changed(old, wanted, typed)

    def _changed(self, old: Part, wanted: Any, typed: Any) -> Any:
        if isinstance(old.held, RootModel):
            return self._root_model(old, wanted)
        if isinstance(old.shown, dict) and isinstance(wanted, dict):
            if is_record(old.held):
                return self._record(old, wanted, typed)
            if isinstance(old.held, Mapping):
                return self._mapping(old, wanted, typed)
        if isinstance(wanted, list) and isinstance(
            old.held, list | tuple | deque | set | frozenset
        ):
            return self._collection(old, wanted, typed)
        return self._new(old.held, wanted, typed)

    def _new(self, replaced: Any, wanted: Any, typed: Any) -> Any:
        if any(text in self._stand_ins for text in _texts_in(wanted)):
            raise ValueError("It has a placeholder whose real value cannot be told.")
        plain = decode(encode(wanted))
        value = _like(replaced, plain) if typed is _DRAFT or typed is _UNTYPED else typed
        # LangGraph would store a URL, say, as the text that it was given.
        return value if can_store(self._serde, value) else plain

    def _mapping(self, old: Part, wanted: Json, typed: Any) -> Any:
        parts, keys = parts_of(old), keys_by_name(old.held)
        typed_keys = keys_by_name(typed) if isinstance(typed, Mapping) else {}
        fields = fields_of(typed) if is_record(typed) else {}
        result = copy.copy(old.held) if isinstance(old.held, dict) else dict(old.held)
        for name in parts.keys() - wanted.keys():
            del result[keys[name]]
        for name, item in wanted.items():
            if name in keys and name not in parts:
                raise ValueError(f"Clients cannot change its field {name[:80]!r}.")
            made = typed[typed_keys[name]] if name in typed_keys else fields.get(name, _UNTYPED)
            key = keys.get(name, typed_keys.get(name, name))
            result[key] = self.build(parts.get(name), item, _DRAFT if typed is _DRAFT else made)
        return result

    def _collection(self, old: Part, wanted: list[Any], typed: Any) -> Any:
        if isinstance(typed, set | frozenset):  # Its members have no places to be matched by.
            return typed
        if isinstance(typed, list | tuple | deque) and len(typed) == len(wanted):
            made = list(typed)
        else:
            made = [_DRAFT if typed is _DRAFT else _UNTYPED] * len(wanted)
        items = list(map(self.build, origins(old, wanted), wanted, made))
        if isinstance(old.held, deque):
            return deque(items, old.held.maxlen)
        if isinstance(old.held, set | frozenset):
            items = [tuple(item) if isinstance(item, list) else item for item in items]
        with contextlib.suppress(TypeError):  # The items do not fit a set or a named tuple.
            return getattr(old.held, "_make", type(old.held))(items)
        return items

    def _root_model(self, old: Part, wanted: Any) -> Any:
        root = Part(old.held.root, old.shown)
        draft = self._changed(root, wanted, _DRAFT)
        made = _typed(_adapter_of_class(type(old.held)), [root.held], draft)
        result = self._changed(root, wanted, getattr(made, "root", _UNTYPED))
        return old.held.model_copy(update={"root": result})

    def _record(self, old: Part, wanted: Json, typed: Any) -> Any:
        """Its own class checks it, since the hint above may name a base class, or none."""
        record = old.held
        if is_record(typed) and not isinstance(record, type(typed)):
            return typed  # It has become another member of a union.
        fields = Part(fields_of(record), by_field_name(record, old.shown))
        computed = fields.shown.keys() - fields.held.keys()
        named = {k: v for k, v in by_field_name(record, wanted).items() if k not in computed}
        adapter = _adapter_of_class(type(record))
        draft = self._mapping(fields, named, _DRAFT)
        try:
            check_json(adapter, [old.shown], wanted)
            made = _typed(adapter, [fields.held], draft)
        except ValidationError:
            if typed is _DRAFT:
                return draft
            raise
        defaults = fields_of(made) if is_record(made) else {}
        return _with_fields(record, defaults | self._mapping(fields, named, made))


def _with_fields(record: Any, fields: dict[str, Any]) -> Any:
    old = fields_of(record)
    changed = {name: it for name, it in fields.items() if name not in old or it is not old[name]}
    if isinstance(record, BaseModel):
        takes_any = record.model_config.get("extra") == "allow"
        declared = type(record).model_fields
        update = {name: it for name, it in changed.items() if takes_any or name in declared}
        return record.model_copy(update=update)
    result = copy.copy(record)
    for name in changed.keys() & old.keys():
        object.__setattr__(result, name, changed[name])  # It may be frozen.
    return result


def _like(replaced: Any, value: Any) -> Any:
    """Give a value the type of the one that it replaces, such as a date or a secret, if it fits."""
    if type(replaced) in (type(None), str, int, float, bool, list, dict):
        return value
    with contextlib.suppress(Exception):
        if hasattr(replaced, "__array_namespace__"):
            array = replaced.__array_namespace__().asarray(value, dtype=replaced.dtype)
            return array if same(array.tolist(), value) else value
        adapter = TypeAdapter(type(replaced), config=ConfigDict(val_json_bytes="base64"))
        return adapter.validate_json(encode(value), strict=True)
    return value


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(item)
