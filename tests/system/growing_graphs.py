"""Graphs of any size, which count the lines of Runwire's code that the event loop runs for them."""

import operator
import sys
from typing import Annotated

from langchain.agents import create_agent
from langchain.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Send
from pydantic import BaseModel

import runwire
import runwire_protocol
from tests.support.graphs.model import ScriptedModel
from tests.support.script import call

OURS = (*runwire.__path__, *runwire_protocol.__path__)
EDITS = 10


class Meter:
    lines = 0

    def trace(self, frame, event, _):
        self.lines += event == "line"
        return self.trace if frame.f_code.co_filename.startswith(OURS) else None


meter = Meter()


class Finding(BaseModel):
    item: int
    text: str


class State(MessagesState):
    size: int
    findings: Annotated[list[Finding], operator.add]
    files: Annotated[dict, operator.or_]
    edits: int
    lines: int


async def start(state):
    meter.lines = 0
    sys.settrace(meter.trace)
    return {"size": int(state["messages"][-1].text), "edits": 0}


async def stop(state):
    sys.settrace(None)
    return {"lines": meter.lines}


def metered(work, before=lambda _: "work", after=lambda _: "stop"):
    graph = StateGraph(State).add_node(start).add_node("work", work).add_node(stop)
    graph.add_edge(START, "start").add_conditional_edges("start", before)
    return graph.add_conditional_edges("work", after)


def fan_out(work):
    return metered(work, lambda state: [Send("work", item) for item in range(state["size"])])


class Looker(ScriptedModel):
    def next_reply(self, messages):
        has_enough = len(messages) // 2 == int(messages[0].text)
        return ["Found it."] if has_enough else ["Let me look.", call("look")]


@tool
async def look() -> str:
    """Look it up."""
    return "Seen."


looker = create_agent(Looker(), [look]).with_config(recursion_limit=10_000)


async def find(item):
    return {"findings": [Finding(item=item, text="found")]}


async def ask_agent(item):
    said = await looker.ainvoke({"messages": [("user", "1")]})
    return {"findings": [Finding(item=item, text=said["messages"][-1].text)]}


async def edit(state):
    paths = [state["edits"]] if state["edits"] else range(state["size"])
    files = {f"/{path}": {"lines": [f"line {state['edits']}"] * 10} for path in paths}
    return {"files": files, "edits": state["edits"] + 1}


branches = fan_out(find)
agents = fan_out(ask_agent)
loop = metered(looker)
files = metered(edit, after=lambda state: "work" if state["edits"] < EDITS else "stop")

TARGETS = [f"{name}={__name__}:{name}" for name in ("branches", "agents", "loop", "files")]
