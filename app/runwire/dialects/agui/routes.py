"""The AG-UI endpoint, and the route that gives its answer again."""

from typing import Annotated

from ag_ui.core import RunAgentInput
from fastapi import APIRouter, Header, Query, Request, Response
from pydantic import TypeAdapter

from runwire.api.common import (
    PathId,
    Service,
    TheCursor,
    TheService,
    json_body,
    json_response,
    validate,
)
from runwire.api.openapi import NO_CONTENT, STREAM, gives, takes
from runwire.api.sse import EventStream
from runwire.runs.control import admission, suggestions
from runwire.runs.control.posted import Post
from runwire.runs.reading import queries, streams
from runwire.runs.services.node import no_such
from runwire_protocol.responses import Run

router = APIRouter(tags=["runs"])

INPUT = TypeAdapter(RunAgentInput)
ANSWERS = STREAM | NO_CONTENT
"""A run's events, or nothing if the cursor is at its end already."""


@router.post(
    "/agents/{agent}",
    openapi_extra=takes("RunAgentInput", INPUT),
    responses=ANSWERS | gives(Run, 202),
)
async def run_agent(
    request: Request,
    service: TheService,
    agent: str,
    cursor: TheCursor,
    if_busy: admission.IfBusy = "enqueue",
    catch_up: bool = True,
    rejoin: bool = False,
    state_cursor: Annotated[int | None, Query(ge=0, lt=10**18)] = None,
    prefer: Annotated[str, Header()] = "",
) -> Response:
    """The AG-UI endpoint. With `Prefer: respond-async` it answers 202 with the run."""
    post = Post.of(validate(INPUT, await json_body(request)), state_cursor)
    return await answer_post(service, agent, post, cursor, if_busy, catch_up, prefer, rejoin)


async def suggest(service: Service, agent: str, post: Post) -> Response:
    if agent not in service.node.agents:
        raise no_such("agent")
    frames = await suggestions.stream(service.node, agent, post)
    return EventStream(service, frames, outlives_token=True)


async def answer_post(
    service: Service,
    agent: str,
    post: Post,
    cursor: int | None = None,
    if_busy: admission.IfBusy = "enqueue",
    catch_up: bool = True,
    prefer: str = "",
    rejoin: bool = False,
) -> Response:
    service.check_serving()
    node, streamed = service.node, "respond-async" not in prefer.lower()
    # With a single endpoint or an agent of the page's own, CopilotKit asks as for an ordinary run.
    if suggestions.is_asked_for(post):
        return await suggest(service, agent, post)
    if streamed:
        service.check_room()
    ticket = await admission.admit(node, agent, post, if_busy, cursor, rejoin)
    if not streamed:
        if ticket.run_id is None:  # As for a steer on a paused thread.
            return json_response(await queries.latest_run(node, ticket.thread_id), 202)
        return json_response(await queries.run(node, ticket.thread_id, ticket.posted_id), 202)
    if await streams.is_spent(node, ticket, cursor):
        return Response(status_code=204)
    held = post.messages if catch_up else None
    frames = streams.RunStream(node, ticket, cursor, held).frames()
    return EventStream(service, frames, outlives_token=True)


@router.get("/threads/{thread_id}/runs/{run_id}/events", responses=ANSWERS)
async def run_events(
    service: TheService, thread_id: PathId, run_id: PathId, cursor: TheCursor
) -> Response:
    """A run's events after the cursor. 204 if the cursor is at the run's end."""
    node = service.node
    ticket = await streams.ticket_for(node, thread_id, run_id, cursor)
    if await streams.is_spent(node, ticket, cursor):
        return Response(status_code=204)
    return EventStream(service, streams.RunStream(node, ticket, cursor, None).frames())
