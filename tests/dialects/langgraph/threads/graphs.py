"""Graphs whose states have something to show, or to keep back."""

import operator
from typing import Annotated

from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from langchain_core.tools import tool
from langgraph.func import entrypoint, task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import interrupt
from langgraph_sdk.runtime import ServerRuntime
from pydantic import BaseModel

from runwire import Agent, ClaimGate
from tests.dialects.langgraph.threads.talk import GUARDED
from tests.engine.translation import guardrail_graphs as guardrails
from tests.support.graphs import agents
from tests.support.graphs.agents import answer, in_sequence
from tests.support.graphs.model import current_probe

globals().update({name: getattr(guardrails, name) for name in (*GUARDED, "masking_later")})


class Open(MessagesState):
    count: int
    token: str
    notes: list


class Whole(Open):
    private: str


class Inner(Whole):
    inner_only: str


def prepare(state):
    return {
        "messages": [SystemMessage("SYSTEM")],
        "notes": [{"role": "system", "content": "SYSTEM"}, "a note"],
        "private": "PRIVATE",
        "token": "HIDDEN",
        "count": 1,
    }


def note_inside(state):
    reply = AIMessage("Inside.", additional_kwargs={"trace": "PRIVATE"})
    return {"inner_only": "PRIVATE", "token": "HIDDEN", "messages": [reply]}


def ask(state):
    return {"count": interrupt({"question": "How many?"})}


def asking_graph():
    inner = StateGraph(Inner).add_sequence([note_inside, ask]).add_edge(START, "note_inside")
    outer = StateGraph(Whole, input_schema=Open, output_schema=Open)
    outer.add_sequence([prepare, ("inner", inner.compile()), answer])
    return outer.add_edge(START, "prepare").compile()


asking = Agent(asking_graph(), hidden=["token"])
trusting = Agent(asking_graph(), hidden=["token"], full_state=True)
chat = Agent(agents.chat, client_context=["key", "other_key"])
batched = agents.batched
before = agents.before
claiming = Agent(agents.chat, claims=ClaimGate(actions={"send_mail": ["send"]}))
held = Agent(
    guardrails.steps(guardrails.tell, guardrails.wait, guardrails.mask), hold=["step1", "step2"]
)
prompting = guardrails.prompting


def fail_once(state):
    probe = current_probe()
    if not probe.values("failed"):
        probe.record("failed", None)
        raise ValueError("PRIVATE")
    return {"messages": [AIMessage("Mended.")]}


failing = in_sequence(MessagesState, work=fail_once)


class Counting(MessagesState):
    laps: Annotated[int, operator.add]


def circling_graph():
    graph = StateGraph(Counting).add_node("lap", lambda _: {"laps": 1}).add_edge(START, "lap")
    return graph.add_conditional_edges(
        "lap", lambda state: "lap" if state["laps"] < 5 else "__end__"
    )


circling = Agent(circling_graph(), step_budget=3)


class Strict(BaseModel):
    count: int = 0


invalid = in_sequence(Strict, spoil=lambda _: {"count": "many"}, read=lambda _: None)


@tool
def confirm(name: str) -> str:
    """Ask about a name."""
    return f"{name}: {interrupt(name)}"


def call_twice(state):
    calls = [{"id": name, "name": "confirm", "args": {"name": name}} for name in "ab"]
    return {"messages": [AIMessage("", tool_calls=calls)]}


asking_twice = in_sequence(MessagesState, call=call_twice, tools=ToolNode([confirm]))


@task
def double(number):
    return 2 * number


@entrypoint()
def doubling(given):
    return {"doubled": double(given["number"]).result()}


def made(runtime: ServerRuntime):
    def greet(state):
        return {"messages": [HumanMessage(f"Run: {runtime.execution_runtime is not None}")]}

    return in_sequence(MessagesState, greet=greet)
