"""Finding and changing the schedules that have a cron expression, as LangGraph's SDK does."""

import copy
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, NamedTuple

from runwire.errors import Refusal, no_such
from runwire.runs.assistants.assistant import id_of_agent
from runwire.runs.control import contexts, jobs
from runwire.runs.schedules import keeping
from runwire.runs.schedules.calls import Call, ReadCall, check_call
from runwire.runs.schedules.permits import reaches
from runwire.runs.schedules.stored_job import StoredJob, input_in, options_in
from runwire.runs.schedules.timing import cron_of
from runwire.runs.services.deeds import Deed, authorize_deed
from runwire.runs.services.filters import contains
from runwire.runs.services.node import Node
from runwire.runs.services.permits import as_id
from runwire.store import metadata, records, schedules
from runwire.store.database import Transaction
from runwire.store.schedules import Name
from runwire.store.schedules import Schedule as Schedule
from runwire_protocol.values import Json, encode

_ALL = 2**31 - 1


class Listed(NamedTuple):
    """What may be shown of a schedule. That is never its context."""

    row: Schedule
    input: Any
    options: Json | None

    @property
    def metadata(self) -> Json:
        return metadata.load(self.row.stored_metadata)


def assistant_of(row: Schedule) -> str:
    return row.assistant_id or id_of_agent(row.agent)


async def with_jobs(node: Node, rows: list[Schedule]) -> list[Listed]:
    found = await schedules.jobs_of(node.db, [row.key for row in rows])
    return [Listed(r, input_in(found.get(r.key)), options_in(found.get(r.key))) for r in rows]


async def read(node: Node, cron_id: str) -> Schedule:
    return _with_cron(await keeping.own(node, cron_id))


def _with_cron(row: Schedule) -> Schedule:
    if row.cron is None:
        raise no_such("schedule")
    return row


@dataclass(frozen=True, kw_only=True)
class Wanted:
    assistant_id: str | None = None
    thread_id: str | None = None
    enabled: bool | None = None
    metadata: Json = field(default_factory=dict)

    def holds_for(self, row: Schedule) -> bool:
        """A thread's crons go with it."""
        if row.cron is None or records.load(row.error).get("error") == schedules.THREAD_DELETED:
            return False
        if self.assistant_id not in (None, assistant_of(row)) or self.enabled is row.paused:
            return False
        return contains(metadata.load(row.stored_metadata), self.metadata)


async def search(node: Node, wanted: Wanted, limit: int, offset: int) -> list[Schedule]:
    """Give all the caller's that match, the newest first. A handler is told of the page."""
    deed = Deed("search", metadata=wanted.metadata, resource="crons")
    ids = {"assistant_id": wanted.assistant_id, "thread_id": wanted.thread_id}
    told = {name: given and as_id(given) for name, given in ids.items()}
    permit = deed.narrowed(await deed.ask(node, **told, limit=limit, offset=offset))
    rows = await schedules.page(node.db, node.user_id or "", None, wanted.thread_id, None, _ALL)
    return [row for row in rows if wanted.holds_for(row) and reaches(permit, row)]


@dataclass(frozen=True, kw_only=True)
class Changes:
    row: Json
    """New values for any of `cron`, `timezone`, `end_time` and `paused`."""
    job: Json
    """New values for any of `input`, `context` and `configurable`."""
    options: Json
    """The keys of a call's options that are replaced."""
    needs_call: bool
    """A plain job cannot do what those ask for."""
    metadata: Json


async def update(node: Node, cron_id: str, changes: Changes, read_call: ReadCall) -> Schedule:
    """Once this has committed, no tick goes by what the schedule was."""
    name, deed = Name(node.user_id, cron_id), Deed("update", {}, changes.metadata, "crons")
    payload = copy.deepcopy(changes.options | changes.job)
    told = {"cron_id": as_id(cron_id), "schedule": changes.row.get("cron"), "payload": payload}
    permit = await deed.ask(node, **told)
    node.pace.charge(node.user_id or cron_id, node.settings)

    async def write(db: Transaction) -> Schedule | None:
        row = await keeping.find(db, name, permit, lock=True)
        if row.updated_at != seen.updated_at or row.next_tick is None:
            return None
        changed = replace(row, **changes.row, stored_metadata=encode(merged))
        tick = _next_tick(row, changed, await schedules.now(db))
        return await schedules.change(db, replace(changed, next_tick=tick), job.encode(node.vault))

    while True:  # A check may call a factory or a handler, so it is made with no lock held.
        seen = _with_cron(await keeping.find(node.db, name, permit))
        if (stored := await schedules.job_of(node.db, seen.key)) is None:
            raise Refusal(409, "schedule_ended", "That schedule has ended. Make another.")
        job = _changed_job(StoredJob.decode(stored, node.vault), changes)
        before = metadata.load(seen.stored_metadata)
        deed.check_keeps({key: before.get(key) for key in job.stamped})
        job = replace(job, stamped=sorted(deed.stamped.union(job.stamped)))
        merged = before | deed.metadata
        node.settings.check("max_metadata_bytes", len(encode(merged)))
        if not permit.covers(seen.owner, merged):
            message = "With that metadata, the schedule would not pass the project's `auth`."
            raise Refusal(403, "forbidden", message)
        if changes.job or changes.needs_call:  # So that one whose job is refused can be paused.
            job = replace(job, caller=node.user)
            await _check(node, seen, job, merged, read_call)
        if written := await node.db.transact(write):
            node.wakeups.wake("schedules")
            return written


def _changed_job(job: StoredJob, changes: Changes) -> StoredJob:
    options = job.options
    if options is None and changes.needs_call:
        options = {"on_run_completed": "keep"}
    return replace(job, **changes.job, options=options and options | changes.options)


def _next_tick(before: Schedule, after: Schedule, now: datetime) -> datetime:
    cron = cron_of(after.cron, after.timezone)
    assert cron is not None
    assert before.next_tick is not None
    if (after.cron, after.timezone) != (before.cron, before.timezone):
        return cron.first_tick(now)
    is_resumed = before.paused and not after.paused
    return cron.resumed(before.next_tick, now) if is_resumed else before.next_tick


async def _check(
    node: Node, row: Schedule, job: StoredJob, its_metadata: Json, read_call: ReadCall
) -> None:
    node.settings.check("max_schedule_bytes", len(encode(job.input)))
    context = job.context
    if job.options is None:
        plain = jobs.Job(input=job.input, thread_id=row.thread_id, context=context)
        await jobs.check_job(node, row.agent, plain)
    else:
        call = Call(row.id, row.assistant_id or row.agent, row.thread_id, its_metadata, job)
        context = await check_call(node, read_call, call)
    run = Deed("create_run", input=job.input, context=context)
    await authorize_deed(node, row.thread_id or str(row.key), row.agent, run)
    contexts.check_fits(node, row.agent, contexts.ClientContext(context).under(run.imposed))
