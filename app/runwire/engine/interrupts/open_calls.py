"""Finding the tool call that an interrupt is about, and what its tool takes."""

from collections.abc import Callable
from typing import Any

from pydantic import BaseModel, PydanticUserError

from runwire.engine.graphs import subgraph_at
from runwire.engine.internals.namespaces import node_path
from runwire.engine.internals.structure import Graph, declared_tools
from runwire.engine.messages.convert import arguments_of, graph_call_id
from runwire_protocol.interrupts.schemas import is_schema
from runwire_protocol.messages import ToolCall, unanswered
from runwire_protocol.values import Json, to_json
from runwire_protocol.view import View


class OpenCalls:
    """The transcript's calls that have no result.

    An interrupt takes the call that it is about, so two calls that are alike get one each.
    """

    def __init__(self, view: View) -> None:
        self._calls = unanswered(view.messages)

    def remaining(self) -> list[ToolCall]:
        return [call for _, call in self._calls]

    def take_by_id(self, lane: str | None, call_id: str) -> ToolCall | None:
        """`call_id` is the id that the call has in the graph."""
        return self._take(lane, lambda call: graph_call_id(call["id"]) == call_id)

    def take_by_name(self, lane: str | None, name: str, args: Any) -> ToolCall | None:
        def matches(call: ToolCall) -> bool:
            return call["function"]["name"] == name and bool(arguments_of(call) == args)

        return self._take(lane, matches)

    def _take(self, lane: str | None, matches: Callable[[ToolCall], bool]) -> ToolCall | None:
        own_lane_first = sorted(self._calls, key=lambda pair: pair[0].get("subagentRunId") != lane)
        for message, call in own_lane_first:
            if matches(call):
                self._calls.remove((message, call))
                return call
        return None


def args_schema_of(root: Graph, namespace: str, tool_name: str) -> Json:
    """Give the schema of a tool's arguments. It is known only for a tool of a `ToolNode`."""
    for name, tool in declared_tools(subgraph_at(root, node_path(namespace))):
        if name != tool_name:
            continue
        schema: Any = tool.tool_call_schema
        if isinstance(schema, type) and issubclass(schema, BaseModel):
            try:
                schema = schema.model_json_schema()
            except PydanticUserError:  # An argument has a type that JSON Schema cannot describe.
                break
        as_json = to_json(schema)
        if is_schema(as_json):
            return as_json
    return {"type": "object"}
