"""How LangGraph's serialiser spells a value, and what its own channels hold."""

import contextlib
import dataclasses
from collections import deque
from collections.abc import Callable
from typing import Any

import ormsgpack
from langchain_core.messages import BaseMessage
from langgraph._internal._constants import PREVIOUS, RETURN, TASKS
from langgraph.checkpoint.serde.jsonplus import (
    EXT_CONSTRUCTOR_POS_ARGS,
    EXT_DELTA_SNAPSHOT,
    JsonPlusSerializer,
)
from langgraph.checkpoint.serde.types import _DeltaSnapshot
from langgraph.constants import END, START
from langgraph.types import Send
from pydantic import BaseModel

INTEGER = ("builtins", "int")
"""What a serialiser must be allowed to load, to read an `exact_integer`."""

LIST_KIND = "msgpack"
"""In this encoding a list is its `list_header`, and then its items one after the other."""

OWN_CHANNELS = {
    TASKS: "a Send",
    START: "a graph's input",
    RETURN: "a task's result",
    END: "an entrypoint's result",
    PREVIOUS: "what an entrypoint saves",
}
"""The channels that hold a graph's values and are no keys of its state, each in plain words."""


def classes_of(graph: object) -> set[tuple[str, ...]]:
    """Give those that a graph's schemas let it load under `LANGGRAPH_STRICT_MSGPACK`."""
    return getattr(graph, "_serde_allowlist", None) or set()


def exact_integer(value: int) -> object:
    """Give what `JsonPlusSerializer` stores, and loads as this integer, whatever its size."""
    return ormsgpack.Ext(EXT_CONSTRUCTOR_POS_ARGS, ormsgpack.packb([*INTEGER, [hex(value), 16]]))


def list_header(length: int) -> bytes:
    if length < 16:
        return bytes([0x90 + length])
    return b"\xdc" + length.to_bytes(2) if length < 2**16 else b"\xdd" + length.to_bytes(4)


def load_by_field_name(serde: JsonPlusSerializer, kind: str, data: bytes) -> Any:
    """Load as the serialiser does, but without losing the fields that have an alias.

    It stores a model's fields by name and reads them by alias, so those would get their defaults.
    """

    def unpack(packed: bytes) -> Any:
        return ormsgpack.unpackb(packed, ext_hook=revive, option=ormsgpack.OPT_NON_STR_KEYS)

    def revive(code: int, packed: bytes) -> Any:
        if code == EXT_DELTA_SNAPSHOT:
            return _DeltaSnapshot(unpack(packed))
        made = serde._unpack_ext_hook(code, packed)
        if not isinstance(made, BaseMessage):
            with contextlib.suppress(Exception):  # Then it stays as the serialiser made it.
                return _made_again(made, lambda: unpack(packed)[2])
        return made

    return unpack(data) if kind == "msgpack" else serde.loads_typed((kind, data))


def _made_again(made: Any, load_parts: Callable[[], Any]) -> Any:
    """The serialiser has loaded the object's parts in its own way, and they may be models."""
    if isinstance(made, BaseModel):
        return type(made).model_validate(load_parts(), by_name=True)
    if isinstance(made, Send):
        return Send(made.node, load_parts()[1], timeout=made.timeout)
    if isinstance(made, set | frozenset | deque):
        return type(made)(load_parts())
    if dataclasses.is_dataclass(type(made)) or isinstance(made, tuple):  # A named one.
        return type(made)(**load_parts())
    return made
