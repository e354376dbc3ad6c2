"""The AG-UI endpoint, and the route that gives its answer again."""

from typing import Annotated

from fastapi import APIRouter, Header, Query, Request, Response

from runwire.api.common import ByAddress, Files, PathId, TheCursor, TheService, json_body
from runwire.api.dialect import Dialect
from runwire.api.openapi import NO_CONTENT, STREAM, gives, takes
from runwire.api.sse import EventStream
from runwire.dialects.agui.facts import find_intent
from runwire.dialects.agui.posted import INPUT, IfBusy, Post, parse_post
from runwire.dialects.copilotkit import suggestions
from runwire.runs.control.requests import Ticket
from runwire.runs.reading import tickets
from runwire.runs.reading.run_stream import answer_to
from runwire.runs.reading.streams import Stream
from runwire.runs.services.node import Node
from runwire_protocol.responses import Run

router = APIRouter(tags=["runs"])


def frames_for(node: Node, post: Post, ticket: Ticket) -> Stream:
    posted = post.messages if post.catch_up else None
    return answer_to(node, ticket, post.cursor, posted, post.by_address)


AGUI = Dialect(router, find_intent, frames_for)

_ANSWERS = STREAM | NO_CONTENT
"""A run's events, or nothing if the cursor is at its end already."""


@router.post(
    "/agents/{agent}",
    openapi_extra=takes("RunAgentInput", INPUT),
    responses=_ANSWERS | gives(Run, 202),
)
async def run_agent(
    request: Request,
    service: TheService,
    agent: str,
    cursor: TheCursor,
    files: Files = "inline",
    if_busy: IfBusy = "enqueue",
    catch_up: bool = True,
    rejoin: bool = False,
    state_cursor: Annotated[int | None, Query(ge=0, lt=10**18)] = None,
    prefer: Annotated[str, Header()] = "",
) -> Response:
    """The AG-UI endpoint. With `Prefer: respond-async` it answers 202 with the run."""
    post = parse_post(
        await json_body(request),
        cursor=cursor,
        state_cursor=state_cursor,
        rejoin=rejoin,
        if_busy=if_busy,
        catch_up=catch_up,
        by_address=files == "address",
    )
    # A CopilotKit app that has an AG-UI agent of its own asks for its suggestions here.
    if suggestions.is_asked_for(post):
        service.check_serving()
        return await suggestions.answer(service, agent, post)
    return await AGUI.answer(service, agent, post, "respond-async" in prefer.lower())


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
