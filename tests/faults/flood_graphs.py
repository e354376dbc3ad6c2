"""Graphs that log or store too much, and do all that a graph can to go on afterwards."""

import asyncio
import contextlib
import itertools
import json
import operator
import secrets
from typing import Annotated

from langchain.tools import tool
from langchain_core.callbacks import adispatch_custom_event
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk
from langgraph.config import get_store, get_stream_writer
from langgraph.constants import TAG_NOSTREAM
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command, RetryPolicy, Send, interrupt

from runwire import once
from tests.support.graphs.model import ScriptedModel, current_probe

PREFIX = "do "


def order(node, **arguments):
    """The user's message that sends the graph to one of its nodes."""
    return PREFIX + json.dumps([node, arguments])


def noise(size):
    """Text in which nothing repeats, so that all of it has to be stored."""
    return secrets.token_hex(size // 2)


class State(MessagesState):
    value: object
    notes: Annotated[list, operator.add]


class EndlessModel(ScriptedModel):
    token_size: int

    async def _astream(self, *_, **__):
        while True:
            yield ChatGenerationChunk(message=AIMessageChunk("x" * self.token_size))
            await asyncio.sleep(0)


def _emit(size):
    with contextlib.suppress(Exception):
        get_stream_writer()(noise(size))


async def events(size, count=None, gate_at=None):
    for number in itertools.islice(itertools.count(), count):
        if number == gate_at:
            await current_probe().hold("mid")
        _emit(size)
        await asyncio.sleep(0)


async def events_despite_anything(size):
    while not current_probe().values("enough"):
        with contextlib.suppress(BaseException):
            for _ in range(100):
                _emit(size)
            await asyncio.sleep(0)


async def events_with_no_await(size):
    while True:
        _emit(size)


async def dispatched_with_no_pause(size):
    while True:
        await adispatch_custom_event("noise", noise(size))


def events_from_thread(size):
    try:
        while True:
            _emit(size)
    finally:
        current_probe().record("ended", None)


async def endless_reply(size, is_shown=True):
    model = EndlessModel(token_size=size).with_config(tags=[] if is_shown else [TAG_NOSTREAM])
    return {"messages": [await model.ainvoke("Go on.")]}


async def snapshots(size):
    return Command(update={"value": noise(size)}, goto="snapshots")


async def value(size, text=None):
    if text:
        await ScriptedModel().ainvoke(text)
    return {"value": noise(size)}


async def named_value(key, waits=False):
    if waits:
        await current_probe().hold("mid")
        get_stream_writer()(key)
        current_probe().record("sent", None)
    return {"value": {key: 1}, "messages": [AIMessage(key)]}


async def growing_notes(size):
    return Command(update={"notes": [noise(size)]}, goto="growing_notes")


async def growing_history(size):
    return Command(update={"messages": [AIMessage(noise(size))]}, goto="growing_history")


async def branches(size, count, gate_at=None):
    sends = [Send("branch", (size, number == gate_at)) for number in range(count)]
    return Command(goto=sends)


async def branch(given):
    size, waits = given
    if waits:
        await current_probe().hold("mid")
    return {"notes": [noise(size)]}


async def question(size):
    interrupt(noise(size))


async def memory(size):
    with contextlib.suppress(Exception):
        await get_store().aput(("notes",), "big", {"text": noise(size)})


@once(if_unsure="retry")
async def _fetch(size):
    return noise(size)


async def effect(size):
    with contextlib.suppress(Exception):
        await _fetch(size)


@tool
def read_file(size: int) -> str:
    """Give that many bytes."""
    current_probe().record("node", "read_file")
    return noise(size)


def _order_in(state):
    text = next(m.text for m in reversed(state["messages"]) if m.type == "human")
    return json.loads(text.removeprefix(PREFIX)) if text.startswith(PREFIX) else ("model", {})


def _node_of(function):
    def plain(state):
        current_probe().record("node", function.__name__)
        return function(**_order_in(state)[1])

    async def awaiting(state):
        return await plain(state)

    return awaiting if asyncio.iscoroutinefunction(function) else plain


async def _answer(state):
    return {"messages": [await ScriptedModel().ainvoke(state["messages"])]}


async def _handle(state):
    current_probe().record("node", "handler")


def _build():
    graph = StateGraph(State)
    again = RetryPolicy(initial_interval=0, jitter=False, retry_on=Exception)
    for function in (
        *(events, events_with_no_await, events_from_thread, endless_reply, snapshots),
        *(events_despite_anything, dispatched_with_no_pause),
        *(value, named_value, growing_notes, growing_history, branches, question, memory, effect),
    ):
        node = _node_of(function)
        graph.add_node(function.__name__, node, retry_policy=again, error_handler=_handle)
    graph.add_node(branch).add_node("model", _answer)
    graph.add_node("tools", ToolNode([read_file], handle_tool_errors=True))
    graph.add_conditional_edges(START, lambda state: _order_in(state)[0])
    graph.add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    return graph.compile()


flood = _build()
TARGETS = ["flood=tests.faults.flood_graphs:flood"]
