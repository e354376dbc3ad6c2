"""The way in for `get_client()` with no URL.

Invariant: its app is an object of its own, which nothing mounts. So it needs no gate: a request
gets there only from an `Insider`, and is served as that one's user.
"""

import asyncio
import contextlib
import functools
import re
from dataclasses import replace

import httpx
from fastapi import FastAPI
from starlette.types import Receive, Scope, Send

from runwire.api import problems
from runwire.api.auth.gate import with_headers
from runwire.api.common import SERVICE, Service
from runwire.api.exchange import Exchange
from runwire.dialects.langgraph.routes import router
from runwire.errors import Refusal, unauthorized
from runwire.runs.reading import queries
from runwire.runs.services.insiders import Insider, current_insider
from runwire.runs.services.node import Node

_WAIT = re.compile(
    r"/threads/(?P<thread>[^/]+)/"
    r"(stream|runs/(wait|stream|(?P<run>[^/]+)/(join|stream|(?P<cancel>cancel))))/?"
)


async def answer(request: httpx.Request) -> httpx.Response:
    """Pass a request to the server whose run makes it, of all that the process may have."""
    insider = current_insider()
    if insider is None or insider.is_over or insider.node.answer_insider is None:
        message = "With no URL, `get_client()` works only within a run, or a request of `http.app`."
        refused = problems.problem(unauthorized(message))
        return httpx.Response(401, headers=refused.raw_headers, content=bytes(refused.body))
    return await insider.node.answer_insider(request)


class Inside:
    """One node's."""

    def __init__(self, service: Service, has_users: bool) -> None:
        self._loop, self._has_users = asyncio.get_running_loop(), has_users
        # A node that shuts down hands the calling run over. A refusal would fail it instead.
        self._service = replace(service, draining=self._loop.create_future())

    @functools.cached_property
    def _app(self) -> FastAPI:
        app = FastAPI(openapi_url=None)
        app.state.service = self._service
        problems.install(app, self._service.node.db.overloads)
        app.include_router(router)
        return app

    async def answer(self, request: httpx.Request) -> httpx.Response:
        insider = current_insider()
        assert insider is not None

        async def serve(scope: Scope, receive: Receive, send: Send) -> None:
            with insider.calling(exchange.hang_up):
                try:
                    node = await self._admit(insider, request, scope)
                except Refusal as refusal:
                    await problems.problem(refusal)(scope, receive, send)
                    return
                scope[SERVICE] = replace(self._service, node=node)
                await self._app(scope, receive, send)

        exchange = Exchange(serve, self._loop)
        return await exchange.begin(request, router.prefix)

    async def _admit(self, insider: Insider, request: httpx.Request, scope: Scope) -> Node:
        if insider.user is None and (self._has_users or insider.needs_user):
            raise unauthorized("`get_client()` acts as the signed-in user, and here there is none.")
        node = with_headers(self._service.node, scope)
        node = replace(node, user=insider.user, is_inside=True, factories=insider.factories)
        if await _waits_on(node, insider.thread_id, request):
            message = "A run cannot wait on its own thread, which it keeps busy. Use another."
            raise Refusal(409, "own_thread", message)
        return node


async def _waits_on(node: Node, thread_id: str | None, request: httpx.Request) -> bool:
    """Tell whether the answer would end only after the thread's active run."""
    wait = _WAIT.fullmatch(request.url.path)
    if not wait or wait["thread"] != thread_id:
        return False
    if wait["cancel"] and request.url.params.get("wait", "0").lower() in ("0", "false"):
        return False
    if not wait["run"]:
        return True
    with contextlib.suppress(Refusal):  # The route says what is wrong.
        run = await queries.run(node, wait["thread"], wait["run"])
        return run["status"] in ("queued", "running")
    return False
