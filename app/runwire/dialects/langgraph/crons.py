"""`client.crons`, over the caller's schedules. A cron's body is a run's, with its timing."""

from collections.abc import Callable, Collection
from dataclasses import replace
from datetime import UTC, datetime
from typing import Annotated, Any, Literal
from uuid import uuid4

from fastapi import APIRouter, Request, Response
from pydantic import AfterValidator, Field, TypeAdapter
from typing_extensions import TypedDict

from runwire.api.common import PathId, TheNode, json_response
from runwire.api.openapi import NO_CONTENT, gives, gives_any, takes
from runwire.dialects.langgraph.errors import Body
from runwire.dialects.langgraph.listing import COUNT, Sorted, answer_with, page_of, time_of
from runwire.dialects.langgraph.runs.body import RunBody, RunConfig
from runwire.errors import Refusal, no_such
from runwire.runs.assistants import finding
from runwire.runs.assistants.assistant import id_of_agent
from runwire.runs.control.invocations import Invocation, Strategy
from runwire.runs.schedules import creation, crons, keeping
from runwire.runs.schedules.calls import Call
from runwire.runs.schedules.crons import Listed, Schedule
from runwire.runs.services.node import Node
from runwire_protocol.frames import Id
from runwire_protocol.values import Json

router = APIRouter()

_TIMING = {"schedule", "timezone", "end_time", "enabled"}
_LAST = datetime.max.replace(tzinfo=UTC)
_SORT_KEYS: dict[str, Callable[[Schedule], Any]] = {
    "cron_id": lambda row: row.id,
    "assistant_id": crons.assistant_of,
    "thread_id": lambda row: (row.thread_id is None, row.thread_id or ""),
    "created_at": lambda row: row.created_at,
    "updated_at": lambda row: row.updated_at or row.created_at,
    "next_run_date": lambda row: row.next_tick or _LAST,
    "end_time": lambda row: row.end_time or _LAST,
}


def _with_zone(moment: datetime) -> datetime:
    if not 1970 <= moment.year < 9999:
        raise ValueError("its year is from 1970 to 9998")
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


class CronChanges(Body):
    schedule: str | None = Field(default=None, max_length=1000)
    timezone: str | None = Field(default=None, max_length=100)
    end_time: Annotated[datetime, AfterValidator(_with_zone)] | None = None
    enabled: bool = True
    on_run_completed: Literal["delete", "keep"] = "delete"
    input: Any = None
    metadata: Json = Field(default_factory=dict)
    config: RunConfig = RunConfig()
    context: Json = Field(default_factory=dict)
    interrupt_before: Literal["*"] | list[str] | None = None
    interrupt_after: Literal["*"] | list[str] | None = None
    webhook: str | None = None
    stream_mode: str | list[str] = "values"
    stream_subgraphs: bool = False
    stream_resumable: bool = False
    durability: Literal["sync", "async", "exit"] = "async"

    @property
    def options(self) -> Json:
        """What was given, apart from the input and the context."""
        apart: Any = {"input": True, "context": True, "config": {"configurable"}}
        given = self.model_dump(mode="json", exclude_unset=True, exclude=apart)
        if self.end_time:
            given["end_time"] = self.end_time.isoformat()
        return {
            key: value for key, value in given.items() if value is not None or key == "end_time"
        }

    def as_changes(self) -> crons.Changes:
        options = self.options
        row: Json = {"cron": self.schedule, "timezone": self.timezone, "paused": not self.enabled}
        names = {"schedule": "cron", "timezone": "timezone", "enabled": "paused"}
        row = {column: row[column] for name, column in names.items() if name in options}
        if "end_time" in options:
            row["end_time"] = self.end_time
        job: Json = {} if self.input is None else {"input": self.input}
        if "context" in self.model_fields_set:
            job["context"] = self.context
        if "config" in options:
            job["configurable"] = self.config.configurable
        needs_call = bool(options.keys() - _TIMING - {"metadata"})
        return crons.Changes(
            row=row, job=job, options=options, needs_call=needs_call, metadata=self.metadata
        )


class NewCron(CronChanges):
    assistant_id: str
    schedule: str = Field(max_length=1000)
    multitask_strategy: Strategy = "enqueue"
    checkpoint_during: bool = True


class CronFilter(Body):
    assistant_id: str | None = None
    thread_id: Id | None = None
    enabled: bool | None = None
    metadata: Json = Field(default_factory=dict)

    def wanted(self, node: Node) -> crons.Wanted:
        given = self.assistant_id
        if given is not None:
            agent = finding.agent_named(node, given)
            given = id_of_agent(agent) if agent else finding.saved_id(given)
        return crons.Wanted(
            assistant_id=given,
            thread_id=self.thread_id,
            enabled=self.enabled,
            metadata=self.metadata,
        )


class ShownCron(TypedDict, total=False):
    """A search's `select` leaves fields out."""

    cron_id: str
    assistant_id: str
    thread_id: str | None
    user_id: str
    schedule: str | None
    timezone: str | None
    end_time: str | None
    payload: Json
    next_run_date: str | None
    metadata: Json
    on_run_completed: str | None
    enabled: bool
    created_at: str
    updated_at: str


def _among(names: Collection[str]) -> AfterValidator:
    def check(name: str) -> str:
        if name not in names:
            raise ValueError(f"it is one of {', '.join(names)}")
        return name

    return AfterValidator(check)


class CronSearch(CronFilter, Sorted):
    sort_by: Annotated[str, _among(_SORT_KEYS)] = "created_at"
    select: list[Annotated[str, _among(ShownCron.__annotations__)]] = Field(default_factory=list)


