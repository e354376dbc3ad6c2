"""Ways to call `once` functions. The user's message names the one that a node takes."""

import asyncio
import contextlib
import itertools
import socket
import threading
import uuid
from dataclasses import dataclass
from typing import Annotated

from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware
from langchain.tools import InjectedState, ToolRuntime, tool
from langchain_core.runnables import RunnableConfig
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.managed import RemainingSteps
from langgraph.store.base import Item
from langgraph.types import Command, RetryPolicy, interrupt
from pydantic import BaseModel, Field, SecretStr

from runwire import idempotency_key, once
from tests.support.graphs.model import ScriptedModel, current_probe

retried = once(if_unsure="retry")


def act():
    """Record an effect under its key, and give that key as the receipt."""
    current_probe().record("effect", idempotency_key())
    return idempotency_key()


def attempts():
    return len(current_probe().values("attempt"))


@retried
def mail(to=None, config=None, state=None, self=None, store=None):
    return act()


@retried
async def mail_async(to):
    return act()


@once(if_unsure="retry", key=lambda customer: customer.name)
def mail_by_name(customer):
    return act()


class Customer:
    def __init__(self, name, **more):
        self.name = name
        vars(self).update(more)

    @retried
    def mail(self):
        return act()


class Slotted:
    __slots__ = ("name",)

    def __init__(self, name):
        self.name = name


@dataclass
class Order:
    customer: Customer


class Card(BaseModel):
    number: str = Field(exclude=True)


@dataclass
class Client:
    connection: socket.socket
    calls: int = 0

    @retried
    def send(this, to):  # noqa: N805
        this.calls += 1
        return act()


CLIENT = Client(socket.socket())


def mailer(name, **options):
    @once(if_unsure="retry", **options)
    def send():
        return name and act()

    return send


def in_module(name):
    def send():
        return act()

    send.__module__ = name
    return retried(send)


@tool
@retried
def ping() -> str:
    """Act."""
    return act()


def call_ping():
    call = {"type": "tool_call", "name": "ping", "args": {}, "id": uuid.uuid4().hex}
    return ping.invoke(call).content


def turned_around():
    """Each attempt has the other order."""
    names = ["ann", "bob"][:: 1 if attempts() % 2 else -1]
    receipts = {name: mail(Customer(name)) for name in names}
    return [receipts["ann"], receipts["bob"]]


def tried_again():
    """The outer call fails once, after the inner one has acted."""
    tries = itertools.count()

    @retried
    def outer():
        receipt = mail("ann")
        return 1 / next(tries) and receipt

    while True:
        with contextlib.suppress(ZeroDivisionError):
            return [outer(), mail("bob")]


def each(*values):
    return lambda: [mail(value) for value in values]


def each_as(name):
    return lambda: [mail(**{name: {"to": to}}) for to in ("ann", "bob")]


def item(key):
    return Item(value={}, key=key, namespace=(), created_at="2030-01-01", updated_at="2030-01-01")


LONG = "x" * 9 * 2**20
TWO_EFFECTS = {
    "plain class": each(Customer("ann"), Customer("bob")),
    "slots": each(Slotted("ann"), Slotted("bob")),
    "nested": each([Order(Customer("ann"))], [Order(Customer("bob"))]),
    **{f"named {name}": each_as(name) for name in ("config", "state", "self", "store")},
    "secret": each(SecretStr("ann"), SecretStr("bob")),
    "excluded field": each(Card(number="1"), Card(number="2")),
    "keys": each({1: "a"}, {"1": "a"}),
    "int and float": each(1, 1.0),
    "large int": each(2**60, 2**60 + 1),
    "huge int": each(10**5000, 10**5000 + 1),
    "nan": each(float("nan"), None),
    "long string": each(f"{LONG}a", f"{LONG}b"),
    "langgraph's command": each(Command(goto="a"), Command(goto="b")),
    "langgraph's item": each(item("a"), item("b")),
    "modules": lambda: [in_module("billing")(), in_module("mailing")()],
    "client": lambda: [CLIENT.send("ann"), CLIENT.send("bob")],
    "client as argument": lambda: [
        mail([Customer("client", lock=threading.Lock(), calls=attempts()), to]) for to in "ab"
    ],
    "model's equal calls": lambda: [call_ping(), call_ping()],
    "another order": turned_around,
    "tried again": tried_again,
    "string keys": lambda: [mailer(name, key=name)() for name in ("ann", "bob")],
    "key function": lambda: [
        mail_by_name(Customer(name, seen=uuid.uuid4())) for name in ("ann", "bob", "ann")
    ][1:],
}
NEEDS_KEY = {
    "loop": each("ann", "ann"),
    "bound methods": lambda: [Customer(name).mail() for name in ("ann", "bob")],
    "closures": lambda: [mailer(name)() for name in ("ann", "bob")],
    "lambdas": lambda: [retried(lambda: act())(), retried(lambda: act() and None)()],  # noqa: PLW0108
    "iterators": lambda: [mail(iter("ann")), mail(iter("bob"))],
    "resources": lambda: [mail(Customer(name, lock=threading.Lock())) for name in ("ann", "bob")],
    "another object on the repeat": lambda: [mail(Customer(f"customer {attempts()}"))],
}


class State(MessagesState, total=False):
    count: int
    remaining_steps: RemainingSteps


@retried
def notify(to, values, settings, context, memory, write):
    return act()


async def work(state, config, runtime, store, writer):
    """Make the calls. Then fail once, and after that ask a question."""
    probe, way = current_probe(), state["messages"][-1].text
    probe.record("attempt", way)
    if way == "injected":
        given = state, config, runtime, store, writer
        receipts = [await asyncio.to_thread(notify, to, *given) for to in ("ann", "bob")]
    elif way == "at once":
        receipts = await asyncio.gather(*(mail_async(Customer(to)) for to in ("ann", "bob")))
    else:
        receipts = await asyncio.to_thread((TWO_EFFECTS | NEEDS_KEY)[way])
    probe.record("receipts", receipts)
    if attempts() == 1:
        raise ConnectionError
    interrupt("Go on?")


repeating = (
    StateGraph(State)
    .add_node(work, retry_policy=RetryPolicy(initial_interval=0, jitter=False))
    .add_edge(START, "work")
    .compile()
)


@retried
async def charge(
    values: "Annotated[dict, InjectedState]", context: ToolRuntime, settings: RunnableConfig
):
    return act()


@tool
async def flaky(runtime: ToolRuntime, config: RunnableConfig) -> str:
    """Act, and fail the first time."""
    current_probe().record("attempt", "flaky")
    receipt = await charge({"attempts": attempts()}, runtime, config)
    if attempts() == 1:
        raise ConnectionError
    return receipt


retrying_tools = create_agent(
    ScriptedModel(), [flaky], middleware=[ToolRetryMiddleware(initial_delay=0, jitter=False)]
)
