"""Graphs whose conversation is not under `messages`, and graphs that have none."""

import operator
from collections.abc import Sequence
from typing import Annotated, TypedDict

from langchain_core.messages import AnyMessage
from langgraph.graph import START, StateGraph, add_messages
from langgraph.prebuilt import ToolNode, tools_condition

from runwire import Agent
from tests.support.graphs.agents import in_sequence, model
from tests.support.graphs.tools import TOOLS


def loop_on(key, hint, **options):
    async def answer(state):
        return {key: [await model.ainvoke(state[key])]}

    builder = StateGraph(TypedDict("State", {key: hint, "topic": str}), **options)
    builder.add_node("model", answer).add_node("tools", ToolNode(TOOLS, messages_key=key))
    builder.add_conditional_edges("model", lambda state: tools_condition(state, key))
    return builder.add_edge(START, "model").add_edge("tools", "model")


class Job(TypedDict):
    topic: str
    title: str


conventional = loop_on("chat_history", Annotated[list, operator.add])
reduced = loop_on("dialog", Annotated[list, add_messages])
typed = loop_on("dialog", Annotated[Sequence[AnyMessage], operator.add])
named = Agent(loop_on("log", Annotated[list, operator.add]), messages_key="log")
job = in_sequence(Job, name=lambda state: {"title": state["topic"].title()})


class Topical(TypedDict):
    messages: Annotated[list, add_messages]
    topic: str


_private = loop_on("messages", Annotated[list, add_messages], output_schema=Job).compile()
private = in_sequence(Topical, work=_private)


def made_job():
    return job
