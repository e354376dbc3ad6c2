"""Graphs with side effects and no guard against repeating them."""

import asyncio
import operator
import time
from typing import Annotated, TypedDict

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, after_agent
from langchain.tools import tool
from langchain_core.messages import HumanMessage, ToolMessage
from langgraph.func import entrypoint, task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Send, interrupt

from runwire import Agent
from tests.support.graphs.agents import State, answer, answer_blocking, in_sequence, model
from tests.support.graphs.model import current_probe
from tests.support.graphs.tools import TOOLS
from tests.support.waiting import wait_until

BUDGET = 6


def act(what):
    current_probe().record("did", what)
    return what


def fail_at_first(what, times=1):
    probe = current_probe()
    probe.record("tried", what)
    if probe.values("tried").count(what) <= times:
        raise ConnectionError(what)
    return act(what)


def charge(state):
    act("charge")
    return {"notes": ["charged"]}


def mail(state):
    fail_at_first("mail", state.get("count", 1))
    return {"notes": ["mailed"]}


def charge_slowly(state):
    update = charge(state)
    wait_until(lambda: current_probe().values("tried"), "the mail to fail")
    time.sleep(0.1)
    return update


def side_by_side():
    builder = StateGraph(State).add_node("charge", charge_slowly).add_node(mail)
    builder.add_node("model", answer).add_edge(["charge", "mail"], "model")
    return builder.add_edge(START, "charge").add_edge(START, "mail")


@task
def charge_task():
    return act("charge")


@task
def mail_task():
    return fail_at_first("mail")


@entrypoint()
async def billing_tasks(messages: list, previous=None):
    await charge_task()
    await mail_task()
    history = [*(previous or []), *messages]
    reply = await model.ainvoke(history)
    return entrypoint.final(value=reply, save=[*history, reply])


class Sum(TypedDict, total=False):
    amount: int
    total: int


def add_up(state):
    act(state["amount"])
    if state["amount"] < 0:
        fail_at_first("negative")
    return {"total": state.get("total", 0) + state["amount"]}


@tool
async def refund(order: str) -> str:
    """Pay money back."""
    return act(f"refunded {order}")


@tool
def refund_blocking(order: str) -> str:
    """Pay money back, from a thread."""
    return act(f"refunded {order}")


@tool
async def refund_slowly(order: str) -> str:
    """Pay money back, after the other calls of the step have paused or failed."""
    act(f"refunded {order}")
    await asyncio.sleep(0.1)
    return f"refunded {order}"


@tool
async def notify(who: str) -> str:
    """Fail the first time."""
    return fail_at_first(f"notified {who}")


@tool
def confirm_blocking(what: str) -> str:
    """Ask, from a thread."""
    return act(f"{what}: {interrupt(what)}")


@tool
async def delegate(job: str) -> str:
    """Have another agent do a job."""
    return (await created.ainvoke({"messages": [HumanMessage(job)]}))["messages"][-2].text


@tool
async def ponder() -> str:
    """Ask a model again and again."""
    return await ask_for_ever({})


SHOP = [*TOOLS, refund, refund_blocking, refund_slowly, notify, confirm_blocking, delegate, ponder]


def loop(node, tools=None):
    builder = StateGraph(State).add_node("model", node).add_node("tools", tools or ToolNode(SHOP))
    builder.add_edge(START, "model").add_edge("tools", "model")
    return builder.add_conditional_edges("model", tools_condition).compile()


async def answer_and_run_tools(state):
    """The whole loop is one step."""
    new = [await model.ainvoke(state["messages"])]
    new += [await refund.ainvoke(call) for call in new[0].tool_calls]
    return {"messages": [*new, await model.ainvoke([*state["messages"], *new])]}


def leave_for(request):
    return interrupt(f"Allow {request.tool_call['args']['order']}?", response_schema=bool)


def refused(request):
    return ToolMessage("refused", tool_call_id=request.tool_call["id"], status="error")


async def gate(request, handler):
    return await handler(request) if leave_for(request) else refused(request)


def gate_blocking(request, handler):
    return handler(request) if leave_for(request) else refused(request)


async def ask_side_by_side(state):
    async def ask(name):
        return interrupt(f"Allow {name}?", response_schema=bool) and name

    for name in filter(None, await asyncio.gather(ask("a"), ask("b"))):
        act(f"refunded {name}")


