"""Finding and waiting for the run that a ticket stands for."""

import contextlib
import time
from collections.abc import Iterator
from dataclasses import dataclass

from runwire.errors import Refusal, no_such
from runwire.runs import shapes
from runwire.runs.control.requests import Ticket
from runwire.runs.reading.streams import Stream, find_thread, load_whole
from runwire.runs.services.hub import Watch
from runwire.runs.services.node import Node
from runwire.store import messages, requests, runs
from runwire_protocol.acks import ErrorInfo
from runwire_protocol.frames import Frame
from runwire_protocol.messages import Message
from runwire_protocol.values import decode
from runwire_protocol.view import View

LEASE_PATIENCE_SECONDS = 0.5
"""How long a request waits in silence for a worker, before it is told that its run is queued."""


async def ticket_for(node: Node, thread_id: str, run_id: str, cursor: int | None) -> Ticket:
    """Give a ticket for the events that answer an earlier request."""
    thread = await find_thread(node, thread_id, cursor)
    if (request := await requests.resolve(node.db, thread_id, run_id)) is None:
        raise no_such("run")
    return Ticket(
        thread_id=thread_id,
        created_at=thread.created_at,
        head=thread.head,
        posted_id=run_id,
        run_id=request.run_id,
    )


async def is_spent(node: Node, ticket: Ticket, cursor: int | None) -> bool:
    """Tell whether a reader at that cursor has had the whole answer. Refuse one that is pruned."""
    if not ticket.is_repeat:
        return False
    run = await runs.find(node.db, ticket.thread_id, ticket.posted_id)
    if cursor is None:
        before_run = run.first_cursor - 1 if run and run.first_cursor else None
        await find_thread(node, ticket.thread_id, before_run)
        return False
    thread = await find_thread(node, ticket.thread_id, cursor)
    if run and run.first_cursor:
        return run.last_cursor is not None and cursor >= run.last_cursor
    if run and not run.over:
        return False
    # The request has no events of its own, so its answer ends where the thread comes to rest.
    return bool(thread.status != "running" and cursor == thread.head)


async def note_cut(node: Node, ticket: Ticket) -> None:
    """Record that a request's answer was cut off, so that its client's next one is read rightly.

    That client may have all the run's messages, and yet lack its last change of state.
    """
    if ticket.brought is not None and ticket.run_id is not None:
        with contextlib.suppress(Refusal):
            await runs.mark_cut(node.db, ticket.thread_id, ticket.run_id)


@dataclass(frozen=True)
class TicketRun:
    """How a ticket's run stands. If there is no such run, every field is false."""

    run_id: str | None = None
    is_own: bool = False
    """The request started it, and did not join it."""
    first_cursor: int | None = None
    is_over: bool = False
    is_due: bool = False
    """It has yet to start, and will do so without anyone's decision."""


@contextlib.contextmanager
def open_reader(node: Node, ticket: Ticket) -> Iterator["RunReader"]:
    with node.hub.watch(ticket.thread_id, ticket.created_at, ticket.head) as watch:
        yield RunReader(node, ticket, watch)


async def until_run_ends(watch: Watch, after: int) -> Stream:
    """Yield the stored frames after a cursor, up to the first that ends a run."""
    while True:
        if frames := await watch.frames(after):
            if frames.run_end is not None:
                yield frames[: frames.run_end + 1]
                return
            after += len(frames)
            yield frames


class RunReader:
    def __init__(self, node: Node, ticket: Ticket, watch: Watch) -> None:
        self._node, self._ticket, self._watch = node, ticket, watch
        self._poll_seconds = node.settings.poll_seconds

    async def has_started_next(self) -> bool:
        """Tell whether the event after the ticket's `head` starts its run. It rarely queries."""
        ticket = self._ticket
        if not ticket.starts_next:
            return False
        frames = await self._next_frames_within(LEASE_PATIENCE_SECONDS)
        if not frames:
            run = await runs.find(self._node.db, ticket.thread_id, ticket.posted_id)
            if run and run.status != "queued":  # A worker has it, and is only slow.
                frames = await self._next_frames_within(4 * self._poll_seconds)
        return bool(frames) and decode(frames[0].data).get("runId") == ticket.posted_id

    async def _next_frames_within(self, seconds: float) -> list[Frame]:
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            if frames := await self._watch.frames(self._ticket.head, left):
                return frames
        return []

    async def find_run(self) -> TicketRun:
        run = await self._look()
        if run.is_due and self._ticket.is_repeat:
            # A duplicate of this request may just have been admitted, so give a worker a moment
            # before saying that its run is queued.
            await self._watch.change(self._poll_seconds)
            run = await self._look()
        return run

    async def wait_while_due(self, run: TicketRun) -> TicketRun:
        while run.is_due:
            await self._watch.change(2 * self._poll_seconds)
            run = await self._look()
        return run

    async def _look(self) -> TicketRun:
        ticket = self._ticket
        if ticket.run_id is None:
            return TicketRun()
        thread = await find_thread(self._node, ticket.thread_id)
        run = await runs.find(self._node.db, ticket.thread_id, ticket.run_id)
        if run is None:
            return TicketRun()
        will_start = thread.status == "running" or run.not_before is not None
        return TicketRun(
            run_id=run.id,
            is_own=run.id == ticket.posted_id,
            first_cursor=run.first_cursor,
            is_over=run.over,
            is_due=not run.first_cursor and not run.over and will_start,
        )

    async def first_cursor(self) -> int | None:
        """Wait until the run starts, even behind a pause. There is none if it never will."""
        if await self.has_started_next():
            return self._ticket.head + 1
        run = await self._look()
        while run.run_id and not run.first_cursor and not run.is_over:
            await self._watch.change(2 * self._poll_seconds)
            run = await self._look()
        return run.first_cursor

    def until_run_ends(self, after: int) -> Stream:
        return until_run_ends(self._watch, after)

    async def view(self) -> View:
        """Give the whole thread. If a run is active and has logged nothing yet, wait for it."""
        stored = await load_whole(self._node, self._ticket.thread_id)
        while stored.thread.active_run_id and not stored.view.running:
            await self._watch.change(2 * self._poll_seconds)
            stored = await load_whole(self._node, self._ticket.thread_id)
        return stored.view

    async def transcript_at(self, cursor: int) -> list[Message]:
        """Give those of the transcript's messages that were in the log by that cursor."""
        thread_id = self._ticket.thread_id
        view = (await load_whole(self._node, thread_id)).view
        early = await messages.seen_by(self._node.db, thread_id, cursor)
        early |= {key for key, first in view.first_seen.items() if first <= cursor}
        return [message for message in view.messages if message["id"] in early]

    async def error_of(self, run_id: str | None) -> ErrorInfo | None:
        if run_id is None:
            return None
        row = await runs.detail(self._node.db, self._ticket.thread_id, run_id)
        return shapes.run(row)["error"] if row else None
