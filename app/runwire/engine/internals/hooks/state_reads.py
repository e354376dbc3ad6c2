"""Lets the listener choose the checkpointer in which a node's own code looks up a thread's state.

A run has a copy of the graph, so the object that the node knows has another checkpointer or none.
`get_state`, `get_state_history` and `update_state` all ask one method for it, which is wrapped.
"""

import functools
from typing import Any

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import ensure_config
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.pregel import Pregel

from runwire.engine.internals.hooks.listener import listener_in
from runwire.engine.internals.structure import Graph


def install() -> None:
    find = Pregel._state_checkpointer

    @functools.wraps(find)
    def chosen(graph: Graph, config: RunnableConfig) -> BaseCheckpointSaver[Any]:
        listener = listener_in(config) or listener_in(ensure_config())
        if listener is None:
            return find(graph, config)
        usual = graph._resolve_checkpointer(config)
        return listener.state_reader(graph, config, usual) or find(graph, config)

    Pregel._state_checkpointer = chosen  # type: ignore[method-assign, assignment]
