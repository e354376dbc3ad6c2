"""A task's writes, sorted by what they mean for the transcript."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from langgraph.channels import LastValue

from runwire.engine.context.state import StateRules
from runwire.engine.graphs import Graph, subgraph_at
from runwire.engine.internals.namespaces import node_path
from runwire.engine.internals.streams import is_whole_value, overwritten
from runwire.engine.internals.structure import is_sole_output
from runwire.engine.messages.convert import returned_by_function
from runwire.engine.translation.tasks import Task

_SUMMARY_KEY = "summary"
"""Where the graphs in LangGraph's own guides keep what they have summarised."""


@dataclass
class Writes:
    messages: list[Any] = field(default_factory=list)
    """Those to the conversation of the task's own graph, in any form that a node may give."""
    others: list[Any] = field(default_factory=list)
    """The other values in which the task may have kept a model's text for clients to see."""
    texts: dict[str, str] = field(default_factory=dict)
    """Those of `others` that are strings, by key."""
    is_whole_result: bool = False
    """`messages` are from the one value that the root graph gives, as an entrypoint does."""
    enters_conversation: bool = False
    """`messages` are bound for the root graph's conversation, and not only for a subgraph's."""
    replaces_history: bool = False
    """`messages` take the place of the history, with no reducer to merge them."""
    has_summary: bool = False


def sort_writes(
    graph: Graph, rules: StateRules, task: Task, writes: Sequence[tuple[str, Any]]
) -> Writes:
    conversation, found = rules.conversation, Writes()
    own_key = conversation.key_among(dict(writes)) if task.parent else conversation.key
    for key, value in writes:
        if key == own_key:
            found.messages.append(value)
            is_shared = conversation.reaches_root(node_path(task.namespace))
            found.enters_conversation = key == conversation.key and is_shared
            found.replaces_history |= bool(overwritten(value)) or _has_no_reducer(graph, task, key)
        elif is_whole_value(key):
            found.messages.append(returned_by_function(value))
            found.others.append(value)
            found.is_whole_result = task.parent is None and is_sole_output(graph, key)
        elif task.parent or key in rules.visible:
            # Whether a subgraph's key is private shows when the task around it returns.
            found.others.append(value)
            if isinstance(value, str):
                found.texts[key] = value
        found.has_summary |= key == _SUMMARY_KEY
    return found


def _has_no_reducer(graph: Graph, task: Task, key: str) -> bool:
    own_graph = subgraph_at(graph, node_path(task.namespace))
    return own_graph is not None and isinstance(own_graph.channels.get(key), LastValue)
