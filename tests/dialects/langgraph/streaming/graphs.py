"""Graphs that stream in each of the ways that LangGraph has."""

import asyncio
import operator
from typing import Annotated, TypedDict

from langchain.agents import create_agent
from langchain.agents.middleware import PIIMiddleware, after_model, wrap_model_call
from langchain_core.callbacks import adispatch_custom_event
from langchain_core.language_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, SystemMessage
from langchain_core.tools import tool
from langgraph.cache.memory import InMemoryCache
from langgraph.channels import DeltaChannel
from langgraph.config import get_stream_writer
from langgraph.func import entrypoint, task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.graph.message import push_message
from langgraph.pregel.remote import RemoteGraph
from langgraph.types import CachePolicy, Command, RetryPolicy, Send, interrupt
from pydantic import BaseModel

from runwire import Agent, redact
from tests.support.graphs.model import ScriptedModel, current_probe

model = ScriptedModel()
LATER = 0.1
"""How long a branch waits, so that it ends after those beside it."""


class State(MessagesState, total=False):
    notes: Annotated[list[str], operator.add]
    secret: str


def in_sequence(schema=State, checkpointer=None, **nodes):
    builder = StateGraph(schema).add_sequence([*nodes.items()]).add_edge(START, next(iter(nodes)))
    return builder.compile(checkpointer)


def side_by_side(**nodes):
    builder = StateGraph(State)
    for name, node in nodes.items():
        builder.add_node(name, node).add_edge(START, name)
    return builder.compile()


async def answer(state):
    tagged = model.with_config(tags=["answer"], metadata={"part": "main"})
    return {"messages": [await tagged.ainvoke(state["messages"])]}


def answer_blocking(state):
    get_stream_writer()("from a thread")
    return {"messages": [model.invoke(state["messages"])]}


async def write(state):
    for written in ({"step": 1}, None, {"name": "custom", "value": 1}, {"name": 2, "value": [3]}):
        get_stream_writer()(written)
    await adispatch_custom_event("custom", "only for callbacks")
    return {"notes": ["written"]}


def ask(state):
    return {"messages": [AIMessage(f"So: {interrupt({'question': 'Go?'})}")]}


async def ask_later(state):
    await asyncio.sleep(LATER)
    return {"notes": [interrupt("First?"), interrupt("Second?")]}


def return_messages(state):
    said = [SystemMessage("Be brief."), HumanMessage("And?"), AIMessage("So.", name="bot")]
    return {"messages": [RemoveMessage(state["messages"][0].id), *said]}


def push(state):
    push_message(AIMessage("Pushed.", id="pushed"))


def answer_whole(state):
    call = {"name": "look", "args": {"key": "a"}, "id": "call"}
    reply = AIMessage("At once.", tool_calls=[call], response_metadata={"finish_reason": "stop"})
    return {"messages": FakeMessagesListChatModel(responses=[reply]).invoke("Hi")}


async def answer_unstreamed(state):
    return {"messages": [await model.with_config(tags=["nostream"]).ainvoke("Hi")]}


@tool(response_format="content_and_artifact")
def look(key: str):
    """Look something up."""
    get_stream_writer()({"looking": key})
    return f"Found {key}.", {"rows": [key]}


class Narrow(TypedDict):
    notes: Annotated[list[str], operator.add]


_helper = StateGraph(State, output_schema=Narrow).add_sequence([answer, write])
narrow = StateGraph(State, output_schema=Narrow).add_sequence([return_messages, write])
narrow = narrow.add_edge(START, "return_messages").compile()
helper = _helper.add_edge(START, "answer").compile()


@tool
async def consult(question: str):
    """Ask the helper."""
    return str(await helper.ainvoke({"messages": [HumanMessage(question)]}))


async def branch(number):
    await asyncio.sleep(number * LATER)
    get_stream_writer()(number)
    return {"notes": [str(number)]}


class Growing(TypedDict, total=False):
    notes: Annotated[list[str], DeltaChannel(lambda old, new: sum(new, old), snapshot_frequency=3)]
    count: int


def grow(state):
    count = state.get("count", 0) + 1
    update = {"count": count, "notes": [f"note {count}"]} if count % 4 else {"count": count}
    return Command(update=update, goto="grow" if count < 9 else ())


class Typed(BaseModel):
    count: int = 0
    label: str | None = None


@task
async def double(number):
    get_stream_writer()({"doubling": number})
    return number * 2


@task
async def say(text):
    return await model.ainvoke(text)


