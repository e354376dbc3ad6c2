"""The large attachments and results that a thread's messages name by address.

Invariant: a file belongs to one message, and can be read only while it has a row here. Its text is
UTF-8, in slices of one size, which are leaves among the thread's pieces. So files that are equal
share their bytes, any range is found by its offset, and no step handles more than a slice.
"""

import codecs
from collections.abc import Iterator
from dataclasses import dataclass

from runwire.store import pieces
from runwire.store.database import Queries
from runwire_protocol.addresses import Address
from runwire_protocol.files import NewFile
from runwire_protocol.values import decode, encode

SLICE_BYTES = 2**20
"""Stored files rely on it. Base64 can be decoded from any multiple of four."""


@dataclass(frozen=True, slots=True)
class File:
    media_type: str
    name: str | None
    size: int
    """How many bytes are stored."""
    padding: int
    """How many of the last are `=`."""


async def add(transaction: Queries, thread_id: str, file: NewFile) -> None:
    keys, size = [], 0
    for data in _slices(file.text):
        keys.append(pieces.key_of(pieces.LEAF, data))
        size += len(data)
        await transaction.fetch(
            "insert into runwire.pieces (thread_id, key, data)"
            " values (%(thread)s, %(key)b, %(data)b) on conflict do nothing",
            {"thread": thread_id, "key": keys[-1], "data": data},
        )
    await transaction.fetch(
        """
        insert into runwire.files (thread_id, address, message_id, labels, size, padding, pieces)
        values (%(thread)s, %(address)s, %(message)s, %(labels)b, %(size)s, %(padding)s, %(keys)b)
        on conflict do nothing
        """,
        {
            "thread": thread_id,
            "address": str(file.address),
            "message": file.message_id,
            "labels": encode({"type": file.media_type, "name": file.name}),
            "size": size,
            "padding": file.text[-2:].count("="),
            "keys": b"".join(keys),
        },
    )


def _slices(text: str) -> Iterator[bytes]:
    rest = b""
    for start in range(0, len(text), SLICE_BYTES):
        rest += text[start : start + SLICE_BYTES].encode()
        while len(rest) >= SLICE_BYTES:
            yield rest[:SLICE_BYTES]
            rest = rest[SLICE_BYTES:]
    if rest:
        yield rest


async def share(db: Queries, thread_id: str, address: Address, message_id: str) -> Address | None:
    """Give the address of a message's own copy of a file, if the thread has that file."""
    rows = await db.fetch(
        """
        with found as (
            select * from runwire.files where thread_id = %(thread)s and address = %(address)s
        ), copied as (
            insert into runwire.files
                (thread_id, address, message_id, labels, size, padding, pieces)
            select thread_id, %(new)s, %(message)s, labels, size, padding, pieces
            from found where message_id <> %(message)s returning address
        )
        select coalesce((select address from copied), address) as address from found
        """,
        {
            "thread": thread_id,
            "address": str(address),
            "new": str(Address.new(address.characters, address.digest)),
            "message": message_id,
        },
    )
    return Address.parse(rows[0]["address"]) if rows else None


async def find(db: Queries, thread_id: str, address: Address) -> File | None:
    rows = await db.fetch(
        "select labels, size, padding from runwire.files"
        " where thread_id = %(thread)s and address = %(address)s",
        {"thread": thread_id, "address": str(address)},
    )
    if not rows:
        return None
    labels = decode(rows[0]["labels"])
    return File(labels["type"], labels["name"], rows[0]["size"], rows[0]["padding"])


async def read_slice(db: Queries, thread_id: str, address: Address, number: int) -> bytes | None:
    """Give a slice, counted from 0. There is none if the file is gone."""
    rows = await db.fetch(
        f"""
        select data from runwire.pieces where thread_id = %(thread)s and key = (
            select substring(pieces from %(start)s::int for {pieces.KEY_BYTES}) from runwire.files
            where thread_id = %(thread)s and address = %(address)s
        )
        """,
        {"thread": thread_id, "address": str(address), "start": number * pieces.KEY_BYTES + 1},
    )
    return rows[0]["data"] if rows else None


async def read_text(db: Queries, thread_id: str, address: Address, characters: int) -> str | None:
    """Give a file's first characters, unless it is gone."""
    decoder = codecs.getincrementaldecoder("utf-8")()
    text, number = "", 0
    while len(text) < characters:
        if (data := await read_slice(db, thread_id, address, number)) is None:
            return None
        text += decoder.decode(data)  # CPython grows it in place.
        number += 1
    return text[:characters]
