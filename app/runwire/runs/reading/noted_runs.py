"""Runs with what their clients have said about them, and waiting for one however long it takes."""

import contextlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from runwire.engine.showing.screen import Screen
from runwire.errors import no_such
from runwire.runs import shapes
from runwire.runs.control.invocations import Invocation
from runwire.runs.control.requests import Ticket
from runwire.runs.reading import tickets
from runwire.runs.reading.streams import find_thread
from runwire.runs.services.deeds import permit_to_search
from runwire.runs.services.node import Node
from runwire.runs.services.permits import as_id
from runwire.store import messages, run_notes, runs, taken_back
from runwire.store.run_notes import NotedRun
from runwire_protocol import responses
from runwire_protocol.statuses import RunStatus
from runwire_protocol.values import Json, encode

MAX_NOTED_BYTES = 32 * 1024
"""A larger input or command is not kept a second time, just for the run's `kwargs`."""


@dataclass(frozen=True)
class Noted:
    run: responses.Run
    agent: str
    note: Json
    """It is empty for a run of another dialect. Its `input` goes once any of its `message_ids`
    is gone or changed, as when a guardrail has redacted it. Its `command` goes once a guardrail has
    taken anything back."""


async def given_in(node: Node, agent: str, request: Invocation) -> Json:
    """Give a request's input and command, as all who may watch its thread may see them.

    What a graph sends may be its own whole state, of which this agent's rules know nothing.
    """
    if node.is_inside or len(encode([request.input, request.command])) > MAX_NOTED_BYTES:
        return {}
    rules = await node.load_rules(agent)
    screen, command = Screen(rules, rules.agent.shows_full_state(node.user)), request.command
    if command and command.get("update"):
        command = command | {"update": screen.state(dict(command["update"]))}
    ids = [message["id"] for message in request.messages]
    return {"input": screen.state(request.input), "command": command, "message_ids": ids}


async def find(node: Node, thread_id: str, run_id: str) -> Noted:
    await find_thread(node, thread_id)
    if (row := await run_notes.find(node.db, thread_id, run_id)) is None:
        raise no_such("run")
    return (await _shown(node, thread_id, [row]))[0]


async def page(
    node: Node, thread_id: str, statuses: Collection[RunStatus], limit: int, offset: int
) -> list[Noted]:
    await find_thread(node, thread_id)
    await permit_to_search(node, thread_id=as_id(thread_id), limit=limit, offset=offset)
    rows = await run_notes.page(node.db, thread_id, statuses, limit, offset)
    return await _shown(node, thread_id, rows)


async def _shown(node: Node, thread_id: str, rows: Sequence[NotedRun]) -> list[Noted]:
    found = [Noted(shapes.run(row), row.agent, row.note) for row in rows]
    ids = {key for one in found for key in one.note.get("message_ids", ())}
    known = await messages.known(node.db, thread_id, ids) if ids else []
    changed = {message.id for message in known if message.digest != message.posted_digest}
    gone = {message.id for message in known if message.position is None}
    has_command = any(one.note.get("command") for one in found)
    hides_commands = has_command and bool(await taken_back.of_thread(node.db, thread_id))
    for one in found:
        if hides_commands:
            one.note.pop("command", None)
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
