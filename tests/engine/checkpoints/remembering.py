"""Graphs that look at their own checkpoints, or have a subgraph that keeps its state."""

import asyncio
import operator
from typing import Annotated, TypedDict

from langchain_core.messages import AIMessage
from langchain_core.runnables.config import ContextThreadPoolExecutor
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph

from tests.support.graphs.model import ScriptedModel, current_probe


def _one_node(node, schema=MessagesState):
    return StateGraph(schema).add_node("node", node).add_edge(START, "node")


class Heard(TypedDict):
    heard: Annotated[list[str], operator.add]


_memory = _one_node(lambda _: {}, Heard).compile(checkpointer=True)


def _recall(state):
    text = state["messages"][-1].text
    heard = [] if text == "skip" else _memory.invoke({"heard": [text]})["heard"]
    return {"messages": [AIMessage(" ".join(heard) or "skipped")]}


class Chatting(MessagesState):
    heard: Annotated[list[str], operator.add]


def _hear(state):
    return {"heard": [state["messages"][-1].text]}


async def _reply(state):
    return {"messages": [await ScriptedModel().ainvoke(" ".join(state["heard"]))]}


_chatting = StateGraph(Chatting).add_sequence([_hear, _reply]).add_edge(START, "_hear")
calling = _one_node(_recall).compile()
nesting = _one_node(_chatting.compile(checkpointer=True)).compile()


def _describe(snapshot):
    return [[message.text for message in snapshot.values.get("messages", [])], [*snapshot.next]]


def _thread_in(state, config):
    """The user's message may name another thread."""
    named = state["messages"][-1].text.partition("thread ")[2]
    return {"configurable": {"thread_id": named or config["configurable"]["thread_id"]}}


def _read(graph, config):
    history = list(graph.get_state_history(config))
    earlier = [graph.get_state(snapshot.config) for snapshot in history[1:2]]
    return [graph.get_state(config), *earlier, *history]


async def _aread(graph, config):
    history = [snapshot async for snapshot in graph.aget_state_history(config)]
    earlier = [await graph.aget_state(snapshot.config) for snapshot in history[1:2]]
    return [await graph.aget_state(config), *earlier, *history]


def reading(way, checkpointer=None):
    def reply(snapshots):
        current_probe().record("read", list(map(_describe, snapshots)))
        return {"messages": [AIMessage("Read.")]}

    def plain(state, config):
        return reply(_read(graph, _thread_in(state, config)))

    def in_own_loop(state, config):
        return reply(asyncio.run(_aread(graph, _thread_in(state, config))))

    async def awaiting(state, config):
        return reply(await _aread(graph, _thread_in(state, config)))

    async def blocking(state, config):
        return plain(state, config)

    async def blocked_by_a_thread(state, config):
        with ContextThreadPoolExecutor() as pool:
            pool.submit(graph.get_state, _thread_in(state, config)).result()
            return pool.submit(in_own_loop, state, config).result()

    async def updating(state, config):
        await graph.aupdate_state(_thread_in(state, config), {"messages": []}, as_node="node")
        return reply([])

    def with_nodes_config(_, config):
        return reply(_read(graph, config))

    def of_another_graph(state, config):
        other.invoke({"messages": ["Aside"]}, _thread_in(state, config))
        return reply(_read(other, _thread_in(state, config)))

    other = _one_node(lambda _: {}).compile(InMemorySaver())
    nodes = [plain, in_own_loop, awaiting, blocking, blocked_by_a_thread]
    nodes += [updating, with_nodes_config, of_another_graph]
    graph = _one_node({node.__name__: node for node in nodes}[way]).compile(checkpointer)
    return graph


WAYS = (
    *("plain", "in_own_loop", "awaiting", "blocking", "blocked_by_a_thread"),
    *("with_nodes_config", "of_another_graph"),
)
READERS = {way: reading(way) for way in (*WAYS, "updating")}
READERS |= {f"{way}_saved": reading(way, InMemorySaver()) for way in ("plain", "awaiting")}
globals().update(READERS)
TARGETS = [f"{name}={__name__}:{name}" for name in ("calling", "nesting", *READERS)]
