"""What a client that shows whole turns must know of a thread, besides its view."""

import asyncio
import contextlib
from bisect import bisect_right
from collections.abc import Sequence

from runwire.engine.context.frontend import tool_names
from runwire.engine.record.run import RunRecord
from runwire.runs.reading.streams import load_whole
from runwire.runs.services.node import Node
from runwire.store import interrupts, messages, runs
from runwire.store.messages import Known
from runwire.store.views import Stored
from runwire_protocol.messages import Message, starts_turn
from runwire_protocol.values import Json

__all__ = ["Known", "Stored"]

OPENING_PATIENCE_SECONDS = 2


async def load_opened(node: Node, thread_id: str) -> Stored:
    """Load the whole thread. A run that is about to open may change its branch, so wait a while."""
    stored = await load_whole(node, thread_id)
    if not _is_unopened(stored):
        return stored
    with (
        node.hub.watch(thread_id, stored.thread.created_at, stored.view.cursor) as watch,
        contextlib.suppress(TimeoutError),
    ):
        async with asyncio.timeout(OPENING_PATIENCE_SECONDS):
            await watch.frames(stored.view.cursor)
    return await load_whole(node, thread_id)


def _is_unopened(stored: Stored) -> bool:
    return stored.thread.active_run_id not in (None, stored.view.run_id)


async def about_to_enter(node: Node, stored: Stored) -> list[Message]:
    """Give the user messages of an active run that no worker has opened yet."""
    if not _is_unopened(stored):
        return []
    spec = await runs.spec_of(node.db, stored.thread.id, stored.thread.active_run_id or "")
    return [message for message in spec.messages if starts_turn(message)]


async def frontend_tools(node: Node, stored: Stored) -> set[str]:
    """Give the names of the tools that the newest turn's client has said it runs."""
    names = tool_names(RunRecord.decode(stored.record).turn.frontend)
    if run_id := stored.thread.active_run_id:
        names |= tool_names((await runs.spec_of(node.db, stored.thread.id, run_id)).frontend or {})
    return names


async def interrupts_of(node: Node, thread_id: str) -> list[interrupts.Interrupt]:
    return await interrupts.of_thread(node.db, thread_id)


async def records_of(node: Node, thread_id: str, ids: Sequence[str]) -> dict[str, Known]:
    return {one.id: one for one in await messages.known(node.db, thread_id, ids)}


async def has_new_run(node: Node, stored: Stored, cursor: int) -> bool:
    """Tell whether the thread's newest run has started after that cursor, or is about to."""
    then = await runs.around(node.db, stored.thread.id, cursor)
    return (then and then.id) != (stored.thread.active_run_id or stored.view.run_id)


async def usage_of(
    node: Node, thread_id: str, turns: Sequence[Sequence[Message]]
) -> list[list[Json]]:
    """For each of these lists of messages, give the usage of the ended runs that made them."""
    ids = [message["id"] for turn in turns for message in turn]
    known = await messages.known(node.db, thread_id, ids) if ids else []
    cursors = {one.id: one.first_cursor for one in known if one.first_cursor}
    spent = await runs.usage_since(node.db, thread_id, min(cursors.values())) if cursors else []
    starts = [first_cursor for first_cursor, _ in spent]
    usages = []
    for turn in turns:
        places = {bisect_right(starts, cursors.get(message["id"], 0)) - 1 for message in turn}
        usages.append([entry for place in places if place >= 0 for entry in spent[place][1]])
    return usages
