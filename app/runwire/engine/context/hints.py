"""What the type hints of a state say: what a key can hold, and which fields are private."""

import dataclasses
import functools
import operator
import types
import typing
from collections.abc import Mapping
from typing import Annotated, Any, get_args, get_origin

import typing_extensions
from pydantic import BaseModel, ConfigDict, PydanticUserError, TypeAdapter
from pydantic.fields import FieldInfo

_QUALIFIERS = (typing.Required, typing.NotRequired, typing_extensions.ReadOnly)
_UNIONS = (typing.Union, types.UnionType)


@functools.lru_cache(maxsize=1024)
def field_hints(schema: type) -> dict[str, Any]:
    """Give the hint of each field of a model, a dataclass or a `TypedDict`."""
    if issubclass(schema, BaseModel):
        # These also have the constraints that were given with `Field(...)`.
        return {name: field.rebuild_annotation() for name, field in schema.model_fields.items()}
    try:
        hints = typing.get_type_hints(schema, include_extras=True)
    except NameError:  # A name that is imported only for type checkers.
        return {}
    return {name: _unqualified(hint) for name, hint in hints.items()}


def _unqualified(hint: Any) -> Any:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated:
        return Annotated[(_unqualified(arguments[0]), *arguments[1:])]
    return _unqualified(arguments[0]) if origin in _QUALIFIERS else hint


@functools.lru_cache(maxsize=1024)
def excluded_fields(schema: type) -> frozenset[str]:
    """Give the fields that are declared with `Field(exclude=True)`."""
    declared = list(getattr(schema, "__pydantic_fields__", {}).items())
    if dataclasses.is_dataclass(schema):
        declared += [(field.name, field.default) for field in dataclasses.fields(schema)]
    for name, hint in field_hints(schema).items():
        declared += [(name, note) for note in getattr(hint, "__metadata__", ())]
    return frozenset(name for name, it in declared if isinstance(it, FieldInfo) and it.exclude)


def without_excluded(hint: Any, shown: Any) -> Any:
    """Take excluded fields out of JSON. A plain dict does not know its own. Its hint does."""
    if hint is Any or not isinstance(shown, dict | list):
        return shown
    if isinstance(shown, list):
        item_hint = part_hint(hint, None)
        return [without_excluded(item_hint, item) for item in shown]
    hints = {name: part_hint(hint, name) for name in shown}
    return {
        name: without_excluded(one, shown[name]) for name, one in hints.items() if one is not None
    }


def part_hint(hint: Any, name: str | None) -> Any:
    """Give the hint of a field, or with no name of a list's items. An excluded field has `None`."""
    if hint is Any:
        return Any
    origin, arguments = get_origin(hint) or hint, get_args(hint)
    if origin is Annotated:
        return part_hint(arguments[0], name)
    if origin in _UNIONS:
        hints = [part_hint(one, name) for one in arguments]
        return None if None in hints else _any_of(hints)
    if name is None:
        return _any_of([argument for argument in arguments if argument is not ...])
    if _has_fields(origin):
        return None if name in excluded_fields(origin) else field_hints(origin).get(name) or Any
    if isinstance(origin, type) and issubclass(origin, Mapping) and arguments:
        return arguments[-1] or Any
    return Any


def may_exclude(hint: Any) -> bool:
    """Tell whether any value of this hint has a field that is excluded."""
    hints, searched = [hint], set[type]()
    while hints:
        hint = hints.pop()
        origin = get_origin(hint) or hint
        hints += get_args(hint)
        if _has_fields(origin) and origin not in searched:
            if excluded_fields(origin):
                return True
            searched.add(origin)
            hints += field_hints(origin).values()
    return False


def _any_of(hints: list[Any]) -> Any:
    return typing.Union[tuple(hints)] if hints else Any  # noqa: UP007


def _has_fields(hint: Any) -> bool:
    return isinstance(hint, type) and (
        issubclass(hint, BaseModel)
        or dataclasses.is_dataclass(hint)
        or typing_extensions.is_typeddict(hint)
    )


def adapter_for(hint: Any) -> TypeAdapter[Any]:
    """Give what validates a hint's values. It takes anything, if Pydantic cannot read the hint."""
    hint = _with_optional_keys(hint, ())
    # Pydantic takes no config for a class with fields, unless that is inside another hint.
    wrapped = typing.NewType("wrapped", hint)  # type: ignore[valid-newtype]
    try:
        return TypeAdapter(wrapped, config=ConfigDict(arbitrary_types_allowed=True))
    except PydanticUserError:
        return TypeAdapter(Any)


def _with_optional_keys(hint: Any, parents: tuple[Any, ...]) -> Any:
    """Rebuild each `TypedDict` in a hint so that it requires no key, as LangGraph requires none."""
    if typing_extensions.is_typeddict(hint):
        if hint in parents:
            return dict[str, Any]
        fields = {
            name: _with_optional_keys(field, (*parents, hint))
            for name, field in field_hints(hint).items()
        }
        return typing_extensions.TypedDict(hint.__name__, fields, total=False)  # type: ignore[operator]
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated:
        return Annotated[(_with_optional_keys(arguments[0], parents), *arguments[1:])]
    rebuilt = tuple(_with_optional_keys(argument, parents) for argument in arguments)
    if rebuilt == arguments:
        return hint
    return functools.reduce(operator.or_, rebuilt) if origin in _UNIONS else origin[rebuilt]
