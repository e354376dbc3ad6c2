"""The graphs that the benches serve."""

import asyncio
import json
import os
import threading
import time
from collections.abc import AsyncIterator, Callable
from typing import Any

from langchain_core.messages import AIMessageChunk, BaseMessage
from langchain_core.outputs import ChatGenerationChunk
from langgraph.config import get_stream_writer
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import interrupt

from bench.peers.talker import talk
from tests.support.graphs.model import ScriptedModel, current_probe


class TickingModel(ScriptedModel):
    """Each token says which process made it, and when. The user's message sets the pace."""

    async def _astream(
        self, messages: list[BaseMessage], *args: Any, **kwargs: Any
    ) -> AsyncIterator[ChatGenerationChunk]:
        pace, probe, made_at = json.loads(messages[0].text), current_probe(), None
        try:
            for _ in range(pace["tokens"]):
                made_at = time.time()
                yield ChatGenerationChunk(message=AIMessageChunk(f"{os.getpid()}@{made_at} "))
                await asyncio.sleep(pace["gap_seconds"])
        finally:
            probe.record("call", {"last_token_at": made_at, "ended_at": time.time()})


async def tick(state: MessagesState) -> dict[str, Any]:
    return {"messages": [await TickingModel().ainvoke(state["messages"])]}


async def ask(state: MessagesState) -> dict[str, Any]:
    return {"messages": [("ai", str(interrupt({"message": "Refund the order?"})))]}


async def take_census(state: MessagesState) -> dict[str, Any]:
    """Only code inside the worker can count its tasks."""
    counts = {"asyncio tasks": len(asyncio.all_tasks()), "OS threads": threading.active_count()}
    return {"messages": [("ai", json.dumps(counts))]}


async def send_events(state: MessagesState) -> dict[str, Any]:
    """Custom events, since tokens would merge. Each holds the time at which it was due."""
    order, write, began = json.loads(state["messages"][-1].text), get_stream_writer(), time.time()
    for index in range(order["tokens"]):
        due = began + index * order["gap"]
        if index % 50 == 0 or due > time.time():
            await asyncio.sleep(max(due - time.time(), 0))
        write({"delta": f"{due:.6f} "})
    return {}


def _one_node(node: Callable[..., Any], then: str) -> StateGraph[Any]:
    graph = StateGraph(MessagesState).add_node("node", node)
    return graph.add_edge(START, "node").add_edge("node", then)


ticker = _one_node(tick, then="node")
asker = _one_node(ask, then=END)
census = _one_node(take_census, then=END)
flood = _one_node(send_events, then=END)


class Notebook(MessagesState):
    notes: list[str]


notebook = StateGraph(Notebook).add_node("talk", talk).add_edge(START, "talk")
