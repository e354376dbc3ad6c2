"""What a graph is given besides its input: its `RunnableConfig` and its runtime context."""

from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Any

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import merge_configs
from langgraph.store.base import BaseStore

from runwire.engine.agent import Agent
from runwire.engine.context.schema import ContextSchema
from runwire.engine.context.user import GraphUser
from runwire.engine.conventions.state import FRONTEND_ENTRIES, configurable_for
from runwire.engine.graphs import Graph
from runwire.engine.internals import configs, runtimes
from runwire.identity import User
from runwire_protocol.frontend import Frontend
from runwire_protocol.values import Json


def is_reserved(key: str) -> bool:
    """Tell whether an entry of `configurable` is LangGraph's or Runwire's own."""
    return configs.is_langgraphs_key(key) or key in FRONTEND_ENTRIES


@dataclass(frozen=True, kw_only=True)
class Setup:
    """For whom, and with what, a graph is built and run."""

    agent_name: str
    agent: Agent
    thread_id: str
    run_id: str
    caller: User | None = None
    frontend: Frontend = field(default_factory=Frontend)
    values: Json = field(default_factory=dict)
    """The context that the client has set."""
    assistant_id: str | None = None
    """The saved assistant through which the agent is run."""
    stamps: Json = field(default_factory=dict)
    """What a project's handlers have set in the metadata of the thread and the run."""
    asked: Json = field(default_factory=dict)
    """The `tags`, `metadata` and `recursion_limit` that the client has given the run."""
    entries: dict[str, object] = field(default_factory=dict)
    """What Runwire's own code finds in `configurable`."""

    @property
    def user(self) -> GraphUser | None:
        return GraphUser.of(self.caller)

    def config(self, schema: Any) -> RunnableConfig:
        """`schema` is the graph's context schema, as far as that is known."""
        own: Any = dict(self.agent.config)
        user = self.user
        given = ContextSchema(self.agent, schema).configurable(self.values, user)
        given |= configurable_for(self.frontend) | self.entries
        given |= {"thread_id": self.thread_id, "run_id": self.run_id}
        if self.assistant_id:
            given["assistant_id"] = self.assistant_id
        if user:
            given |= configs.user_entries(user, user.identity)
        # LangGraph makes `server_info` of these, and copies all the ids into traces' metadata.
        names = {"assistant_id": self.agent_name, "graph_id": self.agent_name}
        ours: RunnableConfig = {"configurable": given, "metadata": self.stamps}
        asked: Any = self.asked
        config = merge_configs({"configurable": names}, asked, own, ours)
        if "recursion_limit" in asked and "recursion_limit" in own:
            config["recursion_limit"] = min(asked["recursion_limit"], own["recursion_limit"])
        return config

    def context(self, schema: Any) -> Any:
        return ContextSchema(self.agent, schema).build(self.values, self.user)

    def graph_to_run(self, store: BaseStore, schema: Any) -> AbstractAsyncContextManager[Graph]:
        """A factory's `ServerRuntime` has the context, by the schema of its earlier graphs."""
        if self.agent.factory:
            schema = self.agent.factory.context_schema or schema
        return self.agent.open(
            self.config(schema), lambda: runtimes.for_run(self.user, store, self.context(schema))
        )

    def graph_to_read(
        self, store: BaseStore, is_of_thread: bool = False
    ) -> AbstractAsyncContextManager[Graph]:
        return self.agent.open(
            self.config(None), lambda: runtimes.for_reading(self.user, store, is_of_thread)
        )
