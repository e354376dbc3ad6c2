"""Which of a graph's state clients see and may change, and what each key can hold."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

from langgraph.channels import (
    BaseChannel,
    BinaryOperatorAggregate,
    DeltaChannel,
    LastValue,
    UntrackedValue,
)
from pydantic import TypeAdapter, ValidationError

from runwire.engine.agent import Agent
from runwire.engine.context.conversation import Conversation
from runwire.engine.context.edited import check_json, edited
from runwire.engine.context.hints import adapter_for, excluded_fields, field_hints, may_exclude
from runwire.engine.context.parts import Part, stand_ins, traced
from runwire.engine.context.shown import after_writes, as_shown
from runwire.engine.conventions.state import FRONTEND_KEYS
from runwire.engine.graphs import Graph
from runwire.engine.internals.structure import output_keys, schemas_of
from runwire.engine.serde import serde_of
from runwire.errors import Refusal
from runwire_protocol.commands import explain
from runwire_protocol.values import Json


class StateRules:
    def __init__(self, agent: Agent, graph: Graph) -> None:
        self.agent, self.graph = agent, graph
        self._schemas, self._serde = schemas_of(graph), serde_of(graph)
        declared = agent.factory.context_schema if agent.factory else None
        self.context_schema = graph.context_schema or declared
        classes = [each for each in self._schemas.every if isinstance(each, type)]
        self._hints = {k: hint for each in classes[::-1] for k, hint in field_hints(each).items()}
        self._adapters: dict[str, TypeAdapter[Any]] = {}
        self._screens: dict[str, Any] = {}
        self.conversation = Conversation(graph, agent.messages_key)
        private = {self.conversation.key, *FRONTEND_KEYS, *agent.hidden, *kept_private(graph)}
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
        guarded = {*private, *agent.read_only, *managed_keys(graph)} - {self.conversation.key}
        self.input_keys = [key for key in self._schemas.input_keys if key not in guarded]
        """The keys that a job's input may have."""

    def hint_of(self, key: str) -> Any:
        return self._hints.get(key, Any)

    def shown(self, values: Any, earlier: Json | None = None) -> Json:
        """Give the state that clients see. It shares what is unchanged with an `earlier` one."""
        if not isinstance(values, Mapping):
            return {}
        return {
            key: as_shown(values[key], self._screen(key), (earlier or {}).get(key))
            for key in self.visible
            if key in values
        }

    def shown_after_writes(
        self, key: str, value: Any, shown: Any, before: Any, named: set[Any]
    ) -> Any:
        """As `after_writes`, for that key."""
        return after_writes(value, self._screen(key), shown, before, named)

    def _screen(self, key: str) -> Any:
        """Give the key's hint, if that keeps any field from clients."""
        if key not in self._screens:
            hint = self.hint_of(key)
            self._screens[key] = hint if may_exclude(hint) else Any
        return self._screens[key]

    def traced(self, values: Mapping[str, Any]) -> Json:
        """Give the same, such that `convert` still knows a part that a patch has moved."""
        return {key: traced(self._part(key, values)) for key in self.visible if key in values}

    def _part(self, key: str, values: Mapping[str, Any]) -> Part:
        return Part(values[key], as_shown(values[key], self._screen(key)))

    def convert(self, key: str, value: Any, values: Mapping[str, Any]) -> Any:
        """Give a client's JSON as the value that the key is to hold, or refuse it.

        `values` is the state that is edited. What the JSON leaves as it was is taken from there.
        """
        parts = {name: self._part(name, values) for name in {key, *self.visible} & values.keys()}
        texts = {text for part in parts.values() for text in stand_ins(part)}
        with _refusing(key):
            return edited(self.adapter_of(key), parts.get(key), value, texts, self._serde)

    def check_posted(self, key: str, value: Any, *versions: Json) -> None:
        """Refuse JSON that the key cannot hold, knowing only versions of the state as shown."""
        with _refusing(key):
            check_json(self.adapter_of(key), [one[key] for one in versions if key in one], value)

    def check(self, values: Mapping[str, Any], changed: set[str]) -> None:
        """Run a Pydantic state's own validators, which would otherwise fail every later node."""
        schema: Any = self._schemas.state
        if not hasattr(schema, "__pydantic_fields__"):
            return
        try:
            schema(**{key: values[key] for key in schema.__pydantic_fields__ if key in values})
        except ValidationError as error:
            # A fault with no location is the whole model's. One in another key was there before.
            if any(not fault["loc"] or fault["loc"][0] in changed for fault in error.errors()):
                message = f"The state would not be valid: {explain(error)}"
                raise Refusal(422, "invalid_state", message) from None

    def adapter_of(self, key: str) -> TypeAdapter[Any]:
        if key not in self._adapters:
            self._adapters[key] = adapter_for(self.hint_of(key))
        return self._adapters[key]


def kept_private(graph: Graph) -> set[str]:
    """Give the keys that the graph itself keeps out of what is stored or serialised."""
    classes = [each for each in schemas_of(graph).every if isinstance(each, type)]
    return untracked_keys(graph).union(*map(excluded_fields, classes))


def managed_keys(graph: Graph) -> set[str]:
    """Give the keys whose values LangGraph itself gives to each node, such as `IsLastStep`."""
    return {key for key, spec in graph.channels.items() if not isinstance(spec, BaseChannel)}


def untracked_keys(graph: object) -> set[str]:
    """A `RemoteGraph` has none that are known here."""
    channels = getattr(graph, "channels", {})
    return {key for key, channel in channels.items() if isinstance(channel, UntrackedValue)}


@contextlib.contextmanager
def _refusing(key: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        reason = explain(error) if isinstance(error, ValidationError) else error
        message = f"The state key {key!r} cannot hold that value: {reason}"
        raise Refusal(422, "invalid_state", message) from None
