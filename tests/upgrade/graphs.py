"""The graphs of the recorded threads. They use only what the recorded release has.

A recording holds this module's name, the names of its nodes, tools, classes and effects, and its
questions. So add to it freely, but change nothing that is here.

The model takes orders such as `use pay ann and pay bob then lookup c`, where `and` joins the calls
of one reply. `hold` stops it at a gate in mid-sentence, and `fail` makes it raise there.
"""

import json
import operator
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.tools import ToolRuntime, tool
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessageChunk, ToolMessage
from langchain_core.outputs import ChatGenerationChunk
from langchain_core.runnables import RunnableConfig
from langgraph.config import get_config
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.runtime import Runtime
from langgraph.types import Command, interrupt
from pydantic import BaseModel

from runwire import Agent, idempotency_key, once
from tests.support.probe import Probe
from tests.support.script import echo


def probe():
    return Probe(Path.cwd(), get_config()["configurable"]["thread_id"])


def did(what):
    probe().record("did", what)
    return what


class Model(BaseChatModel):
    @property
    def _llm_type(self):
        return "upgrade"

    def bind_tools(self, tools, **kwargs):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        raise NotImplementedError

    async def _astream(self, messages, stop=None, run_manager=None, **kwargs):
        probe().record("input", [message.content for message in messages])
        calls = [call["id"] for m in messages if m.type == "ai" for call in m.tool_calls]
        if sorted(calls) != sorted(m.tool_call_id for m in messages if m.type == "tool"):
            raise ValueError("Each call must have one result.")
        async for chunk in _reply(messages):
            yield ChatGenerationChunk(message=chunk)


async def _reply(messages):
    asked = max(index for index, message in enumerate(messages) if message.type == "human")
    text = messages[asked].text
    if text in ("hold", "fail"):
        yield AIMessageChunk("So far")
        if text == "fail":
            raise RuntimeError("The provider failed.")
        await probe().hold("model")
        yield AIMessageChunk(" only.")
    elif text.startswith("use "):
        replies_so_far = sum(message.type == "ai" for message in messages[asked:])
        left = text.removeprefix("use ").split(" then ")[replies_so_far:]
        yield _calls(left[0]) if left else AIMessageChunk("Done.")
    else:
        yield AIMessageChunk(echo(text))


def _calls(orders):
    chunks = [
        {"index": i, "id": uuid.uuid4().hex[:12], "name": name, "args": json.dumps({"to": to})}
        for i, (name, to) in enumerate(map(str.split, orders.split(" and ")))
    ]
    return AIMessageChunk("", tool_call_chunks=chunks)


class Trip(BaseModel):
    to: str
    nights: int = 2


@dataclass
class Parcel:
    to: str
    grams: int = 500


class State(MessagesState, total=False):
    notes: Annotated[list[str], operator.add]
    topic: str
    trip: Trip


@tool
async def lookup(to: str) -> str:
    """Act at once."""
    return did(f"looked up {to}")


@tool
async def visit(to: str) -> str:
    """Act, then wait at a gate."""
    result = did(f"visited {to}")
    await probe().hold("tool")
    return result


@tool
async def phone(to: str) -> str:
    """Raise, unless the server's folder has a file named `repaired`."""
    if not Path("repaired").exists():
        raise RuntimeError("The line is down.")
    return did(f"phoned {to}")


@tool
async def plan(to: str, runtime: ToolRuntime) -> Command:
    """Update the state."""
    result = ToolMessage(did(f"planned {to}"), tool_call_id=runtime.tool_call_id)
    return Command(update={"notes": [to], "trip": Trip(to=to), "messages": [result]})


@tool
async def pay(to: str) -> str:
    """Ask, and read the answer."""
    answer = interrupt({"message": f"Pay {to}?"})
    return did(f"paid {to}") if answer["approved"] else f"did not pay {to}"


@tool
async def tip(to: str) -> str:
    """Ask, and take any true value for a yes."""
    if interrupt("Pay?"):
        return did(f"tipped {to}")
    return f"did not tip {to}"


