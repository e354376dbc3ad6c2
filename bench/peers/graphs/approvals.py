"""A fan-out in which each branch waits for a person's approval."""

from typing import Any

from langgraph.types import interrupt

from bench.peers.graphs.fanout import Branch, survey


async def refund(branch: Branch) -> dict[str, Any]:
    answer = interrupt({"message": f"Refund order {branch['item']}?", "amount": 89})
    refunded = {"item": branch["item"], "summary": "Refunded."}
    return {"findings": [refunded] if answer["approved"] else []}


graph = survey(refund)
