"""Verifying callers with the host app's own FastAPI dependency.

It is given a request of its own, with the caller's headers, cookies and session and no body.
So it works for sockets too, and what it opens, such as a database session, is closed before a
stream begins.
"""

from collections.abc import Callable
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


class Login:
    def __init__(self, dependency: Callable[..., Any]) -> None:
        async def note(request: Request, answer: Annotated[Any, Depends(dependency)]) -> None:
            request.scope[_ANSWERS].append(answer)

        self._app = AsyncExitStackMiddleware(APIRoute("/", note).app)

    async def __call__(self, scope: Scope) -> User:
        answers: list[object] = []
        status = 401

        async def receive() -> Message:
            return {"type": "http.request"}

        async def send(message: Message) -> None:
            """The host's exception handlers answer here, perhaps with a redirect to its login."""
            nonlocal status
            status = message.get("status", status)

        request = {"method": "GET", **scope, "type": "http", "path_params": {}, _ANSWERS: answers}
        try:
            await self._app(request, receive, send)
        except HTTPException as error:
            status = error.status_code
        except RequestValidationError:
            pass
        match answers:
            case [User() as user]:
                return user
            case [str() as user_id]:
                return User(user_id)
            case [] | [None]:
                raise _refusal(status)
        raise TypeError("`auth` must return a runwire.User, a user's id as a string, or None.")


def _refusal(status: int) -> Refusal:
    if status >= 500:
        return Refusal(503, "login_unavailable", "The login could not be checked. Try again.")
    if status == 403:
        return Refusal(403, "forbidden", "The login was refused.")
    return unauthorized("Sign in first.")
