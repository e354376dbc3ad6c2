"""Storing the large attachments and results that a client sends, under the thread's lock."""

from runwire.errors import Refusal
from runwire.runs.services.lock import Change
from runwire.store import bulk
from runwire.store import files as stored
from runwire_protocol import files
from runwire_protocol.addresses import PROVIDER, address_in
from runwire_protocol.commands import NewMessage, Rewind, Say, StoredCommand
from runwire_protocol.known_fields import known_fields
from runwire_protocol.messages import Message
from runwire_protocol.values import Json


async def by_address(change: Change, message: Message) -> Message:
    """Store a message's files, and give it with their addresses."""
    if parts := files.parts_of(message):
        parts = [await _own(change, message["id"], part) for part in parts]
        message = files.with_parts(message, parts)
    message, new = files.take_out(message, is_posted=True)
    if new:
        await bulk.make_way(change.db, stored.SLICE_BYTES)
    for file in new:
        await stored.add(change.db, change.thread.id, file)
    return message


async def _own(change: Change, message_id: str, part: Json) -> Json:
    """A client may name an attachment that the thread has, as when it edits a message's text."""
    source = part.get("source", {})
    if source.get("provider") != PROVIDER:
        return part
    address = address_in(part)
    if address and not address.digest:
        own = await stored.share(change.db, change.thread.id, address, message_id)
        if own:
            return part | {"source": own.as_source(source["mimeType"])}
    raise Refusal(422, "file_not_found", "The thread has no attachment at that address.")


async def command_by_address(change: Change, command: StoredCommand) -> StoredCommand:
    """The same for a command. A rewind's message has no id yet, and will get a copy."""
    if isinstance(command, Say):
        said = await by_address(change, known_fields(command.message))
        return command.model_copy(update={"message": NewMessage.model_validate(said)})
    if isinstance(command, Rewind) and command.content is not None:
        edit: Message = {"id": "", "role": "user", "content": known_fields(command.content)}
        taken = NewMessage.model_validate(await by_address(change, edit) | {"id": command.id})
        return command.model_copy(update={"content": taken.content})
    return command
