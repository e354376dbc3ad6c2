"""One request of `httpx` to an ASGI app in the same process, whose answer streams.

Invariant: the app runs on its own event loop and in a context of its own, whichever thread asks. So
it sees nothing of the graph that calls it, and a client that leaves is a disconnect like any other.
"""

import asyncio
import contextvars
import logging
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any, TypeVar

import httpx
from starlette.types import ASGIApp, Message, Scope

logger = logging.getLogger(__name__)

T = TypeVar("T")

_running: set[asyncio.Task[None]] = set()
"""A loop keeps only weak references to its tasks."""


class Exchange(httpx.AsyncByteStream):
    def __init__(self, app: ASGIApp, loop: asyncio.AbstractEventLoop) -> None:
        self._app, self._loop = app, loop
        self._sent: asyncio.Queue[Message | None] = asyncio.Queue(maxsize=1)
        """What the app has sent, and `None` once no more will come."""
        self._has_left = asyncio.Event()

    async def begin(self, request: httpx.Request, prefix: str) -> httpx.Response:
        scope, body = _scope_of(request, prefix), await request.aread()
        try:
            start = await self._on_loop(self._start(scope, body))
        except BaseException:
            self.hang_up()
            raise
        return httpx.Response(start["status"], headers=start.get("headers"), stream=self)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        has_more = True
        while has_more:
            message = await self._on_loop(self._next())
            has_more = message.get("more_body", False)
            yield bytes(message.get("body", b""))

    async def aclose(self) -> None:
        self.hang_up()

    def hang_up(self) -> None:
        self._loop.call_soon_threadsafe(self._leave)

    def _leave(self) -> None:
        self._has_left.set()
        while not self._sent.empty():
            self._sent.get_nowait()

    async def _on_loop(self, work: Coroutine[Any, Any, T]) -> T:
        submit: Callable[..., Any] = asyncio.run_coroutine_threadsafe
        result: T = await asyncio.wrap_future(contextvars.Context().run(submit, work, self._loop))
        return result

    async def _start(self, scope: Scope, body: bytes) -> Message:
        task = asyncio.create_task(self._serve(scope, body), name="runwire-inner-request")
        _running.add(task)
        task.add_done_callback(_running.discard)
        return await self._next()

    async def _next(self) -> Message:
        is_over = self._has_left.is_set() and self._sent.empty()
        if is_over or (message := await self._sent.get()) is None:
            raise httpx.ReadError("The answer was cut short.")
        return message

    async def _serve(self, scope: Scope, body: bytes) -> None:
        unread = [{"type": "http.request", "body": body}]

        async def receive() -> Message:
            if unread:
                return unread.pop()
            await self._has_left.wait()
            return {"type": "http.disconnect"}

        async def send(message: Message) -> None:
            if not self._has_left.is_set():
                await self._sent.put(message)

        try:
            await self._app(scope, receive, send)
        except Exception:
            logger.exception("A request from inside the process failed.")
        if not (self._has_left.is_set() and self._sent.full()):
            await self._sent.put(None)


def _scope_of(request: httpx.Request, prefix: str) -> Scope:
    return {
        "type": "http",
        "asgi": {"version": "3.0"},
        "http_version": "1.1",
        "method": request.method,
        "scheme": request.url.scheme,
        "path": prefix + request.url.path,
        "query_string": request.url.query,
        "headers": [(name.lower(), value) for name, value in request.headers.raw],
    }
