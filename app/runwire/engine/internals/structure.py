"""What a compiled graph is made of: its nodes' code, its schemas and its breakpoints.

A subgraph may be a `RemoteGraph`, and a graph may have been built without a `StateGraph`. So the
functions that take any `object` find nothing in such a one, and do not fail.
"""

import inspect
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple, TypeAlias, get_type_hints

from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from langgraph.channels import BaseChannel
from langgraph.constants import END, START
from langgraph.graph import StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel

Graph: TypeAlias = Pregel[Any, Any, Any, Any]


def code_of(graph: Graph, node: str) -> Runnable[Any, Any] | None:
    """Give what a node runs. That is a graph, if one was added as the node."""
    found = graph.nodes.get(node)
    return found.bound if found else None


def subgraph_of(graph: Graph, node: str) -> object:
    """Give the graph that a node is, or else the first that LangGraph has seen its code call."""
    found = graph.nodes.get(node)
    if found and isinstance(found.bound, Pregel):  # LangGraph lists none that has no checkpointer.
        return found.bound
    return next(iter(found.subgraphs), None) if found else None


def declared_tools(graph: object) -> Iterator[tuple[str, BaseTool]]:
    """Yield the tools of a graph's own `ToolNode`s, with their names."""
    for node in getattr(graph, "nodes", {}).values():
        if isinstance(node.bound, ToolNode):
            yield from node.bound.tools_by_name.items()


def is_functional(graph: Graph) -> bool:
    """Tell whether a graph is an `@entrypoint`, which has a result and no state."""
    return graph.output_channels == END


def output_keys(graph: Graph) -> Sequence[str]:
    """Give the state keys that a graph returns. One that returns a single value has none."""
    return () if isinstance(graph.output_channels, str) else graph.output_channels


def is_sole_output(graph: Graph, channel: str) -> bool:
    """Tell whether a channel holds the single value that a graph returns."""
    return graph.output_channels == channel


class Schemas(NamedTuple):
    """The classes that declare a `StateGraph`'s keys."""

    state: type | None
    every: list[type]
    """The state's, the input's, the output's, and those that single nodes take."""
    input_keys: list[str]


def schemas_of(graph: object) -> Schemas:
    builder = getattr(graph, "builder", None)
    keys_by_schema = getattr(builder, "schemas", {})
    input_keys = keys_by_schema.get(getattr(builder, "input_schema", None), ())
    return Schemas(getattr(builder, "state_schema", None), list(keys_by_schema), list(input_keys))


def whole_input_type(graph: Graph) -> Any:
    """Give the type of the one value that a graph takes, or `None` if it takes keys of a state."""
    if schemas_of(graph).input_keys not in ([], ["__root__"]):
        return None
    hint = getattr(graph.channels.get(START), "typ", Any)
    return _resolved(hint, graph) if isinstance(hint, str) and is_functional(graph) else hint


def _resolved(hint: str, entrypoint: Graph) -> Any:
    """LangGraph keeps the hint as text, if the function's module postpones its annotations."""
    code: Any = next(iter(entrypoint.nodes.values())).bound
    names = getattr(inspect.unwrap(code.func or code.afunc), "__globals__", {})
    holder = SimpleNamespace(__annotations__={"input": hint})
    try:
        return get_type_hints(holder, names, include_extras=True)["input"]
    except NameError:  # A name that is imported only for type checkers.
        return Any


def first_schemas(graph: Graph) -> list[type]:
    """Give the classes that an input must suit: its own, and those that the first nodes take."""
    builder = getattr(graph, "builder", None)
    if builder is None:
        return []
    readers = [builder.nodes.get(end) for start, end in builder.edges if start == START]
    readers += builder.branches.get(START, {}).values()
    found = [reader.input_schema or builder.state_schema for reader in readers if reader]
    if builder.input_schema is not builder.state_schema:
        found.insert(0, builder.input_schema)
    return list(dict.fromkeys(found))


def sole_output_in(graph: Graph, values: Mapping[str, Any]) -> Any:
    """Give the single value that a graph returns, from those of its channels."""
    assert isinstance(graph.output_channels, str)
    return values.get(graph.output_channels)


def shown_values(graph: Graph, channels: Mapping[str, BaseChannel[Any, Any, Any]]) -> Any:
    """Give what `get_state` has as `values`: every key of the state, or the graph's one value."""
    keys = graph.stream_channels_asis
    if isinstance(keys, str):
        return channels[keys].get() if channels[keys].is_available() else None
    return {key: channels[key].get() for key in keys if channels[key].is_available()}


def added_nodes(graph: object) -> dict[str, Runnable[Any, Any]]:
    """Give the code of each node that was added to a `StateGraph`, by the node's name."""
    builder = getattr(graph, "builder", None)
    return {name: node.runnable for name, node in builder.nodes.items()} if builder else {}


def with_only_node(
    graph: Graph, node: str, name: str, code: Runnable[Any, Any] | Callable[..., Any]
) -> Graph:
    """Give a graph with this one's state and config, whose one node takes the input of `node`."""
    builder: Any = graph.builder  # type: ignore[attr-defined]
    alone = StateGraph(
        builder.state_schema, builder.context_schema, input_schema=builder.input_schema
    )
    alone.add_node(name, code, input_schema=builder.nodes[node].input_schema)
    return alone.add_edge(START, name).compile().with_config(graph.config)


def has_breakpoints(graph: object) -> bool:
    return has_breakpoints_before(graph) or bool(getattr(graph, "interrupt_after_nodes", None))


def has_breakpoints_before(graph: object) -> bool:
    return bool(getattr(graph, "interrupt_before_nodes", None))


def pauses_before(graph: Graph, nodes: Collection[str]) -> bool:
    """Tell whether a graph was compiled with `interrupt_before` for any of these nodes."""
    return _names_any(graph.interrupt_before_nodes, nodes)


def pauses_after(graph: Graph, nodes: Collection[str]) -> bool:
    """The same for `interrupt_after`."""
    return _names_any(graph.interrupt_after_nodes, nodes)


def _names_any(breakpoints: Collection[str], nodes: Collection[str]) -> bool:
    return any(breakpoints == "*" or node in breakpoints for node in nodes if node != START)


def breakpoint_marks(metadata: Mapping[str, Any]) -> dict[str, Any]:
    """Give the part of a drawn node's metadata by which LangGraph marks a breakpoint."""
    return {key: value for key, value in metadata.items() if key == "__interrupt"}
