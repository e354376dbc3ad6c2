"""A thread's log in pages, each event with the time at which it was committed."""

from datetime import UTC

from runwire.errors import Refusal
from runwire.runs.reading.inlining import BATCH_BYTES, Inliner, names_files
from runwire.runs.reading.paging import Page
from runwire.runs.reading.streams import find_thread
from runwire.runs.services.node import Node
from runwire.store import timeline
from runwire_protocol import responses
from runwire_protocol.frames import parse_cursor
from runwire_protocol.values import decode, encode


async def log_page(node: Node, thread_id: str, page: Page, by_address: bool) -> responses.LogPage:
    """Give the events after the page's cursor, or else from the oldest one that is kept."""
    asked = _position(page)
    thread = await find_thread(node, thread_id, asked)
    after = thread.pruned_cursor if asked is None else asked
    chunks = await timeline.read(node.db, thread_id, after, page.limit)
    entries: list[responses.LogEntry] = []
    timed = [(at, frame) for at, chunk in chunks for frame in chunk.frames(after)]
    inliner, inlined_bytes = Inliner(node.db, thread_id), 0
    for committed_at, frame in timed[: page.limit]:
        assert frame.cursor is not None
        at, event = committed_at.astimezone(UTC).isoformat(), decode(frame.data)
        if not by_address and names_files([frame]):
            event = await inliner.event(event)
            inlined_bytes += len(encode(event))
        entries.append({"cursor": frame.cursor, "at": at, "event": event})
        if inlined_bytes > BATCH_BYTES:
            break
    # Retention may have run since the thread was looked up, and must leave no silent gap.
    await find_thread(node, thread_id, after)
    last = after + len(entries)
    return {"log": entries, "nextCursor": str(last) if last < thread.head else None}


def _position(page: Page) -> int | None:
    try:
        return None if page.cursor is None else parse_cursor(page.cursor)
    except ValueError as error:
        raise Refusal(400, "invalid_cursor", str(error)) from None
