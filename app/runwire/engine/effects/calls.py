"""How a call of a `once` function is known again when its step is repeated.

A call has two hashes. Its *fingerprint* says whether two calls are the same. Its *bucket* is a hash
of its place and its arguments as JSON, from which the key of its record is made. Stored records
depend on the bucket, so it must not change, although it is too coarse to tell all calls apart.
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
from runwire.engine.internals.configs import is_langgraphs_object, is_task_config
from runwire_protocol.values import digest, to_json

Key: TypeAlias = str | Callable[..., object]

_INJECTED_TYPES = (Runtime, ToolRuntime, BaseStore, BaseCallbackManager, BaseRunManager)
_INJECTED_NAMES = frozenset({"self", "config", "runtime", "state", "store", "callbacks", "writer"})


@dataclass(frozen=True)
class Call:
    function_name: str
    bucket: str
    """It shares this with the calls that look the same as JSON."""
    former_bucket: str
    """Where a record from before fingerprints would be. That counted some injected arguments."""
    fingerprint: str
    has_key: bool = False
    """It is known by the `key` given to `once`, and not by its arguments."""


def call_by_key(place: str, function: Callable[..., Any], key: object) -> Call:
    identity = fingerprint([full_name(function), key])
    bucket = digest([place, identity])
    return Call(function.__name__, bucket, bucket, identity, has_key=True)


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
    # A method's `self` counts only as its class, since an API client's counters and connections
    # differ from one attempt to the next.
    receiver = None
    first = next(iter(given), "")
    if _is_method_of(function, own.get(first)):
        receiver = type(own.pop(first))

    def bucket_for(arguments: Mapping[str, Any]) -> str:
        counted = {
            name: value
            for name, value in arguments.items()
            if _counts_for_bucket(signature.parameters[name], value)
        }
        return digest([place, function.__qualname__, to_json(counted)])

    identity = fingerprint([full_name(function), receiver, own])
    return Call(function.__name__, bucket_for(own), bucket_for(given), identity)


def _is_injected(value: object, state: object) -> bool:
    """What LangGraph passes in may differ from one attempt to the next."""
    if value is state:
        # Python may share one object between equal constants, so for these `is` proves nothing.
        return not isinstance(value, str | bytes | int | float | tuple | None)
    return is_task_config(value) or isinstance(value, _INJECTED_TYPES)


def _is_method_of(function: Callable[..., Any], value: object) -> bool:
    defined_in = full_name(function).rpartition(".")[0]
    return any(full_name(each) == defined_in for each in type(value).__mro__)


def _counts_for_bucket(parameter: inspect.Parameter, value: object) -> bool:
    if parameter.name in _INJECTED_NAMES and not isinstance(value, str | int | float):
        return False
    return not (is_langgraphs_object(value) or _is_marked(parameter.annotation, InjectedToolArg))


def _is_marked(annotation: object, kind: type) -> bool:
    """Tell whether an `Annotated` hint has this class, or an instance of it, among its extras."""
    marks = getattr(annotation, "__metadata__", ())
    return any(issubclass(mark if isinstance(mark, type) else type(mark), kind) for mark in marks)


def _hints(function: Callable[..., Any]) -> Mapping[str, object]:
    try:
        return typing.get_type_hints(function, include_extras=True)
    except Exception:  # A name in an annotation may exist only for type checkers.
        return getattr(function, "__annotations__", {})
