"""LangGraph's `messages` stream: which messages of a node's result are new, and their metadata."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from langchain_core.messages import BaseMessage
from langgraph._internal._config import filter_to_user_tags
from langgraph.pregel import _messages

from runwire.engine.internals import namespaces

_PLACE = {
    *("langgraph_step", "langgraph_node", "langgraph_triggers", "langgraph_path"),
    *("langgraph_checkpoint_ns", "checkpoint_ns"),
}


def finder_of_new(
    on_new: Callable[[BaseMessage, Mapping[str, Any]], None], subgraphs: bool
) -> _messages.StreamMessagesHandler:
    """Give a handler for the starts and ends of nodes. It gives an id to a message with none."""
    return _messages.StreamMessagesHandler(lambda chunk: on_new(*chunk[2]), subgraphs)


def graph_namespace_in(metadata: Mapping[str, Any]) -> str:
    """Give the namespace of the graph that runs a task. That of a `@task` is its caller's."""
    if namespaces.task_namespace_in(metadata) is None:
        return ""
    return namespaces.join(_messages.graph_namespace(metadata))


def is_own_metadata(key: str) -> bool:
    """Tell whether LangGraph or LangChain has set a key, to say where or with what code runs."""
    return key in _PLACE or key.startswith(("ls_", "lc_"))


def graphs_tags(tags: Sequence[str] | None) -> list[str] | None:
    return filter_to_user_tags(tags)
