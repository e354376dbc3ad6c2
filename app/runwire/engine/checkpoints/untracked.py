"""Keeping `UntrackedValue`s out of what Runwire stores besides LangGraph's own writes."""

import dataclasses
from typing import Any

from langgraph.types import Command

from runwire.engine.context.state import untracked_keys
from runwire.engine.graphs import Graph, with_subgraphs


def without_untracked(output: Any, graph: Graph) -> Any:
    """Give a tool's output without its updates of such keys."""
    if isinstance(output, list):
        return [without_untracked(one, graph) for one in output]
    if not isinstance(output, Command) or not isinstance(output.update, dict):
        return output
    untracked = set().union(*map(untracked_keys, with_subgraphs(graph)))
    update = {key: value for key, value in output.update.items() if key not in untracked}
    return dataclasses.replace(output, update=update)
