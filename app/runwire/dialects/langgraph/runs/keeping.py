"""The routes for runs that have been started: `list`, `get`, `join`, `cancel` and `delete`."""

from typing import Annotated, Any, Literal, TypeAlias

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from runwire.api.common import PathId, TheNode, TheService, json_response
from runwire.api.openapi import NO_CONTENT, gives, takes
from runwire.dialects.langgraph.errors import Body
from runwire.dialects.langgraph.runs.answers import Followed, LateJson, ending, outcome
from runwire.dialects.langgraph.runs.shapes import (
    STATUSES,
    LangGraphOutcome,
    LangGraphRun,
    LangGraphRuns,
    Status,
    run_of,
)
from runwire.errors import Refusal
from runwire.runs.control import cancels
from runwire.runs.reading import noted_runs, tickets
from runwire_protocol.frames import Id
from runwire_protocol.values import encode

router = APIRouter()

Action: TypeAlias = Literal["interrupt", "rollback"]
_RUN = "/threads/{thread_id}/runs/{run_id}"
_OUTCOME = gives(LangGraphOutcome)


class RunsToCancel(Body):
    thread_id: Id | None = None
    run_ids: list[Id] = Field(default_factory=list, max_length=1000)
    status: Literal["pending", "running", "all"] | None = None


@router.get("/threads/{thread_id}/runs", responses=gives(LangGraphRuns))
async def list_runs(
    node: TheNode,
    thread_id: PathId,
    limit: Annotated[int, Query(ge=1, le=1000)] = 10,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
    status: Status | None = None,
    select: Annotated[list[str] | None, Query()] = None,
) -> Response:
    """A thread's runs, the newest first."""
    fields = _fields_in(select or ())
    statuses = [ours for ours, theirs in STATUSES.items() if status in (None, theirs)]
    runs: list[Any] = [
        *map(run_of, await noted_runs.page(node, thread_id, statuses, limit, offset))
    ]
    if fields:
        runs = [{name: run[name] for name in fields} for run in runs]
    return Response(encode(runs), media_type="application/json")


def _fields_in(select: Any) -> list[str]:
    """A client may give the list as JSON, or with commas."""
    fields = [name.strip('[]" ') for given in select for name in given.split(",")]
    for name in filter(None, fields):
        if name not in LangGraphRun.__annotations__:
            raise Refusal(422, "invalid_request", f"A run has no field {name[:80]!r} to select.")
    return [*filter(None, fields)]


@router.get(_RUN, responses=gives(LangGraphRun))
async def get_run(node: TheNode, thread_id: PathId, run_id: PathId) -> Response:
    """A run, in whichever dialect it was started."""
    return json_response(run_of(await noted_runs.find(node, thread_id, run_id)))


@router.get(f"{_RUN}/join", responses=_OUTCOME)
async def join_run(
    service: TheService, thread_id: PathId, run_id: PathId, cancel_on_disconnect: bool = False
) -> Response:
    """Wait for a run, and give the state that it leaves."""
    ticket = await tickets.ticket_for(service.node, thread_id, run_id, None)
    await noted_runs.find(service.node, thread_id, run_id)
    answer = LateJson(service, ticket, outcome)
    return Followed(answer, service.node, ticket, cancels=True) if cancel_on_disconnect else answer


@router.post(f"{_RUN}/cancel", responses=_OUTCOME | gives(LangGraphOutcome, 202))
async def cancel_run(
    service: TheService,
    thread_id: PathId,
    run_id: PathId,
    wait: bool = False,
    action: Action = "interrupt",
) -> Response:
    """Stop a run. With `wait`, the answer ends once it has stopped."""
    ticket = await tickets.ticket_for(service.node, thread_id, run_id, None)
    await cancels.cancel(service.node, thread_id, [run_id], action == "rollback")
    if wait:
        return LateJson(service, ticket, ending)
    return Response(b"null", 202, media_type="application/json")


@router.post(
    "/runs/cancel", openapi_extra=takes("LangGraphRunsToCancel", RunsToCancel), responses=NO_CONTENT
)
async def cancel_runs(request: Request, node: TheNode, action: Action = "interrupt") -> Response:
    """Stop some of a thread's runs, or all the caller's that have a `status`."""
    asked = await RunsToCancel.read(request)
    rolls_back = action == "rollback"
    if asked.thread_id and asked.run_ids and not asked.status:
        await cancels.cancel(node, asked.thread_id, asked.run_ids, rolls_back)
    elif asked.status and not asked.thread_id and not asked.run_ids:
        wanted = ("pending", "running") if asked.status == "all" else (asked.status,)
        statuses = [ours for ours, theirs in STATUSES.items() if theirs in wanted]
        await cancels.cancel_all(node, statuses, rolls_back)
    else:
        raise Refusal(422, "invalid_request", "Give a `status`, or a `thread_id` and `run_ids`.")
    return Response(status_code=204)


@router.delete(_RUN, responses=NO_CONTENT)
async def delete_run(node: TheNode, thread_id: PathId, run_id: PathId) -> Response:
    """Take a run off the thread's list, and stop it."""
    await cancels.delete(node, thread_id, run_id)
    return Response(status_code=204)
