"""Putting files back into events and messages, for a reader who has not asked for addresses.

Invariant: such a reader gets what fits a frame, and no file is read only to be left out. An event
that still grows past a frame becomes several, of which the last has its cursor. A reader who is cut
between them gets the first ones again, so no event is split only to stream a user's text.
"""

from collections.abc import AsyncGenerator, Sequence
from itertools import accumulate
from typing import Any

from runwire.engine.messages.files import inline
from runwire.store.database import Queries
from runwire_protocol import events, files
from runwire_protocol.addresses import IN_A_LINE
from runwire_protocol.event_types import Event
from runwire_protocol.fitting import fit_waiting, preview
from runwire_protocol.frames import Frame, unlogged
from runwire_protocol.messages import Message, text_of
from runwire_protocol.values import MAX_FRAME_BYTES, MAX_VALUE_BYTES, decode
from runwire_protocol.waiting import WaitingMessage

BATCH_BYTES = 2**20
"""A page of the log may name any number of files, so it is handed on at about this size."""


def names_files(frames: Sequence[Frame]) -> bool:
    return any(IN_A_LINE in frame.data for frame in frames)


class Inliner:
    def __init__(self, db: Queries, thread_id: str) -> None:
        self._db, self._thread_id = db, thread_id

    async def frames(self, frames: Sequence[Frame]) -> AsyncGenerator[list[Frame], None]:
        """Yield them in batches. Each but the last ends at a cursor."""
        batch: list[Frame] = []
        size = 0
        for frame in frames:
            made = [frame]
            if IN_A_LINE in frame.data:
                made = unlogged([await self.event(decode(frame.data))], frame.cursor)
            batch += made
            size += sum(len(one.data) for one in made)
            if size > BATCH_BYTES and frame.cursor is not None:
                yield batch
                batch, size = [], 0
        if batch:
            yield batch

    async def event(self, event: Event) -> Event:
        """Give one event, which large results may take past a frame."""
        if listed := events.messages_listed(event):
            return _with_messages(event, await self.messages(_without_surplus(listed)))
        match event["type"]:
            case "TOOL_CALL_RESULT":
                result: Message = {"id": event["messageId"], "role": "tool"}
                return await self._with_content(event, result | {"content": event["content"]})
            case "ACTIVITY_SNAPSHOT":
                activity: Message = {"id": event["messageId"], "role": "activity"}
                activity |= {"activityType": event["activityType"], "content": event["content"]}
                return await self._with_content(event, activity)
            case "CUSTOM" if event["name"] == events.WAITING:
                return event | {
                    "value": {"messages": await self.waiting(event["value"]["messages"])}
                }
        return event

    async def _with_content(self, event: Any, message: Message) -> Event:
        if "metadata" in event:
            message["metadata"] = event["metadata"]
        shown = await self.message(message)
        changed: Event = event | {
            key: shown.get(key) for key in ("content", "metadata") if key in shown
        }
        return changed

    async def message(self, message: Message) -> Message:
        return await inline(self._db, self._thread_id, message)

    async def messages(self, messages: Sequence[Message]) -> list[Message]:
        return [await self.message(message) for message in messages]

    async def waiting(self, waiting: Sequence[WaitingMessage]) -> list[WaitingMessage]:
        said: list[Message] = [
            {"id": one["id"], "role": "user", "content": one["content"]} for one in waiting
        ]
        if not any(map(files.addresses_in, said)):
            return list(waiting)
        sizes = list(map(files.size_shown, said))
        room = MAX_VALUE_BYTES if sum(sizes) <= MAX_VALUE_BYTES else MAX_VALUE_BYTES // len(said)
        shown = []
        for one, message, size in zip(waiting, said, sizes, strict=True):
            if size > room:
                shown.append(preview(one, room))
            else:
                content = (await self.message(message))["content"]
                assert not isinstance(content, dict)
                shown.append(one | {"content": content})
        return fit_waiting(shown)


def _without_surplus(messages: list[Message]) -> list[Message]:
    """Leave out the users' attachments that a frame has no room for. Only text can be streamed."""
    sizes = [files.size_shown(message) + 1 for message in messages]
    if sum(sizes) <= MAX_FRAME_BYTES:
        return messages
    kept: list[Message] = []
    for message, end in zip(messages, accumulate(sizes), strict=True):
        is_surplus = end > MAX_VALUE_BYTES and message["role"] == "user"
        # One that is too large by itself loses them anyway, and is marked for it.
        if is_surplus and files.addresses_in(message) and not files.is_too_large(message):
            kept.append(message | {"content": text_of(message)})
        else:
            kept.append(message)
    return kept


def _with_messages(event: Event, messages: list[Message]) -> Event:
    changed = event.copy()
    if changed["type"] == "RUN_STARTED":
        changed["input"] = changed["input"] | {"messages": messages}
    elif changed["type"] == "MESSAGES_SNAPSHOT":
        changed["messages"] = messages
    return changed
