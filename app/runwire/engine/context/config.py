"""The `RunnableConfig` that a run gives its graph."""

from typing import Any

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import merge_configs

from runwire.engine.agent import Agent


def config_for(agent: Agent, thread_id: str, **configurable: object) -> RunnableConfig:
    given: Any = dict(agent.config)
    return merge_configs(given, {"configurable": {"thread_id": thread_id, **configurable}})
