"""How a call of a `once` function is known again when its step is repeated.

A call is filed under a hash of its arguments as JSON. Stored records depend on that hash, so it
must not change. It is too coarse to say that two calls are the same: only the fingerprint does.
"""

import inspect
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from langchain_core.callbacks import BaseCallbackManager
from langchain_core.callbacks.manager import BaseRunManager
from langchain_core.tools import InjectedToolArg
from langgraph.prebuilt import InjectedState, ToolRuntime
from langgraph.runtime import Runtime
from langgraph.store.base import BaseStore

from runwire.engine.fingerprint import fingerprint, full_name
from runwire.engine.internals.private import CONFIG_KEY_SCRATCHPAD
from runwire_protocol.values import digest, to_json

Key: TypeAlias = str | Callable[..., object]

_INJECTED_TYPES = (Runtime, ToolRuntime, BaseStore, BaseCallbackManager, BaseRunManager)
_UNFILED_NAMES = frozenset({"self", "config", "runtime", "state", "store", "callbacks", "writer"})


@dataclass(frozen=True)
class Call:
    function_name: str
    file: str
    """What its record is filed under, along with those of calls that look the same as JSON."""
    former_file: str
    """The same, for a record that has no fingerprint. It may count what LangGraph injects."""
    fingerprint: str
    has_key: bool = False


def call_by_key(place: str, function: Callable[..., Any], key: object) -> Call:
    mark = fingerprint([full_name(function), key])
    file = digest([place, mark])
    return Call(function.__name__, file, file, mark, has_key=True)


def call_by_arguments(
    place: str, function: Callable[..., Any], args: Any, kwargs: Any, state: object
) -> Call:
    """`state` is the object that the running node was given."""
    signature = inspect.signature(function)
    given = signature.bind(*args, **kwargs).arguments
    hints = _hints(function)
    own = {
        name: value
        for name, value in given.items()
        if not (_is_injected(value, state) or _is_marked(hints.get(name), InjectedState))
    }
    # A client's counters and connections differ from one attempt to the next.
    receiver = None
    first = next(iter(given), "")
    if _is_method_of(function, own.get(first)):
        receiver = type(own.pop(first))

    def file_for(arguments: Mapping[str, Any]) -> str:
        filed = {k: v for k, v in arguments.items() if _is_filed(signature.parameters[k], v)}
        return digest([place, function.__qualname__, to_json(filed)])

    mark = fingerprint([full_name(function), receiver, own])
    return Call(function.__name__, file_for(own), file_for(given), mark)


def _is_injected(value: object, state: object) -> bool:
    """What LangGraph passes in may differ from one attempt to the next."""
    if value is state:
        # An equal constant may be the same object as such an input, by chance.
        return not isinstance(value, str | bytes | int | float | tuple | None)
    configurable = value.get("configurable") if isinstance(value, dict) else None
    is_config = isinstance(configurable, dict) and CONFIG_KEY_SCRATCHPAD in configurable
    return is_config or isinstance(value, _INJECTED_TYPES)


def _is_method_of(function: Callable[..., Any], value: object) -> bool:
    defined_in = full_name(function).rpartition(".")[0]
    return any(full_name(each) == defined_in for each in type(value).__mro__)


def _is_filed(parameter: inspect.Parameter, value: object) -> bool:
    if parameter.name in _UNFILED_NAMES and not isinstance(value, str | int | float):
        return False
    is_langgraphs = type(value).__module__.startswith("langgraph.")
    return not (is_langgraphs or _is_marked(parameter.annotation, InjectedToolArg))


def _is_marked(annotation: object, kind: type) -> bool:
    marks = getattr(annotation, "__metadata__", ())
    return any(issubclass(mark if isinstance(mark, type) else type(mark), kind) for mark in marks)


def _hints(function: Callable[..., Any]) -> Mapping[str, object]:
    try:
        return typing.get_type_hints(function, include_extras=True)
    except Exception:  # A name in an annotation may exist only for type checkers.
        return getattr(function, "__annotations__", {})
