"""The support agent's tools, and how each is shown.

A tool that is `content_and_artifact` returns a pair: text for the model, and data for the screen.
"""

import asyncio
import json
import operator
from typing import Annotated, Any, NotRequired, TypeAlias

from langchain.agents import AgentState
from langchain.tools import ToolRuntime
from langchain_core.messages import ToolMessage
from langchain_core.tools import ToolException, tool
from langgraph.config import get_store
from langgraph.types import Command
from typing_extensions import TypedDict

from runwire import Artifact, report_progress

ORDERS: dict[str, dict[str, Any]] = {
    "A1001": {"item": "wireless headphones", "total": 89.0, "status": "delivered"},
    "A1002": {"item": "espresso grinder", "total": 149.5, "status": "on its way"},
    "A1003": {"item": "desk lamp", "total": 34.9, "status": "being packed"},
}
POLICIES = {
    "Returns": "Anything can be sent back within 30 days of delivery",
    "Shipping": "Parcels leave within two working days and arrive within five",
}
NOTES = ("support", "notes")
"""A namespace in the store. Runwire keeps each user's apart."""
BANK_SECONDS = 0.25


class Refund(TypedDict):
    order_id: str
    amount: float


class SupportState(AgentState[Any]):
    refunds: NotRequired[Annotated[list[Refund], operator.add]]
    cancelled: NotRequired[Annotated[list[str], operator.add]]


Runtime: TypeAlias = ToolRuntime[Any, SupportState]
Shown: TypeAlias = tuple[str, dict[str, Any]]


@tool(response_format="content_and_artifact")
def list_orders(runtime: Runtime) -> Shown:
    """List the customer's orders."""
    orders = [_find_order(key, runtime.state) for key in ORDERS]
    rows = [[o["order_id"], o["item"], f"${o['total']:.2f}", o["status"]] for o in orders]
    table = {"title": "Your orders", "columns": ["Order", "Item", "Total", "Status"], "rows": rows}
    return json.dumps(orders), table


@tool(response_format="content_and_artifact")
def look_up_order(order_id: str, runtime: Runtime) -> Shown:
    """Get an order's item, total and status, and how much of it can still be refunded."""
    order = _find_order(order_id, runtime.state)
    fields = {"Item": order["item"], "Total": f"${order['total']:.2f}", "Status": order["status"]}
    return json.dumps(order), {"title": f"Order {order['order_id']}", "fields": fields}


@tool(response_format="content_and_artifact")
def chart_spending(runtime: Runtime) -> Shown:
    """Show the customer a chart of what each order has cost them."""
    spent = {o["item"]: _find_order(key, runtime.state)["refundable"] for key, o in ORDERS.items()}
    series = [{"name": "Dollars", "values": list(spent.values())}]
    return json.dumps(spent), {"title": "Your spending", "labels": list(spent), "series": series}


@tool
def read_policies() -> str:
    """Get the shop's rules for returns and shipping, each with the address of its page."""
    return json.dumps(
        [
            {"title": title, "url": f"https://shop.example/help/{title.lower()}", "text": text}
            for title, text in POLICIES.items()
        ]
    )


@tool
async def issue_refund(order_id: str, amount: float, runtime: Runtime) -> Command[Any]:
    """Pay an amount in dollars back to the customer."""
    order = _find_order(order_id, runtime.state)
    if not 0.01 <= amount <= order["refundable"]:
        raise ToolException(f"The amount must be above $0 and at most ${order['refundable']:.2f}.")
    for stage, fraction in (("Contacting the bank", 0.2), ("Waiting for its answer", 0.7)):
        report_progress(stage, fraction)
        await asyncio.sleep(BANK_SECONDS)
    refund = Refund(order_id=order["order_id"], amount=round(amount, 2))
    receipt = f"Refunded ${refund['amount']:.2f} for order {refund['order_id']}."
    return _done(receipt, runtime, refunds=[refund])


@tool
def cancel_order(order_id: str, runtime: Runtime) -> Command[Any]:
    """Cancel an order that has not left the warehouse."""
    key, status = operator.itemgetter("order_id", "status")(_find_order(order_id, runtime.state))
    if status != "being packed":
        raise ToolException(f"Order {key} cannot be cancelled: its status is {status}.")
    return _done(f"Order {key} will not be sent.", runtime, cancelled=[key])


@tool
def open_ticket(title: str, text: str, runtime: Runtime) -> str:
    """Describe a problem that the shop's staff must look into."""
    return f"The ticket's number is T-{len(runtime.state['messages'])}."


@tool
async def save_note(note: str) -> str:
    """Keep something about the customer for later conversations."""
    await get_store().aput(NOTES, note[:200], {"note": note})
    return "Kept for later conversations."


@tool
async def read_notes() -> str:
    """Get what earlier conversations have noted about the customer."""
    return json.dumps([item.value["note"] for item in await get_store().asearch(NOTES)])


TOOLS = [
    list_orders,
    look_up_order,
    chart_spending,
    read_policies,
    issue_refund,
    cancel_order,
    open_ticket,
    save_note,
    read_notes,
]
# A wrong id or amount goes back to the model as a failed result, instead of failing the run.
for each in TOOLS:
    each.handle_tool_error = True

LABELS = {
    "list_orders": "Looking up your orders",
    "look_up_order": "Looking up the order",
    "chart_spending": "Adding up your spending",
    "read_policies": "Reading the help pages",
    "issue_refund": "Refunding the order",
    "cancel_order": "Cancelling the order",
    "open_ticket": "Writing a ticket",
    "save_note": "Making a note",
    "read_notes": "Reading earlier notes",
}
ARTIFACTS = {
    "list_orders": Artifact("table"),
    "look_up_order": Artifact("card"),
    "chart_spending": Artifact("chart"),
    "open_ticket": Artifact("card", live=True),
}


def _find_order(order_id: str, state: SupportState) -> dict[str, Any]:
    key = order_id.strip().upper()
    if key not in ORDERS:
        raise ToolException(f"There is no order {key}. The orders are {', '.join(ORDERS)}.")
    if key in state.get("cancelled", []):
        return {"order_id": key, **ORDERS[key], "status": "void", "refundable": 0.0}
    paid = sum(each["amount"] for each in state.get("refunds", []) if each["order_id"] == key)
    return {"order_id": key, **ORDERS[key], "refundable": round(ORDERS[key]["total"] - paid, 2)}


def _done(receipt: str, runtime: Runtime, **update: Any) -> Command[Any]:
    result = ToolMessage(receipt, tool_call_id=runtime.tool_call_id)
    return Command(update={**update, "messages": [result]})
