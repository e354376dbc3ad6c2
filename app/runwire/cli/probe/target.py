"""The deployment that `runwire probe` looks at, and what one response from it looked like."""

import asyncio
import json
import ssl
import uuid
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple

import httpx
from websockets.asyncio.client import connect

from runwire.errors import RunwireError
from runwire_protocol.values import Json

PATIENCE_SECONDS = 20


class Arrival(NamedTuple):
    at: float
    cursor: str | None
    event: Json


@dataclass
class Reading:
    """Times are in seconds since the request began, on a new connection."""

    response: httpx.Response | None = None
    first_byte: float = 0
    arrivals: list[Arrival] = field(default_factory=list)
    heartbeats: int = 0
    ended: float = 0
    trouble: str | None = None
    """Why it is not an event stream that ended cleanly."""


@dataclass(frozen=True)
class Target:
    url: str
    token: str | None
    cacert: Path | None

    def __post_init__(self) -> None:
        try:
            url = httpx.URL(self.url)
        except httpx.InvalidURL:
            url = httpx.URL()
        if url.scheme not in ("http", "https") or not url.host or url.query or url.fragment:
            raise RunwireError("Give the server's address, as in https://agents.example.com.")
        if self.token and not (self.token.isascii() and self.token.isprintable()):
            raise RunwireError("The token has characters that no header can carry.")

    @property
    def is_secure(self) -> bool:
        return httpx.URL(self.url).scheme == "https"

    def _tls(self) -> ssl.SSLContext:
        """Give a new context, since httpx sets the protocols on the one that it is given."""
        try:
            return ssl.create_default_context(cafile=self.cacert)
        except OSError as error:
            raise RunwireError(f"--cacert is not a readable PEM file: {error}") from None

    def _headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.token}"} if self.token else {}

    def client(self, patience: float = PATIENCE_SECONDS) -> httpx.AsyncClient:
        return httpx.AsyncClient(
            base_url=self.url,
            headers=self._headers(),
            http2=True,
            verify=self._tls(),
            timeout=patience,
        )

    async def read(
        self, path: str, method: str = "GET", patience: float = PATIENCE_SECONDS, **options: Any
    ) -> Reading:
        """Read a stream to its end, whatever that is."""
        reading = Reading()
        async with self.client(patience) as client:
            began = monotonic()
            try:
                async with client.stream(method, path, **options) as response:
                    reading.response, reading.first_byte = response, monotonic() - began
                    if response.headers.get("content-type", "").startswith("text/event-stream"):
                        await _take_events(response, reading, began)
                    else:
                        reading.trouble = await _describe(response)
            except (httpx.HTTPError, ValueError) as error:
                reading.trouble = str(error) or type(error).__name__
            reading.ended = monotonic() - began
        return reading

    async def ask_socket(self) -> None:
        """Have a command that changes nothing acknowledged. Raises whatever stands in the way."""
        url = httpx.URL(f"{self.url.rstrip('/')}/control")
        url = url.copy_with(scheme="wss" if self.is_secure else "ws")
        command = {"type": "unsubscribe", "id": "probe", "threadId": new_thread_id()}
        tls = self._tls() if self.is_secure else None
        async with asyncio.timeout(PATIENCE_SECONDS), connect(str(url), ssl=tls) as socket:
            if self.token:
                await socket.send(json.dumps({"type": "auth", "token": self.token}))
            await socket.send(json.dumps(command))
            while json.loads(await socket.recv()).get("id") != command["id"]:
                pass


def new_thread_id() -> str:
    return f"probe-{uuid.uuid4().hex}"


async def _take_events(response: httpx.Response, reading: Reading, began: float) -> None:
    pending, cursor = b"", None
    async for chunk in response.aiter_bytes():
        now = monotonic() - began
        *lines, pending = (pending + chunk).split(b"\n")
        for line in lines:
            name, colon, value = line.decode().partition(":")
            if name == "id":
                cursor = value.strip()
            elif name == "data":
                reading.arrivals.append(Arrival(now, cursor, json.loads(value)))
                cursor = None
            elif colon and not name:
                reading.heartbeats += 1


async def _describe(response: httpx.Response) -> str:
    status = f"HTTP {response.status_code}"
    if response.has_redirect_location:
        return f"{status}, a redirect to {response.headers['location']}"
    if response.headers.get("content-type") == "application/problem+json":
        return f"{status}: {json.loads(await response.aread()).get('detail')}"
    return f"{status}, which is no event stream"
