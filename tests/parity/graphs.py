"""The project that both servers serve. It imports nothing of Runwire's or of the tests'."""

import asyncio
import json
import operator
import re
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from langchain_core.language_models import BaseChatModel
from langchain_core.language_models.chat_models import generate_from_stream
from langchain_core.messages import AIMessage, AIMessageChunk, RemoveMessage, SystemMessage
from langchain_core.outputs import ChatGenerationChunk
from langchain_core.tools import tool
from langgraph.func import entrypoint, task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.runtime import Runtime
from langgraph.types import Command, Send, interrupt
from langgraph_sdk import get_client
from pydantic import BaseModel, Field
from typing_extensions import TypedDict

USAGE = {"input_tokens": 3, "output_tokens": 2, "total_tokens": 5}


class Model(BaseChatModel):
    """It calls `add` if the user says so, and otherwise repeats the last message."""

    @property
    def _llm_type(self):
        return "scripted"

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        return generate_from_stream(self._stream(messages))

    def _stream(self, messages, stop=None, run_manager=None, **kwargs):
        for chunk in _reply_to(messages[-1]):
            yield ChatGenerationChunk(message=chunk)


def _reply_to(message):
    if message.text == "add":
        arguments = json.dumps({"a": 1, "b": 2})
        opening = {"index": 0, "id": f"call_{uuid.uuid4().hex}", "name": "add", "args": ""}
        for piece in (opening, {"args": arguments[:8]}, {"args": arguments[8:]}):
            yield AIMessageChunk("", tool_call_chunks=[{"index": 0, **piece}])
    else:
        for word in re.findall(r"\s*\S+", f"You said: {message.text}"):
            yield AIMessageChunk(word)
    yield AIMessageChunk("", usage_metadata=USAGE, chunk_position="last")


@tool
def add(a: int, b: int) -> str:
    """Add two numbers."""
    return str(a + b)


async def model(state: MessagesState):
    return {"messages": [await Model().ainvoke(state["messages"])]}


def line(state, *nodes, **options):
    builder = StateGraph(state, **options).add_sequence(nodes)
    first = nodes[0][0] if isinstance(nodes[0], tuple) else nodes[0].__name__
    return builder.add_edge(START, first).compile()


def chat_with(adding):
    builder = StateGraph(MessagesState).add_node(model).add_node("tools", ToolNode([adding]))
    builder.add_edge(START, "model").add_conditional_edges("model", tools_condition)
    return builder.add_edge("tools", "model").compile()


chat = chat_with(add)


def brief(state: MessagesState):
    return {"messages": [SystemMessage("Be brief."), AIMessage("One moment.")]}


nested_chat = line(MessagesState, brief, ("helper", chat))


class Steps(TypedDict, total=False):
    topic: str
    steps: Annotated[list[str], operator.add]


def step(name):
    return name, lambda state: {"steps": [f"{name} {state.get('topic')}"]}


def ask(state: Steps):
    answer = interrupt({"question": f"Go on with {state.get('topic')}?"})
    return {"steps": [f"answer {answer}"]}


def ask_twice(state: Steps):
    return {"steps": [interrupt("First?"), interrupt("Second?")]}


def report(state: Steps, runtime: Runtime):
    for event in ({"done": 1, "of": 2}, "halfway", [1, None]):
        runtime.stream_writer(event)
    return {"steps": ["reported"]}


def fail(state: Steps):
    if state["topic"] == "bad":
        raise ValueError("That topic is bad.")
    return {"steps": ["passed"]}


async def wait(state: Steps):
    """A topic that starts with `gate` is a file's name. The node waits until that is there."""
    if state["topic"].startswith("gate"):
        Path(f"{state['topic']}.reached").touch()
        while not Path(state["topic"]).exists():
            await asyncio.sleep(0.02)
    return {"steps": ["waited"]}


