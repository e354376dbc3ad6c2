"""What a wire format gives the app, and how a request in any of them is answered."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from fastapi import APIRouter, Response

from runwire.api.common import Service, json_response
from runwire.api.sse import EventStream
from runwire.runs.control import admission
from runwire.runs.control.intents import Intent
from runwire.runs.control.locked_thread import LockedThread
from runwire.runs.control.requests import RunRequest, Ticket
from runwire.runs.reading import queries, tickets
from runwire.runs.reading.streams import Stream
from runwire.runs.services.node import Node

R = TypeVar("R", bound=RunRequest)


@dataclass(frozen=True)
class Dialect(Generic[R]):
    """A wire format, whose requests are of type `R`. `runwire.dialects` lists them all."""

    router: APIRouter
    """Its routes. One that runs an agent makes an `R` of its input, and calls `answer`."""
    find_intent: Callable[[R, LockedThread], Awaitable[Intent]]
    """Say what a request means, or refuse it. It is called under the thread's lock."""
    frames: Callable[[Node, R, Ticket], Stream]
    """Turn the events that `run_stream.answer_to` gives into the SSE frames of the client."""

    async def answer(
        self, service: Service, agent: str, request: R, respond_async: bool = False
    ) -> Response:
        """Admit a request and stream its answer, or with `respond_async` give 202 and its run."""
        node = service.node
        service.check_serving()
        if not respond_async:
            service.check_room()
        ticket = await admission.admit(node, agent, request, self.find_intent)
        if respond_async:
            if ticket.run_id is None:  # As for a steer on a paused thread.
                return json_response(await queries.latest_run(node, ticket.thread_id), 202)
            return json_response(await queries.run(node, ticket.thread_id, ticket.posted_id), 202)
        if await tickets.is_spent(node, ticket, request.cursor):
            return Response(status_code=204)
        return EventStream(service, self.frames(node, request, ticket), outlives_token=True)
