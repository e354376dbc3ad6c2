"""Running the step that makes an agent's suggestions, only to hear what its model says.

Invariant: the step ends at its first model reply. No tool and no `once` function starts, and what
the step checkpoints or puts in its store is thrown away.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Sequence
from typing import Any, NoReturn

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage
from langchain_core.outputs import LLMResult
from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.config import merge_configs
from langgraph.checkpoint.memory import InMemorySaver

from runwire.engine.agent import Agent
from runwire.engine.context import frontend, user
from runwire.engine.context.config import config_for
from runwire.engine.effects import once
from runwire.engine.graphs import Graph
from runwire.engine.memory.store import scratch_for
from runwire.engine.messages.convert import calls_in, new_id, to_graph
from runwire.engine.serde import SERDE
from runwire.engine.suggestions.graphs import graph_of_model, graph_of_node
from runwire.identity import User
from runwire_protocol.frontend import Frontend
from runwire_protocol.values import Json, Message


async def rehearse(
    agent: Agent,
    messages: Sequence[Message],
    state: Json,
    brought: Frontend,
    caller: User | None = None,
) -> list[tuple[str, str, str]]:
    """Give the id, name and arguments of each tool call in the first reply, if there is one.

    Raises `NoSuggester` if the agent has no step that is known to be safe.
    """
    curtain = _StopAfterFirstReply()
    graph_input = state | {"messages": [to_graph(message) for message in messages]}
    play = _play(agent, graph_input, brought, caller, curtain)
    task = asyncio.create_task(play, name="runwire-rehearsal")
    try:
        await asyncio.wait([task, curtain.fallen], return_when=asyncio.FIRST_COMPLETED)
    finally:
        curtain.is_down = True
        task.cancel()
        task.add_done_callback(lambda done: done.cancelled() or done.exception())
    if task.done() and not task.cancelled() and not curtain.fallen.done():
        task.result()
    return calls_in(curtain.reply) if curtain.reply else []


async def _play(
    agent: Agent,
    graph_input: Json,
    brought: Frontend,
    caller: User | None,
    curtain: "_StopAfterFirstReply",
) -> None:
    given = frontend.configurable_for(brought) | user.configurable_for(caller)
    # The thread's id is new, so that nothing which the graph keeps by thread is touched.
    config = config_for(agent, new_id(), **given, **{once.CONFIG_KEY: curtain})
    async with _open(agent, config, brought, caller is not None) as graph:
        graph.checkpointer = InMemorySaver(serde=SERDE)
        config = merge_configs(config, {"callbacks": [curtain]})
        with contextlib.suppress(SystemExit):  # It would take the event loop with it.
            await graph.ainvoke(
                graph_input | frontend.state_for(brought, graph.channels),
                config,
                context=user.context_for(agent, graph, config),
                durability="exit",
            )


@contextlib.asynccontextmanager
async def _open(
    agent: Agent, config: RunnableConfig, brought: Frontend, is_signed_in: bool
) -> AsyncIterator[Graph]:
    if isinstance(agent.suggest_with, Runnable):
        graph = graph_of_model(agent.suggest_with, brought)
        graph.store = scratch_for(agent.graph, is_signed_in)
        yield graph
        return
    async with agent.open(config) as served:
        graph = graph_of_node(served, agent.suggest_with)
        graph.store = scratch_for(served, is_signed_in)
        yield graph


class _StopAfterFirstReply(BaseCallbackHandler):
    """It raises `CancelledError`, which neither a retry policy nor `except Exception` catches."""

    raise_error = run_inline = True

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self.fallen: asyncio.Future[None] = self._loop.create_future()
        self.is_down = False
        self.reply: AIMessage | None = None

    def _fall(self) -> NoReturn:
        self.is_down = True
        self._loop.call_soon_threadsafe(self.fallen.cancel)
        raise asyncio.CancelledError

    def on_llm_end(self, response: LLMResult, **_: Any) -> None:
        first = next((g for generations in response.generations for g in generations), None)
        if not self.is_down and isinstance(message := getattr(first, "message", None), AIMessage):
            self.reply = message
        self._fall()

    def on_chain_start(self, *_: Any, **__: Any) -> None:
        """A node in another thread outlives the task's cancellation."""
        if self.is_down:
            self._fall()

    def on_tool_start(self, *_: Any, **__: Any) -> None:
        self._fall()

    def effect_of(self, *_: object) -> None:
        """This stands in for the ledger that a `once` function consults first."""
        self._fall()
