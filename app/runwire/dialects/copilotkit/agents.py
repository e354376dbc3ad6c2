"""What CopilotKit asks of an agent: info, run, suggest, connect and stop."""

import uuid
from importlib.metadata import version
from typing import Any

from ag_ui.core import Context
from fastapi import APIRouter, Response
from pydantic import BaseModel, ConfigDict, TypeAdapter
from pydantic.alias_generators import to_camel

from runwire.api.common import Service, json_response, validate
from runwire.api.dialect import Dialect
from runwire.api.routes.runs import describe_agents
from runwire.api.sse import EventStream
from runwire.dialects.agui.facts import find_intent
from runwire.dialects.agui.posted import parse_post
from runwire.dialects.agui.routes import frames_for
from runwire.dialects.copilotkit import a2ui, suggestions, surfaces
from runwire.errors import no_such
from runwire.runs.control import commands
from runwire.runs.reading import streams
from runwire.runs.services.node import Node
from runwire_protocol import copilotkit
from runwire_protocol.commands import Stop
from runwire_protocol.frames import Id
from runwire_protocol.frontend import Frontend
from runwire_protocol.known_fields import known_fields

COPILOTKIT = Dialect(APIRouter(tags=["copilotkit"]), find_intent, frames_for)
"""A run is asked for and answered as in AG-UI. `routes` fills the router."""

DEFAULT_AGENT = "default"
STOP_WAIT_SECONDS = 5
_THREAD_ENDPOINTS: copilotkit.ThreadEndpoints = {
    "list": True,
    "inspect": True,
    "mutations": True,
    "realtimeMetadata": False,
}


class Body(BaseModel):
    """Unknown fields are ignored, since a later CopilotKit may send more."""

    model_config = ConfigDict(alias_generator=to_camel)


class ConnectBody(Body):
    thread_id: Id
    context: list[Context] | None = None


class StopBody(Body):
    run_id: Id | None = None


CONNECT = TypeAdapter(ConnectBody)
STOP = TypeAdapter(StopBody)


def agent_named(node: Node, agent_id: str) -> str:
    """An app that names no agent asks for `default`. Unless there is one, that is the first."""
    if agent_id in node.agents:
        return agent_id
    if agent_id == DEFAULT_AGENT and node.agents:
        return next(iter(node.agents))
    raise no_such("agent")


async def info(node: Node) -> Response:
    agents = {agent["name"]: agent for agent in await describe_agents(node)}
    if agents and (default := agents.get(agent_named(node, DEFAULT_AGENT))):
        agents[DEFAULT_AGENT] = default
    # No `licenseStatus`: any value would either assert a licence or put a banner in the app.
    runtime: copilotkit.RuntimeInfo = {
        "version": version("runwire"),
        "mode": "sse",
        "agents": agents,
        "suggestions": True,
        "threadEndpoints": _THREAD_ENDPOINTS,
        "singleRoute": {"resourceOperations": True, "threadEndpoints": _THREAD_ENDPOINTS},
        "audioFileTranscriptionEnabled": False,
        "telemetryDisabled": True,
        "a2uiEnabled": False,
    }
    if drawing := [name for name in agents if node.agents[agent_named(node, name)].a2ui]:
        runtime["a2uiEnabled"], runtime["a2ui"] = True, {"enabled": True, "agents": drawing}
    return json_response(runtime)


async def run(service: Service, agent_id: str, body: object, cursor: int | None) -> Response:
    post = parse_post(body, cursor=cursor)
    agent = agent_named(service.node, agent_id)
    # Through the single endpoint, CopilotKit asks for suggestions as it does for an ordinary run.
    if suggestions.is_asked_for(post):
        service.check_serving()
        return await suggestions.answer(service, agent, post)
    if service.node.agents[agent].a2ui or surfaces.are_used(post.frontend):
        post = a2ui.without_middleware(post)
    return await COPILOTKIT.answer(service, agent, post)


async def suggest(service: Service, agent_id: str, body: object) -> Response:
    post = parse_post(body)
    return await suggestions.answer(service, agent_named(service.node, agent_id), post)


async def connect(service: Service, agent_id: str, body: Any) -> Response:
    """The stream must end once the thread is idle or paused: the app can do nothing until then."""
    node, given = service.node, validate(CONNECT, body)
    agent_named(node, agent_id)
    if await streams.is_unused(node, given.thread_id):
        # An app connects to a new thread too, and after an error it would refuse to send.
        return EventStream(service, _no_events())
    thread = await streams.find_thread(node, given.thread_id)
    feed = streams.thread_feed(node, thread, None, follow=False)
    frontend = Frontend(context=known_fields(given.context or []))
    return EventStream(service, surfaces.drawn(feed, frontend))


async def _no_events() -> streams.Stream:
    yield []


async def stop(node: Node, agent_id: str, thread_id: str, body: Any) -> Response:
    agent_named(node, agent_id)
    run_id = validate(STOP, {} if body is None else body).run_id
    # The client also stops suggestions, whose thread was never stored.
    if (
        await streams.is_unused(node, thread_id)
        or (await streams.find_thread(node, thread_id)).status == "idle"
    ):
        return _not_stopped("Nothing is running.")
    fields = {"id": str(uuid.uuid4()), "type": "stop", "threadId": thread_id, "runId": run_id}
    first = await commands.admit(node, Stop.model_validate(fields))
    ack = await commands.outcome(node, thread_id, first, STOP_WAIT_SECONDS)
    if ack["status"] == "rejected":
        return _not_stopped(ack["error"]["message"])
    return json_response(copilotkit.StopResult(stopped=True))


def _not_stopped(why: str) -> Response:
    return json_response(copilotkit.StopResult(stopped=False, message=why))
