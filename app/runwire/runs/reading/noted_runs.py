"""Runs with what their clients have said about them, and waiting for one however long it takes."""

import contextlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from runwire.errors import no_such
from runwire.runs import shapes
from runwire.runs.control.requests import Ticket
from runwire.runs.reading import tickets
from runwire.runs.reading.streams import find_thread
from runwire.runs.services.node import Node
from runwire.store import messages, run_notes, runs
from runwire.store.run_notes import NotedRun
from runwire_protocol import responses
from runwire_protocol.statuses import RunStatus
from runwire_protocol.values import Json


@dataclass(frozen=True)
class Noted:
    run: responses.Run
    agent: str
    note: Json
    """It is empty for a run of another dialect. Its `input` goes once any of its `message_ids`
    is gone or changed, as when a guardrail has redacted it."""


async def find(node: Node, thread_id: str, run_id: str) -> Noted:
    await find_thread(node, thread_id)
    if (row := await run_notes.find(node.db, thread_id, run_id)) is None:
        raise no_such("run")
    return (await _shown(node, thread_id, [row]))[0]


async def page(
    node: Node, thread_id: str, statuses: Collection[RunStatus], limit: int, offset: int
) -> list[Noted]:
    await find_thread(node, thread_id)
    rows = await run_notes.page(node.db, thread_id, statuses, limit, offset)
    return await _shown(node, thread_id, rows)


async def _shown(node: Node, thread_id: str, rows: Sequence[NotedRun]) -> list[Noted]:
    found = [Noted(shapes.run(row), row.agent, row.note) for row in rows]
    ids = {key for one in found for key in one.note.get("message_ids", ())}
    known = await messages.known(node.db, thread_id, ids) if ids else []
    changed = {message.id for message in known if message.digest != message.posted_digest}
    gone = {message.id for message in known if message.position is None}
    for one in found:
        own_ids = one.note.get("message_ids", ())
        if changed.intersection(own_ids) or (one.run["endedAt"] and gone.intersection(own_ids)):
            one.note.pop("input", None)
    return found


async def until_over(node: Node, ticket: Ticket) -> responses.Run:
    """Wait until the ticket's run is over, even if someone must first decide something."""
    assert ticket.run_id is not None
    row = None
    with tickets.open_reader(node, ticket) as reader:
        first_cursor = await reader.first_cursor()
        if first_cursor and first_cursor <= ticket.head:  # It may have ended before that, too.
            row = await runs.detail(node.db, ticket.thread_id, ticket.run_id)
        if first_cursor and not (row and row.over):
            frames = reader.until_run_ends(max(ticket.head, first_cursor - 1))
            async with contextlib.aclosing(frames):
                async for _ in frames:
                    pass
    if (row := await runs.detail(node.db, ticket.thread_id, ticket.run_id)) is None:
        raise no_such("run")
    return shapes.run(row)
