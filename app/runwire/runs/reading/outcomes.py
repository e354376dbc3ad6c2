"""What a graph's state is before and after a run, for a client that is shown that state."""

import contextlib
from collections.abc import Collection
from typing import Any

from runwire.engine.messages import exact, given
from runwire.errors import Refusal
from runwire.runs.reading.states import States
from runwire.runs.services.node import Node
from runwire.store import checkpoints
from runwire_protocol import responses
from runwire_protocol.messages import Message


async def state_after(node: Node, run: responses.Run, asked_at: int) -> Any:
    """Give the values that a run has left, and any `__interrupt__`, as `invoke` would.

    For a run that was over at the cursor `asked_at`, give them as they stand.
    """
    thread_id, first, last = run["threadId"], run["firstCursor"], run["lastCursor"]
    if (states := await States.open(node, thread_id)) is None:
        return {}
    own_id = None
    if first and last and last > asked_at and states.thread.status == "running":
        own_id = await checkpoints.last_between(node.db, thread_id, first, last)
    if run["status"] != "interrupted" and states.thread.status != "interrupted":
        values = await states.values(checkpoint_id=own_id)
        return {} if values is None else values
    if (state := await states.get(checkpoint_id=own_id)) is None:
        return {}
    values = state["values"] if isinstance(state["values"], dict) else {}
    return values | {"__interrupt__": state["interrupts"]} if state["interrupts"] else values


async def echoed_messages(node: Node, thread_id: str, ids: Collection[str]) -> dict[str, Message]:
    """Give those of the state's messages that have these ids or make calls, as they are shown."""
    try:
        states = await States.open(node, thread_id)
    except Refusal as refusal:
        if refusal.status != 404:
            raise
        return {}  # Admission makes the thread, or refuses the request.
    values = states and await states.values()
    if states is None or not isinstance(values, dict):
        return {}
    found = {}
    for item in given.items_in(values.get(states.rules.conversation.key)):
        key = item.get("id") if isinstance(item, dict) else None
        if isinstance(key, str) and (key in ids or item.get("tool_calls")):
            with contextlib.suppress(ValueError):
                if (message := exact.read(item, key)) and message.shown:
                    found[key] = message.shown
    return found
