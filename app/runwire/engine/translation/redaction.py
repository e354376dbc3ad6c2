"""Taking out of the log the text that a graph has withdrawn or replaced."""

from collections.abc import Sequence

from runwire.engine.record.log import Log
from runwire.store import lines, messages
from runwire.store import log as stored_log
from runwire.store.database import Database
from runwire.store.parts import FileRemovalRow, RedactionRow
from runwire_protocol.files import addresses_in
from runwire_protocol.messages import Message, calls_of
from runwire_protocol.redact import TakenBack, redact
from runwire_protocol.values import decode, encode


async def redactions(
    db: Database, log: Log, thread_id: str, before: Sequence[Message], after: Sequence[Message]
) -> list[RedactionRow]:
    """Give the log's rows to write again, without what `before` has and `after` does not."""
    contents = {message["id"]: message.get("content") for message in after}
    calls = {call["id"]: call["function"] for message in after for call in calls_of(message)}
    changed = [m for m in before if m.get("content") and m["content"] != contents.get(m["id"])]
    changed_calls = {
        call["id"]: message
        for message in before
        for call in calls_of(message)
        if call["function"] != calls.get(call["id"])
    }
    affected = [*changed, *changed_calls.values()]
    if not affected:
        return []
    taken = TakenBack({message["id"] for message in changed}, changed_calls.keys())
    encoded_ids = [encode(key) for key in (*taken.messages, *taken.calls)]

    def redacted(line: bytes) -> bytes:
        # Most lines name none of the ids, and need not be parsed.
        if not any(encoded_id in line for encoded_id in encoded_ids):
            return line
        event = decode(line)
        redact(event, taken)
        return encode(event)

    last, rows = log.view.cursor, []
    await log.flush()
    first = await _first_cursor(db, log, thread_id, affected)
    async for chunk in stored_log.between(db, thread_id, first, last):
        old = chunk.lines.split(b"\n")
        new = [redacted(line) for line in old]
        if blanked := [was for was, now in zip(old, new, strict=True) if was != now]:
            frees_pieces = any(map(lines.is_shared, blanked))
            rows.append(RedactionRow(chunk.last, b"\n".join(new), frees_pieces))
    return rows


def file_removals(before: Sequence[Message], after: Sequence[Message]) -> list[FileRemovalRow]:
    """Give the rows that remove the files which `before` names and `after` does not."""
    named = {message["id"]: addresses_in(message) for message in after}
    return [
        FileRemovalRow(message["id"], [str(kept) for kept in named.get(message["id"], ())])
        for message in before
        if any(address not in named.get(message["id"], ()) for address in addresses_in(message))
    ]


async def _first_cursor(db: Database, log: Log, thread_id: str, affected: list[Message]) -> int:
    """Give a cursor before which the log has nothing of these messages."""
    if any(message["role"] == "user" for message in affected):
        return 1  # It may have been listed as waiting, long before it entered.
    ids = [message["id"] for message in affected]
    cursors = [log.view.first_seen.get(key) for key in ids]
    if not all(cursors):  # A pause came between the message and its guardrail.
        cursors.append(await messages.first_cursor(db, thread_id, ids))
    return min(filter(None, cursors), default=1)