@tool
async def mail(to: str) -> str:
    """Act at once. The middleware asks first."""
    return did(f"mailed {to}")


@tool
async def remember(to: str, runtime: ToolRuntime) -> str:
    """Store a memory."""
    await runtime.store.aput(("friends",), to, {"name": to})
    return f"remembered {to}"


@tool
async def recall(to: str, runtime: ToolRuntime) -> str:
    """List the memories of a namespace."""
    return " ".join(sorted(item.value["name"] for item in await runtime.store.asearch((to,))))


@tool
@once(if_unsure="ask")
async def charge(to: str) -> str:
    """Make an effect."""
    return did(f"charged {to}")


@tool
@once(if_unsure="ask")
def bill(to: str, runtime: ToolRuntime, config: RunnableConfig) -> str:
    """Make an effect, with injected arguments."""
    return did(f"billed {to}")


@tool
@once(if_unsure="retry")
async def wire(to: str) -> str:
    """Make an effect, then wait at a gate before its result is recorded."""
    result = did(f"wired {to} under {idempotency_key()}")
    await probe().hold("tool")
    return result


@tool
@once(if_unsure="ask")
async def refund(to: str) -> str:
    """The same, but a person decides about a repeat."""
    result = did(f"refunded {to}")
    await probe().hold("tool")
    return result


@once(if_unsure="ask")
async def reserve(trip: Trip) -> Trip:
    did(f"reserved {trip.to}")
    return trip


@once(if_unsure="ask")
async def ship(parcel: Parcel) -> str:
    return did(f"shipped {parcel.to}")


@once(if_unsure="ask")
async def notify(to: str, state: State, runtime: Runtime, config: RunnableConfig) -> str:
    return did(f"notified {to}")


TOOLS = [lookup, visit, phone, plan, pay, tip, mail, remember, recall, charge, bill, wire, refund]
model = Model()


async def answer(state: State):
    probe().record("state", {key: value for key, value in state.items() if key != "messages"})
    return {"messages": [await model.ainvoke(state["messages"])]}


async def ask(state: State):
    return {"notes": [interrupt({"message": "Where to?"})]}


async def ask_twice(state: State):
    return {"notes": [interrupt("Where to?"), interrupt("When?")]}


async def ask_inbox(state: State):
    request = {
        "action_request": {"action": "mail", "args": {"to": "ann"}},
        "config": {f"allow_{way}": True for way in ("accept", "edit", "respond", "ignore")},
        "description": "Mail ann?",
    }
    probe().record("answer", interrupt([request]))


async def book(state: State, runtime: Runtime, config: RunnableConfig):
    trip = await reserve(Trip(to="rome"))
    notes = [await ship(Parcel("ann")), await notify("bob", state, runtime, config)]
    if state["messages"][-1].text == "wait":
        await probe().hold("node")
    else:
        interrupt({"message": "Go on?"})
    return {"trip": trip, "notes": notes}


def tool_loop():
    builder = StateGraph(State).add_node("model", answer).add_node("tools", ToolNode(TOOLS))
    builder.add_edge(START, "model").add_edge("tools", "model")
    return builder.add_conditional_edges("model", tools_condition)


def gated(mode):
    approval = HumanInTheLoopMiddleware({"mail": True}, interrupt_mode=mode)
    return create_agent(model, TOOLS, middleware=[approval])


def first_turn_only(node):
    """A graph that runs `node` ahead of the model's first answer."""
    return (
        StateGraph(State)
        .add_sequence([("first", node), ("model", answer)])
        .add_conditional_edges(START, lambda s: "first" if len(s["messages"]) == 1 else "model")
    )


chat = tool_loop()
before = tool_loop().compile(interrupt_before=["tools"])
nested = StateGraph(MessagesState).add_node("inner", tool_loop().compile()).add_edge(START, "inner")
batched = gated("batched")
per_call = gated("per_call")
two_approvers = Agent(batched, approvers=2)
asking = first_turn_only(ask)
asking_twice = first_turn_only(ask_twice)
inbox = first_turn_only(ask_inbox)
booking = first_turn_only(book)
