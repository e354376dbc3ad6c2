"""Graphs to go back in. Those in `BARE` call no model, so LangGraph can run them in a test too."""

import operator
from typing import Annotated

from langchain.agents import create_agent
from langchain.agents.middleware import PIIMiddleware
from langchain_core.messages import AIMessage
from langgraph.channels import DeltaChannel
from langgraph.func import entrypoint
from langgraph.graph import START, MessagesState, StateGraph, add_messages
from langgraph.types import Command, interrupt
from typing_extensions import TypedDict

from runwire import Agent, once
from tests.support.graphs import agents
from tests.support.graphs.agents import batched, before, chat, nested_batched, two_approvers
from tests.support.graphs.model import current_probe

__all__ = ["batched", "before", "chat", "nested_batched", "two_approvers"]


class Steps(MessagesState):
    trail: Annotated[list[str], operator.add]
    price: int
    owner: str
    secret: str


def first(state):
    return {"trail": ["first"]}


def second(state):
    return {"trail": ["second"], "messages": [AIMessage(f"At {state.get('price')}.")]}


def aside(state):
    return {"trail": [f"aside {state.get('price')}"]}


def ask(state):
    return {"trail": [f"told {interrupt('Go on?')}"]}


def in_line(schema, *nodes):
    return StateGraph(schema).add_sequence(nodes).add_edge(START, nodes[0].__name__).add_node(aside)


def appended(held, writes):
    return add_messages(held, [message for write in writes for message in write])


class Deltas(TypedDict):
    messages: Annotated[list, DeltaChannel(appended)]
    trail: Annotated[list, DeltaChannel(lambda held, writes: sum(writes, held))]
    price: int


class Counted(TypedDict):
    price: int
    calls: Annotated[list[int], operator.add]


def remember(state):
    return {"calls": [1], "price": len(state["calls"])}


line = in_line(Steps, first, second).compile()
deltas = in_line(Deltas, first, second).compile()
asking = in_line(Steps, first, ask, second).compile()
stopping = in_line(Steps, first, second).compile(interrupt_before=["second"])
stopping_after = in_line(Steps, first, second).compile(interrupt_after=["first"])
_memory = StateGraph(Counted).add_node(remember).add_edge(START, "remember")
remembering = (
    StateGraph(Steps)
    .add_sequence([("inner", _memory.compile(checkpointer=True)), second])
    .add_edge(START, "inner")
    .compile()
)
inside = StateGraph(Steps).add_node("inner", stopping).add_edge(START, "inner").compile()
BARE = ("line", "deltas", "asking", "stopping", "stopping_after", "remembering", "inside")


@entrypoint()
def summing(amount: int, previous: int | None = None) -> int:
    return amount + (previous or 0)


@once(if_unsure="retry")
def reserve():
    current_probe().record("did", "reserve")


def confirm(state):
    reserve()
    return {"trail": [str(interrupt(f"Pay {state['price']}?", response_schema=bool))]}


def pay(state):
    current_probe().record("did", f"pay {state['price']}")
    return {"messages": [AIMessage("Paid.")]}


def name(state):
    return {"trail": [interrupt(f"What costs {state['price']}?")]}


def fussy(state):
    if state["price"] < 0:
        raise ValueError("No such price.")
    return second(state)


def review(state):
    return {"owner": "approved" if interrupt("Pay?", response_schema=bool) else "denied"}


def hand_on(state):
    return Command(goto="second")


reviewing = (
    in_line(Steps, review)
    .add_node(pay)
    .add_conditional_edges("review", lambda s: "pay" if s["owner"] == "approved" else "__end__")
)
handing_on = in_line(Steps, hand_on).add_node(second)
paying = in_line(Steps, confirm, pay).compile()
naming = in_line(Steps, name).compile()
beside = in_line(Steps, ask).add_edge(START, "aside").compile()
failing = in_line(Steps, first, fussy).compile()
keyed = Agent(line, hidden=["secret"], read_only=["owner"])
routed = Agent(line, client_routing=True)
two_at_breakpoint = Agent(before, approvers=2, client_routing=True)
masking = Agent(
    create_agent(agents.model, middleware=[PIIMiddleware("email", apply_to_output=True)]), hold=True
)
