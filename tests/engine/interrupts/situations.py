"""Graphs whose questions, prices or nodes a test changes, by adding a record to the probe."""

import asyncio
from pathlib import Path

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.messages import HumanMessage
from langchain_core.tools import tool
from langgraph.func import entrypoint, task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Send
from pydantic import BaseModel

from runwire import Agent
from tests.engine.interrupts import ways
from tests.engine.interrupts.parts import (
    about,
    ask,
    before_reply,
    follow,
    in_sequence,
    model,
    on_go,
    pay,
    reply,
    request,
    tool_loop,
)
from tests.support.graphs.model import current_probe
from tests.support.probe import Probe
from tests.support.script import call, script


def latest(kind):
    return current_probe().values(kind)[-1]


# Any questions at all


def ask_all():
    """Put each of the latest `questions`, and then pay whatever the answers."""
    for question in latest("questions"):
        ask(question)
    return pay()


@tool("wire")
def asking_all(to: str, amount: int) -> str:
    """Wire money."""
    return ask_all()


async def ask_all_in_a_node(state):
    ask_all()


@task
async def ask_all_in_a_task():
    ask_all()


any_task = ways.functional(ask_all_in_a_task)
any_node = before_reply(confirm=ask_all_in_a_node)
any_tool = tool_loop(ToolNode([asking_all]))
any_subgraph = before_reply(inner=in_sequence(confirm=ask_all_in_a_node).compile())
any_declared = Agent(any_node, answers={"approve": "yes", "deny": "no"})
any_verdict = Agent(any_node, answers={"approve": {"approved": True}, "deny": {"approved": False}})
stamped = Agent(any_node, may_change=["at"])
ever_changing = Agent(any_node, may_change=True)


async def ask_by_any_schema(state):
    if ask(latest("questions")[0], response_schema=latest("schema")):
        pay()


any_schema = before_reply(confirm=ask_by_any_schema)

# Prices that are looked up


@tool("wire")
async def with_a_fee(to: str, amount: int) -> str:
    """Wire money, and charge for it."""
    fee = latest("fee")
    ask({"question": about(to, amount), "fee": fee})
    return pay(to, amount + fee)


charging = tool_loop(ToolNode([with_a_fee]))


class Item:
    def __init__(self, cart, price):
        self.cart, self.price = cart, price


class Cart:
    """It has no JSON form, and its item refers back to it."""

    def __init__(self, total):
        self.item, self.tags = Item(self, total), {"gift", "rush", "fragile"}


async def charge_a_cart(state):
    cart = Cart(latest("total"))
    if ask({"question": "Charge?", "cart": cart}):
        pay(amount=cart.item.price)


shopping = before_reply(confirm=charge_a_cart)
shopping_freely = Agent(shopping, may_change=["cart"])

# Answers that are no verdict


@tool("wire")
async def wrapping(to: str, amount: int) -> str:
    """Wire money, with or without a card."""
    ask("Gift wrap?")
    return pay(to, amount)


@tool("wire")
async def wrapping_by_schema(to: str, amount: int) -> str:
    """Wire money, with or without a card."""
    ask("Gift wrap?", response_schema=bool)
    return pay(to, amount)


@tool("wire")
async def bouncing(to: str, amount: int) -> str:
    """Fail, after a yes."""
    ask(about(to, amount))
    raise ValueError("The bank said no.")


gift = tool_loop(ToolNode([wrapping]))
gift_by_schema = create_agent(model, [wrapping_by_schema])
bounced = tool_loop(ToolNode([bouncing], handle_tool_errors=True))

# Schemas that want more than a verdict


class Limited(BaseModel):
    approved: bool
    limit: int


LIMITED = Limited.model_json_schema()


@tool("wire")
async def up_to_a_limit(to: str, amount: int) -> str:
    """Wire no more than a person allows."""
    answer = ask(about(to, amount), response_schema=Limited)
    return pay(to, min(amount, answer.limit)) if answer.approved else "not wired"


limit_model = ways.with_schema(Limited, lambda answer: answer.approved)
limit_schema = ways.with_schema(LIMITED, lambda answer: answer["approved"] and answer["limit"])
limit_tool = tool_loop(ToolNode([up_to_a_limit]))

# Forms that allow only some answers, and lists of requests


@tool("wire")
async def splitting(to: str, amount: int) -> str:
    """Wire to the person and to Bob, where a request can only be accepted."""
    requests = [request(name, amount, allows=["accept"]) for name in (to, "bob")]
    for response, one in zip(ask(requests), requests, strict=True):
        follow(response, one["action_request"]["args"])
    return "wired"


inbox_split = tool_loop(ToolNode([splitting]))
approve_only = create_agent(
    model,
    [ways.unasking],
    middleware=[HumanInTheLoopMiddleware({"wire": {"allowed_decisions": ["approve"]}})],
)

# An argument that a call may leave out


@tool("wire")
async def with_a_default(to: str, amount: int = 89) -> str:
    """Wire money, by default $89."""
    ask(f"Wire to {to}?")
    return pay(to, amount)


defaulting = tool_loop(ToolNode([with_a_default]))

# A tool inside a tool


@tool
async def delegate() -> str:
    """Have another agent wire the money."""
    order = HumanMessage(script(call("wire", to="ann", amount=89)))
    return (await ways.agent_async.ainvoke({"messages": [order]}))["messages"][-2].text


