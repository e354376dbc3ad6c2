"""Verifying callers with the host app's own FastAPI dependencies.

They are given a request of their own, with the caller's headers, cookies and session and no body.
So they work for sockets too, and what they open, such as a database session, is closed before a
stream begins.
"""

from collections.abc import Callable, Sequence
from typing import Annotated, Any

from fastapi import Depends, Request
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.asyncexitstack import AsyncExitStackMiddleware
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException
from starlette.types import Message, Scope

from runwire.errors import Refusal, unauthorized
from runwire.identity import User

_ANSWERS = "runwire.answers"


async def _nothing() -> None:
    return None


class HostCall:
    """Gives what `dependency` returns once the `guards` have passed, or raises a `Refusal`.

    `app` is the one that they belong to, and `parameters` are the names in the mount's path.
    """

    def __init__(
        self,
        dependency: Callable[..., Any] = _nothing,
        guards: Sequence[Any] = (),
        app: object = None,
        parameters: Sequence[str] = (),
    ) -> None:
        async def note(request: Request, answer: Annotated[Any, Depends(dependency)]) -> None:
            request.scope[_ANSWERS].append(answer)

        path = "/" + "/".join(f"{{{name}}}" for name in parameters)
        route = APIRoute(path, note, dependencies=guards, dependency_overrides_provider=app)
        self._route, self._app = AsyncExitStackMiddleware(route.app), app

    async def __call__(self, scope: Scope) -> object:
        answers: list[object] = []
        status = 401

        async def receive() -> Message:
            return {"type": "http.request"}

        async def send(message: Message) -> None:
            """The host's exception handlers answer here, perhaps with a redirect to its login."""
            nonlocal status
            status = message.get("status", status)

        request = {"method": "GET", "path_params": {}, **scope, "type": "http", _ANSWERS: answers}
        request["app"] = self._app or scope["app"]
        try:
            await self._route(request, receive, send)
        except HTTPException as error:
            status = error.status_code
        except RequestValidationError:
            pass
        if not answers:
            raise refusal_for(status)
        return answers[0]


class Login:
    def __init__(self, dependency: Callable[..., Any]) -> None:
        self._call = HostCall(dependency)

    async def __call__(self, scope: Scope) -> User:
        match await self._call(scope):
            case User() as user:
                return user
            case str() as user_id:
                return User(user_id)
            case None:
                raise refusal_for(401)
        raise TypeError("`auth` must return a runwire.User, a user's id as a string, or None.")


def refusal_for(status: int) -> Refusal:
    if status >= 500:
        return Refusal(503, "login_unavailable", "The login could not be checked. Try again.")
    if status == 429:
        return Refusal(429, "too_many_requests", "The app's own rate limit was reached.")
    if status == 403:
        return Refusal(403, "forbidden", "The login was refused.")
    return unauthorized("Sign in first.")
