"""Which of a graph's state clients see and may change, and what each key can hold."""

import functools
import operator
import sys
import types
import typing
from collections.abc import Mapping
from typing import Annotated, Any, get_args, get_origin

import typing_extensions
from langgraph.channels import BinaryOperatorAggregate, DeltaChannel, LastValue
from pydantic import BaseModel, ConfigDict, PydanticUserError, TypeAdapter, ValidationError

from runwire.engine.agent import Agent
from runwire.engine.context import frontend
from runwire.engine.graphs import Graph
from runwire.errors import Refusal
from runwire_protocol.commands import explain
from runwire_protocol.values import Json, encode, to_json

_QUALIFIERS = (typing.Required, typing.NotRequired, typing_extensions.ReadOnly)


class StateRules:
    def __init__(self, agent: Agent, graph: Graph) -> None:
        builder = getattr(graph, "builder", None)
        schemas = getattr(builder, "schemas", {})
        outputs = () if isinstance(graph.output_channels, str) else graph.output_channels
        inputs = schemas.get(getattr(builder, "input_schema", None), ())
        private = {"messages", *frontend.STATE_KEYS, *agent.hidden}
        self._schemas = list(schemas)
        self._schema = getattr(builder, "state_schema", None)
        self._adapters: dict[str, TypeAdapter[Any]] = {}
        self._fixed = private | set(agent.read_only)
        self._plain = {
            key
            for key, channel in graph.channels.items()
            if isinstance(channel, LastValue | BinaryOperatorAggregate | DeltaChannel)
        }
        self.visible = [key for key in outputs if key not in private]
        self.editable = frozenset(filter(self._is_writable, outputs))
        self.postable = frozenset(filter(self._is_writable, inputs))

    def _is_writable(self, key: str) -> bool:
        return key in self._plain and key not in self._fixed

    def shown(self, values: Any) -> Json:
        """Give the state that clients see."""
        if not isinstance(values, Mapping):
            return {}
        return {key: to_json(values[key]) for key in self.visible if key in values}

    def convert(self, key: str, value: Any) -> Any:
        """Give a client's JSON as the value that the key holds, or refuse it."""
        if key not in self._adapters:
            self._adapters[key] = self._adapter(key)
        try:
            return self._adapters[key].validate_json(encode(value), strict=True, extra="allow")
        except ValidationError as error:
            message = f"The state key {key!r} cannot hold that value: {explain(error)}"
            raise Refusal(422, "invalid_state", message) from None

    def check(self, values: Mapping[str, Any], changed: set[str]) -> None:
        """Run a Pydantic state's own validators, which would otherwise fail every later node."""
        if isinstance(self._schema, type) and issubclass(self._schema, BaseModel):
            try:
                self._schema(**{k: v for k, v in values.items() if k in self._schema.model_fields})
            except ValidationError as error:
                if any(not fault["loc"] or fault["loc"][0] in changed for fault in error.errors()):
                    message = f"The state would not be valid: {explain(error)}"
                    raise Refusal(422, "invalid_state", message) from None

    def _adapter(self, key: str) -> TypeAdapter[Any]:
        hints = (typing.get_type_hints(schema, include_extras=True) for schema in self._schemas)
        hint = next((found[key] for found in hints if key in found), Any)
        if hasattr(self._schema, "model_fields") and key in self._schema.model_fields:  # type: ignore[union-attr]
            hint = self._schema.model_fields[key].rebuild_annotation()  # type: ignore[union-attr]
        while get_origin(hint) in _QUALIFIERS:
            hint = get_args(hint)[0]
        hint = _for_pydantic(hint, ())
        try:
            return TypeAdapter(hint, config=ConfigDict(arbitrary_types_allowed=True))
        except PydanticUserError:  # A model brings its own config, and takes no other.
            return TypeAdapter(hint)


def _for_pydantic(hint: Any, parents: tuple[Any, ...]) -> Any:
    """Rebuild each `typing.TypedDict` in a hint, since Pydantic refuses them before Python 3.12."""
    if sys.version_info >= (3, 12):
        return hint
    if typing_extensions.is_typeddict(hint):
        if hint in parents:
            return dict[str, Any]
        fields = {
            name: (typing.Required if name in hint.__required_keys__ else typing.NotRequired)[
                _for_pydantic(field, (*parents, hint))
            ]
            for name, field in typing_extensions.get_type_hints(hint).items()
        }
        return typing_extensions.TypedDict(hint.__name__, fields)  # type: ignore[operator]
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated:
        inner = arguments[0]
        while get_origin(inner) in _QUALIFIERS:
            inner = get_args(inner)[0]
        return Annotated[(_for_pydantic(inner, parents), *arguments[1:])]
    rebuilt = tuple(_for_pydantic(argument, parents) for argument in arguments)
    if rebuilt == arguments:
        return hint
    if origin in (typing.Union, types.UnionType):
        return functools.reduce(operator.or_, rebuilt)
    return origin[rebuilt]
