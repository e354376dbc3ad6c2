"""The `digest` of what a client sends, which may hold files, without holding up the event loop."""

import asyncio
import hashlib
from collections.abc import Iterator

import orjson

from runwire_protocol.values import SAFE_CHARS, canonical, digest


async def digest_of(value: object) -> str:
    if not has_long_text(value):
        return digest(value)
    return await asyncio.to_thread(_digest_in_slices, value)


def has_long_text(value: object) -> bool:
    if isinstance(value, dict):
        return any(map(has_long_text, value.values()))
    if isinstance(value, list):
        return any(map(has_long_text, value))
    return isinstance(value, str) and len(value) > SAFE_CHARS


def _digest_in_slices(value: object) -> str:
    """Hashing lets other threads run. Encoding does not, so it takes a slice at a time."""
    hashed = hashlib.blake2b(digest_size=16)
    for data in _encoded(value):
        hashed.update(data)
    return hashed.hexdigest()


def _encoded(value: object) -> Iterator[bytes]:
    """Yield the `canonical` form in parts."""
    if not has_long_text(value):
        yield canonical(value)
    elif isinstance(value, dict):
        for index, key in enumerate(sorted(value)):
            yield b"%b%b:" % (b"," if index else b"{", orjson.dumps(key))
            yield from _encoded(value[key])
        yield b"}"
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield b"," if index else b"["
            yield from _encoded(item)
        yield b"]"
    elif isinstance(value, str):
        yield b'"'
        for start in range(0, len(value), SAFE_CHARS):
            yield orjson.dumps(value[start : start + SAFE_CHARS])[1:-1]
        yield b'"'
