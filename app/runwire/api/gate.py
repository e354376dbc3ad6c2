"""The one way in.

Invariant: a route reaches data only through the `Service` that the gate puts in its scope, and that
one acts for the verified caller. A request with no such caller gets no further than the gate,
unless its path is open or it is a socket that has yet to sign in. Those get no `Service`.
"""

import asyncio
import math
import re
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import TypeAlias

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from runwire.api import origins
from runwire.api.common import SERVICE, Service
from runwire.api.problems import problem
from runwire.errors import Refusal, unauthorized
from runwire.identity import User

Verifier: TypeAlias = Callable[[Scope], Awaitable[User]]
SignIn: TypeAlias = Callable[[object], Awaitable[Service]]
"""Takes a token, or `None` to go by the headers alone."""

SIGN_IN = "runwire.sign_in"
HOST_APP = "runwire.host_app"

_HEALTH = ("/healthz", "/readyz")
_CONSOLE = re.compile(r"/|/console(/.*)?")
"""Static files, among them the form to sign in with."""
_USER_ID = re.compile(r"[^\x00-\x1f\x7f\ud800-\udfff]{1,256}")
_TOKEN = re.compile(r"[!-~]{1,16384}")


class Gate:
    def __init__(self, app: ASGIApp, service: Service, verify: Verifier | None) -> None:
        self._app, self._service, self._verify = app, service, verify
        self._settings = service.node.settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await self._admit(scope)
        except Refusal as refusal:
            if scope["type"] == "websocket":
                await send({"type": "websocket.close"})
            else:
                await problem(refusal)(scope, receive, send)
            return
        await self._app(scope, receive, send)

    async def _admit(self, scope: Scope) -> None:
        path = scope["path"].removeprefix(scope.get("root_path", ""))
        reads = scope.get("method") in ("GET", "HEAD")
        if reads and path in _HEALTH:
            return
        headers = Headers(scope=scope)
        if self._verify is None:
            origins.check_host(self._settings, headers, scope)
        if not reads:
            origins.check_origin(self._settings, headers)
        if self._verify is None:
            scope[SERVICE] = self._service
        elif scope["type"] == "websocket":
            scope[SIGN_IN] = partial(self._sign_in, self._verify, dict(scope))
        elif not (reads and _CONSOLE.fullmatch(path)):
            scope[SERVICE] = await self._sign_in(self._verify, scope)

    async def _sign_in(self, verify: Verifier, scope: Scope, token: object = None) -> Service:
        # The host's dependency expects its own app at `request.app`.
        scope = {**scope, "app": scope.get(HOST_APP) or scope["app"]}
        if token is not None:
            if not isinstance(token, str) or not _TOKEN.fullmatch(token):
                raise unauthorized("That is not a token.")
            others = [header for header in scope["headers"] if header[0] != b"authorization"]
            scope["headers"] = [*others, (b"authorization", f"Bearer {token}".encode())]
        user = await verify(scope)
        if not _USER_ID.fullmatch(user.id):
            raise unauthorized("A user's id has 1 to 256 characters, and no control character.")
        node = replace(self._service.node, user=user)
        signed_out = partial(self._signed_out, partial(verify, scope), user)
        return replace(self._service, node=node, signed_out=signed_out)

    async def _signed_out(self, verify: Callable[[], Awaitable[User]], user: User) -> None:
        """Return once the credentials have expired, or no longer stand for that user."""
        expiry = user.claims.get("exp")
        expires_at = expiry if isinstance(expiry, int | float) else math.inf
        while expires_at - time.time() > self._settings.recheck_seconds:
            await asyncio.sleep(self._settings.recheck_seconds)
            try:
                if (await verify()).id != user.id:
                    return
            except Refusal as refusal:
                if refusal.status < 500:
                    return
        await asyncio.sleep(max(expires_at - time.time(), 0))
