"""The routes that read a thread's state and its history."""

from collections.abc import Sequence
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field, model_validator

from runwire.api.common import PathId, TheNode, json_response
from runwire.api.openapi import gives, takes
from runwire.dialects.langgraph.errors import Body
from runwire.dialects.langgraph.threads.shapes import LangGraphState, LangGraphStates, metadata_of
from runwire.errors import Refusal
from runwire.runs.reading.states import State, States
from runwire.runs.reading.thread_search import has
from runwire.runs.services.node import Node
from runwire_protocol.frames import Id
from runwire_protocol.values import Json, encode

router = APIRouter()

_Select = Annotated[list[str] | None, Query()]
_STATE = gives(LangGraphState)
_NO_STATE: State = {
    "values": {},
    "next": [],
    "tasks": [],
    "metadata": None,
    "created_at": None,
    "checkpoint": None,
    "parent_checkpoint": None,
    "interrupts": [],
    "checkpoint_id": None,
    "parent_checkpoint_id": None,
}


class CheckpointPlace(Body):
    """Clients name one by its id, by what a state says of it, or by a whole config."""

    thread_id: str | None = None
    checkpoint_ns: str = Field(default="", max_length=2000, pattern=r"^[^\x00]*$")
    checkpoint_id: Id | None = None
    checkpoint_map: Json | None = None

    @model_validator(mode="before")
    @classmethod
    def _in_any_form(cls, given: Any) -> Any:
        if isinstance(given, dict) and isinstance(inner := given.get("configurable"), dict):
            return {key: inner[key] for key in cls.model_fields if inner.get(key) is not None}
        return {"checkpoint_id": given} if isinstance(given, str) else given


class StateAt(Body):
    checkpoint: CheckpointPlace = CheckpointPlace()
    subgraphs: bool = False
    select: list[str] = Field(default_factory=list)


class HistorySearch(Body):
    limit: int = Field(default=1, ge=1, le=1000)
    before: CheckpointPlace = CheckpointPlace()
    metadata: Json = Field(default_factory=dict)
    checkpoint: CheckpointPlace = CheckpointPlace()
    select: list[str] = Field(default_factory=list)


@router.get("/threads/{thread_id}/state", responses=_STATE)
async def get_state(
    node: TheNode, thread_id: PathId, subgraphs: bool = False, select: _Select = None
) -> Response:
    """The newest state of the thread's current branch."""
    return await _state(node, thread_id, CheckpointPlace(), subgraphs, select or ())


@router.get("/threads/{thread_id}/state/{checkpoint_id}", responses=_STATE)
async def get_state_by_id(
    node: TheNode,
    thread_id: PathId,
    checkpoint_id: PathId,
    subgraphs: bool = False,
    select: _Select = None,
) -> Response:
    """The state at one of the root graph's checkpoints."""
    place = CheckpointPlace(checkpoint_id=checkpoint_id)
    return await _state(node, thread_id, place, subgraphs, select or ())


@router.post(
    "/threads/{thread_id}/state/checkpoint",
    openapi_extra=takes("StateAt", StateAt),
    responses=_STATE,
)
async def get_state_at(request: Request, node: TheNode, thread_id: PathId) -> Response:
    """The state at a checkpoint of the root graph or of a subgraph."""
    body = await StateAt.read(request)
    return await _state(node, thread_id, body.checkpoint, body.subgraphs, body.select)


@router.post(
    "/threads/{thread_id}/history",
    openapi_extra=takes("HistorySearch", HistorySearch),
    responses=gives(LangGraphStates),
)
async def get_history(request: Request, node: TheNode, thread_id: PathId) -> Response:
    """The states of all branches, the newest first."""
    body = await HistorySearch.read(request)
    _check_select(body.select)
    found: list[State] = []
    if states := await States.open(node, thread_id):

        async def is_wanted(own: Json) -> bool:
            return not body.metadata or has(await _metadata(states, own), body.metadata)

        place, before = body.checkpoint, body.before.checkpoint_id
        found = await states.history(
            place.checkpoint_ns,
            only_id=place.checkpoint_id,
            before=before,
            limit=body.limit,
            is_wanted=is_wanted,
        )
        found = [await _with_metadata(states, state) for state in found]
    listed = [_selected(state, body.select) for state in found]
    return Response(encode(listed), media_type="application/json")


async def _state(
    node: Node, thread_id: str, place: CheckpointPlace, subgraphs: bool, select: Sequence[str]
) -> Response:
    _check_select(select)
    state = _NO_STATE.copy()
    states = await States.open(node, thread_id)
    if states and (found := await states.get(place.checkpoint_ns, place.checkpoint_id, subgraphs)):
        state = await _with_metadata(states, found)
    elif place.checkpoint_id:
        state["checkpoint"] = {"checkpoint_id": place.checkpoint_id, "thread_id": thread_id}
        state["checkpoint_id"] = place.checkpoint_id
    return json_response(_selected(state, select))


async def _metadata(states: States, own: Json) -> Json:
    """A checkpoint has that of its thread and of its run too."""
    thread, of_run = states.thread, await states.run_metadata(own.get("run_id"))
    return metadata_of(thread) | of_run | {"thread_id": thread.id} | own


async def _with_metadata(states: States, state: State) -> State:
    if state["metadata"] is not None:
        state["metadata"] = await _metadata(states, state["metadata"])
    for task in state["tasks"]:
        if task["state"]:
            await _with_metadata(states, task["state"])
    return state


def _check_select(select: Sequence[str]) -> None:
    for name in select:
        if name not in _NO_STATE and not name.startswith("values."):
            raise Refusal(422, "invalid_request", f"A state has no field {name[:100]!r} to select.")


def _selected(state: State, select: Sequence[str]) -> Json:
    shown: Json = {key: value for key, value in state.items() if not select or key in select}
    keys = [name.removeprefix("values.") for name in select if name.startswith("values.")]
    if keys and "values" not in shown:
        values = state["values"] if isinstance(state["values"], dict) else {}
        shown["values"] = {key: values[key] for key in keys if key in values}
    return shown
