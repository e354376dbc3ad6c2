"""The agent of the chaos run. Its tools write down what they do, outside the database."""

import asyncio
import uuid

from langchain.tools import tool

from runwire import idempotency_key, once
from tests.faults.shop import shop_with
from tests.support.graphs.model import current_probe

# Long enough for faults to land before an effect's record, and between it and the checkpoint.
WINDOW_SECONDS = 0.15


async def _act(order, attempt, policy):
    probe = current_probe()
    probe.record(
        "effect", {"order": order, "attempt": attempt, "key": idempotency_key(), "policy": policy}
    )
    await asyncio.sleep(WINDOW_SECONDS)
    return attempt


@tool
async def charge(order: str, if_unsure: str) -> str:
    """Make a side effect once, and return its receipt: the id of the attempt that made it."""
    probe, attempt = current_probe(), uuid.uuid4().hex

    @once(if_unsure=if_unsure)
    async def effect(order):
        return await _act(order, attempt, if_unsure)

    probe.record("attempt", {"order": order, "attempt": attempt})
    receipt = await effect(order)
    probe.record("receipt", {"order": order, "receipt": receipt})
    await asyncio.sleep(WINDOW_SECONDS)
    return receipt


graph = shop_with(charge)