@task
def confirm(number):
    return interrupt(number)


@entrypoint()
async def functional(given):
    doubled = await double(given["count"])
    get_stream_writer()("between")
    said = await say("Hi")
    return {"doubled": doubled, "said": said.text, "confirmed": await confirm(doubled)}


async def answer_once_more(state):
    """The first try breaks off."""
    probe = current_probe()
    probe.record("node", "try")
    is_first = probe.values("node").count("try") == 1
    return {"messages": [await model.ainvoke(state["messages"] if is_first else "Again")]}


@after_model
async def take_time(state, runtime):
    await current_probe().hold("check")


@wrap_model_call
async def ask_again(request, handler):
    await handler(request)
    return await handler(request.override(messages=[HumanMessage("Be discreet")]))


async def call_remote(state):
    url = state["messages"][-1].content
    return await RemoteGraph("twice", url=url).ainvoke(
        {"messages": []}, {"configurable": {"thread_id": None}}
    )


async def classify(state):
    return {"notes": [(await model.ainvoke(state["messages"])).text.upper()]}


async def quote(state):
    return {"messages": [AIMessage(f"So: {(await model.ainvoke(state['messages'])).text}")]}


async def refuse(state):
    await model.ainvoke(state["messages"])
    return {"messages": [AIMessage("No.")]}


async def keep_secret(state):
    return {"secret": (await model.ainvoke(state["messages"])).text}


@tool
async def ponder(question: str):
    """Ask a model."""
    return (await model.ainvoke(question)).text


def mask(state):
    return {"messages": [redact(reply := state["messages"][-1], reply.text.replace("4242", "*"))]}


plain = in_sequence(answer=answer, write=write, idle=lambda _: None, again=answer_blocking)
tools = create_agent(model, [look, consult, ponder], name="clerk")
whole = in_sequence(made=return_messages, push=push, quiet=answer_unstreamed, whole=answer_whole)
nested = in_sequence(outer=in_sequence(inner=in_sequence(answer=answer, write=write, ask=ask)))
unsaved = in_sequence(inner=in_sequence(State, False, answer=answer, made=return_messages))
remembering = in_sequence(inner=in_sequence(State, True, answer=answer, write=write))
parallel = side_by_side(quick=lambda _: {"notes": ["quick"]}, ask=ask_later)
asking_twice = in_sequence(ask=ask_later)
twice = in_sequence(both=lambda _: [Command(update={"notes": [one]}) for one in "ab"])
typed = in_sequence(Typed, count=lambda state: {"count": state.count + 1})
growing = in_sequence(Growing, grow=grow)
growing_inside = in_sequence(Growing, inner=growing)
_fanning = StateGraph(State).add_node(branch)
fanning = _fanning.add_conditional_edges(
    START, lambda _: [Send("branch", number) for number in (2, 0, 1)]
).compile()
_stopping = StateGraph(State).add_sequence([write, answer]).add_edge(START, "write")
stopping = _stopping.compile(interrupt_before=["answer"])
_cached = StateGraph(Typed).add_node("label", lambda _: {"label": "a"}, cache_policy=CachePolicy())
cached = _cached.add_edge(START, "label").compile(cache=InMemoryCache())
_retrying = StateGraph(State).add_node(
    "answer", answer_once_more, retry_policy=RetryPolicy(0, jitter=False, retry_on=Exception)
)
retrying = _retrying.add_edge(START, "answer").compile()
chat = in_sequence(answer=answer)
configured = Agent(chat, config={"tags": ["hush"]})
calling = in_sequence(far=call_remote)
masking = in_sequence(answer=answer, mask=mask)
working = in_sequence(classify=classify, quote=quote)
masking_quote = in_sequence(quote=quote, mask=mask)
reasking = create_agent(model, [], middleware=[ask_again])
refusing = in_sequence(refuse=refuse)
secretive = Agent(in_sequence(keep=keep_secret), hidden=["secret"])
holding = Agent(masking, hold=["mask"])
holding_whole = Agent(
    in_sequence(made=lambda _: {"messages": [AIMessage("Card 4242")]}, mask=mask), hold=["mask"]
)
careful = create_agent(
    model, [], middleware=[PIIMiddleware("email", apply_to_output=True), take_time]
)
hiding = Agent(
    in_sequence(inner=in_sequence(keep=lambda _: {"secret": "hush"}, made=return_messages)),
    hidden=["secret"],
    config={"configurable": {"vendor": "hush"}, "metadata": {"token": "hush"}},
)
