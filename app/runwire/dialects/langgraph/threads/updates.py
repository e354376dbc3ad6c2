"""The route that updates a thread's state, and the updates with which a thread may be made."""

from contextlib import suppress
from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import Field
from typing_extensions import TypedDict

from runwire.api.common import PathId, json_response, service_of
from runwire.api.openapi import gives, takes
from runwire.dialects.langgraph.errors import Body
from runwire.dialects.langgraph.threads.states import CheckpointPlace
from runwire.errors import Refusal
from runwire.runs.assistants.finding import resolve
from runwire.runs.control.updates import Update, made_by, start_update
from runwire.runs.reading import queries
from runwire.runs.reading.results import wait_for_end
from runwire.runs.reading.states import find_standing
from runwire.runs.services.node import Node
from runwire_protocol.directions import NodeUpdate
from runwire_protocol.frames import Id

router = APIRouter()


class NodeValues(Body):
    values: Any = None
    as_node: str | None = None

    def as_update(self) -> NodeUpdate:
        return NodeUpdate(values=self.values, as_node=self.as_node)


class Superstep(Body):
    updates: list[NodeValues] = Field(min_length=1, max_length=100)


class StateUpdateBody(NodeValues):
    checkpoint: CheckpointPlace = CheckpointPlace()
    checkpoint_id: Id | None = None


class UpdatedPlace(TypedDict):
    thread_id: str
    checkpoint_ns: str
    checkpoint_id: str


class StateUpdated(TypedDict):
    checkpoint: UpdatedPlace
    configurable: UpdatedPlace
    checkpoint_id: str


@router.post(
    "/threads/{thread_id}/state",
    openapi_extra=takes("StateUpdateBody", StateUpdateBody),
    responses=gives(StateUpdated),
)
async def update_state(request: Request, thread_id: PathId) -> Response:
    """Write to the state through its reducers, as if a node had, and give the new checkpoint."""
    service, body = await service_of(request), await StateUpdateBody.read(request)
    service.check_serving()
    namespace = body.checkpoint.checkpoint_ns
    named = body.checkpoint.checkpoint_id or body.checkpoint_id
    made = await _make(service.node, thread_id, Update([[body.as_update()]], named, namespace))
    place = UpdatedPlace(thread_id=thread_id, checkpoint_ns=namespace, checkpoint_id=made)
    return json_response(StateUpdated(checkpoint=place, configurable=place, checkpoint_id=made))


async def fill_new_thread(node: Node, thread_id: str, supersteps: list[Superstep]) -> None:
    """If they are refused, the thread goes too."""
    updates = [[one.as_update() for one in step.updates] for step in supersteps]
    try:
        await _make(node, thread_id, Update(updates))
    except Refusal:
        with suppress(Refusal):
            await queries.delete_thread(node, thread_id)
        raise


async def _make(node: Node, thread_id: str, update: Update) -> str:
    thread = await find_standing(node, thread_id)
    agent, named = thread.agent, thread.metadata.get("graph_id")
    if not agent and not isinstance(named, str):
        message = (
            "The thread has no assigned graph ID. Make a run on it first, or set `graph_id` in its "
            "metadata."
        )
        raise Refusal(400, "no_agent", message)
    agent = agent or (await resolve(node, str(named))).agent
    ticket = await start_update(node, thread_id, agent, update)
    await wait_for_end(node, ticket)
    return await made_by(node, ticket)
