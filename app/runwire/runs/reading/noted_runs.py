"""Runs with what their clients have said about them, and waiting for one however long it takes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from runwire.errors import no_such
from runwire.runs import shapes
from runwire.runs.control.requests import Ticket
from runwire.runs.reading import results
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
    says something else, as when a guardrail has redacted it."""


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
    for one in found:
        if changed.intersection(one.note.get("message_ids", ())):
            one.note.pop("input", None)
    return found


async def until_over(node: Node, ticket: Ticket) -> responses.Run:
    """Wait until the ticket's run is over, even if someone must first decide something."""
    assert ticket.run_id is not None
    with node.hub.watch(ticket.thread_id, ticket.created_at, ticket.head) as watch:
        while True:
            await results.wait_for_end(node, ticket)
            if (row := await runs.detail(node.db, ticket.thread_id, ticket.run_id)) is None:
                raise no_such("run")
            if row.over:
                return shapes.run(row)
            await watch.change(2 * node.settings.poll_seconds)
