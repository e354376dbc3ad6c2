"""The routes that create, read, update and delete a thread."""

from datetime import timedelta
from typing import Annotated, Literal
from uuid import uuid4

from fastapi import APIRouter, Header, Query, Request, Response
from pydantic import Field
from typing_extensions import TypedDict

from runwire.api.common import PathId, TheNode, json_response
from runwire.api.openapi import NO_CONTENT, gives, takes
from runwire.dialects.langgraph.errors import Body, not_served
from runwire.dialects.langgraph.threads.shapes import LangGraphThread, thread_of, timestamp
from runwire.dialects.langgraph.threads.updates import Superstep, fill_new_thread
from runwire.errors import Refusal
from runwire.runs.control.creation import amend_thread, create_thread
from runwire.runs.reading import queries
from runwire.runs.reading.states import find_standing
from runwire.runs.reading.thread_search import Standing, contents_of
from runwire.runs.services.node import Node
from runwire_protocol.frames import Id
from runwire_protocol.values import Json

router = APIRouter()


class ThreadTtl(Body):
    ttl: float = Field(ge=0.001, le=10**8)
    """In minutes."""
    strategy: Literal["delete", "keep_latest"] = "delete"


class ThreadUpdate(Body):
    metadata: Json = Field(default_factory=dict)
    ttl: ThreadTtl | None = None

    def time_to_live(self) -> timedelta | None:
        if self.ttl and self.ttl.strategy != "delete":
            raise not_served("`ttl.strategy` `keep_latest` for one thread", _KEEP_LATEST)
        return timedelta(minutes=self.ttl.ttl) if self.ttl else None


class ThreadCreate(ThreadUpdate):
    thread_id: Id | None = None
    if_exists: Literal["raise", "do_nothing"] = "raise"
    supersteps: list[Superstep] = Field(default_factory=list, max_length=1000)


class ThreadPrune(Body):
    thread_ids: list[Id] = Field(max_length=1000)
    strategy: Literal["delete", "keep_latest"] = "delete"


class ThreadsPruned(TypedDict):
    pruned_count: int


_KEEP_LATEST = "Set `checkpointer.ttl` or RUNWIRE_RETENTION_DAYS for all threads."


@router.post(
    "/threads", openapi_extra=takes("ThreadCreate", ThreadCreate), responses=gives(LangGraphThread)
)
async def create(request: Request, node: TheNode) -> Response:
    """Make a thread. It has no agent until its first run."""
    body = await ThreadCreate.read(request)
    thread_id, may_exist = body.thread_id or str(uuid4()), body.if_exists == "do_nothing"
    is_new = await create_thread(node, thread_id, body.metadata, may_exist, body.time_to_live())
    if is_new and body.supersteps:
        await fill_new_thread(node, thread_id, body.supersteps)
    return json_response(await _shown(node, await find_standing(node, thread_id)))


@router.post(
    "/threads/prune",
    openapi_extra=takes("ThreadPrune", ThreadPrune),
    responses=gives(ThreadsPruned),
)
async def prune(request: Request, node: TheNode) -> Response:
    """Delete those of these threads that exist, and that the caller may."""
    body, count = await ThreadPrune.read(request), 0
    if body.strategy != "delete":
        raise not_served("`strategy` `keep_latest`", _KEEP_LATEST)
    for thread_id in body.thread_ids:
        try:
            await queries.delete_thread(node, thread_id)
            count += 1
        except Refusal as refusal:
            if refusal.status != 404:
                raise
    return json_response(ThreadsPruned(pruned_count=count))


@router.get("/threads/{thread_id}", responses=gives(LangGraphThread))
async def get(
    node: TheNode, thread_id: PathId, include: Annotated[list[str] | None, Query()] = None
) -> Response:
    """A thread with its status, its values and its open interrupts."""
    included = {name for names in include or () for name in names.split(",")}
    if included - {"ttl"}:
        raise not_served("an `include` other than `ttl`")
    thread = await find_standing(node, thread_id)
    shown = await _shown(node, thread)
    if included and thread.ttl:
        shown["ttl"] = {
            "strategy": "delete",
            "ttl_minutes": thread.ttl / timedelta(minutes=1),
            "expires_at": timestamp(thread.updated_at + thread.ttl),
        }
    return json_response(shown)


@router.patch(
    "/threads/{thread_id}",
    openapi_extra=takes("ThreadUpdate", ThreadUpdate),
    responses=gives(LangGraphThread) | NO_CONTENT,
)
async def update(
    request: Request, node: TheNode, thread_id: PathId, prefer: Annotated[str, Header()] = ""
) -> Response:
    """Replace keys of a thread's metadata, or set its time to live."""
    body = await ThreadUpdate.read(request)
    await amend_thread(node, thread_id, body.metadata, body.time_to_live())
    if "return=minimal" in prefer:
        return Response(status_code=204)
    return json_response(await _shown(node, await find_standing(node, thread_id)))


@router.delete("/threads/{thread_id}", status_code=204, responses=NO_CONTENT)
async def delete(node: TheNode, thread_id: PathId) -> Response:
    """Delete a thread with its events and checkpoints. Its run, if any, is ended."""
    await queries.delete_thread(node, thread_id)
    return Response(status_code=204)


async def _shown(node: Node, thread: Standing) -> LangGraphThread:
    return thread_of(await contents_of(node, thread))
