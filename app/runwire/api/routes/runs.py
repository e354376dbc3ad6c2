"""The routes that start runs and stream events."""

import asyncio
from collections.abc import Coroutine
from typing import Annotated, Any

from ag_ui.core import AgentCapabilities, RunAgentInput
from fastapi import APIRouter, Header, Query, Request, Response
from pydantic import Field, TypeAdapter

from runwire.api.common import (
    PathId,
    Service,
    TheCursor,
    TheNode,
    TheService,
    json_body,
    json_response,
    takes,
    validate,
)
from runwire.api.sse import SSE_DOCS, EventStream
from runwire.runs.control import admission, suggestions
from runwire.runs.control.posted import Post
from runwire.runs.reading import queries, streams, subscriptions
from runwire.runs.services.node import Node, no_such
from runwire_protocol.commands import Cursor, Model, PageSize
from runwire_protocol.events import wire
from runwire_protocol.frames import Id
from runwire_protocol.values import Json

router = APIRouter(tags=["runs"])

_CAPABILITIES = {
    "transport": {"streaming": True, "resumable": True},
    "tools": {"supported": True, "parallelCalls": True},
    "state": {"snapshots": True, "deltas": True, "persistentState": True},
    "multiAgent": {"supported": True},
    "humanInTheLoop": dict.fromkeys(
        ["supported", "approvals", "interventions", "interrupts", "approveWithEdits"], True
    ),
}


class ThreadCursors(Model):
    threads: dict[Id, Cursor | None] = Field(min_length=1, max_length=subscriptions.MAX_THREADS)
    messages: PageSize | None = None


INPUT = TypeAdapter(RunAgentInput)
_CURSORS = TypeAdapter(ThreadCursors)


@router.get("/agents")
async def list_agents(node: TheNode) -> Response:
    """The agents that this node serves, with their AG-UI capabilities."""
    return json_response({"agents": describe_agents(node)})


def describe_agents(node: Node) -> list[Json]:
    agents = []
    for name, agent in node.agents.items():
        identity = {"name": name, "description": agent.description}
        capabilities = AgentCapabilities.model_validate(_CAPABILITIES | {"identity": identity})
        agents.append(identity | {"capabilities": wire(capabilities)})
    return agents


@router.post("/agents/{agent}", openapi_extra=takes("RunAgentInput", INPUT), responses=SSE_DOCS)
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


@router.get("/threads/{thread_id}/runs/{run_id}/events", responses=SSE_DOCS)
async def run_events(
    service: TheService, thread_id: PathId, run_id: PathId, cursor: TheCursor
) -> Response:
    """A run's events after the cursor. 204 if the cursor is at the run's end."""
    node = service.node
    ticket = await streams.ticket_for(node, thread_id, run_id, cursor)
    if await streams.is_spent(node, ticket, cursor):
        return Response(status_code=204)
    return EventStream(service, streams.RunStream(node, ticket, cursor, None).frames())


@router.get("/threads/{thread_id}/events", responses=SSE_DOCS)
async def thread_events(
    service: TheService, thread_id: PathId, cursor: TheCursor, follow: bool = True
) -> Response:
    """A thread's feed, across runs. With no cursor it opens with a restatement."""
    thread = await streams.find_thread(service.node, thread_id, cursor)
    return EventStream(service, streams.thread_feed(service.node, thread, cursor, follow))


@router.post("/events", openapi_extra=takes("ThreadCursors", _CURSORS), responses=SSE_DOCS)
async def many_threads_events(
    request: Request, service: TheService, wait: Annotated[float | None, Query(ge=0, le=30)] = None
) -> Response:
    """The feeds of many threads on one connection. With `wait`, one long poll of them, as JSON."""
    wanted = validate(_CURSORS, await json_body(request))
    feeds = service.node, wanted.threads, wanted.messages
    if wait is None:
        return EventStream(service, subscriptions.merged_feeds(*feeds), greets=True)
    service.check_serving()
    with service.streaming():
        lines = await _unless_ended(service, subscriptions.poll(*feeds, wait))
    return Response(b'{"frames":[%b]}' % b",".join(lines), media_type="application/json")


async def _unless_ended(service: Service, poll: Coroutine[Any, Any, list[bytes]]) -> list[bytes]:
    """Give nothing if the node drains or the caller's token ends first."""
    task = asyncio.create_task(poll, name="runwire-poll")
    tasks: list[asyncio.Future[Any]] = [task]
    if service.session:
        tasks.append(asyncio.create_task(service.session.ended(), name="runwire-poll-token"))
    try:
        await asyncio.wait([*tasks, service.draining], return_when="FIRST_COMPLETED")
        return task.result() if task.done() else []
    finally:
        for started in tasks:
            started.cancel()
