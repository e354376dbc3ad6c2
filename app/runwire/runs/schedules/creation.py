"""Making a schedule. All that a tick could be refused for is checked here first.

Invariant: an owner's schedules are added one at a time. So a repeat finds the first, even at once
on another node, and no limit is passed.
"""

import copy
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from runwire.engine.messages.convert import new_id
from runwire.errors import Refusal, no_such
from runwire.runs.control import contexts, jobs
from runwire.runs.schedules.calls import Call, ReadCall, check_call
from runwire.runs.schedules.permits import ask_to_create
from runwire.runs.schedules.stored_job import StoredJob
from runwire.runs.schedules.timing import cron_of, later_by
from runwire.runs.services.deeds import Deed, authorize_deed
from runwire.runs.services.lock import Change, change_thread
from runwire.runs.services.node import Node
from runwire.runs.services.permits import as_id
from runwire.store import schedules, threads
from runwire.store.database import Transaction
from runwire.store.schedules import Name, Schedule
from runwire_protocol.values import Json, encode


@dataclass(frozen=True, kw_only=True)
class ScheduleRequest:
    """It has either `cron` or `after_seconds`."""

    id: str | None = None
    """With none it is the `run_id`. A request with an id that its owner has used is a repeat."""
    agent: str
    input: Any = None
    thread_id: str | None = None
    run_id: str | None = None
    context: Json = field(default_factory=dict)
    metadata: Json = field(default_factory=dict)
    """The schedule's own, which the threads that it makes start with too."""
    cron: str | None = None
    timezone: str | None = None
    after_seconds: float | None = None


@dataclass(frozen=True, kw_only=True)
class CallRequest:
    """What goes with the request for a schedule whose ticks make calls. Its thread must exist."""

    read: ReadCall
    assistant_id: str | None
    """A saved assistant's."""
    options: Json
    configurable: Json
    end_time: datetime | None
    paused: bool


async def create(node: Node, request: ScheduleRequest, call: CallRequest | None = None) -> Schedule:
    """Add a schedule of the node's user. For a repeat, give the first as it now stands."""
    creation = _Creation(node, request, call)
    await creation.authorize()
    # A repeat gets its answer even if the job would now be refused.
    if earlier := await schedules.find(node.db, creation.name):
        return creation.as_repeat_of(earlier)
    node.pace.charge(node.user_id or creation.name.id, node.settings)
    thread = await threads.find(node.db, request.thread_id) if request.thread_id else None
    if call and request.thread_id and not thread:
        raise no_such("thread")
    await creation.check_job(thread.id if thread else None)
    run = creation.run
    if thread:
        added = await change_thread(node, thread.id, creation.add_on_thread, deed=run)
    else:
        await authorize_deed(node, request.thread_id or new_id(), request.agent, run)
        added = await node.db.transact(creation.add)
    node.wakeups.wake("schedules")
    return added


class _Creation:
    def __init__(self, node: Node, request: ScheduleRequest, call: CallRequest | None) -> None:
        self._node, self._request, self._call = node, request, call
        run_id = None if request.cron else request.run_id
        self._job = StoredJob(request.input, run_id, request.context, node.user)
        if call:
            self._job = replace(self._job, options=call.options, configurable=call.configurable)
        self._metadata = request.metadata
        self.run = Deed("create_run", input=request.input, context=request.context)
        self._cron = cron_of(request.cron, request.timezone)
        self.name = Name(node.user_id, request.id or request.run_id or new_id())
        timezone = self._cron and self._cron.timezone
        self._fingerprint = node.vault.digest(vars(request) | {"id": None, "timezone": timezone})

    async def authorize(self) -> None:
        request = self._request
        payload = {
            "assistant_id": request.agent,
            "input": request.input,
            "context": request.context,
        }
        if call := self._call:
            config = call.options.get("config", {}) | {"configurable": call.configurable}
            its_id = call.assistant_id or request.agent
            payload = call.options | payload | {"assistant_id": its_id, "config": config}
        asked = await ask_to_create(
            self._node,
            request.metadata,
            cron_id=as_id(self.name.id),
            thread_id=request.thread_id and as_id(request.thread_id),
            user_id=self.name.owner,
            schedule=request.cron,
            end_time=call.end_time if call else None,
            payload=copy.deepcopy(payload) if self._node.handlers else {},
        )
        self._metadata, self._job = (
            asked.metadata,
            replace(self._job, stamped=sorted(asked.stamped)),
        )

    async def check_job(self, existing_thread_id: str | None) -> None:
        node, request = self._node, self._request
        node.settings.check("max_schedule_bytes", len(encode(request.input)))
        node.settings.check("max_metadata_bytes", len(encode(request.metadata)))
        if self._call:
            its_id = self._call.assistant_id or request.agent
            call = Call(self.name.id, its_id, existing_thread_id, self._metadata, self._job)
            self.run = replace(self.run, context=await check_call(node, self._call.read, call))
            return
        job = jobs.Job(input=request.input, thread_id=existing_thread_id, context=request.context)
        await jobs.check_job(node, request.agent, job)

    def as_repeat_of(self, earlier: Schedule) -> Schedule:
        if earlier.fingerprint != self._fingerprint:
            raise Refusal(409, "schedule_id_reused", "That id was used for another schedule.")
        return earlier

    async def add_on_thread(self, change: Change) -> Schedule:
        await change.bind(self._request.agent)
        return await self.add(change.db)

    async def add(self, db: Transaction) -> Schedule:
        node, request, cron, call = self._node, self._request, self._cron, self._call
        context = contexts.ClientContext(self.run.context)  # A tick has no headers.
        contexts.check_fits(node, request.agent, context.under(self.run.imposed))
        await schedules.lock_owner(db, node.user_id)
        if earlier := await schedules.find(db, self.name):
            return self.as_repeat_of(earlier)
        limit = "max_user_schedules" if node.user else "max_ownerless_schedules"
        node.settings.check(limit, await schedules.count_live(db, node.user_id) + 1)
        now = await schedules.now(db)
        first_tick = cron.first_tick(now) if cron else later_by(now, request.after_seconds or 0)
        return await schedules.add(
            db,
            self.name,
            agent=request.agent,
            thread_id=request.thread_id,
            metadata=self._metadata,
            cron=request.cron,
            timezone=cron.timezone if cron else None,
            job=self._job.encode(node.vault),
            fingerprint=self._fingerprint,
            first_tick=first_tick,
            created_at=now,
            assistant_id=call.assistant_id if call else None,
            end_time=call.end_time if call else None,
            paused=bool(call and call.paused),
        )
