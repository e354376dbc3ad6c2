"""The graph of every comparison. It needs only LangGraph, so that each peer can load it."""

import asyncio
import json
import random
import time
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, HumanMessage, RemoveMessage
from langchain_core.outputs import ChatGenerationChunk
from langgraph.graph import START, MessagesState, StateGraph


class Talker(BaseChatModel):
    """Each token is the time at which it was due, so a busy process cannot hide its lateness.

    If the order names a `flag`, it makes that file, and ends once it is gone and no token is due.
    """

    @property
    def _llm_type(self) -> str:
        return "talker"

    def _generate(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError("This model only streams.")

    async def _astream(
        self, messages: Any, *args: Any, **kwargs: Any
    ) -> AsyncIterator[ChatGenerationChunk]:
        order, began = json.loads(messages[-1].content), time.time()
        if flag := order.get("flag"):
            Path(flag).touch()  # noqa: ASYNC240
        for index in range(order["tokens"]):
            due = began + index * order["gap"]
            if flag and due > time.time() and not Path(flag).exists():  # noqa: ASYNC240
                return
            if index:
                await asyncio.sleep(max(due - time.time(), 0))
            yield ChatGenerationChunk(message=AIMessageChunk(f"{due:.6f} "))


model = Talker()


async def talk(state: MessagesState) -> dict[str, Any]:
    """The order may ask to `forget` all earlier messages, or to `invent` some turns first."""
    *earlier, asked = state["messages"]
    order = json.loads(asked.content)
    changes = [RemoveMessage(message.id) for message in earlier if order.get("forget")]
    for _ in range(order.get("invent", 0)):
        changes += [HumanMessage(random.randbytes(1000).hex()), AIMessage("Noted.")]
    return {"messages": [*changes, await model.ainvoke([asked])]}


builder = StateGraph(MessagesState).add_node("talk", talk).add_edge(START, "talk")
graph = builder.compile()
