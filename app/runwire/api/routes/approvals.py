"""The approval inbox and the audit trail."""

from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Response

from runwire.api.common import (
    PathId,
    QueryId,
    TheNode,
    TheOperatorsNode,
    ThePage,
    TheService,
    json_response,
)
from runwire.api.sse import SSE_DOCS, EventStream
from runwire.runs.reading import queries
from runwire_protocol.frames import Id

router = APIRouter(tags=["approvals"])

Status = Literal["open", "decided"]


async def _filters(
    agent: QueryId = None,
    thread_id: Annotated[Id | None, Query(alias="threadId")] = None,
    tool: QueryId = None,
) -> dict[str, str | None]:
    return {"agent": agent, "thread_id": thread_id, "tool": tool}


Filters = Annotated[dict[str, str | None], Depends(_filters)]


@router.get("/approvals")
async def list_approvals(
    node: TheNode, filters: Filters, page: ThePage, status: Status = "open"
) -> Response:
    """Open interrupts across threads, or with `status=decided` the audit trail. Newest first."""
    return json_response(await queries.approval_list(node, status == "decided", filters, page))


@router.delete("/threads/{thread_id}/approvals")
async def remove_approvals(node: TheOperatorsNode, thread_id: PathId) -> Response:
    """For operators: remove the decisions that have outlived a deleted thread."""
    return json_response(await queries.remove_approvals(node, thread_id))


@router.get("/approvals/events", responses=SSE_DOCS)
async def approval_events(
    service: TheService, filters: Filters, page: ThePage, status: Status = "open"
) -> Response:
    """The first page of `/approvals`, sent again whenever it changes."""
    first = queries.Page(page.limit)
    feed = queries.approval_feed(service.node, status == "decided", filters, first)
    return EventStream(service, feed)
