"""How LangGraph names the place where code runs: its namespace.

A task's namespace has one `node:task id` part for each task from the root graph down to itself,
joined by `|`, as in `research:1f3a|tools:9c2e`. A subgraph has the namespace of the task that runs
it, and the root graph's is empty. A task's second subgraph adds a part that is only a number, and
a subgraph compiled with `checkpointer=True` leaves out the task ids.
"""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

_NODE_NAME = re.compile(r"(?:^|\|)(?!\d+(?:\||$))([^|:]+)")


class Part(NamedTuple):
    node: str
    task_id: str
    """It is empty where LangGraph leaves it out."""


def parse_part(part: str) -> Part:
    node, _, task_id = part.partition(":")
    return Part(node, task_id)


def join(parts: Iterable[str]) -> str:
    return "|".join(parts)


def task_namespace_in(metadata: Mapping[str, Any]) -> str | None:
    """Give the namespace of the task that a callback or a config belongs to, if there is one."""
    return metadata.get("langgraph_checkpoint_ns")


def task_id_in(metadata: Mapping[str, Any]) -> str:
    """Give the id of that task. Outside any task it is empty."""
    namespace = task_namespace_in(metadata) or ""
    return namespace.rpartition(":")[2]


def last_task_id(graph_namespace: str) -> str:
    """Give the id of the task that runs a subgraph, unless its namespace leaves that out."""
    ids = [parse_part(part).task_id for part in graph_namespace.split("|")]
    return next(filter(None, reversed(ids)), "")


def root_task_in(metadata: Mapping[str, Any]) -> str:
    """Give the namespace of the root graph's task, under which that task runs."""
    namespace = task_namespace_in(metadata) or ""
    return namespace.partition("|")[0]


def graph_namespace_of(task_namespace: str) -> str:
    """Give the namespace of the graph that runs a task."""
    return task_namespace.rpartition("|")[0]


def node_path(namespace: str) -> list[str]:
    """Give the names of the nodes that lead to a subgraph."""
    return _NODE_NAME.findall(namespace)


def is_later_call(namespace: str) -> bool:
    """Tell whether it is that of a task's second subgraph, or a later one. Retries count on."""
    return namespace.rpartition("|")[2].isdigit()


def outlasts_its_call(namespace: str) -> bool:
    """Tell whether it is that of a subgraph that keeps its state from one call to the next."""
    return bool(namespace) and ":" not in namespace
