"""`http.app`: a project's own app, whose middleware also wraps Runwire's routes.

Invariant: Runwire's routes are reached only through its own gate. A sign-in here guards the app's
routes, or comes before its middleware, and the gate then goes by the same user.
"""

import asyncio
from contextlib import AbstractAsyncContextManager
from functools import partial
from typing import Any

from fastapi.middleware.cors import CORSMiddleware
from starlette.applications import Starlette
from starlette.authentication import AuthCredentials
from starlette.middleware import Middleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from runwire.api.auth import gate
from runwire.api.auth.authenticate import OWN_APP
from runwire.api.auth.bodies import share_body
from runwire.api.auth.origins import HAS_LOGIN, Origins
from runwire.api.auth.sessions import Verifier
from runwire.api.route_table import route_path, routes_for
from runwire.api.site import lifespan
from runwire.api.site.routes import add_own_routes
from runwire.api.sse import CUT
from runwire.errors import Refusal
from runwire.project import Cors, Http
from runwire.runs.services.handlers import as_langgraphs
from runwire.runs.services.insiders import Insider, acting_as
from runwire.settings import Settings

_INSIDER = "runwire.insider"
"""For whom `get_client()` acts in a route of the project's app."""


class Site:
    def __init__(
        self,
        app: Starlette,
        runwire: ASGIApp,
        verify: Verifier | None,
        http: Http,
        settings: Settings,
    ) -> None:
        self._app, self._runwire, self._verify = app, runwire, verify
        self._guards_custom_routes = http.enable_custom_route_auth
        self._state: dict[str, Any] = {}
        self._is_own = add_own_routes(app, runwire)
        inner: ASGIApp = app
        if verify and http.enable_custom_route_auth:
            app.user_middleware.append(Middleware(lambda app: partial(self._after_middleware, app)))
            app.middleware_stack = None
        if verify and http.middleware_order == "auth_first":
            inner = self._before_middleware
        apps_own = _cors_of(app)
        self.cors = http.cors or apps_own
        """Which pages may call Runwire's routes."""
        leaves_cors = apps_own is not None and http.cors is None
        self._outer = Origins(inner, settings, self.cors, only_notes=leaves_cors)

    def running(self) -> AbstractAsyncContextManager[None]:
        return lifespan.running(self._app, self._state)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._is_shadowed_probe(scope):
            await self._runwire(scope, receive, send)
            return
        scope["state"] = {**self._state, **scope.get("state", {})}
        scope["app"], scope[HAS_LOGIN] = self._app, True
        scope[CUT] = cut = asyncio.Event()

        async def send_unless_cut(message: Message) -> None:
            """Middleware may give a clean end to a stream that Runwire has cut."""
            if not cut.is_set() or message.get("more_body", message["type"].endswith(".start")):
                await send(message)

        if self._is_own(scope):
            await self._outer(scope, receive, send_unless_cut)
            return
        scope[_INSIDER] = Insider(scope[OWN_APP].state.service.node, user=None)
        with acting_as(scope[_INSIDER]):
            await self._outer(scope, receive, send_unless_cut)

    def _is_shadowed_probe(self, scope: Scope) -> bool:
        """A route such as `/{page}` is not meant to say whether the node is ready."""
        if route_path(scope) not in gate.HEALTH or self._is_own(scope):
            return False
        return all(found.path_params for found in routes_for(self._app, scope))

    async def _before_middleware(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") == "OPTIONS":  # A preflight has no token. The checks within remain.
            is_guarded = False
        elif self._is_own(scope):  # Runwire's socket may sign in with its first message.
            is_guarded = scope["type"] == "http" and not gate.is_open(scope)
        else:
            is_guarded = self._guards_custom_routes
        await self._pass_on(self._app, is_guarded, scope, receive, send)

    async def _after_middleware(
        self, router: ASGIApp, scope: Scope, receive: Receive, send: Send
    ) -> None:
        is_passed = scope["type"] == "lifespan" or gate.SIGNED_IN in scope or self._is_own(scope)
        await self._pass_on(router, not is_passed, scope, receive, send)

    async def _pass_on(
        self, app: ASGIApp, is_guarded: bool, scope: Scope, receive: Receive, send: Send
    ) -> None:
        if is_guarded:
            receive = share_body(scope, receive)
            try:
                await self._sign_in(scope)
            except Refusal as refusal:
                await gate.refuse(refusal, scope, receive, send)
                return
        await app(scope, receive, send)

    async def _sign_in(self, scope: Scope) -> None:
        """The app finds the caller where Starlette's own middleware would put them."""
        assert self._verify is not None
        if not self._is_own(scope):
            await gate.check_origin(scope, self._verify)
        scope[gate.SIGNED_IN] = user = await self._verify(scope)
        assert user is not None
        if _INSIDER in scope:
            scope[_INSIDER].user = user
        scope["user"] = as_langgraphs(user)
        scope["auth"] = AuthCredentials(scope["user"].permissions)


def _cors_of(app: Starlette) -> Cors | None:
    """Give the options of the app's own `CORSMiddleware`, which have the same names."""
    for middleware in app.user_middleware:
        if middleware.cls is CORSMiddleware:  # type: ignore[comparison-overlap]
            given = {name: middleware.kwargs.get(name) for name in Cors.model_fields}
            listed = {name: [one] for name, one in given.items() if one == "*"}
            return Cors.model_validate(given | listed)
    return None
