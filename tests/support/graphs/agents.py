"""The test graphs, written as a user would write them."""

import operator
from typing import Annotated, Any

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.messages import HumanMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Send, interrupt

from runwire import Agent
from tests.support.graphs.model import ScriptedModel, current_probe
from tests.support.graphs.tools import TOOLS

model = ScriptedModel()


class State(MessagesState, total=False):
    notes: Annotated[list[str], operator.add]
    feedback: str
    count: int
    score: float
    data: Any
    plan: str
    secret: str


async def enter(state):
    current_probe().record("node", "entry")


def _record_state(state):
    current_probe().record("state", {k: v for k, v in state.items() if k != "messages"})


async def answer(state):
    _record_state(state)
    return {"messages": [await model.ainvoke(state["messages"])]}


def answer_blocking(state):
    _record_state(state)
    return {"messages": [model.invoke(state["messages"])]}


def tool_loop(node):
    builder = StateGraph(State)
    builder.add_sequence([("entry", enter), ("model", node)])
    builder.add_node("tools", ToolNode(TOOLS))
    builder.add_edge(START, "entry")
    builder.add_conditional_edges("model", tools_condition)
    builder.add_edge("tools", "model")
    return builder


def in_sequence(schema, **nodes):
    builder = StateGraph(schema).add_sequence(list(nodes.items()))
    return builder.add_edge(START, next(iter(nodes))).compile()


def mail_agent(mode):
    approval = HumanInTheLoopMiddleware({"send_mail": True}, interrupt_mode=mode)
    return create_agent(model, TOOLS, middleware=[approval])


def split(state):
    """A message of the form `a|b` has one branch for each piece."""
    pieces = state["messages"][-1].text.split("|")
    return [Send("branch", {"piece": piece}) for piece in pieces if len(pieces) > 1] or "model"


async def branch(state):
    reply = await model.ainvoke([HumanMessage(state["piece"])])
    return {"notes": [reply.text]}


def fanning_out():
    builder = StateGraph(State).add_sequence([("branch", branch), ("model", answer)])
    return builder.add_conditional_edges(START, split, ["branch", "model"])


async def answer_whole(state):
    return {"messages": [("assistant", "As a tuple."), {"role": "ai", "content": "As a dict."}]}


async def confirm_count(state):
    """What it asks depends on the state, so an edit changes the question."""
    if state.get("count") and interrupt({"message": f"Charge {state['count']}?"})["approved"]:
        current_probe().record("tool", ["charge", {"count": state["count"]}])
    return {"count": 0}


async def answer_and_confirm(state):
    return await answer(state) | await confirm_count(state)


chat = tool_loop(answer)
blocking = tool_loop(answer_blocking).compile()
nested = in_sequence(MessagesState, inner=tool_loop(answer).compile())
before = tool_loop(answer).compile(interrupt_before=["tools"])
batched = mail_agent("batched")
per_call = mail_agent("per_call")
nested_batched = in_sequence(MessagesState, inner=mail_agent("batched"))
fanout = fanning_out()
whole = in_sequence(MessagesState, model=answer_whole)
twice = Agent(in_sequence(State, draft=answer, polish=answer_blocking), steer_before=["polish"])
relay = in_sequence(MessagesState, first=mail_agent("batched"), second=mail_agent("batched"))
quote = in_sequence(State, confirm=confirm_count, model=answer)
late_quote = in_sequence(State, confirm=answer_and_confirm)
guarded = Agent(chat, description="Has keys to protect.", read_only=["plan"], hidden=["secret"])
importer = Agent(chat, import_messages=True)
two_approvers = Agent(batched, approvers=2)
expiring = Agent(batched, approval_seconds=0.5)
