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

from runwire.engine import effects, page, user
from runwire.engine.agent import Agent, Graph
from runwire.engine.execution import config_for
from runwire.engine.memory import scratch_for
from runwire.engine.messages import calls_in, new_id, to_graph
from runwire.engine.serde import SERDE
from runwire.engine.suggester import graph_of_model, graph_of_node
from runwire_protocol.values import Json, Message


async def rehearse(
    agent: Agent,
    messages: Sequence[Message],
    state: Json,
    posted_page: Json,
    caller: Json | None = None,
) -> list[tuple[str, str, str]]:
    """Give the id, name and arguments of each tool call in the first reply, if there is one.

    Raises `NoSuggester` if the agent has no step that is known to be safe.
    """
    curtain = _Curtain()
    graph_input = state | {"messages": [to_graph(message) for message in messages]}
    play = _play(agent, graph_input, posted_page, caller, curtain)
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
    agent: Agent, graph_input: Json, posted_page: Json, caller: Json | None, curtain: "_Curtain"
) -> None:
    given = page.configurable_for(posted_page) | user.configurable_for(caller)
    # The thread's id is new, so that nothing which the graph keeps by thread is touched.
    config = config_for(agent, new_id(), **given, **{effects.CONFIG_KEY: curtain})
    async with _open(agent, config, posted_page, caller is not None) as graph:
        graph.checkpointer = InMemorySaver(serde=SERDE)
        config = merge_configs(config, {"callbacks": [curtain]})
        with contextlib.suppress(SystemExit):  # It would take the event loop with it.
            await graph.ainvoke(
                graph_input | page.state_for(posted_page, graph.channels),
                config,
                context=user.context_for(agent, graph, config),
                durability="exit",
            )


@contextlib.asynccontextmanager
async def _open(
    agent: Agent, config: RunnableConfig, posted_page: Json, is_signed_in: bool
) -> AsyncIterator[Graph]:
    if isinstance(agent.suggest_with, Runnable):
        graph = graph_of_model(agent.suggest_with, posted_page)
        graph.store = scratch_for(agent.graph, is_signed_in)
        yield graph
        return
    async with agent.open(config) as served:
        graph = graph_of_node(served, agent.suggest_with)
        graph.store = scratch_for(served, is_signed_in)
        yield graph


class _Curtain(BaseCallbackHandler):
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
