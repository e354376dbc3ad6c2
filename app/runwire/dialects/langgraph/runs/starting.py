"""The routes that start a run: `create`, `create_batch`, `stream` and `wait`."""

from dataclasses import dataclass, replace
from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic.alias_generators import to_snake

from runwire.api.common import PathId, Service, json_body, json_response, service_of
from runwire.api.openapi import STREAM, gives, takes
from runwire.api.sse import EventStream
from runwire.dialects.langgraph.runs.answers import Followed, LateJson, outcome, path_of
from runwire.dialects.langgraph.runs.body import RunBody
from runwire.dialects.langgraph.runs.shapes import (
    LangGraphOutcome,
    LangGraphRun,
    LangGraphRuns,
    run_of,
)
from runwire.dialects.langgraph.streaming import feeds
from runwire.errors import Refusal
from runwire.runs.assistants.finding import resolve
from runwire.runs.control import admission, temporary
from runwire.runs.control.invocations import Invocation, find_intent
from runwire.runs.control.requests import Ticket
from runwire.runs.reading import noted_runs, outcomes
from runwire.runs.reading.streams import Stream, find_thread
from runwire.runs.services.node import Node
from runwire_protocol.frames import Id
from runwire_protocol.values import encode

router = APIRouter()

MAX_BATCH = 100
_TAKES = takes("LangGraphRunBody", RunBody)
_OUTCOME = gives(LangGraphOutcome)


class BatchItem(RunBody):
    thread_id: Id | None = None


@dataclass(frozen=True)
class _Checked:
    """A run that has been refused for all that can be known without its thread's lock."""

    body: RunBody
    agent: str
    request: Invocation
    has_own_thread: bool

    @classmethod
    async def of(cls, node: Node, body: RunBody, thread_id: str | None) -> "_Checked":
        assistant = await resolve(node, body.assistant_id)
        request = await body.as_request(node, assistant, thread_id)
        if request.may_echo and thread_id:
            ids = {message["id"] for message in request.messages}
            request = replace(request, history=await outcomes.echoed_messages(node, thread_id, ids))
        return cls(body, assistant.agent, request, thread_id is None)

    async def admit(self, service: Service) -> Ticket:
        service.check_serving()
        alongside = temporary.let_expire if self._is_temporary else None
        return await admission.admit(service.node, self.agent, self.request, find_intent, alongside)

    @property
    def _is_temporary(self) -> bool:
        return self.has_own_thread and self.body.on_completion == "delete"

    def path_of(self, ticket: Ticket) -> str:
        return f"/runs/{ticket.run_id}" if self.has_own_thread else path_of(ticket)

    def followed(self, answer: Response, node: Node, ticket: Ticket) -> Response:
        """A repeat only watches the run of another request, so its leaving cancels nothing."""
        cancels = self.body.on_disconnect == "cancel" and ticket.run_id == ticket.posted_id
        if cancels or self._is_temporary:
            return Followed(answer, node, ticket, cancels=cancels, discards=self._is_temporary)
        return answer


async def _read(request: Request) -> tuple[Service, _Checked]:
    service, body = await service_of(request), await RunBody.read(request)
    return service, await _Checked.of(service.node, body, request.path_params.get("thread_id"))


async def _run_of(node: Node, ticket: Ticket) -> LangGraphRun:
    assert ticket.run_id is not None
    run = run_of(await noted_runs.find(node, ticket.thread_id, ticket.run_id))
    if ticket.run_id == ticket.posted_id:  # As it was made, though a worker may have it already.
        run["status"] = "pending"
    return run


def frames_for(node: Node, request: Invocation, ticket: Ticket) -> Stream:
    return feeds.of_run(node, ticket, request.stream)


@router.post("/runs", openapi_extra=_TAKES, responses=gives(LangGraphRun))
async def create_run(request: Request) -> Response:
    """Start a run on a thread of its own."""
    service, checked = await _read(request)
    ticket = await checked.admit(service)
    run = await _run_of(service.node, ticket)
    response = json_response(run)
    response.headers["Content-Location"] = checked.path_of(ticket)
    return response


@router.post("/runs/stream", openapi_extra=_TAKES, responses=STREAM)
async def stream_run(request: Request) -> Response:
    """Start a run on a thread of its own, and stream it."""
    service, checked = await _read(request)
    service.check_room()
    ticket = await checked.admit(service)
    frames = frames_for(service.node, checked.request, ticket)
    answer = EventStream(service, frames, outlives_token=True)
    answer.headers["Location"] = f"{path_of(ticket)}/stream"
    answer.headers["Content-Location"] = checked.path_of(ticket)
    return checked.followed(answer, service.node, ticket)


@router.post("/runs/wait", openapi_extra=_TAKES, responses=_OUTCOME)
async def wait_for_run(request: Request) -> Response:
    """Start a run on a thread of its own, and give the state that it leaves."""
    service, checked = await _read(request)
    service.check_room()
    ticket = await checked.admit(service)
    answer = LateJson(service, ticket, outcome, outlives_token=True)
    return checked.followed(answer, service.node, ticket)


@router.post("/threads/{thread_id}/runs", openapi_extra=_TAKES, responses=gives(LangGraphRun))
async def create_run_on_thread(request: Request, thread_id: PathId) -> Response:
    """Start a run."""
    return await create_run(request)


@router.post("/threads/{thread_id}/runs/stream", openapi_extra=_TAKES, responses=STREAM)
async def stream_run_on_thread(request: Request, thread_id: PathId) -> Response:
    """Start a run, and stream it."""
    return await stream_run(request)


@router.post("/threads/{thread_id}/runs/wait", openapi_extra=_TAKES, responses=_OUTCOME)
async def wait_for_run_on_thread(request: Request, thread_id: PathId) -> Response:
    """Start a run, and give the state that it leaves."""
    return await wait_for_run(request)


@router.post("/runs/batch", responses=gives(LangGraphRuns))
async def create_runs(request: Request) -> Response:
    """Start a list of runs, each as `POST /runs` does or on its `thread_id`."""
    service, items = await service_of(request), await json_body(request)
    if not isinstance(items, list) or not 0 < len(items) <= MAX_BATCH:
        raise Refusal(422, "invalid_request", f"A batch is a list of 1 to {MAX_BATCH} runs.")
    node, batch = service.node, []
    for body in map(_batch_item, items):
        batch.append(checked := await _Checked.of(node, body, body.thread_id))
        if checked.request.needs_thread:
            await find_thread(node, checked.request.thread_id)
    runs: list[LangGraphRun] = []
    for checked in batch:
        try:
            runs.append(await _run_of(node, await checked.admit(service)))
        except Refusal as refusal:
            raise (_after(runs, refusal) if runs else refusal) from None
    return Response(encode(runs), media_type="application/json")


def _batch_item(given: Any) -> BatchItem:
    """In a batch alone, the JS SDK sends its own names for the fields."""
    if isinstance(given, dict):
        given = {to_snake(key): value for key, value in given.items()}
    return BatchItem.parse(given)


def _after(started: list[LangGraphRun], refusal: Refusal) -> Refusal:
    """The JS SDK sends nothing again after a 409, so the runs that have started do so once."""
    ids = ", ".join(run["run_id"] for run in started)
    message = f"Run {len(started)} of the batch was refused: {refusal.message} These go on: {ids}."
    return Refusal(409, refusal.code, message)
