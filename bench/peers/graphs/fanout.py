"""Map and reduce: each `Send` branch adds to a list in the state, with or without a model."""

import operator
from collections.abc import Callable
from typing import Annotated, Any, TypedDict

from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Send

from bench.peers.graphs.model import reporter, size_ordered
from bench.peers.graphs.text import prose


class Survey(MessagesState):
    findings: Annotated[list[dict[str, Any]], operator.add]


class Branch(TypedDict):
    item: int


def spread(state: Survey) -> list[Send]:
    return [Send("study", {"item": item}) for item in range(size_ordered(state["messages"][-1]))]


async def look_up(branch: Branch) -> dict[str, Any]:
    return {"findings": [{"item": branch["item"], "summary": prose(100)}]}


async def ask_model(branch: Branch) -> dict[str, Any]:
    reply = await reporter.ainvoke(str(branch["item"]))
    return {"findings": [{"item": branch["item"], "summary": reply.text}]}


async def sum_up(state: Survey) -> dict[str, Any]:
    items = {finding["item"] for finding in state["findings"]}
    return {"messages": [await reporter.ainvoke(str(len(items)))]}


def survey(study: Callable[[Branch], Any]) -> Any:
    builder = StateGraph(Survey).add_node("study", study).add_node(sum_up)
    builder.add_conditional_edges(START, spread, ["study"]).add_edge("study", "sum_up")
    return builder.compile()


graph = survey(look_up)
with_models = survey(ask_model)
