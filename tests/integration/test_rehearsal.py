"""What a graph cannot do while it is asked for suggestions."""

import asyncio

import pytest
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_store
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.memory import InMemoryStore
from langgraph.types import RetryPolicy, interrupt

from runwire import Agent, once
from runwire.engine.rehearsal import rehearse

CALL = {"id": "c", "name": "suggest", "args": {}}


def ask_model(state):
    model = GenericFakeChatModel(messages=iter([AIMessage("", tool_calls=[CALL])]))
    return {"messages": [model.invoke(state["messages"])]}


async def rehearse_nodes(*nodes, **options):
    builder = StateGraph(MessagesState)
    names = [START, *(f"node{index}" for index in range(len(nodes)))]
    for before, name, node in zip(names, names[1:], nodes, strict=False):
        builder.add_node(name, node, retry_policy=RetryPolicy(retry_on=Exception))
        builder.add_edge(before, name)
    messages = [{"id": "m", "role": "user", "content": "Suggest."}]
    calls = await rehearse(Agent(builder.compile(**options)), messages, {}, {})
    await asyncio.get_running_loop().shutdown_default_executor()  # Let stray threads finish.
    return calls


async def test_nothing_runs_after_the_first_reply():
    done = []

    def ask_then_act(state):
        try:
            ask_model(state)
        except Exception:
            done.append("handler")
        done.append("same node")

    calls = await rehearse_nodes(ask_then_act, lambda _: done.append("next node"))
    assert (calls, done) == ([("c", "suggest", "{}")], [])


@pytest.mark.parametrize("kind", ["tool", "async tool", "once", "async once"])
async def test_an_effect_ahead_of_the_model_never_starts(kind):
    done = []

    def act():
        """Have an effect."""
        done.append(kind)

    async def act_async():
        """Have an effect."""
        done.append(kind)

    async def async_node(_):
        guard = once(if_unsure="retry")
        await (tool(act_async).ainvoke({}) if "tool" in kind else guard(act_async)())

    def node(_):
        tool(act).invoke({}) if "tool" in kind else once(if_unsure="retry")(act)()

    assert await rehearse_nodes(async_node if "async" in kind else node, ask_model) == []
    assert done == []


async def test_the_graphs_own_saver_and_store_stay_empty():
    saver, store = InMemorySaver(), InMemoryStore()

    def remember(_):
        get_store().put(("notes",), "key", {"said": "Suggest."})

    assert await rehearse_nodes(remember, ask_model, checkpointer=saver, store=store)
    assert (list(saver.list(None)), store.list_namespaces()) == ([], [])


async def test_a_graph_that_pauses_first_suggests_nothing():
    assert await rehearse_nodes(lambda _: interrupt("Who are you?"), ask_model) == []
