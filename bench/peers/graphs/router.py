"""A chat in which a model first picks the desk. Its reply streams, and is not kept."""

from typing import Any, Literal

from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

from bench.peers.graphs.model import Reply, Scripted, saying

classifier = Scripted(script=lambda messages: Reply(["This ", "is ", "for ", "billing"]))
clerk = Scripted(script=lambda messages: saying(len(messages)))


async def route(state: MessagesState) -> Command[Literal["billing", "shipping"]]:
    choice = await classifier.ainvoke(state["messages"][-1:])
    return Command(goto=choice.text.split()[-1])


async def answer(state: MessagesState) -> dict[str, Any]:
    return {"messages": [await clerk.ainvoke(state["messages"])]}


builder = StateGraph(MessagesState).add_node(route).add_edge(START, "route")
graph = builder.add_node("billing", answer).add_node("shipping", answer).compile()
