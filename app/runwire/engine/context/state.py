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
from runwire.engine.context.conversation import Conversation
from runwire.engine.conventions.state import FRONTEND_KEYS
from runwire.engine.graphs import Graph
from runwire.engine.internals.structure import output_keys, schemas_of
from runwire.errors import Refusal
from runwire_protocol.commands import explain
from runwire_protocol.values import Json, encode, to_json

_QUALIFIERS = (typing.Required, typing.NotRequired, typing_extensions.ReadOnly)


class StateRules:
    def __init__(self, agent: Agent, graph: Graph) -> None:
        self._schemas = schemas_of(graph)
        self._adapters: dict[str, TypeAdapter[Any]] = {}
        self.conversation = Conversation(graph, agent.messages_key)
        private = {self.conversation.key, *FRONTEND_KEYS, *agent.hidden}
        # Any other kind of channel does not simply hold a value that could be replaced.
        holding_values = {
            key
            for key, channel in graph.channels.items()
            if isinstance(channel, LastValue | BinaryOperatorAggregate | DeltaChannel)
        }
        writable = holding_values - private - set(agent.read_only)
        self.visible = [key for key in output_keys(graph) if key not in private]
        self.editable = frozenset(writable.intersection(output_keys(graph)))
        """The keys that a patch may change."""
        self.postable = frozenset(writable.intersection(self._schemas.input_keys))
        """The keys that the `state` of a POST may set."""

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
        if (model := self._state_model()) is None:
            return
        try:
            model(**{key: value for key, value in values.items() if key in model.model_fields})
        except ValidationError as error:
            # A fault with no location is the whole model's. One in another key was there before.
            if any(not fault["loc"] or fault["loc"][0] in changed for fault in error.errors()):
                message = f"The state would not be valid: {explain(error)}"
                raise Refusal(422, "invalid_state", message) from None

    def _state_model(self) -> type[BaseModel] | None:
        schema = self._schemas.state
        return schema if isinstance(schema, type) and issubclass(schema, BaseModel) else None

    def _adapter(self, key: str) -> TypeAdapter[Any]:
        hints = (typing.get_type_hints(each, include_extras=True) for each in self._schemas.every)
        hint = next((found[key] for found in hints if key in found), Any)
        if (model := self._state_model()) and key in model.model_fields:
            # This also has the constraints that were given with `Field(...)`.
            hint = model.model_fields[key].rebuild_annotation()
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
