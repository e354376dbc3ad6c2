"""Answers that last as long as a run. Their headers go first, and say where to reconnect."""

import contextlib
from collections.abc import Awaitable, Callable
from typing import Any
from urllib.parse import quote

from fastapi import Response
from starlette.types import Message, Receive, Scope, Send

from runwire.api.common import Service
from runwire.api.sse import EventStream
from runwire.errors import Refusal
from runwire.runs.control import cancels, temporary
from runwire.runs.control.requests import Ticket
from runwire.runs.reading import noted_runs, outcomes
from runwire.runs.reading.streams import Stream
from runwire.runs.services.hub import Frames
from runwire.runs.services.node import Node
from runwire_protocol.values import Json, encode


def path_of(ticket: Ticket) -> str:
    """The SDKs put their own URL in front, and that has the dialect's prefix."""
    return f"/threads/{quote(ticket.thread_id, safe='')}/runs/{quote(ticket.run_id or '', safe='')}"


class LateJson(EventStream):
    """One JSON value, once the ticket's run is over. White space keeps the connection open."""

    media_type = "application/json"
    heartbeat = b"\n"

    def __init__(
        self,
        service: Service,
        ticket: Ticket,
        make: Callable[[Node, Ticket], Awaitable[Any]],
        outlives_token: bool = False,
    ) -> None:
        async def body() -> Stream:
            frames = Frames()
            try:
                frames.sse = encode(await make(service.node, ticket))
            except Refusal as refusal:
                if not refusal.is_final:
                    raise
                frames.sse = encode(_failure(refusal.code, refusal.message))
            yield frames

        super().__init__(service, body(), outlives_token=outlives_token)
        path = path_of(ticket)
        self.headers.update({"Location": f"{path}/join", "Content-Location": path})


async def outcome(node: Node, ticket: Ticket) -> Any:
    """Wait for a run, and give what it has come to."""
    run = await noted_runs.until_over(node, ticket)
    if run["error"]:
        return _failure(run["error"]["code"], run["error"]["message"])
    return await outcomes.state_after(node, run, ticket.head)


async def ending(node: Node, ticket: Ticket) -> Json:
    await noted_runs.until_over(node, ticket)
    return {}


def _failure(code: str, message: str) -> Json:
    return {"__error__": {"error": code, "message": message}}


class Followed(Response):
    """An answer, and what is done to its run afterwards. A node that drains only cuts it."""

    def __init__(
        self, answer: Response, node: Node, ticket: Ticket, *, cancels: bool, discards: bool = False
    ) -> None:
        """It `cancels` the run if the client leaves, and `discards` the thread if it stays."""
        self._answer, self._node, self._ticket = answer, node, ticket
        self._cancels, self._discards = cancels, discards
        self.status_code, self.background = answer.status_code, None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        has_left = has_ended = False

        async def receiving() -> Message:
            nonlocal has_left
            message = await receive()
            has_left |= message["type"] == "http.disconnect" and not has_ended
            return message

        async def sending(message: Message) -> None:
            nonlocal has_ended
            has_ended |= message["type"] == "http.response.body" and not message.get("more_body")
            await send(message)

        await self._answer(scope, receiving, sending)
        thread_id, run_id = self._ticket.thread_id, self._ticket.run_id
        with contextlib.suppress(Refusal):  # It is over or gone, or the caller may only watch it.
            if has_left and self._cancels and run_id:
                await cancels.cancel(self._node, thread_id, [run_id])
            elif has_ended and not has_left and self._discards:
                await temporary.discard(self._node, thread_id)
