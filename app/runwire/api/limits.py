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


async def read_json(request: Request, settings: Settings) -> Any:
    """At most two copies of the body exist at a time, and its shape is found as it arrives."""
    settings.check("max_body_bytes", int(request.headers.get("content-length", 0)))
    body, shape = bytearray(), Shape(settings)
    try:
        async with asyncio.timeout(settings.stall_seconds) as patience:
            async for chunk in request.stream():
                settings.check("max_body_bytes", len(body) + len(chunk))
                body += chunk
                shape.add(chunk)
                patience.reschedule(asyncio.get_running_loop().time() + settings.stall_seconds)
    except TimeoutError:
        raise Refusal(408, "request_timeout", "The rest of the body did not come.") from None
    shape.check()
    return _parsed(body)


def parse_json(data: bytes, settings: Settings) -> Any:
    shape = Shape(settings)
    shape.add(data)
    shape.check()
    return _parsed(bytearray(data))


def _parsed(data: bytearray) -> Any:
    """It empties `data`."""
    try:
        # Given bytes, the parser would also take UTF-16, whose shape was not checked.
        text = data.decode("utf-8-sig", "surrogatepass")
        data.clear()
        return parse(text)
    except ValueError as error:
        raise Refusal(422, "invalid_json", f"That is not valid JSON: {error}") from None


class Shape:
    """Bounds the values and the depth of JSON without parsing it, however it is cut into chunks.

    Parsed, a body of nothing but `[],` would take dozens of times its size.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._quotes = self._commas = self._brackets = self._depth = self._deepest = 0
        self._open_escape = b""

    def add(self, chunk: bytes) -> None:
        # With the escapes gone, each quote starts or ends a string.
        unescaped = self._open_escape + chunk
        if b"\\" in unescaped:
            unescaped = unescaped.replace(b"\\\\", b"").replace(b'\\"', b"")
        self._open_escape = b"\\" if unescaped.endswith(b"\\") else b""
        starts_in_string = self._quotes % 2
        if starts_in_string and b'"' not in unescaped:
            return
        self._quotes += unescaped.count(b'"')
        if self._has_too_many:  # This bounds the cost of the split.
            return
        outside_strings = b"".join(unescaped.split(b'"')[starts_in_string::2])
        brackets = outside_strings.translate(None, _NOT_BRACKETS)
        self._commas += outside_strings.count(b",")
        self._brackets += len(brackets)
        if not self._has_too_many:
            depths = list(accumulate(map(_NESTING.__getitem__, brackets), initial=self._depth))
            self._depth, self._deepest = depths[-1], max(self._deepest, *depths)

    @property
    def _has_too_many(self) -> bool:
        # A value has at most four quotes, with its key's.
        values = max(self._quotes // 4, self._commas, self._brackets // 2)
        return values > self._settings.max_json_values

    def check(self) -> None:
        if self._has_too_many:
            raise self._settings.refusal("max_json_values")
        self._settings.check("max_json_depth", self._deepest)