async def read_call(node: Node, call: Call) -> tuple[str, Invocation]:
    """Give the request that a cron's tick makes."""
    job, of_cron = call.job, {"cron_id": call.schedule_id}
    given = {key: value for key, value in (job.options or {}).items() if key not in _TIMING}
    given["on_completion"] = given.pop("on_run_completed", None)
    given |= {
        "assistant_id": call.assistant_id,
        "input": {} if job.input is None else job.input,
        "context": job.context,
        "config": given.get("config", {}) | {"configurable": job.configurable},
        "metadata": call.metadata | of_cron,
    }
    assistant = await finding.resolve(node, call.assistant_id)
    request = await RunBody.parse(given).as_request(node, assistant, call.thread_id)
    config = request.config | {"configurable": of_cron}
    request = replace(request, config=config, thread_metadata=call.metadata, is_tick=True)
    return assistant.agent, request


def _shown(listed: Listed) -> ShownCron:
    row, options, its_id = listed.row, listed.options, crons.assistant_of(listed.row)
    payload = {**(options or {}), "assistant_id": its_id, "schedule": row.cron}
    if listed.input is not None:
        payload["input"] = listed.input
    if "enabled" in payload:
        payload["enabled"] = not row.paused
    if options is not None:
        payload["config"] = options.get("config", {}) | {"configurable": {"cron_id": row.id}}
    afterwards = "keep" if options is None else options.get("on_run_completed", "delete")
    return {
        "cron_id": row.id,
        "assistant_id": its_id,
        "thread_id": row.thread_id,
        "user_id": row.owner or "",
        "schedule": row.cron,
        "timezone": row.timezone if options is None else options.get("timezone"),
        "end_time": time_of(row.end_time) if row.end_time else None,
        "payload": payload,
        "next_run_date": time_of(row.next_tick) if row.next_tick else None,
        "metadata": listed.metadata,
        "on_run_completed": None if row.thread_id else afterwards,
        "enabled": not row.paused,
        "created_at": time_of(row.created_at),
        "updated_at": time_of(row.updated_at or row.created_at),
    }


async def _answer(node: Node, row: Schedule) -> Response:
    [listed] = await crons.with_jobs(node, [row])
    return json_response(_shown(listed))


async def _create(node: Node, body: NewCron, thread_id: str | None) -> Response:
    if not finding.agent_named(node, body.assistant_id) and not finding.as_uuid(body.assistant_id):
        raise no_such("assistant")
    assistant = await finding.resolve(node, body.assistant_id)
    asked = creation.ScheduleRequest(
        id=str(uuid4()),
        agent=assistant.agent,
        input=body.input,
        thread_id=thread_id,
        context=body.context,
        metadata=body.metadata,
        cron=body.schedule,
        timezone=body.timezone,
    )
    call = creation.CallRequest(
        read=read_call,
        assistant_id=assistant.id if assistant.is_saved else None,
        options=body.options,
        configurable=body.config.configurable,
        end_time=body.end_time,
        paused=not body.enabled,
    )
    return await _answer(node, await creation.create(node, asked, call))


_NEW, _ONE = takes("NewCron", NewCron), gives(ShownCron)


@router.post("/runs/crons", openapi_extra=_NEW, responses=_ONE)
async def create_cron(request: Request, node: TheNode) -> Response:
    """Run an assistant at each tick of `schedule`, each time on a new thread."""
    return await _create(node, await NewCron.read(request), None)


@router.post("/threads/{thread_id}/runs/crons", openapi_extra=_NEW, responses=_ONE)
async def create_cron_for_thread(request: Request, node: TheNode, thread_id: PathId) -> Response:
    """Run an assistant on this thread at each tick of `schedule`."""
    return await _create(node, await NewCron.read(request), thread_id)


@router.post(
    "/runs/crons/search",
    openapi_extra=takes("CronSearch", CronSearch),
    responses=gives_any("ShownCrons", TypeAdapter(list[ShownCron])),
)
async def search_crons(request: Request, node: TheNode) -> Response:
    """The caller's schedules that have a cron expression."""
    body = await CronSearch.read(request)
    rows = await crons.search(node, body.wanted(node), body.limit, body.offset)
    rows.sort(key=_SORT_KEYS[body.sort_by], reverse=body.sort_order == "desc")
    page = await crons.with_jobs(node, rows[body.offset : body.offset + body.limit])
    return page_of([_shown(one) for one in page], body.select, body.offset, len(rows))


@router.post("/runs/crons/count", openapi_extra=takes("CronFilter", CronFilter), responses=COUNT)
async def count_crons(request: Request, node: TheNode) -> Response:
    """How many a search would find."""
    body = await CronFilter.read(request)
    return answer_with(len(await crons.search(node, body.wanted(node), limit=0, offset=0)))


@router.get("/runs/crons/{schedule_id}", responses=_ONE)
async def get_cron(node: TheNode, schedule_id: PathId) -> Response:
    """A cron. Its context is never given back."""
    return await _answer(node, await crons.read(node, schedule_id))


@router.patch(
    "/runs/crons/{schedule_id}", openapi_extra=takes("CronChanges", CronChanges), responses=_ONE
)
async def update_cron(request: Request, node: TheNode, schedule_id: PathId) -> Response:
    """Change a cron's timing or its run."""
    changes = (await CronChanges.read(request)).as_changes()
    if not changes.options and not changes.job:
        raise Refusal(400, "invalid_request", "Give at least one field to change.")
    return await _answer(node, await crons.update(node, schedule_id, changes, read_call))


@router.delete("/runs/crons/{schedule_id}", status_code=204, responses=NO_CONTENT)
async def delete_cron(node: TheNode, schedule_id: PathId) -> Response:
    """Delete a cron. The threads and runs that it has made stay."""
    await keeping.delete(node, keeping.Name(node.user_id, schedule_id))
    return Response(status_code=204)
