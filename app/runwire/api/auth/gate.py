"""The one way in.

Invariant: a route reaches data only through the `Service` that the gate puts in its scope, and that
one acts for the verified caller. A request with no such caller gets no further than the gate,
unless its path is open or it is a socket that has yet to sign in. Those get no `Service`.
"""

import re
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import TypeAlias

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from runwire.api.auth import origins
from runwire.api.auth.authenticate import Authenticator
from runwire.api.auth.bodies import share_body
from runwire.api.auth.origins import TRUST, Trust
from runwire.api.auth.sessions import Grants, Session, Verifier
from runwire.api.common import SERVICE, Service
from runwire.api.problems import problem
from runwire.api.route_table import route_path
from runwire.errors import Refusal, unauthorized
from runwire.runs.services.node import Node

SignIn: TypeAlias = Callable[[object], Awaitable[Service]]
"""Takes a token, or `None` to go by the headers alone."""

SIGN_IN = "runwire.sign_in"
HOST_APP = "runwire.host_app"
GUARDS = "runwire.guards"
"""The `Verifier` of the host's guards, for a mount with no sign-in of its own, or for a socket."""
SIGNED_IN = "runwire.signed_in"
"""The caller, if a request was verified before it came to the gate."""

HEALTH = ("/healthz", "/readyz")
_CONSOLE = re.compile(r"/|/console(/.*)?")
"""Static files, among them the form to sign in with."""
_USER_ID = re.compile(r"[^\x00-\x1f\x7f\ud800-\udfff]{1,256}")
_TOKEN = re.compile(r"[!-~]{1,16384}")


class Gate:
    def __init__(self, app: ASGIApp, service: Service, verify: Verifier | None) -> None:
        self._app, self._service, self._verify = app, service, verify
        self._settings = service.node.settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if isinstance(self._verify, Authenticator):
            receive = share_body(scope, receive)
        try:
            await self._admit(scope)
        except Refusal as refusal:
            await refuse(refusal, scope, receive, send)
            return
        await self._app(scope, receive, send)

    async def _admit(self, scope: Scope) -> None:
        if _reads(scope) and route_path(scope) in HEALTH:
            return
        if self._verify is None:
            origins.check_host(self._settings, Headers(scope=scope), scope)
            if scope[HOST_APP] is None:  # A host app may guard a mount with its middleware.
                origins.check_address(self._settings, scope)
        verify = scope[GUARDS] or self._verify
        # The host's dependencies expect their own app at `request.app`.
        request = {**scope, "app": scope[HOST_APP] or scope["app"]}
        await check_origin(request, verify)
        node = with_headers(self._service.node, scope)
        if verify is None:
            is_same = node is self._service.node
            scope[SERVICE] = self._service if is_same else replace(self._service, node=node)
            return
        grants = Grants(node.policy) if node.policy else None
        node = replace(node, policy=grants, watched=set())
        sign_in = partial(self._sign_in, verify, request, node, grants)
        if scope["type"] == "websocket":
            scope[SIGN_IN] = sign_in
        elif not is_open(scope):
            scope[SERVICE] = await sign_in(None)

    async def _sign_in(
        self, verify: Verifier, scope: Scope, node: Node, grants: Grants | None, token: object
    ) -> Service:
        if token is not None:
            if not isinstance(token, str) or not _TOKEN.fullmatch(token):
                raise unauthorized("That is not a token.")
            others = [header for header in scope["headers"] if header[0] != b"authorization"]
            scope = {**scope, "headers": [*others, (b"authorization", f"Bearer {token}".encode())]}
        user = scope.get(SIGNED_IN) or await verify(scope)
        if user and not _USER_ID.fullmatch(user.id):
            raise unauthorized("A user's id has 1 to 256 characters, and no control character.")
        node = replace(node, user=user)
        return replace(self._service, node=node, session=Session(node, verify, scope, grants))


def with_headers(node: Node, scope: Scope) -> Node:
    """Give the node those of a request's headers that the project passes on to graphs."""
    patterns = node.http.configurable_headers
    if not patterns.includes:
        return node
    passed = {k: v for k, v in Headers(scope=scope).items() if patterns.passes(k)}
    return replace(node, headers=passed)


def is_open(scope: Scope) -> bool:
    """Tell whether a request to Runwire's routes needs no sign-in."""
    path = route_path(scope)
    return _reads(scope) and (path in HEALTH or bool(_CONSOLE.fullmatch(path)))


def _reads(scope: Scope) -> bool:
    return scope.get("method") in ("GET", "HEAD")


async def refuse(refusal: Refusal, scope: Scope, receive: Receive, send: Send) -> None:
    if scope["type"] == "websocket":
        await send({"type": "websocket.close"})
    else:
        await problem(refusal)(scope, receive, send)


async def check_origin(scope: Scope, verify: Verifier | None) -> None:
    """CORS keeps a foreign site from reading answers, but stops neither its socket nor a POST."""
    if scope[TRUST] is Trust.NONE and not _reads(scope):
        message = "That page is not in RUNWIRE_CORS_ORIGINS or `http.cors`."
        raise Refusal(403, "foreign_origin", message)
    if scope[TRUST] is not Trust.SENT_COOKIES:
        return
    # A browser adds cookies to every socket's handshake. They do no harm if they sign nobody in.
    if scope["type"] == "websocket" and verify and await _is_refused(verify, scope):
        return
    message = (
        "To call with cookies, that page's origin must be listed in RUNWIRE_CORS_ORIGINS, "
        "or in `http.cors` with `allow_credentials`."
    )
    raise Refusal(403, "foreign_origin", message)


async def _is_refused(verify: Verifier, scope: Scope) -> bool:
    try:
        await verify(scope)
    except Refusal as refusal:
        return refusal.status in (401, 403)
    return False
