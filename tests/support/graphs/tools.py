"""The scripted model's tools. Each records that it acted."""

from typing import Any

from langchain.tools import ToolRuntime, tool
from langchain_core.messages import ToolMessage
from langgraph.types import Command, interrupt

from tests.support.graphs.model import current_probe
from tests.support.graphs.odd_values import ODD_UPDATES
from tests.support.script import SECRET


def _record(name, **arguments):
    current_probe().record("tool", [name, arguments])


def _updating(runtime, values):
    result = ToolMessage("stored", tool_call_id=runtime.tool_call_id)
    return Command(update={**values, "messages": [result]})


@tool
async def lookup(key: str, gate: str | None = None) -> str:
    """Return a value, once the gate is open if one is named."""
    _record("lookup", key=key)
    if gate:
        await current_probe().hold(gate)
    return f"value of {key}"


@tool
def crunch(gate: str) -> str:
    """Block a thread until the gate is open."""
    _record("crunch")
    current_probe().block(gate)
    return "crunched"


@tool
async def store(values: dict[str, Any], runtime: ToolRuntime) -> Command:
    """Update the state."""
    _record("store", values=values)
    return _updating(runtime, values)


@tool
async def store_odd(name: str, runtime: ToolRuntime) -> Command:
    """Update the state with values that a script cannot spell."""
    return _updating(runtime, ODD_UPDATES[name])


@tool
async def store_secret(runtime: ToolRuntime) -> Command:
    """Update the state with a value that is in no message."""
    return _updating(runtime, {"secret": SECRET})


@tool
async def explode() -> str:
    """Raise."""
    raise RuntimeError(f"The tool failed with {SECRET}")


@tool
async def pay(to: str, amount: int) -> str:
    """Pay, if a person approves."""
    answer = interrupt({"message": f"Pay {amount} to {to}?", "to": to})
    current_probe().record("answer", [to, answer])
    if not answer["approved"]:
        return f"did not pay {to}"
    _record("pay", to=to, amount=amount)
    return f"paid {to}"


@tool
async def ask(questions: list[Any]) -> str:
    """Interrupt with each value in turn."""
    answers = [interrupt(question) for question in questions]
    _record("ask", answers=answers)
    return "asked"


@tool
async def send_mail(to: str, body: str) -> str:
    """Send a mail. It has no check of its own: graphs put their approval in front of it."""
    _record("send_mail", to=to, body=body)
    return f"sent to {to}"


TOOLS = [lookup, crunch, store, store_odd, store_secret, explode, pay, ask, send_mail]
