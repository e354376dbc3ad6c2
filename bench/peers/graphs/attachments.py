"""A chat whose model is given the whole history, with the files that were attached to it."""

from typing import Any

from langchain_core.messages import BaseMessage
from langgraph.graph import START, MessagesState, StateGraph

from bench.peers.graphs.model import Reply, Scripted, saying


def _base64_length(block: dict[str, Any]) -> int:
    if "image_url" in block:
        url = block["image_url"]["url"]
        return len(url) - url.index(",") - 1
    return len(block.get("base64", ""))


def script(messages: list[BaseMessage]) -> Reply:
    blocks = [block for m in messages if isinstance(m.content, list) for block in m.content]
    return saying(sum(map(_base64_length, blocks)))


model = Scripted(script=script)


async def answer(state: MessagesState) -> dict[str, Any]:
    return {"messages": [await model.ainvoke(state["messages"])]}


graph = StateGraph(MessagesState).add_node(answer).add_edge(START, "answer").compile()
