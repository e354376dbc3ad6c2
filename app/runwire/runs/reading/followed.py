"""Following whole runs, each from its first event, for a dialect that converts them as it reads."""

from collections.abc import AsyncGenerator
from dataclasses import dataclass
from typing import TypeAlias

from runwire.engine.messages.chunks import EMPTY_CHUNK, parsed_calls, removal_of
from runwire.engine.messages.convert import PART, graph_call_id
from runwire.runs.control.requests import Ticket
from runwire.runs.reading import tickets
from runwire.runs.reading.streams import Stream
from runwire.runs.services.hub import Watch
from runwire.runs.services.node import Node
from runwire.store import runs, threads
from runwire_protocol.cues import Streaming
from runwire_protocol.values import decode

__all__ = [
    "EMPTY_CHUNK",
    "PART",
    "FollowedRun",
    "Thread",
    "graph_call_id",
    "of_thread",
    "of_ticket",
    "parsed_calls",
    "removal_of",
]

Thread: TypeAlias = threads.Detail
_SERVERS_OWN = ("notice", "edit", "close", "switch")


@dataclass
class FollowedRun:
    thread_id: str
    id: str
    streaming: Streaming | None
    """A run of another dialect has none, and no cues."""
    cursor: int
    """That of the last event which `pages` has given."""
    watch: Watch

    async def pages(self) -> Stream:
        async for page in tickets.until_run_ends(self.watch, self.cursor):
            self.cursor += len(page)
            yield page


async def of_ticket(
    node: Node, ticket: Ticket, streaming: Streaming | None
) -> AsyncGenerator[FollowedRun, None]:
    """Yield its run as that starts, if it ever does. `streaming` is what its request asked for."""
    with node.hub.watch(ticket.thread_id, ticket.created_at, ticket.head) as watch:
        first = await tickets.RunReader(node, ticket, watch).first_cursor()
        if first is None or ticket.run_id is None:
            return
        if streaming is None or ticket.run_id != ticket.posted_id:
            streaming = (await runs.spec_of(node.db, ticket.thread_id, ticket.run_id)).stream
        yield FollowedRun(ticket.thread_id, ticket.run_id, streaming, first - 1, watch)


async def of_thread(node: Node, thread: Thread, cursor: int) -> AsyncGenerator[FollowedRun, None]:
    """Yield the run with that event and each later one, unless it is only the server's own affair.

    Each must be read to its end.
    """
    first = await runs.around(node.db, thread.id, cursor)
    after = max(first.first_cursor - 1 if first and first.first_cursor else 0, thread.pruned_cursor)
    if first and first.last_cursor is not None and cursor > first.last_cursor:
        after = max(after, first.last_cursor)
    with node.hub.watch(thread.id, thread.created_at, thread.head) as watch:
        while True:
            if not (opening := await watch.frames(after)):
                continue
            run = FollowedRun(thread.id, decode(opening[0].data)["runId"], None, after, watch)
            row = await runs.find(node.db, thread.id, run.id)
            if row and row.kind != "notice":
                run.streaming = (await runs.spec_of(node.db, thread.id, run.id)).stream
            if run.streaming or (row and row.kind not in _SERVERS_OWN):
                yield run
            else:
                async for _ in run.pages():
                    pass
            after = run.cursor
