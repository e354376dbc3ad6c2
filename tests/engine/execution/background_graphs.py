"""Graphs whose node starts work that it does not wait for: a model is to make a title."""

import asyncio
import contextvars
import threading

from langchain.agents import create_agent
from langchain_core.callbacks import adispatch_custom_event
from langgraph.config import get_stream_writer
from langgraph.func import entrypoint
from langgraph.graph import START, MessagesState, StateGraph

from tests.support.graphs.model import ScriptedModel, current_probe
from tests.support.graphs.tools import lookup
from tests.support.script import call, gate, script

TITLE = script([gate("title"), "A title", gate("more"), " in full"])
model, helper = ScriptedModel(), create_agent(ScriptedModel(), [lookup])
_tasks = set()


async def _by_model():
    await current_probe().hold("start")
    current_probe().record("title", (await model.ainvoke(TITLE)).text)


async def _announcing():
    await current_probe().hold("start")
    get_stream_writer()({"made": "A title"})
    await adispatch_custom_event("made", "A title")
    current_probe().record("title", "A title in full")


async def _by_agent():
    await current_probe().hold("start")
    asked = script(
        call("lookup", key="topic"), [gate("title"), "A title", gate("more"), " in full"]
    )
    result = await helper.ainvoke({"messages": [("user", asked)]})
    current_probe().record("title", result["messages"][-1].text)


def _blocking():
    current_probe().block("start")
    current_probe().record("title", model.invoke(TITLE).text)


def _starting(work):
    async def reply(state):
        _tasks.add(asyncio.create_task(work()))
        return {"messages": [await model.ainvoke(state["messages"])]}

    return reply


def _starting_a_thread(state):
    threading.Thread(target=contextvars.copy_context().run, args=[_blocking]).start()
    return {"messages": [model.invoke(state["messages"])]}


async def _waiting_late(state):
    reply = asyncio.create_task(model.ainvoke(state["messages"]))
    await asyncio.sleep(0)
    return {"messages": [await reply]}


waiting_late = StateGraph(MessagesState).add_node(_waiting_late).add_edge(START, "_waiting_late")


async def _later(_):
    await current_probe().hold("later")


def _graph(reply):
    builder = StateGraph(MessagesState).add_sequence([("reply", reply), ("later", _later)])
    return builder.add_edge(START, "reply").compile()


task = _graph(_starting(_by_model))
agent = _graph(_starting(_by_agent))
announcing = _graph(_starting(_announcing))
thread = _graph(_starting_a_thread)
inside = _graph(
    StateGraph(MessagesState)
    .add_node("inner", _starting(_by_model))
    .add_edge(START, "inner")
    .compile()
)


@entrypoint()
async def functional(state):
    return await _starting(_by_model)(state)


TARGETS = [
    f"{name}={__name__}:{name}"
    for name in ("task", "agent", "thread", "inside", "functional", "waiting_late", "announcing")
]
