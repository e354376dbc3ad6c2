"""Taking out of the log the text that a graph has withdrawn or replaced."""

import operator
from collections.abc import AsyncIterator, Mapping, Sequence
from itertools import takewhile

from runwire.engine.record.drafts import words_key
from runwire.engine.record.log import Log
from runwire.store import lines, messages, names, outputs, taken_back
from runwire.store import log as stored_log
from runwire.store.chunks import Chunk
from runwire.store.database import Queries
from runwire.store.parts import FileRemovalRow, RedactionRow
from runwire_protocol.files import addresses_in
from runwire_protocol.messages import Message, calls_of, text_of
from runwire_protocol.naming import opening_of
from runwire_protocol.redact import TakenBack, redact
from runwire_protocol.values import decode, encode


async def redactions(
    db: Queries, log: Log, thread_id: str, before: Sequence[Message], after: Sequence[Message]
) -> list[RedactionRow]:
    """Give the log's rows to write again, without what `before` has and `after` does not.

    The outputs of earlier runs lose it at once. What the turn has left unblanked may quote it, and
    goes too.
    """
    unblanked = _unblanked(log, after)
    before, after = _differing(before, after)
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
    taken = TakenBack({m["id"] for m in changed} | {*unblanked}, {*changed_calls, *unblanked})
    if _any_is_stored(log, affected):
        await outputs.blank(db, log.lease, taken)
    encoded_ids = [encode(key) for key in (*taken.messages, *taken.calls)]

    def redacted(line: bytes) -> bytes:
        # Most lines name none of the ids, and need not be parsed.
        if not any(encoded_id in line for encoded_id in encoded_ids):
            return line
        event = decode(line)
        redact(event, taken)
        return encode(event)

    rows = []
    first = min([await _first_cursor(db, log, thread_id, affected), *unblanked.values()])
    async for chunk in _chunks_since(db, log, thread_id, first):
        old = chunk.lines.split(b"\n")
        new = [redacted(line) for line in old]
        if blanked := [was for was, now in zip(old, new, strict=True) if was != now]:
            frees_pieces = any(map(lines.is_shared, blanked))
            rows.append(RedactionRow(chunk.last, b"\n".join(new), frees_pieces))
    log.record.turn.forget_unblanked()
    return rows


def _unblanked(log: Log, transcript: Sequence[Message]) -> dict[str, int]:
    """Leave out any id that has come into the transcript again."""
    if not (unblanked := log.record.turn.unblanked):
        return {}
    shown = {part["id"] for message in transcript for part in (message, *calls_of(message))}
    return {key: cursor for key, cursor in unblanked.items() if key not in shown}


async def _chunks_since(db: Queries, log: Log, thread_id: str, first: int) -> AsyncIterator[Chunk]:
    """It waits for nothing if they are in memory, where the last may still grow."""
    if (recent := log.chunks_since(first)) is not None:
        for chunk in recent:
            yield chunk
        return
    last = log.view.cursor
    await log.flush()
    async for chunk in stored_log.between(db, thread_id, first, last):
        yield chunk


async def leave_lists(
    db: Queries, log: Log, before: Sequence[Message], after: Sequence[Message]
) -> None:
    """Take the same text out of the thread's name and out of searches, before the run ends."""
    old, new = opening_of(before), opening_of(after)
    before, after = _differing(before, after)
    texts = {message["id"]: text_of(message) for message in after}
    changed = {m["id"] for m in before if text_of(m) != texts.get(m["id"], "")}
    if stored := changed.intersection([*log.view.earlier_ids, *log.view.loaded_ids]):
        await names.hide_from_search(db, log.lease, stored)
    if old and old != new:
        await names.take_back(db, log.lease, old, new)


async def leave_states(
    db: Queries, log: Log, before: Sequence[Message], after: Sequence[Message]
) -> None:
    """Note what the thread's checkpoints must no longer show, since they keep it."""
    before, after = _differing(before, after)
    kept = {message["id"]: message for message in after}
    taken = [
        taken_back.TakenBack(message["id"], words_key(text_of(message)))
        for message in before
        if message["role"] not in ("activity", "reasoning") and _has_lost(message, kept)
    ]
    if taken:
        await taken_back.add(db, log.lease, taken)


def _has_lost(message: Message, kept: Mapping[str, Message]) -> bool:
    """A reply has lost nothing if a node has only added to it, or put its text in another."""
    now = kept.get(message["id"])
    if now is message:
        return False
    if message["role"] != "assistant":
        return now is None or now.get("content") != message.get("content")
    functions = [call["function"] for call in calls_of(now)] if now else []
    if any(call["function"] not in functions for call in calls_of(message)):
        return True
    replies = [now] if now else [one for one in kept.values() if one["role"] == "assistant"]
    return not any(text_of(message).strip() in text_of(reply) for reply in replies)


def file_removals(before: Sequence[Message], after: Sequence[Message]) -> list[FileRemovalRow]:
    """Give the rows that remove the files which `before` names and `after` does not."""
    before, after = _differing(before, after)
    named = {message["id"]: addresses_in(message) for message in after}
    return [
        FileRemovalRow(message["id"], [str(kept) for kept in named.get(message["id"], ())])
        for message in before
        if any(address not in named.get(message["id"], ()) for address in addresses_in(message))
    ]


def _differing(
    before: Sequence[Message], after: Sequence[Message]
) -> tuple[Sequence[Message], Sequence[Message]]:
    """Leave out the messages with which both start."""
    same = sum(takewhile(bool, map(operator.is_, before, after)))
    return before[same:], after[same:]


def _any_is_stored(log: Log, affected: list[Message]) -> bool:
    ids = {message["id"] for message in affected}
    return not ids.isdisjoint([*log.view.earlier_ids, *log.view.loaded_ids])


async def _first_cursor(db: Queries, log: Log, thread_id: str, affected: list[Message]) -> int:
    """Give a cursor before which the log has nothing of these messages."""
    ids = [message["id"] for message in affected]
    cursors = [log.view.first_seen.get(key) for key in ids]
    # A pause may come between a message and its guardrail, and a snapshot since then may have
    # listed it as if it were new. A user's may have waited to enter.
    is_stored = _any_is_stored(log, affected)
    if is_stored or not all(cursors) or any(message["role"] == "user" for message in affected):
        cursors.append(await messages.first_cursor(db, thread_id, ids))
    return min(filter(None, cursors), default=1)
