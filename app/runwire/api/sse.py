"""Server-sent events.

Invariant: the body ends cleanly only when its stream does. In every other case the connection is
cut, because the stock client takes a clean end for a finished run.
"""

import asyncio
import contextlib
import logging
from typing import Any

from fastapi import Response
from starlette.types import Receive, Scope, Send

from runwire.api.auth.gate import HOST_APP
from runwire.api.common import Service
from runwire.errors import Refusal
from runwire.runs.reading.streams import Stream
from runwire.runs.services.hub import Frames

logger = logging.getLogger(__name__)

CUT = "runwire.cut"
"""In the scope, an event by which whoever is outside all middleware offers to cut the response."""

_HEADERS = {"Cache-Control": "no-cache, no-transform", "X-Accel-Buffering": "no"}


class EventStream(Response):
    media_type = "text/event-stream"
    heartbeat = b": heartbeat\n\n"

    def __init__(
        self, service: Service, stream: Stream, greets: bool = False, outlives_token: bool = False
    ) -> None:
        """A greeting is a heartbeat at once, by which a client knows that nothing buffers.

        `outlives_token` is for the one run that a request asked for, since stock clients cannot
        resume it with a new token.
        """
        service.check_serving()
        self.status_code, self.background = 200, None
        self.init_headers(_HEADERS)
        self._service, self._stream, self._greets = service, stream, greets
        self._outlives_token = outlives_token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self._service.streaming():
            if await self._serve(receive, send):
                await _cut(scope, send)

    async def _serve(self, receive: Receive, send: Send) -> bool:
        """Tell whether the stream broke off while the client was still there."""
        await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        if self._greets:
            await _write(send, self.heartbeat)
        pump = asyncio.create_task(self._pump(send), name="runwire-sse")
        leaving = asyncio.create_task(until_disconnect(receive), name="runwire-sse-disconnect")
        tasks: list[asyncio.Future[Any]] = [
            # Every stream waits for this, and each wait on it directly would walk all the others.
            asyncio.shield(self._service.draining),
            pump,
            leaving,
        ]
        if session := self._service.session:
            end = session.revoked() if self._outlives_token else session.ended()
            tasks.append(asyncio.create_task(end, name="runwire-sse-token"))
        settings = self._service.node.settings
        try:
            with contextlib.suppress(TimeoutError, OSError):
                while not await _any_ends(tasks, settings.heartbeat_seconds):
                    # A heartbeat also finds a client that has stopped reading.
                    async with asyncio.timeout(settings.stall_seconds):
                        await _write(send, self.heartbeat)
                # The response ends here, and not in the pump, so that no heartbeat follows its end.
                if pump.done() and pump.result():
                    async with asyncio.timeout(settings.stall_seconds):
                        await send({"type": "http.response.body"})
                    return False
            return not leaving.done()
        finally:
            for task in tasks:
                task.cancel()

    async def _pump(self, send: Send) -> bool:
        """Tell whether the stream came to its end."""
        try:
            async with contextlib.aclosing(self._stream) as stream:
                async for frames in stream:
                    shared = frames if isinstance(frames, Frames) else Frames(frames)
                    await _write(send, shared.sse)
        except (Refusal, OSError):
            return False
        except Exception:
            logger.exception("A stream failed.")
            return False
        return True


async def _cut(scope: Scope, send: Send) -> None:
    """A server cuts a response that is left unfinished, but `@app.middleware("http")` finishes it.

    That middleware fails instead at a message which it does not know. A server refuses one.
    """
    if CUT in scope:
        scope[CUT].set()
    elif scope.get(HOST_APP):
        with contextlib.suppress(Exception):
            await send({"type": "runwire.cut", "reason": "The stream is cut on purpose."})


async def _any_ends(tasks: list[asyncio.Future[Any]], seconds: float) -> bool:
    ended, _ = await asyncio.wait(tasks, timeout=seconds, return_when="FIRST_COMPLETED")
    return bool(ended)


async def _write(send: Send, data: bytes) -> None:
    await send({"type": "http.response.body", "body": data, "more_body": True})


async def until_disconnect(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
