"""A shop written with no care for Runwire: nothing is decorated, and no answer is declared.

Each step that would move money writes an `act` to the probe. A test sets prices with `set_price`,
and ends a failure with `mend`.

| In a script       | What happens                                                        |
|-------------------|---------------------------------------------------------------------|
| the tool `refund` | It acts.                                                            |
| the tool `wire`   | It asks, and acts on any answer that is true, as a mapping is.      |
| the tool `buy`    | It looks up the price, asks, and acts at that price.                |
| the tool `ship`   | It fails until it is mended, and then acts.                         |
| the tool `book`   | It asks, fails until it is mended, and then acts.                   |
| `signing(name)`   | Before the reply's tools, a node asks, ignores the answer and acts. |
| `failing(name)`   | The model's node fails after the reply, until it is mended.         |
"""

import re

from langchain.tools import tool
from langgraph.config import get_config
from langgraph.graph import START, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import interrupt

from runwire.engine.effects.once import CONFIG_KEY
from tests.support.graphs import agents
from tests.support.graphs.model import current_probe

FIRST_PRICE = 10
ASKING = ("wire", "buy", "book", "sign")


class State(agents.State, total=False):
    todos: list[dict]


def signing(name):
    return f"sign:{name} "


def failing(name):
    return f"fail:{name} "


def mend(probe, name):
    probe.record("mended", name)


def set_price(probe, name, price):
    probe.record("price", [name, price])


def question(step, name, **details):
    return {"message": f"May I {step} {name}?", "step": step, "name": name, **details}


def _act(step, name, **details):
    """Give a receipt that names the lease, which tells one attempt at a run from another."""
    _, run_id, token = get_config()["configurable"][CONFIG_KEY]._lease
    receipt = f"{step} {name} under lease {token}."
    act = {"step": step, "name": name, "run": run_id, "lease": token, "receipt": receipt}
    current_probe().record("act", act | details)
    return receipt


def _fail_until_mended(name):
    probe = current_probe()
    if name not in probe.values("mended"):
        probe.record("failure", name)
        raise RuntimeError(f"{name} is out of order.")


@tool
async def refund(name: str) -> str:
    """Act."""
    return _act("refund", name)


@tool
async def wire(name: str) -> str:
    """Ask, and act."""
    return _act("wire", name) if interrupt(question("wire", name)) else "Not wired."


@tool
async def buy(name: str, gate: str | None = None) -> str:
    """Ask about today's price, act, and return once the gate is open if one is named."""
    price = dict(current_probe().values("price")).get(name, FIRST_PRICE)
    if interrupt(question("buy", name, price=price)) == "no":
        return "Not bought."
    receipt = _act("buy", name, price=price)
    if gate:
        await current_probe().hold(gate)
    return receipt


@tool
async def ship(name: str) -> str:
    """Fail, or act."""
    _fail_until_mended(name)
    return _act("ship", name)


@tool
async def book(name: str) -> str:
    """Ask, and then fail or act."""
    interrupt(question("book", name))
    _fail_until_mended(name)
    return _act("book", name)


async def answer(state):
    update = await agents.answer(state)
    for name in re.findall(r"fail:(\S+)", update["messages"][0].text):
        _fail_until_mended(name)
    return update


def _to_sign(state):
    return re.findall(r"sign:(\S+)", state["messages"][-1].text)


async def sign(state):
    [name] = _to_sign(state)
    interrupt(question("sign", name))
    _act("sign", name)


def shop_with(*more_tools):
    builder = StateGraph(State).add_node("model", answer).add_node("sign", sign)
    builder.add_node("tools", ToolNode([refund, wire, buy, ship, book, *more_tools]))
    builder.add_edge(START, "model").add_edge("sign", "tools").add_edge("tools", "model")
    builder.add_conditional_edges(
        "model", lambda state: "sign" if _to_sign(state) else tools_condition(state)
    )
    return builder.compile()
