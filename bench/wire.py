"""An HTTP client that does almost nothing, since it shares the cores with what it measures."""

import asyncio
import re
import time
from dataclasses import dataclass, field
from typing import Any

import httptools
import orjson

AG_UI_TOKENS = re.compile(rb'"delta":"([\d. ]+)"')
LONGEST_LINE = 2**22
"""A longer one holds no token. It is counted and dropped, which keeps this client's loop free."""


@dataclass
class Reply:
    sent_at: float = field(default_factory=time.time)
    size: int = 0
    arrivals: list[tuple[float, Any]] = field(default_factory=list)
    """When text came, and that text: the times at which its tokens were due."""
    last_line: bytes = b""
    ending: Any = None
    """What the last line says, for a caller that has parsed it."""

    def tokens(self) -> list[tuple[float, float]]:
        """Give when each token was due, and when it came."""
        return [(float(due), at) for at, text in self.arrivals for due in text.split()]

    def delays_ms(self, since: float = 0) -> list[float]:
        return [(at - due) * 1000 for due, at in self.tokens() if due >= since]


class Exchange(asyncio.Protocol):
    """One request on a connection of its own."""

    transport: Any

    def __init__(self, request: bytes, tokens: re.Pattern[bytes]) -> None:
        self._request, self._tokens, self._pending = request, tokens, b""
        self._parser = httptools.HttpResponseParser(self)
        self.begun, self._ended, self._is_whole = asyncio.Event(), asyncio.Event(), False

    def connection_made(self, transport: Any) -> None:
        self.transport, self.reply = transport, Reply()
        transport.write(self._request)

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_body(self, body: bytes) -> None:
        self.begun.set()
        self.reply.size += len(body)
        if b"\n" not in body:
            if len(self._pending) < LONGEST_LINE:
                self._pending += body
            return
        lines, _, self._pending = (self._pending + body).rpartition(b"\n")
        if (last := lines.rstrip().rpartition(b"\n")[2]).startswith(b"data:"):
            self.reply.last_line = last
        if found := self._tokens.findall(lines):
            self.reply.arrivals.append((time.time(), b"".join(found)))

    def on_message_complete(self) -> None:
        self._is_whole = self._parser.get_status_code() < 300
        self.reply.last_line = self._pending or self.reply.last_line
        self.transport.close()

    def connection_lost(self, error: Exception | None) -> None:
        self.begun.set()
        self._ended.set()

    async def finish(self) -> Reply:
        await self._ended.wait()
        if not self._is_whole:
            status = self._parser.get_status_code()
            raise RuntimeError(f"The reply was refused or cut: {status} {self._pending[:300]!r}")
        return self.reply


def encode_request(path: str, body: object = None) -> bytes:
    data = b"" if body is None else orjson.dumps(body)
    head = f"{'POST' if data else 'GET'} {path} HTTP/1.1\r\nHost: 127.0.0.1\r\n"
    head += f"Content-Type: application/json\r\nContent-Length: {len(data)}\r\n\r\n"
    return head.encode() + data


async def send(
    port: int, path: str, body: object = None, tokens: re.Pattern[bytes] = AG_UI_TOKENS
) -> Exchange:
    exchange = Exchange(encode_request(path, body), tokens)
    await asyncio.get_running_loop().create_connection(lambda: exchange, "127.0.0.1", port)
    return exchange


async def fetch(
    port: int, path: str, body: object = None, tokens: re.Pattern[bytes] = AG_UI_TOKENS
) -> Reply:
    return await (await send(port, path, body, tokens)).finish()
