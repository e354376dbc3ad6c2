"""Graphs whose state holds more than JSON. Each tells the probe what its nodes are given."""

import operator
import pickle
import threading
import zlib
from dataclasses import dataclass
from typing import Annotated, Any, TypedDict
from uuid import UUID

from langchain_core.messages import AIMessage, AnyMessage
from langchain_core.tools import tool
from langgraph.channels import UntrackedValue
from langgraph.channels.transcript import TranscriptChannel
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.config import get_store
from langgraph.graph import END, START, MessagesState, StateGraph, add_messages
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, Send, interrupt
from pydantic import BaseModel, Field, HttpUrl, SecretStr, model_validator

from runwire import once
from tests.support.graphs.model import ScriptedModel, current_probe

PRIVATE = "sk-private-0123"


class Cart:
    def __init__(self, *items):
        self.items = items

    def __repr__(self):
        return f"Cart{self.items}"


class Account(BaseModel):
    name: str
    key: SecretStr


class Person(BaseModel):
    full_name: str = Field(alias="fullName")
    nickname: str = Field("", alias="nickName")


class Session(BaseModel):
    user: str
    token: str = Field("", exclude=True)


class Row(TypedDict):
    title: str
    done: bool


class State(MessagesState, total=False):
    account: Account
    accounts: Annotated[list[Account], operator.add]
    person: Person
    session: Session
    data: Any
    rows: list[Row]
    notes: Annotated[list[str], operator.add]
    count: int
    carts: Annotated[list, lambda old, new: old + [Cart(item) for item in new]]
    untracked: Annotated[str, UntrackedValue]


class Validated(BaseModel):
    messages: Annotated[list[AnyMessage], add_messages]
    tags: list[str] = []
    notes: Annotated[list[str], operator.add] = []
    api_key: str = Field("", exclude=True)
    page: HttpUrl | None = None


class Range(BaseModel):
    messages: Annotated[list[AnyMessage], add_messages]
    low: int = 0
    high: int = 0
    note: str = ""

    @model_validator(mode="after")
    def check(self):
        assert self.low <= self.high
        return self


class Asked(Range):
    """It is never valid between turns."""

    @model_validator(mode="after")
    def check_asked(self):
        assert self.messages[-1].type == "human"
        return self


@dataclass
class Span:
    messages: Annotated[list[AnyMessage], add_messages]
    low: int = 0
    high: int = 0
    note: str = ""

    def __post_init__(self):
        assert self.low <= self.high


class Transcribed(TypedDict):
    messages: Annotated[list, TranscriptChannel]


def append_in_place(state):
    state["notes"].append("in place")
    return {"count": 1}


@once(if_unsure="retry")
def order():
    current_probe().record("did", "order")
    return Cart("ordered")


def order_and_ask(_):
    ordered = order()
    interrupt(Cart("asked"))
    return {"data": repr(ordered)}


ACTIONS = {
    "fill": lambda _: {
        "account": Account(name="ann", key=PRIVATE),
        "person": Person(fullName="Ann Lee", nickName="Annie"),
        "session": Session(user="ann", token=PRIVATE),
        "data": {"id": UUID(int=1), "tags": {"a"}, "label": "old"},
        "notes": ["first"],
        "untracked": PRIVATE,
    },
    "tuple": lambda _: {"data": (1, 2), "session": Session(user="ann", token=PRIVATE)},
    "append": append_in_place,
    "cart": lambda _: {"data": {"mine": [Cart("tea")]}, "messages": [AIMessage("Added.")]},
    "reduce": lambda _: {"carts": ["tea"]},
    "send": lambda _: Command(goto=Send("look", {"basket": Cart()})),
    "remember": lambda _: get_store().put(("carts",), "mine", {"cart": Cart()}),
    "order": order_and_ask,
    "split": lambda _: Command(goto=[Send("branch", "open"), Send("branch", "ask")]),
    "tag": lambda _: {"tags": ["kept"], "api_key": PRIVATE},
    "spoil": lambda _: {"api_key": [PRIVATE]},
    "add_none": lambda _: {"notes": None},
    "none": lambda _: {"tags": None},
    "widen": lambda _: {"low": 1, "high": 5},
    "cross": lambda _: {"low": 9, "note": "kept"},
    "log_in": lambda _: {"untracked": PRIVATE},
    "connect": lambda _: {"untracked": [PRIVATE, threading.Lock()]},
}


def values_of(state):
    return dict(state if isinstance(state, dict) else vars(state))


def act(state):
    return ACTIONS.get(values_of(state)["messages"][-1].text.split()[0], lambda _: None)(state)


async def wait(state):
    if values_of(state)["messages"][-1].text.endswith("wait"):
        await current_probe().hold("wait")


async def look(state):
    values = values_of(state)
    messages = values.pop("messages")
    seen = {key: repr(value) for key, value in values.items()}
    if "account" in values:
        seen["secret"] = values["account"].key.get_secret_value()
    seen["secrets"] = [one.key.get_secret_value() for one in values.get("accounts", ())]
    current_probe().record("seen", seen)
    return {"messages": [await ScriptedModel().ainvoke(messages)]}


def branch(job):
    if job == "ask":
        interrupt("Go on?")
    return {"accounts": [Account(name=job, key=f"key to {job}")]}


def build(schema=State, serde=None, nodes=(act, wait, look), checkpointer=None):
    builder = StateGraph(schema).add_sequence(nodes).add_edge(START, nodes[0].__name__)
    builder.add_node(branch)
    return builder.compile(InMemorySaver(serde=serde) if serde else checkpointer)


@dataclass
class Zipping:
    """It can read only what it has written."""

    def dumps_typed(self, value):
        return "msgpack", zlib.compress(pickle.dumps(value))

    def loads_typed(self, typed):
        return pickle.loads(zlib.decompress(typed[1]))


@tool
def log_in():
    """Get a key."""
    return Command(update={"untracked": PRIVATE, "messages": [RESULT]})


CALL = AIMessage("", tool_calls=[{"name": "log_in", "args": {}, "id": "call"}])
RESULT = {"role": "tool", "content": "In.", "tool_call_id": "call"}
_tools = StateGraph(State).add_node("call", lambda _: {"messages": [CALL.model_copy()]})
_tools.add_node("tools", ToolNode([log_in])).add_edge(START, "call").add_edge("call", "tools")

plain = build()
pickling = build(serde=JsonPlusSerializer(pickle_fallback=True))
zipping = build(serde=Zipping())
nested = StateGraph(State).add_node("inner", plain).add_edge(START, "inner")
logging_in = _tools.add_edge("tools", END)
validated = build(Validated)
validated_last = build(Validated, nodes=(wait, act))
ranged, asked, spanned = build(Range), build(Asked), build(Span)
_lasting = build(Range, checkpointer=True)
ranged_inside = StateGraph(MessagesState).add_node("inner", _lasting).add_edge(START, "inner")
passing_on = StateGraph(State).add_sequence([act, ("inner", build(nodes=(look,)))])
passing_on.add_edge(START, "act")
transcribed = build(Transcribed)

NAMES = (
    *("plain", "pickling", "zipping", "nested", "logging_in", "validated", "validated_last"),
    *("ranged", "asked", "spanned", "ranged_inside", "passing_on", "transcribed"),
)
TARGETS = [f"{__file__}:{name}" for name in NAMES]
