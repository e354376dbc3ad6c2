"""Taking the large attachments and results out of a message, and putting them back.

A *file* is a string that was taken out: an attachment's base64, or the text of a tool's result. It
is kept exactly as it came. Taking one out reads at most a frame's worth of it, however large it is.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

from runwire_protocol.addresses import Address, address_in, address_of_text
from runwire_protocol.marks import marks, marks_of
from runwire_protocol.messages import Message, activity_of, message_digest, text_of
from runwire_protocol.values import MAX_VALUE_BYTES, SAFE_CHARS, Json, clip, encode, shortened

LARGE_CHARS = 64 * 1024
"""Anything shorter stays in its message."""
START_CHARS = 2000
TEXT = "text/plain"

_PLAIN_BASE64 = re.compile(r"[A-Za-z0-9+/_-]+={0,2}")
_END_CHARS = 4096


class NewFile(NamedTuple):
    address: Address
    message_id: str
    media_type: str
    name: str | None
    text: str


def take_out(message: Message, is_posted: bool = False) -> tuple[Message, list[NewFile]]:
    """Give the message with addresses, and the files that must be stored for it."""
    content = message.get("content")
    if message["role"] == "tool" and isinstance(content, str) and len(content) >= LARGE_CHARS:
        return _take_out_text(message, content, is_posted)
    parts, files = parts_of(message), list[NewFile]()
    for index, part in enumerate(parts):
        source = part.get("source", {})
        data = source["value"] if source.get("type") == "data" else ""
        if len(data) >= LARGE_CHARS and _is_plain_base64(data):
            address, media_type = Address.new(len(data)), source["mimeType"]
            files.append(NewFile(address, message["id"], media_type, file_name(part), data))
            parts[index] = part | {"source": address.as_source(media_type)}
    return (with_parts(message, parts) if files else message), files


def _is_plain_base64(data: str) -> bool:
    """With line breaks or a prefix it has no fixed place for each byte, so it stays inline."""
    return _PLAIN_BASE64.fullmatch(data[:_END_CHARS] + data[-_END_CHARS:]) is not None


def _take_out_text(message: Message, text: str, is_posted: bool) -> tuple[Message, list[NewFile]]:
    shown = clip(text)
    address = Address.new(len(text), message_digest(message | {"content": shown}))
    whole: Json = {"type": "document", "source": address.as_source(TEXT)}
    if is_posted and shown != text:  # Its client is told that it is not sent back as it was.
        whole["metadata"] = marks(truncated=True)
    start = {"type": "text", "text": shortened(text[:START_CHARS], len(text))}
    return message | {"content": [start, whole]}, [
        NewFile(address, message["id"], TEXT, None, text)
    ]


def file_name(part: Json) -> str | None:
    metadata = part.get("metadata")
    name = metadata.get("filename") if isinstance(metadata, dict) else None
    return name if isinstance(name, str) and name else None


def parts_of(message: Message) -> list[Json]:
    """Give a new list of a message's parts. A model's attachment is an activity that has one."""
    content = message.get("content")
    if isinstance(content, list):
        return list(content)
    data = activity_of(message).get("data")
    return [data] if message.get("activityType") == "attachment" and isinstance(data, dict) else []


def with_parts(message: Message, parts: list[Json]) -> Message:
    if message["role"] != "activity":
        return message | {"content": parts}
    changes: Json = {"data": parts[0]} if parts else {"status": "failed", "data": {}}
    return message | {"content": activity_of(message) | changes}


def addresses_in(message: Message) -> list[Address]:
    return [address for part in parts_of(message) if (address := address_in(part))]


def put_back(message: Message, texts: Mapping[Address, str]) -> Message:
    """Give the message as it came, but for any file that is not among these."""
    if address := address_of_text(message.get("content")):
        return message | {"content": texts.get(address, "")}
    parts = []
    for part in parts_of(message):
        if (address := address_in(part)) is None:
            parts.append(part)
        elif address in texts:
            source = {"type": "data", "value": texts[address]}
            parts.append(part | {"source": source | {"mimeType": part["source"]["mimeType"]}})
    return with_parts(message, parts)


# What a stock client is shown, which must fit a frame.


def characters_shown(address: Address) -> int:
    """Say how much of a result's text must be read, so as to show it."""
    return address.characters if address.characters <= MAX_VALUE_BYTES else SAFE_CHARS


def text_shown(address: Address, start: str) -> str:
    """Give what `clip` would make of the whole text, from its first `characters_shown`."""
    return clip(start) if len(start) == address.characters else shortened(start, address.characters)


def is_too_large(message: Message) -> bool:
    """Tell whether no frame could carry a message with its attachments put back."""
    is_text = address_of_text(message.get("content")) is not None
    return not is_text and _size_put_back(message) > MAX_VALUE_BYTES


def size_shown(message: Message) -> int:
    """Give the bytes that a stock client is shown, but for those that escaping a file adds."""
    if not addresses_in(message):
        return len(encode(message))
    return len(encode(text_only(message))) if is_too_large(message) else _size_put_back(message)


def _size_put_back(message: Message) -> int:
    addresses = addresses_in(message)
    taken_out = sum(characters_shown(a) if a.digest else a.characters for a in addresses)
    return len(encode(put_back(message, dict.fromkeys(addresses, "")))) + taken_out


def text_only(message: Message) -> Message:
    """Give what is shown of a message that is too large, with the marks that say whose it is."""
    if message["role"] == "activity":
        return with_parts(message, [])
    kept = marks(truncated=True)
    for mark in ("fromGraph", "provider"):
        if marks_of(message).get(mark):
            kept["runwire"][mark] = True
    return {**message, "content": clip(text_of(message)), "metadata": kept}


def as_shown(message: Message, texts: Mapping[Address, str]) -> Message:
    """Give a message as stock clients get it. Of a result, `texts` has the `text_shown`."""
    shown = put_back(message, texts)
    was_cut = address_of_text(message.get("content")) and "metadata" in parts_of(message)[-1]
    return text_only(shown) if was_cut or len(encode(shown)) > MAX_VALUE_BYTES else shown
