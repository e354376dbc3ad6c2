"""A graph's nodes, edges and schemas, as a client may see them.

Invariant: nothing here reads the agent's `config` or `context`. No schema has a `hidden` key, and a
client that is not trusted with the full state is told of no key that AG-UI withholds.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from langchain_core.utils.pydantic import create_model_v2
from langgraph.channels import BaseChannel
from langgraph.pregel import Pregel
from pydantic import TypeAdapter

from runwire.engine.context.conversation import USUAL_KEY
from runwire.engine.context.state import StateRules
from runwire.engine.graphs import Graph
from runwire.engine.internals.structure import breakpoint_marks, output_keys
from runwire_protocol.values import Json, to_json

_UNNAMED = "LangGraph"
_SECRET = re.compile("key|token|secret|password|auth", re.IGNORECASE)
"""LangGraph keeps texts with such names out of traces."""
_DEFINITIONS = "#/$defs/"
_Keys: TypeAlias = Sequence[str] | None
"""A graph that takes and gives whole values has none."""


@dataclass(frozen=True)
class Description:
    agent_name: str
    rules: StateRules
    is_full: bool
    """The client is trusted with the full state."""
    may_set: Callable[[str], bool]
    """Whether the client may set a key of the context. It learns the defaults of no others."""

    async def drawing(self, xray: bool | int) -> Json:
        """With `xray`, subgraphs are drawn in place of their nodes: all, or to that depth."""
        drawn = (await self.rules.graph.aget_graph(xray=xray)).to_json()
        for node in drawn["nodes"]:
            if isinstance(node.get("data"), dict):
                node["data"].pop("id", None)  # The module and class of the node's code.
            if not self.is_full and (marks := breakpoint_marks(node.pop("metadata", None) or {})):
                node["metadata"] = marks
        shown: Json = to_json(drawn)
        return shown

    def schemas(self) -> Json:
        graph = self.rules.graph
        return self._schemas_of(graph, self.agent_name if graph.name == _UNNAMED else None)

    def subgraphs(self, namespace: str | None, recurse: bool) -> Json:
        """Give their schemas by namespace, such as `outer|inner`."""
        found = self.rules.graph.get_subgraphs(namespace=namespace, recurse=recurse)
        return {name: self._schemas_of(inner) for name, inner in found}

    def _schemas_of(self, graph: object, name: str | None = None) -> Json:
        given = output = state = context = None
        if isinstance(graph, Pregel):  # Nothing is known here of a `RemoteGraph`.
            taken, shown = self._open_keys(graph)
            given = self._with_keys(_tried(graph.get_input_jsonschema), taken)
            output = self._with_keys(_tried(graph.get_output_jsonschema), shown)
            for suffix, schema in (("Input", given), ("Output", output)):
                if schema and schema.get("title") == graph.get_name(suffix):
                    schema["title"] = graph.get_name(suffix, name=name)
            state = self._with_keys(_tried(lambda: _state_schema(graph, name)), shown)
            context = self._with_open_defaults(_tried(graph.get_context_jsonschema))
        return {
            "input_schema": given,
            "output_schema": output,
            "state_schema": state,
            "config_schema": context or {},
            "context_schema": context,
        }

    def _open_keys(self, graph: Graph) -> tuple[_Keys, _Keys]:
        """Give the keys that any client may be told of: in an input, and elsewhere."""
        rules = self.rules
        if graph is not rules.graph:
            return [*rules.visible, USUAL_KEY], [*rules.visible, USUAL_KEY]
        if not output_keys(graph):
            return None, None
        return rules.input_keys, [*rules.visible, rules.conversation.key]

    def _with_keys(self, schema: Json | None, open_keys: _Keys) -> Json | None:
        if schema is None:
            return None
        top = _top_of(schema)
        keys = set(top.get("properties", ()))
        withheld = keys.intersection(self.rules.agent.hidden)
        if not self.is_full and open_keys is not None:
            withheld |= keys.difference(open_keys)
        if not withheld:
            return schema
        for key in withheld:
            del top["properties"][key]
        if required := [key for key in top.pop("required", ()) if key not in withheld]:
            top["required"] = required
        return _without_unused_definitions(schema)

    def _with_open_defaults(self, schema: Json | None) -> Json | None:
        if schema is None:
            return None
        fields = _top_of(schema).get("properties", {})
        closed = [field for key, field in fields.items() if not self.may_set(key)]
        for name in _reached_from(closed, schema.get("$defs", {})):
            closed += schema["$defs"][name].get("properties", {}).values()
        for field in closed:
            field.pop("default", None)
        return schema


def _tried(make: Callable[[], Any]) -> Json | None:
    """Many a graph has types of which Pydantic can make no schema."""
    try:
        schema: Json | None = to_json(make())
    except Exception:
        return None
    for holder in (schema, *schema.get("$defs", {}).values()) if schema else ():
        for key, field in holder.get("properties", {}).items():
            if isinstance(field.get("default"), str) and _SECRET.search(key):
                del field["default"]
    return schema


def _state_schema(graph: Graph, name: str | None) -> Json:
    fields = {}
    for key in graph.stream_channels_list:
        if isinstance(channel := graph.channels[key], BaseChannel):
            fields[key] = (channel.UpdateType if _has_schema(channel.UpdateType) else Any, None)
    model = create_model_v2(graph.get_name("State", name=name), field_definitions=fields)
    return model.model_json_schema()


def _has_schema(hint: Any) -> bool:
    return _tried(lambda: TypeAdapter(hint).json_schema()) is not None


def _top_of(schema: Json) -> Json:
    """The schema of a class that refers to itself, or of a lone value, is a definition."""
    name = schema.get("$ref", "").removeprefix(_DEFINITIONS)
    top: Json = schema.get("$defs", {}).get(name, schema)
    return top


def _reached_from(start: Any, definitions: Json) -> set[str]:
    reached, parts = set[str](), [start]
    while parts:
        part = parts.pop()
        if isinstance(part, list | dict):
            parts += part.values() if isinstance(part, dict) else part
        elif isinstance(part, str) and part.startswith(_DEFINITIONS):
            name = part.removeprefix(_DEFINITIONS)
            if name in definitions and name not in reached:
                reached.add(name)
                parts.append(definitions[name])
    return reached


def _without_unused_definitions(schema: Json) -> Json:
    definitions = schema.pop("$defs", {})
    used = _reached_from(schema, definitions)
    kept = {name: definition for name, definition in definitions.items() if name in used}
    return {"$defs": kept, **schema} if kept else schema
