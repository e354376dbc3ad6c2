"""Small graphs and models on real LangGraph, with no server."""

import operator
from typing import Annotated, TypedDict

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph

THREAD = {"configurable": {"thread_id": "thread"}}
HELLO = {"messages": [("user", "Hello")]}
CALL = {"id": "call", "name": "double", "args": {"number": 2}, "type": "tool_call"}


class Notes(TypedDict):
    notes: Annotated[list, operator.add]


@tool
def double(number: int) -> int:
    """Double a number."""
    return 2 * number


class Model(FakeMessagesListChatModel):
    def bind_tools(self, tools, **_):
        return self


def model_calling(*calls):
    """A model that makes these calls, if there are any, and then answers."""
    calling = [AIMessage("", tool_calls=list(calls))] if calls else []
    return Model(responses=[*calling, AIMessage("Done.")])


def building(node, schema=Notes, name="node", **options):
    return StateGraph(schema).add_node(name, node, **options).add_edge(START, name)


def one_node(node, schema=Notes, **options):
    return building(node, schema, **options).compile(InMemorySaver())


def subgraph(node, name="inner", **options):
    return building(node, name=name).compile(**options)


def nothing(_):
    return {}


async def call(runnable, way, given, config):
    if way == "async":
        return await runnable.ainvoke(given, config)
    return runnable.invoke(given, config)


class Starts(BaseCallbackHandler):
    """Keeps the arguments with which each of LangChain's runs starts."""

    run_inline = True

    def __init__(self):
        self.chains, self.models, self.tools, self.errors = [], [], [], []
        self.config = THREAD | {"callbacks": [self]}

    def on_chain_start(self, _, inputs, **run):
        self.chains.append(run | {"inputs": inputs})

    def on_chat_model_start(self, *_, **run):
        self.models.append(run)

    def on_tool_start(self, *_, **run):
        self.tools.append(run)

    def on_chain_error(self, error, **_):
        self.errors.append(error)
