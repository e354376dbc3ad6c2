"""A run's files: storing those that it shows, and reading those that its messages name."""

from collections.abc import Iterable, Sequence

from runwire.engine.record.log import Log
from runwire.store import files as stored
from runwire.store.database import Queries
from runwire_protocol import files
from runwire_protocol.addresses import Address, address_of_text
from runwire_protocol.messages import Message, showable, text_of
from runwire_protocol.values import MAX_VALUE_BYTES, clip


def by_address(log: Log, message: Message) -> Message:
    """Give a graph's message as it is logged. Its files commit with the log's next batch."""
    content, most = message.get("content"), log.limits.settings.max_value_bytes
    if isinstance(content, str) and len(content) > most:  # No checkpoint will take it either.
        message = message | {"content": clip(content)}
    message, new = files.take_out(message)
    for file in new:
        log.add_file(file)
        if file.address.digest:
            log.result_texts[file.address] = clip(file.text)
    if new:
        log.limits.count_bytes(min(files.size_shown(message), MAX_VALUE_BYTES))
    return message if message["role"] == "activity" else showable(message)


def text_with_file(log: Log, message: Message) -> str:
    """As `text_of`, but a large result of the newest turns has more than its start."""
    address = address_of_text(message.get("content"))
    return log.result_texts[address] if address in log.result_texts else text_of(message)


def with_result_texts(log: Log) -> Sequence[Message]:
    """Give the transcript, for rules that read what tools have said."""
    if not log.result_texts:
        return log.view.messages
    return [
        message | {"content": text_with_file(log, message)}
        if message["role"] == "tool"
        else message
        for message in log.view.messages
    ]


async def load_result_texts(
    db: Queries, thread_id: str, log: Log, brought: Iterable[Message]
) -> None:
    """Read the large results that are in the view, or are about to be."""
    for message in (*log.view.messages, *brought):
        address = address_of_text(message.get("content"))
        if address and (text := await _text_shown(db, thread_id, address)):
            log.result_texts[address] = text


async def whole(db: Queries, thread_id: str, message: Message) -> Message:
    """Give a message as it came, for the graph."""
    texts = {}
    for address in (addresses := files.addresses_in(message)):
        if text := await stored.read_text(db, thread_id, address, address.characters):
            texts[address] = text
    return files.put_back(message, texts) if addresses else message


async def inline(db: Queries, thread_id: str, message: Message) -> Message:
    """Give a message as stock clients get it. Only what they do get is read."""
    if not files.addresses_in(message):
        return message
    if address := address_of_text(message.get("content")):
        text = await _text_shown(db, thread_id, address)
        return files.as_shown(message, {address: text} if text else {})
    if files.is_too_large(message):
        return files.text_only(message)
    return files.as_shown(await whole(db, thread_id, message), {})


async def _text_shown(db: Queries, thread_id: str, address: Address) -> str | None:
    start = await stored.read_text(db, thread_id, address, files.characters_shown(address))
    return files.text_shown(address, start) if start else None
