"""What a graph's state is before and after a run, for a client that is shown that state."""

import contextlib
from collections.abc import Collection
from typing import Any

from runwire.engine.internals import outputs
from runwire.engine.messages import exact, given
from runwire.errors import Refusal
from runwire.runs.reading.states import States
from runwire.runs.services.node import Node
from runwire.store import checkpoints, runs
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
    if first and last and last > asked_at:
        latest = await runs.latest(node.db, thread_id)
        if latest and latest.id != run["id"]:
            own_id = await checkpoints.last_between(node.db, thread_id, first, last)
    if run["status"] != "interrupted" and states.thread.status != "interrupted":
        return _output_in(await states.values(checkpoint_id=own_id), states)
    if (state := await states.get(checkpoint_id=own_id)) is None:
        return {}
    output = _output_in(state["values"], states)
    if asked := [{"response_schema": None} | one for one in state["interrupts"]]:
        return (output if isinstance(output, dict) else {}) | {outputs.ASKED: asked}
    return output


def _output_in(values: Any, states: States) -> Any:
    keys = outputs.keys_of(states.rules.graph)
    if values is None:
        return {}
    return values if isinstance(keys, str) else {key: values[key] for key in keys if key in values}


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
