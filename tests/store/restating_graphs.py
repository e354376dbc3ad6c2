"""Graphs whose every turn or decision makes the server restate something large."""

import operator
from typing import Annotated

from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Send, interrupt

from runwire import redact
from tests.support.graphs.agents import answer, in_sequence, model
from tests.support.graphs.states import prose

ROUTE = "billing"


class Desk(MessagesState):
    files: dict[str, str]
    refunded: Annotated[list[int], operator.add]


async def route(state):
    await model.ainvoke(ROUTE)


def mask_first(state):
    if state["messages"][-1].text == "mask":
        return {"messages": [redact(state["messages"][0], "***")]}
    return {}


def mask_last(state):
    if state["messages"][-1].text == "mask":
        return {"messages": [redact(state["messages"][1], "Masked.")]}
    if state["messages"][-1].text.startswith("mask "):
        return {"messages": [redact(state["messages"][-1], "***")]}
    return {}


def write(state):
    """A number makes so many files, and any other message changes the first."""
    text = state["messages"][-1].text
    if text.isdigit():
        return {"files": {f"file{n}": prose(n, 1000) for n in range(int(text))}}
    return {"files": state["files"] | {"file0": text}}


def split(state):
    return [Send("refund", order) for order in range(int(state["messages"][-1].text))]


def refund(order):
    interrupt(f"Refund order {order}?")
    return {"refunded": [order]}


def report(state):
    return {"messages": [AIMessage(f"{len(state['refunded'])} refunded")]}


routed = in_sequence(Desk, first=mask_first, last=mask_last, route=route, answer=answer)
filing = in_sequence(Desk, write=write)
refunding = (
    StateGraph(Desk)
    .add_sequence([refund, report])
    .add_conditional_edges(START, split, ["refund"])
    .compile()
)
TARGETS = [f"{__file__}:{name}" for name in ("routed", "filing", "refunding")]