@tool
def confirm_refund(order: str) -> bool:
    """Ask, and leave the refund to the caller."""
    return bool(interrupt(order))


def refund_if_confirmed(state):
    (call,) = state["messages"][-1].tool_calls
    said = confirm_refund.invoke(call["args"])
    return {"messages": [ToolMessage(act("refunded") if said else said, tool_call_id=call["id"])]}


@tool
def refund_and_mail(order: str) -> str:
    """Ask before each of two steps."""
    return [interrupt(step) and act(step) for step in ("refund", "mail")][-1]


def file_reply(state):
    act("filed")


async def make_title(state):
    act("titled")
    await model.ainvoke([HumanMessage("title")])


@after_agent
def send_survey(state, runtime):
    act("surveyed")


async def finish_slowly(state):
    await current_probe().hold("finish")
    return {"feedback": "done"}


def confirm_and_finish(state):
    return {"feedback": "done"} if state["feedback"] == "todo" and interrupt("Finish?") else {}


async def consult_for_ever(state):
    for _ in range(3 * BUDGET):
        await created.ainvoke({"messages": [HumanMessage("again")]})


async def go_round(state):
    act("round")
    return {"count": state.get("count", 0) + 1}


def circle():
    builder = StateGraph(State).add_node(go_round).add_node("model", answer)
    builder.add_edge(START, "go_round")
    builder.add_conditional_edges(
        "go_round", lambda state: "go_round" if state["count"] < state["score"] else "model"
    )
    return builder.compile()


async def ask_for_ever(state):
    for _ in range(3 * BUDGET):
        await model.ainvoke([HumanMessage("again")], {"tags": ["nostream"]})
    return "pondered"


async def ponder_in_node(state):
    await ask_for_ever(state)


class Pieces(MessagesState):
    done: Annotated[list, operator.add]


async def piece(state):
    await model.abatch([[HumanMessage("piece")]] * 2, {"tags": ["nostream"]})
    return {"done": [1]}


def fan_out():
    builder = StateGraph(Pieces).add_sequence([piece, ("model", answer)])
    return builder.add_conditional_edges(START, lambda _: [Send("piece", {})] * 2 * BUDGET)


billing = in_sequence(State, charge=charge, mail=mail, model=answer)
billing_inside = in_sequence(MessagesState, inner=billing)
billing_side_by_side = side_by_side()
counting = in_sequence(Sum, add_up=add_up)
shop = loop(answer)
shop_blocking = loop(answer_blocking, lambda state: ToolNode(SHOP).invoke(state))
shop_inside = in_sequence(MessagesState, inner=shop)
shop_deep = in_sequence(MessagesState, outer=shop_inside)
created = create_agent(model, SHOP)
created_inside = in_sequence(MessagesState, inner=created)
own_loop = in_sequence(State, everything=answer_and_run_tools)
filing = in_sequence(State, model=answer, file=file_reply)
gated = loop(answer, ToolNode(SHOP, awrap_tool_call=gate))
gated_blocking = loop(answer, ToolNode(SHOP, wrap_tool_call=gate_blocking))
asking_side_by_side = in_sequence(State, ask=ask_side_by_side, model=answer)
confirming_by_hand = loop(answer, refund_if_confirmed)
two_steps = loop(answer, ToolNode([refund_and_mail]))
titling = in_sequence(State, model=answer, title=make_title)
surveying = create_agent(model, middleware=[send_survey])
finishing = in_sequence(State, model=answer, finish=finish_slowly)
preparing = in_sequence(State, charge=charge, finish=finish_slowly, model=answer)
confirming = in_sequence(State, model=answer, confirm=confirm_and_finish)
unsaved_inside = in_sequence(State, inner=shop.builder.compile(checkpointer=False))
approving = create_agent(model, SHOP, middleware=[HumanInTheLoopMiddleware({"refund": True})])
circling = Agent(circle(), step_budget=BUDGET)
circling_inside = Agent(in_sequence(State, inner=circle()), step_budget=BUDGET)
circling_in_a_node = Agent(
    in_sequence(State, ponder=ponder_in_node, model=answer), step_budget=BUDGET
)
circling_through_agents = Agent(
    in_sequence(State, consult=consult_for_ever, model=answer), step_budget=BUDGET
)
circling_in_a_tool = Agent(shop, step_budget=BUDGET)
wide = Agent(fan_out(), step_budget=BUDGET)
