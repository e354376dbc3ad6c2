"""Graphs that rely on what one call of LangGraph keeps in memory. They record what they `saw`."""

import operator
import threading
from dataclasses import dataclass, field
from typing import Annotated

from langchain.agents import create_agent
from langchain.agents.middleware import ToolCallLimitMiddleware
from langgraph.cache.memory import InMemoryCache
from langgraph.channels import UntrackedValue
from langgraph.errors import NodeError
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.managed import IsLastStep, RemainingSteps
from langgraph.runtime import Runtime
from langgraph.types import CachePolicy, Command, Send, interrupt

from runwire import Agent
from tests.support.graphs.model import ScriptedModel, current_probe
from tests.support.graphs.tools import lookup
from tests.support.script import SECRET


class Outer(MessagesState):
    note: str
    done: Annotated[list[str], operator.add]


class State(Outer):
    calls: Annotated[dict, UntrackedValue]
    key: Annotated[str, UntrackedValue]
    connection: Annotated[object, UntrackedValue]
    remaining: RemainingSteps
    is_last: IsLastStep


def saw(*what):
    current_probe().record("saw", what)


def in_a_row(*nodes, schema=State, **options):
    builder = StateGraph(schema, **options).add_sequence(nodes)
    return builder.add_edge(START, next(iter(builder.nodes)))


def inside(graph):
    return in_a_row(("inner", graph), schema=Outer)


def count(_):
    return {"calls": {"search": 1}}


def connect(_):
    return {"key": SECRET, "connection": threading.Lock()}


async def wait(_):
    await current_probe().hold("wait")


def look(state):
    saw(state.get("calls"), state.get("remaining"), state.get("is_last"))


def use(state):
    saw(state.get("key") == SECRET, "connection" in state)


async def wait_and_send(state):
    await wait(state)
    return Command(goto=Send("look", {"calls": state["calls"]}))


def ask(_):
    interrupt("Go on?")


def _limited():
    return create_agent(
        ScriptedModel(),
        [lookup],
        middleware=[ToolCallLimitMiddleware(run_limit=1)],
        state_schema=Outer,
    )


limited = _limited()
limited_inside = inside(_limited()).compile()
counting = in_a_row(count, wait, look, ("again", look)).compile().with_config(recursion_limit=5)
counting_inside = inside(in_a_row(count, wait, look).compile()).add_node(look)
counting_inside = counting_inside.add_edge("inner", "look").compile()
sending = in_a_row(count, wait_and_send).add_node(look).compile()
connected = in_a_row(connect, wait, use).compile()
asking = in_a_row(count, ask, look).compile()


def _beside_a_subgraph(node, **options):
    """The node has finished, and its step has not, when the subgraph comes to a boundary."""
    waiting = in_a_row(wait, ("rest", lambda _: None), schema=MessagesState).compile()
    builder = StateGraph(State).add_node("beside", node, **options).add_edge(START, "beside")
    builder.add_node("inner", waiting).add_edge(START, "inner")
    return builder.add_node(look).add_edge("inner", "look")


class Declined(ValueError):
    pass


def charge(_):
    saw("charge")
    raise Declined("The card was declined.")


def refund(_, error: NodeError):
    saw("refund", error.node)
    return {"done": ["refund"]}


async def refund_slowly(state, error: NodeError):
    await wait(state)
    saw(type(error.error) is Declined, str(error.error))
    return {"done": ["refund"]}


def fetch(_):
    saw("fetch")
    return {"done": ["fetch"]}


counting_beside = _beside_a_subgraph(count).compile()
handling = _beside_a_subgraph(charge, error_handler=refund).compile()
handling_beside = in_a_row(ask).add_node(charge, error_handler=refund)
handling_beside = handling_beside.add_edge(START, "charge").compile()
handling_slowly = StateGraph(State).add_node(charge, error_handler=refund_slowly)
handling_slowly = handling_slowly.add_edge(START, "charge").compile()


def circle(_):
    while True:
        ScriptedModel().invoke("Again")


def call_circling(_):
    try:
        _circling.invoke({})
    finally:
        current_probe().record("left", True)


_circling = StateGraph(State).add_node(circle, error_handler=refund)
_circling = _circling.add_edge(START, "circle").compile()
circling = Agent(in_a_row(call_circling), step_budget=3)

_blocking = in_a_row(count, ("wait", lambda _: current_probe().block("wait")), look).compile()
counting_in_a_thread = in_a_row(("call", lambda _: _blocking.invoke({}) and None), look).compile()

_by_thread = CachePolicy(key_func=lambda state: state["messages"][0].id)
caching = StateGraph(State).add_node(fetch, cache_policy=_by_thread).add_node(wait)
caching.add_edge(START, "fetch").add_edge("fetch", "wait")
caching.add_conditional_edges("wait", lambda state: [] if state["done"][1:] else "fetch")
caching = caching.compile(cache=InMemoryCache())


@dataclass
class Context:
    visits: list[str] = field(default_factory=list)


def visit(_, runtime: Runtime[Context]):
    runtime.context.visits.append("visit")
    saw(len(runtime.context.visits))


visiting = in_a_row(visit, wait, ("again", visit), context_schema=Context).compile()

NAMES = (
    *("limited", "limited_inside", "counting", "counting_inside", "counting_beside", "sending"),
    *("connected", "asking", "handling", "caching", "visiting"),
    *("handling_slowly", "handling_beside", "counting_in_a_thread", "circling"),
)
TARGETS = [f"{name}={__name__}:{name}" for name in NAMES]