plain = line(Steps, step("plan"), step("write"))
asking = line(Steps, step("plan"), ask, step("write"))
asking_twice = line(Steps, ask_twice)
nested = line(Steps, step("open"), ("inner", line(Steps, report, ask)), step("close"))
reporting = line(Steps, report, step("write"))
failing = line(Steps, step("plan"), fail)
slow = line(Steps, step("plan"), wait, step("write"))


def fan_out(node):
    def send(state: Steps):
        return [Send("branch", {"topic": topic}) for topic in state["topic"].split()]

    builder = StateGraph(Steps).add_node("branch", node).add_node(*step("join"))
    builder.add_conditional_edges(START, send, ["branch"]).add_edge("branch", "join")
    return builder.compile()


parallel = fan_out(step("branch")[1])
parallel_asking = fan_out(ask)


@dataclass
class Context:
    tone: str = "plain"
    length: int = 1


class Order(TypedDict):
    topic: str


class Draft(TypedDict):
    text: str


class Drafting(Order, Draft):
    notes: str


def draft(state: Drafting, runtime: Runtime[Context]):
    context = runtime.context or Context()
    return {"text": f"{state['topic']}, {context.tone}, {context.length}", "notes": "private"}


tailored = line(Drafting, draft, input_schema=Order, output_schema=Draft, context_schema=Context)


def introspect(state: Steps, config):
    found = {key: config["metadata"].get(key) for key in ("of_thread", "of_run", "graph_id")}
    return {"steps": [json.dumps(found), str(config["configurable"].get("colour"))]}


introspecting = line(Steps, introspect)


async def remember(state: Steps, runtime: Runtime):
    found = await runtime.store.aget(("graphs", state["topic"]), "given")
    await runtime.store.aput(("graphs", state["topic"]), "kept", {"copy": found.value})
    return {"steps": ["remembered"]}


remembering = line(Steps, remember)
client = get_client()


async def delegate(state: Steps):
    result = await client.runs.wait(None, "plain", input={"topic": state["topic"]})
    return {"steps": result["steps"]}


delegating = line(Steps, delegate)


@task
def shout(topic):
    return topic.upper()


@entrypoint()
def functional(given: dict):
    return {"loud": shout(given["topic"]).result(), "answer": interrupt("Sure?")}


class Booking(BaseModel):
    topic: str
    guests: int = 2
    extras: dict = Field(default_factory=dict)


def book(state: Booking):
    extras = {"pair": (1, 2), "one": {3}, "bytes": b"ab", "id": uuid.UUID(int=1), "none": None}
    return {"extras": extras}


def idle(state):
    return None


typed = line(Booking, book, idle)


def escape(state: Steps):
    return Command(graph=Command.PARENT, goto="write", update={"steps": ["escaped"]})


def route(state: Steps) -> Command[Literal["inner", "route"]]:
    goto = "route" if state["topic"] == "for ever" else "inner"
    return Command(goto=goto, update={"steps": ["routed"]})


routing = (
    StateGraph(Steps)
    .add_node(route)
    .add_node("inner", line(Steps, escape))
    .add_node(*step("write"))
    .add_edge(START, "route")
    .compile()
)
stopping = plain.builder.compile(interrupt_before=["write"])


def forget(state: MessagesState):
    return {"messages": [RemoveMessage(message.id) for message in state["messages"][:-1]]}


async def think(state: MessagesState):
    await Model().with_config(tags=["nostream"]).ainvoke("Quietly")


forgetting = line(MessagesState, think, model, forget)


@tool("add")
def add_if_allowed(a: int, b: int) -> str:
    """Add two numbers, if someone says so."""
    return str(a + b) if interrupt({"add": [a, b]}) == "yes" else "Not added."


careful_chat = chat_with(add_if_allowed)

NAMES = (
    *("chat", "nested_chat", "plain", "asking", "asking_twice", "nested", "reporting", "failing"),
    *("slow", "parallel", "parallel_asking", "tailored", "introspecting", "remembering"),
    *("delegating", "functional", "typed", "routing", "stopping", "forgetting", "careful_chat"),
)
