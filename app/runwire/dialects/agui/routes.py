"""The AG-UI endpoint, and the route that gives its answer again."""

from typing import Annotated

from fastapi import APIRouter, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field, ValidationError

from runwire.api.common import (
    ByAddress,
    Files,
    PathId,
    TheCursor,
    TheService,
    cursor_in,
    json_body,
    service_of,
)
from runwire.api.dialect import Dialect
from runwire.api.openapi import NO_CONTENT, STREAM, gives, reads, takes
from runwire.api.sse import EventStream
from runwire.dialects.agui.facts import find_intent
from runwire.dialects.agui.posted import INPUT, IfBusy, Post, parse_post
from runwire.dialects.copilotkit import suggestions, surfaces
from runwire.runs.control.requests import Ticket
from runwire.runs.reading import tickets
from runwire.runs.reading.run_stream import answer_to
from runwire.runs.reading.streams import Stream
from runwire.runs.services.node import Node
from runwire_protocol.responses import Run

router = APIRouter(tags=["runs"])


def frames_for(node: Node, post: Post, ticket: Ticket) -> Stream:
    posted = post.messages if post.catch_up else None
    frames = answer_to(node, ticket, post.cursor, posted, post.by_address)
    if post.draws_surfaces:
        return surfaces.drawn(frames, post.frontend, post.messages)
    return surfaces.restated(frames, post.frontend) if surfaces.are_used(post.frontend) else frames


AGUI = Dialect(router, find_intent, frames_for)

_ANSWERS = STREAM | NO_CONTENT
"""A run's events, or nothing if the cursor is at its end already."""


class _Query(BaseModel):
    """FastAPI would take several times as long to read these one by one, before every run."""

    files: Files = "inline"
    if_busy: IfBusy = "enqueue"
    catch_up: bool = True
    rejoin: bool = False
    state_cursor: Annotated[int | None, Field(ge=0, lt=10**18)] = None
    after: str | None = None


@router.post(
    "/agents/{agent}",
    openapi_extra=takes("RunAgentInput", INPUT) | reads(_Query, "prefer", "last-event-id"),
    responses=_ANSWERS | gives(Run, 202),
)
async def run_agent(request: Request, agent: str) -> Response:
    """The AG-UI endpoint. With `Prefer: respond-async` it answers 202 with the run."""
    service, headers = await service_of(request), request.headers
    cursor = await cursor_in(headers.get("last-event-id"), request.query_params.get("after"))
    try:
        query = _Query.model_validate(dict(request.query_params))
    except ValidationError as error:
        raise RequestValidationError(error.errors()) from None
    post = parse_post(
        await json_body(request),
        cursor=cursor,
        state_cursor=query.state_cursor,
        rejoin=query.rejoin,
        if_busy=query.if_busy,
        catch_up=query.catch_up,
        by_address=query.files == "address",
    )
    # A CopilotKit app that has an AG-UI agent of its own asks for its suggestions here.
    if suggestions.is_asked_for(post):
        service.check_serving()
        return await suggestions.answer(service, agent, post)
    respond_async = "respond-async" in headers.get("prefer", "").lower()
    return await AGUI.answer(service, agent, post, respond_async)


@router.get("/threads/{thread_id}/runs/{run_id}/events", responses=_ANSWERS)
async def run_events(
    service: TheService, thread_id: PathId, run_id: PathId, cursor: TheCursor, by_address: ByAddress
) -> Response:
    """A run's events after the cursor. 204 if the cursor is at the run's end."""
    node = service.node
    ticket = await tickets.ticket_for(node, thread_id, run_id, cursor)
    if await tickets.is_spent(node, ticket, cursor):
        return Response(status_code=204)
    return EventStream(service, answer_to(node, ticket, cursor, by_address=by_address))
