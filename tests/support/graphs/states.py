"""One tool loop over each way of keeping messages, and a graph that rewrites its past."""

import operator
import random
from typing import Annotated, TypedDict

from langchain_core.messages import AIMessage, AnyMessage
from langgraph.channels import DeltaChannel
from langgraph.graph import START, StateGraph, add_messages
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Send
from pydantic import BaseModel

from runwire import Agent
from tests.support.graphs.model import ScriptedModel
from tests.support.graphs.tools import TOOLS

API_KEY = "sk-only-in-the-config"


def _add_batches(messages, batches):
    for batch in batches:
        messages = add_messages(messages, batch)
    return messages


class Plain(TypedDict, total=False):
    messages: Annotated[list[AnyMessage], add_messages]
    notes: Annotated[list[str], operator.add]


class Delta(TypedDict, total=False):
    messages: Annotated[list[AnyMessage], DeltaChannel(_add_batches, snapshot_frequency=5)]
    notes: Annotated[list[str], operator.add]


class Appending(TypedDict, total=False):
    messages: Annotated[list[AnyMessage], operator.add]
    notes: Annotated[list[str], operator.add]


class Validated(BaseModel):
    messages: Annotated[list[AnyMessage], add_messages]
    notes: Annotated[list[str], operator.add] = []


async def answer(state, config):
    assert config["configurable"]["api_key"] == API_KEY
    messages = state.messages if isinstance(state, BaseModel) else state["messages"]
    return {"messages": [await ScriptedModel().ainvoke(messages)]}


def _agent(schema):
    builder = StateGraph(schema).add_node("model", answer).add_node("tools", ToolNode(TOOLS))
    builder.add_edge(START, "model").add_edge("tools", "model")
    builder.add_conditional_edges("model", tools_condition)
    config = {"configurable": {"api_key": API_KEY, "login": API_KEY}, "metadata": {"key": API_KEY}}
    return Agent(builder, config=config)


plain, delta, appending, validated = map(_agent, (Plain, Delta, Appending, Validated))


def prose(seed, size):
    """Text that neither repeats nor compresses much, as one word."""
    return random.Random(seed).randbytes(size // 2).hex()


class Restless(TypedDict, total=False):
    messages: Annotated[list[AnyMessage], add_messages]
    files: dict[str, str]
    diary: str


def _rewrite(state):
    """Change earlier items in place, replace one, and give whole values back."""
    history, files = state["messages"], state.get("files", {})
    said = history[-1].text
    history[len(history) // 2].content += "!"
    files[min(files, default="")] = said[:20]
    files[said[:8]] = said[::-1]
    return {
        "messages": [*history, AIMessage(f"Seen {len(history)}.")],
        "files": files,
        "diary": state.get("diary", "") + said.upper(),
    }


_inner = StateGraph(Restless).add_node("rewrite", _rewrite).add_edge(START, "rewrite").compile()


def _delegate(state):
    """A plain function, so the subgraph checkpoints from another thread."""
    return _inner.invoke(state)


_outer = StateGraph(Restless).add_node("inner", _delegate)
_outer.add_conditional_edges(START, lambda state: [Send("inner", state)])
restless = Agent(_outer)


class Calls(TypedDict, total=False):
    calls: Annotated[int, operator.add]


_counter = StateGraph(Calls).add_node("count", lambda _: {"calls": 1}).add_edge(START, "count")
_kept_counter = _counter.compile(checkpointer=True)


async def _count(state):
    return {"messages": [AIMessage(f"Call {(await _kept_counter.ainvoke({}))['calls']}.")]}


counting = StateGraph(Plain).add_node("count", _count).add_edge(START, "count")

_NAMES = ("plain", "delta", "appending", "validated", "restless", "counting")
TARGETS = [f"{name}={__file__}:{name}" for name in _NAMES]
