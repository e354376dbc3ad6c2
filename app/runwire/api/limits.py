"""Reading what a client sends, and refusing too much of it before it costs memory or time."""

import asyncio
from itertools import accumulate
from typing import Any

from fastapi import Request

from runwire.errors import Refusal
from runwire.settings import Settings
from runwire_protocol.values import parse

_NESTING = {ord("["): 1, ord("{"): 1, ord("]"): -1, ord("}"): -1}
_NOT_BRACKETS = bytes(byte for byte in range(256) if byte not in _NESTING)


async def read_body(request: Request, settings: Settings) -> bytes:
    declared = int(request.headers.get("content-length", 0))
    chunks, size = [], 0
    settings.check("max_body_bytes", declared)
    try:
        async with asyncio.timeout(settings.stall_seconds) as patience:
            async for chunk in request.stream():
                chunks.append(chunk)
                size += len(chunk)
                settings.check("max_body_bytes", size)
                patience.reschedule(asyncio.get_running_loop().time() + settings.stall_seconds)
    except TimeoutError:
        raise Refusal(408, "request_timeout", "The rest of the body did not come.") from None
    return b"".join(chunks)


def parse_json(data: bytes, settings: Settings) -> Any:
    _check_shape(data, settings)
    try:
        # Given bytes, the parser would also take UTF-16, whose shape was not checked.
        return parse(data.decode("utf-8-sig", "surrogatepass"))
    except ValueError as error:
        raise Refusal(422, "invalid_json", f"That is not valid JSON: {error}") from None


def _check_shape(data: bytes, settings: Settings) -> None:
    """Bound the values and the depth without parsing.

    Parsed, a body of nothing but `[],` would take dozens of times its size.
    """
    # With the escapes gone, each quote starts or ends a string.
    unescaped = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    # A value has at most four quotes, with its key's. This check bounds the cost of the split.
    settings.check("max_json_values", unescaped.count(b'"') // 4)
    outside_strings = b"".join(unescaped.split(b'"')[::2])
    brackets = outside_strings.translate(None, _NOT_BRACKETS)
    settings.check("max_json_values", max(outside_strings.count(b","), len(brackets) // 2))
    depths = accumulate(map(_NESTING.__getitem__, brackets), initial=0)
    settings.check("max_json_depth", max(depths))
