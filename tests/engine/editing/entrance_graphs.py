"""Graphs with guardrails, and with nodes that take the last message for a reply or a result."""

from pathlib import Path

from langchain.agents import create_agent
from langchain.agents.middleware import PIIMiddleware, before_agent, before_model
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from runwire import Agent
from tests.support.graphs.agents import answer, in_sequence, model
from tests.support.graphs.model import current_probe
from tests.support.graphs.tools import TOOLS
from tests.support.probe import Probe


async def moderate(state):
    last = state["messages"][-1]
    verdict = await model.ainvoke([HumanMessage(f"Judge: {last.text}")], {"tags": ["nostream"]})
    return {"messages": [AIMessage("Withheld.", id=last.id)] if "hunter2" in verdict.text else []}


async def look_at_last(state):
    """It waits at the gate `look` when the last message says so."""
    last, probe = state["messages"][-1], current_probe()
    probe.record("seen", last.text)
    if "slowly" in last.text.split():
        await probe.hold("look")


@before_model
async def each_call(state, runtime):
    await look_at_last(state)


@before_agent
async def each_turn(state, runtime):
    await look_at_last(state)


def loop(first, after_tools, after_look="model"):
    builder = StateGraph(MessagesState).add_node("look", look_at_last).add_node("model", answer)
    builder.add_node("tools", ToolNode(TOOLS)).add_conditional_edges("model", tools_condition)
    builder.add_edge(START, first).add_edge("tools", after_tools)
    return builder.add_edge("look", after_look)


moderated = Agent(in_sequence(MessagesState, reply=answer, moderate=moderate), hold=["moderate"])
checking_results = loop("model", after_tools="look")
ending_with_results = loop("model", after_tools="look", after_look=END)
guard_in_loop = loop("look", after_tools="look")
guard_in_inner_loop = in_sequence(MessagesState, inner=guard_in_loop.compile())
guard_ahead = loop("look", after_tools="model")
guard_ahead_unsteered = Agent(guard_ahead, steer_before=False)
guard_ahead_of_agent = in_sequence(MessagesState, look=look_at_last, agent=create_agent(model))
named_guard = Agent(
    in_sequence(MessagesState, draft=answer, look=look_at_last, polish=answer),
    steer_before=["look"],
)
named_model = Agent(
    in_sequence(MessagesState, look=look_at_last, model=answer), steer_before=["look", "model"]
)

plain_agent = create_agent(model, TOOLS)
redacting = create_agent(model, TOOLS, middleware=[PIIMiddleware("email")])
guard_each_call = create_agent(model, TOOLS, middleware=[each_call])
redacting_then_looking = create_agent(model, TOOLS, middleware=[PIIMiddleware("email"), each_call])
guard_each_turn = create_agent(model, TOOLS, middleware=[each_turn])
harmless_each_turn = Agent(
    create_agent(model, TOOLS, middleware=[each_turn, PIIMiddleware("email")]),
    steer_before=["model"],
)
relay_to_guard = in_sequence(MessagesState, first=plain_agent, second=guard_each_turn)


def made_slowly(graph):
    """A factory that waits at the gate `made`, so that a steer can arrive before the first step."""

    async def make(config):
        await Probe(Path.cwd(), config["configurable"]["thread_id"]).hold("made")
        return graph

    return make


late_plain_agent = made_slowly(plain_agent)
late_guard_each_call = made_slowly(guard_each_call)
late_guard_each_turn = made_slowly(guard_each_turn)
late_named_guard = Agent(made_slowly(guard_ahead), steer_before=["look"])
late_guard_ahead = made_slowly(guard_ahead)
