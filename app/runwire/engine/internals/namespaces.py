"""How LangGraph names the place of a task: its namespace."""

import re
from collections.abc import Mapping
from typing import Any


def task_id_in(metadata: Mapping[str, Any]) -> str:
    namespace: str = metadata.get("langgraph_checkpoint_ns", "")
    return namespace.rpartition(":")[2]


def node_path(namespace: str) -> list[str]:
    """Give the names of the nodes that lead to a subgraph."""
    return re.findall(r"(?:^|\|)(?!\d+(?:\||$))([^|:]+)", namespace)