delegating = create_agent(model, [delegate])

# Tasks side by side


@task
async def wire_in_a_task(to):
    return ask(about(to)) and pay(to)


@entrypoint()
async def two_tasks(given):
    await asyncio.gather(wire_in_a_task("ann"), wire_in_a_task("bob"))


async def await_a_task(state):
    await wire_in_a_task("ann")


async def wire_to_bob(state):
    if ask(about("bob", 7)):
        pay("bob", 7)


task_in_node = before_reply(confirm=await_a_task)
two_branches = before_reply(ann=ways.if_truthy, bob=wire_to_bob)


async def call_twice(state):
    for _ in range(2):
        await ways.inner.ainvoke(state)


async def pay_bob(state):
    pay("bob", 7)


def behind_a_breakpoint(name, node):
    return in_sequence(**{name: node}).compile(interrupt_before=[name])


called_twice = before_reply(outer=call_twice)
stop_then_ask = before_reply(confirm=ways.if_truthy).compile(interrupt_before=["confirm"])
stop_beside_question = before_reply(
    ann=behind_a_breakpoint("pay_ann", ways.proceed), bob=wire_to_bob
)
stop_beside_stop = before_reply(
    ann=behind_a_breakpoint("pay_ann", ways.proceed), bob=behind_a_breakpoint("pay_bob", pay_bob)
)

# A step that fails after its approval


async def ask_then_fail(state):
    ask(latest("questions")[0])
    if latest("is_down"):
        raise ConnectionError
    pay()


failing = before_reply(confirm=ask_then_fail)

# Two approvers

two_batched = Agent(ways.batched, approvers=2)
two_per_call = Agent(ways.per_call, approvers=2)
two_tool = Agent(ways.tool_async, approvers=2)
two_by_hand = Agent(ways.by_hand_async, approvers=2)
two_boolean = Agent(ways.tool_boolean, approvers=2)
two_breakpoint = Agent(ways.before_tools, approvers=2)
two_inbox = Agent(ways.inbox_node, approvers=2)
two_inbox_tool = Agent(ways.inbox_tool, approvers=2)
two_declared = Agent(ways.declared_tool.graph, approvers=2, answers=ways.declared_tool.answers)
two_node = Agent(ways.truthy, approvers=2)
two_any = Agent(any_node, approvers=2)
two_verdicts = Agent(ways.reviewing, approvers=2, answers=any_verdict.answers)
two_looping = Agent(
    in_sequence(step=lambda state: None).add_edge("step", "step"), approvers=2, step_budget=5
)

# Deploys


def deployed(build):
    """A factory, whose node has the latest `name` that its thread's probe was given."""

    def factory(config):
        probe = Probe(Path.cwd(), config["configurable"]["thread_id"])
        return build(["confirm", *probe.values("name")][-1])

    return factory


async def hold(state):
    await current_probe().hold("first")


def after_a_gate(name, edge):
    builder = StateGraph(MessagesState).add_node("first", hold)
    builder.add_sequence([(name, ways.proceed), ("model", reply)])
    builder.add_conditional_edges("first", lambda state: edge)
    return builder.add_conditional_edges(START, on_go("first"))


def sent_to(name):
    builder = StateGraph(MessagesState).add_sequence([(name, ways.if_truthy), ("model", reply)])
    return builder.add_conditional_edges(START, on_go(Send(name, {})))


def calling(name):
    inner = in_sequence(**{name: ways.if_truthy}).compile()

    async def outer(state):
        await inner.ainvoke(state)

    return before_reply(outer=outer)


def tools_named(name):
    builder = StateGraph(MessagesState).add_node("model", reply)
    builder.add_node(name, ToolNode([ways.asking])).add_edge(name, "model")
    builder.add_conditional_edges("model", lambda s: [name] if s["messages"][-1].tool_calls else [])
    return builder.add_edge(START, "model")


def after_a_draft(name):
    builder = StateGraph(MessagesState)
    builder.add_sequence([("draft", lambda state: None), (name, ways.proceed), ("model", reply)])
    return builder.add_conditional_edges(START, on_go("draft")).compile(interrupt_after=["draft"])


moved_node = deployed(lambda name: before_reply(**{name: ways.if_truthy}))
moved_send = deployed(sent_to)
moved_tools = deployed(tools_named)
moved_called = deployed(calling)
moved_inside = deployed(
    lambda name: before_reply(inner=in_sequence(**{name: ways.if_truthy}).compile())
)
moved_subgraph = deployed(lambda name: before_reply(**{name: ways.inner}))
moved_before = deployed(
    lambda name: before_reply(**{name: ways.proceed}).compile(interrupt_before=[name])
)
moved_after = deployed(after_a_draft)

due_node = deployed(lambda name: after_a_gate(name, name))
due_send = deployed(lambda name: after_a_gate(name, Send(name, {})))
due_inside = deployed(lambda name: in_sequence(inner=after_a_gate(name, name).compile()))


def policy(access):
    """Managers approve up to $100, and auditors watch. What is no call is left to the owner."""
    roles = access.user.claims.get("roles", [])
    if access.action == "watch":
        return "auditor" in roles
    if access.tool is None:
        return None
    return "manager" in roles and access.args["amount"] <= 100
