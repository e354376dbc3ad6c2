"""Each way to call a model and to run its tools, for replies that are not sound."""

import functools
import operator

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.tools import ToolRuntime, tool
from langchain_core.messages import AIMessage, RemoveMessage, ToolMessage
from langchain_core.output_parsers import JsonOutputParser
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command, Send

from runwire import Agent
from tests.support.graphs.agents import in_sequence
from tests.support.graphs.model import ScriptedModel, current_probe
from tests.support.graphs.tools import lookup, pay

model = ScriptedModel()


def write_note(text: str = "") -> str:
    """Write a note."""
    current_probe().record("tool", ["note", {"text": text}])
    return f"noted {text}"


@tool(return_direct=True)
def quote() -> str:
    """Answer with a quote."""
    return "To be."


@tool
def transfer(runtime: ToolRuntime, with_history: bool = False) -> Command:
    """Hand over, and leave no result."""
    update = {"messages": runtime.state["messages"]} if with_history else {}
    return Command(goto="billing", graph=Command.PARENT, update=update)


TOOLS = [tool("note")(write_note), lookup, pay, quote, transfer]


async def answer(state):
    return {"messages": [await model.ainvoke(state["messages"])]}


def add_up_stream(state):
    return {"messages": [functools.reduce(operator.add, model.stream(state["messages"]))]}


def answer_whole(state):
    return {"messages": [ScriptedModel(disable_streaming=True).invoke(state["messages"])]}


def run_by_hand(state):
    calls = state["messages"][-1].tool_calls
    return {"messages": [ToolMessage(write_note(**c["args"]), tool_call_id=c["id"]) for c in calls]}


def loop(node, tools):
    builder = StateGraph(MessagesState).add_node("model", node).add_node("tools", tools)
    builder.add_edge(START, "model").add_edge("tools", "model")
    return builder.add_conditional_edges("model", tools_condition).compile()


def forget(state):
    return {"messages": [RemoveMessage(message.id) for message in state["messages"][:-1]]}


def billing(state):
    return {"messages": [AIMessage("Billing here.")]}


def handing_over(front, back=billing):
    builder = StateGraph(MessagesState).add_node("front", front, destinations=("billing", END))
    return builder.add_node("billing", back).add_edge(START, "front").compile()


def leave_on_call(state):
    if not state["messages"][-1].tool_calls:
        return None
    return Command(goto="billing", graph=Command.PARENT, update=state)


def extract(state):
    chain = model.bind(response_format={"type": "json_object"}) | JsonOutputParser()
    return {"messages": [AIMessage(str(chain.invoke(state["messages"])))]}


def split(state):
    return [Send("branch", {"messages": [job]}) for job in state["messages"][-1].text.split("|")]


async def branch(state):
    await looping.ainvoke(state)


created = create_agent(model, TOOLS)
approving = create_agent(model, TOOLS, middleware=[HumanInTheLoopMiddleware({"note": True})])
held = Agent(created, hold=True)
looping = loop(answer, ToolNode(TOOLS))
adding = loop(add_up_stream, ToolNode(TOOLS))
whole = loop(answer_whole, ToolNode(TOOLS))
by_hand = loop(answer, run_by_hand)
toolless = StateGraph(MessagesState).add_node(answer).add_edge(START, "answer").compile()
trimming = StateGraph(MessagesState).add_sequence([forget, ("agent", looping)])
trimming = trimming.add_edge(START, "forget").compile()
nested, nested_loop = handing_over(created), handing_over(looping)
leaving = in_sequence(MessagesState, model=answer, leave=leave_on_call)
to_model, by_node = handing_over(created, answer), handing_over(leaving, answer)
to_parent_s_tools = handing_over(leaving, run_by_hand)
extracting = in_sequence(MessagesState, extract=extract)
fanning = StateGraph(MessagesState).add_node(branch).add_conditional_edges(START, split).compile()

NAMES = (
    *("created", "approving", "held", "looping", "adding", "whole", "by_hand", "toolless"),
    *("nested", "nested_loop", "fanning", "trimming"),
    *("to_model", "by_node", "to_parent_s_tools", "extracting"),
)
