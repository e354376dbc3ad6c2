"""A graph for each way of asking that LangGraph's docs teach. Each would wire $89 to Ann."""

from typing import Literal

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.tools import tool
from langgraph.func import entrypoint, task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, Send
from pydantic import BaseModel
from typing_extensions import TypedDict

from runwire import Agent
from tests.engine.interrupts.parts import (
    about,
    ask,
    before_reply,
    calls_in,
    follow,
    in_sequence,
    model,
    on_go,
    pay,
    reply,
    request,
    results,
    tool_loop,
)

# In a node


def if_truthy(state):
    if ask(about()):
        pay()


async def unless_no(state):
    if ask(about()) != "no":
        pay()


async def whatever_the_answer(state):
    ask(about())
    pay()


async def route(state) -> Command[Literal["proceed", "model"]]:
    is_approved = ask({"question": "Go ahead?", "details": about()})
    return Command(goto="proceed" if is_approved else "model")


async def proceed(state):
    pay()


async def review(state):
    answer = ask({"instruction": "Review this.", "content": {"to": "ann", "amount": 89}})
    pay(**answer.get("editedArgs", {}))


async def until_valid(state):
    question = "How much?"
    while not isinstance(ask(question), dict):
        question = about()
    pay()


async def name_then_confirm(state):
    to = ask("To whom?")
    if ask(about(to)):
        pay(to)


async def ask_for_a_note(state):
    ask("Any note?")


truthy = before_reply(confirm=if_truthy)
not_no = before_reply(confirm=unless_no)
ignoring = before_reply(confirm=whatever_the_answer)
reviewing = before_reply(confirm=review)
validating = before_reply(confirm=until_valid)
several = before_reply(confirm=name_then_confirm)
parallel = before_reply(note=ask_for_a_note, confirm=if_truthy)

routing = StateGraph(MessagesState).add_node(route).add_sequence([proceed, ("model", reply)])
routing.add_conditional_edges(START, on_go("route"))

sending = StateGraph(MessagesState).add_sequence([if_truthy, ("model", reply)])
sending.add_conditional_edges(START, on_go(Send("if_truthy", {})))

# In a subgraph

inner = in_sequence(confirm=if_truthy).compile()


async def call_inner(state):
    await inner.ainvoke(state)


subgraph_node = before_reply(inner=inner)
subgraph_called = before_reply(outer=call_inner)

# In the functional API


@task
async def confirm_in_a_task():
    return ask(about())


@task
async def pay_in_a_task():
    return pay()


def functional(confirm):
    @entrypoint()
    async def workflow(given):
        if given["messages"][-1].text == "go" and await confirm():
            await pay_in_a_task()
        return {"messages": [await model.ainvoke(given["messages"])]}

    return workflow


async def confirm_in_the_body():
    return ask(about())


in_task = functional(confirm_in_a_task)
in_entrypoint = functional(confirm_in_the_body)

# With a schema


class Approval(BaseModel):
    approved: bool
    reason: str = ""


class ApprovalDict(TypedDict):
    approved: bool


def with_schema(schema, is_yes):
    async def confirm(state):
        if is_yes(ask(about(), response_schema=schema)):
            pay()

    return before_reply(confirm=confirm)


APPROVED = {"type": "object", "properties": {"approved": {"type": "boolean"}}}

boolean_class = with_schema(bool, bool)
boolean_schema = with_schema({"type": "boolean"}, bool)
approved_schema = with_schema(APPROVED, lambda answer: answer["approved"])
approved_model = with_schema(Approval, lambda answer: answer.approved)
approved_dict = with_schema(ApprovalDict, lambda answer: answer["approved"])

# In a tool


@tool("wire")
async def asking(to: str, amount: int) -> str:
    """Wire money, if a person agrees."""
    return pay(to, amount) if ask(about(to, amount)) else "not wired"


@tool("wire")
def asking_in_a_thread(to: str, amount: int) -> str:
    """Wire money, if a person agrees."""
    return pay(to, amount) if ask(about(to, amount)) else "not wired"


@tool("wire")
async def asking_for_a_boolean(to: str, amount: int) -> str:
    """Wire money, if a person agrees."""
    return pay(to, amount) if ask(about(to, amount), response_schema=bool) else "not wired"


@tool("wire")
async def asking_for_an_action(to: str, amount: int) -> str:
    """Wire money, if a person agrees."""
    answer = ask({"message": "Send it?", "to": to, "amount": amount})
    return pay(to, amount) if answer.get("action") == "approve" else "not wired"


@tool("wire")
async def asking_the_inbox(to: str, amount: int) -> str:
    """Wire money, if a person agrees."""
    return follow(ask([request(to, amount)])[0], {"to": to, "amount": amount})


@tool("wire")
async def unasking(to: str, amount: int) -> str:
    """Wire money."""
    return pay(to, amount)


async def run_with_arguments(state):
    calls = calls_in(state)
    return results(calls, [await asking.ainvoke(call["args"]) for call in calls])


def run_with_calls(state):
    return {"messages": [asking_in_a_thread.invoke(call) for call in calls_in(state)]}


tool_async = tool_loop(ToolNode([asking]))
tool_def = tool_loop(ToolNode([asking_in_a_thread]))
tool_boolean = tool_loop(ToolNode([asking_for_a_boolean]))
agent_async = create_agent(model, [asking])
agent_def = create_agent(model, [asking_in_a_thread])
by_hand_async = tool_loop(run_with_arguments)
by_hand_def = tool_loop(run_with_calls)
tool_in_subgraph = in_sequence(inner=agent_async)


@task
async def make_call(call):
    return await asking.ainvoke(call)


@task
async def call_model(messages):
    return await model.ainvoke(messages)


@entrypoint()
async def tool_in_task(given):
    messages = [*given["messages"], await call_model(given["messages"])]
    while calls := messages[-1].tool_calls:
        messages += [await make_call(call) for call in calls]
        messages.append(await call_model(messages))
    return {"messages": messages}


# At a breakpoint

before_node = before_reply(act=proceed).compile(interrupt_before=["act"])
before_tools = tool_loop(ToolNode([unasking])).compile(interrupt_before=["tools"])
before_in_subgraph = in_sequence(inner=before_tools)

after_node = StateGraph(MessagesState).add_node("draft", lambda state: None)
after_node.add_sequence([("act", proceed), ("model", reply)]).add_edge("draft", "act")
after_node = after_node.add_conditional_edges(START, on_go("draft"))
after_node = after_node.compile(interrupt_after=["draft"])

# Through the middleware


def gated(mode):
    gate = HumanInTheLoopMiddleware({"wire": True}, interrupt_mode=mode)
    return create_agent(model, [unasking], middleware=[gate])


batched = gated("batched")
per_call = gated("per_call")

# In the form of the Agent Inbox


async def review_calls(state):
    calls = calls_in(state)
    responses = ask([request(**call["args"]) for call in calls])
    pairs = zip(responses, calls, strict=True)
    return results(calls, [follow(response, call["args"]) for response, call in pairs])


async def review_one(state):
    follow(ask(request())[0], {})


inbox_node = tool_loop(review_calls)
inbox_tool = tool_loop(ToolNode([asking_the_inbox]))
inbox_no_call = before_reply(confirm=review_one)

# With answers that the agent declares

declared_node = Agent(not_no, answers={"approve": "yes", "deny": "no"})
declared_tool = Agent(
    create_agent(model, [asking_for_an_action]),
    answers=lambda question: {"approve": {"action": "approve"}, "deny": {"action": "reject"}},
)
