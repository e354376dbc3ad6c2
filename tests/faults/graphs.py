"""Tools with side effects, and the graphs that hold them. An effect is a record in the probe."""

import asyncio
import time

from langchain.agents import create_agent
from langchain.tools import tool
from langgraph.graph import START, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from runwire import Agent, idempotency_key, once
from tests.faults.crash_points import die
from tests.faults.shop import State as ShopState
from tests.faults.shop import shop_with
from tests.support.graphs.agents import State, answer, batched, before, enter, in_sequence, model
from tests.support.graphs.model import current_probe
from tests.support.graphs.tools import crunch, lookup, pay


def _act():
    """Record an effect under its key, and give a receipt that no other effect has."""
    probe = current_probe()
    probe.record("effect", idempotency_key())
    return f"receipt {len(probe.values('effect'))}"


async def charge_async(gate: str | None = None) -> str:
    """Act, and return once the gate is open."""
    receipt = _act()
    if gate:
        await current_probe().hold(gate)
    return receipt


def charge_def(gate: str | None = None) -> str:
    """Act, and return once the gate is open."""
    receipt = _act()
    if gate:
        current_probe().block(gate)
    return receipt


@tool
async def await_for(seconds: float) -> str:
    """Act, then leave the event loop free."""
    receipt = _act()
    await asyncio.sleep(seconds)
    return receipt


@tool
async def block_for(seconds: float) -> str:
    """Act, then block the event loop."""
    receipt = _act()
    time.sleep(seconds)
    return receipt


@tool
async def crash() -> str:
    """Act, then take the worker down, as a tool that exhausts memory does."""
    _act()
    die()


CHARGES = [
    tool(f"{function.__name__}_{mode}")(once(if_unsure=mode)(function))
    for function in (charge_async, charge_def)
    for mode in ("retry", "ask")
]
TOOLS = [*CHARGES, tool(charge_async), await_for, block_for, crash, lookup, pay]

one_node = (
    StateGraph(State)
    .add_node("model", answer)
    .add_node("tools", ToolNode(TOOLS))
    .add_edge(START, "model")
    .add_conditional_edges("model", tools_condition)
    .add_edge("tools", "model")
    .compile()
)
sharing = in_sequence(State, inner=one_node)
task_per_call = create_agent(model, TOOLS)
limited = Agent(one_node, timeout_seconds=3)


async def call_one_node(state):
    return await one_node.ainvoke(state)


def with_memory(graph):
    """As a subgraph that keeps its checkpoints from one call to the next."""
    return in_sequence(State, entry=enter, inner=graph.builder.compile(checkpointer=True))


calling = in_sequence(State, inner=call_one_node)
remembering = with_memory(one_node)
remembering_batched = with_memory(batched)
before_inside = in_sequence(State, inner=before)
shop = shop_with(lookup, crunch)
shop_inside = in_sequence(ShopState, inner=shop)
