"""Turning the ticks that are due into runs.

Invariant: a tick is used up in the transaction that admits its run, or else with a refusal that no
waiting would cure. So no crash can double it or lose it.
"""

import asyncio
import logging
import math
from dataclasses import replace
from datetime import datetime
from uuid import UUID, uuid5

from runwire.errors import HandlerFailure, Refusal
from runwire.runs.control import admission, invocations, jobs
from runwire.runs.schedules import timing
from runwire.runs.schedules.calls import Call, ReadCall
from runwire.runs.schedules.stored_job import StoredJob
from runwire.runs.services.hub import wait_and_clear
from runwire.runs.services.lock import Change
from runwire.runs.services.node import Node
from runwire.runs.services.pace import Pace
from runwire.store import metadata, schedules, ticks
from runwire.store.ticks import Due

logger = logging.getLogger(__name__)

AT_ONCE = 8
HOLD_UP_SECONDS = 0.25
"""After this, slow ticks go on by themselves and the next ones begin."""
TIMEOUT_SECONDS = 60
IDLE_POLLS = 10
"""With nothing due, it looks this many times less often than the node polls for runs."""


class _Superseded(Exception):
    """The schedule was paused or deleted, or another node has had this tick."""


class Ticker:
    def __init__(self, node: Node, read_call: ReadCall) -> None:
        self._read_call = read_call
        # Ticks have an allowance of their own, so that they use up none of their owner's commands.
        self._node = replace(node, pace=Pace())
        self._db = node.db.with_patience(math.inf)
        self._busy: set[UUID] = set()
        self._changed = asyncio.Event()
        node.wakeups.on("schedules", lambda _: self._changed.set())

    async def run(self) -> None:
        agents, settings = self._node.agents, self._node.settings
        longest_wait = settings.poll_seconds * IDLE_POLLS
        self._busy.clear()
        async with asyncio.TaskGroup() as tasks:
            while True:
                wait = await ticks.seconds_until_due(self._db, agents, self._busy)
                if wait is None or wait > 0:
                    await wait_and_clear(self._changed, min(wait or math.inf, longest_wait))
                    continue
                leased = await ticks.lease_due(
                    self._db, agents, self._busy, AT_ONCE, settings.lease_seconds
                )
                self._busy.update(due.key for due in leased)
                begun = [tasks.create_task(self._tick(due), name="runwire-tick") for due in leased]
                if begun:
                    await asyncio.wait(begun, timeout=HOLD_UP_SECONDS)
                else:  # Another transaction has the rows that are due.
                    await asyncio.sleep(HOLD_UP_SECONDS)

    async def _tick(self, due: Due) -> None:
        try:
            await _Tick(self._node, due, self._read_call).take()
        except Exception as error:  # It is due again when its lease has run out.
            logger.warning("What came of a tick of schedule %r was not stored: %r", due.id, error)
        finally:
            self._busy.discard(due.key)
            self._changed.set()


class _Tick:
    def __init__(self, node: Node, due: Due, read_call: ReadCall) -> None:
        self._node, self._due, self._read_call = node, due, read_call

    async def take(self) -> None:
        if self._due.is_past_its_end:
            await ticks.end(self._node.db, self._due)
            return
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                await self._start_job()
        except _Superseded:
            pass
        except Refusal as refusal:
            await self._note(refusal)
        except Exception:
            logger.exception("A tick of schedule %r failed.", self._due.id)
            await self._note(Refusal(500, "internal_error", "The run could not be started."))

    def _following(self) -> datetime | None:
        due, catch_up_seconds = self._due, self._node.settings.catch_up_seconds
        cron = timing.cron_of(due.cron, due.timezone)
        return cron.following(due.next_tick, due.now, catch_up_seconds) if cron else None

    async def _start_job(self) -> None:
        node, due = self._node, self._due
        if (data := await schedules.job_of(node.db, due.key)) is None:
            raise _Superseded
        stored, following = StoredJob.decode(data, node.vault), self._following()
        run_id = stored.run_id or str(uuid5(due.key, str(due.next_tick.timestamp())))

        async def use_up_tick(change: Change) -> None:
            if not await ticks.pass_tick(change.db, due, following):
                raise _Superseded
            await ticks.note_run(change.db, due, change.thread.id, run_id)

        node, its_metadata = replace(node, user=stored.caller), metadata.load(due.stored_metadata)
        if stored.options is not None:
            call = Call(due.id, due.assistant_id or due.agent, due.thread_id, its_metadata, stored)
            agent, request = await self._read_call(node, call)
            run_id = request.run_id
            await admission.admit(node, agent, request, invocations.find_intent, use_up_tick)
            return
        job = jobs.Job(
            input=stored.input,
            thread_id=due.thread_id,
            run_id=run_id,
            context=stored.context,
            thread_metadata=its_metadata,
        )
        await jobs.start_job(node, due.agent, job, use_up_tick)

    async def _note(self, refusal: Refusal) -> None:
        db, due = self._node.db, self._due
        if not refusal.is_final or isinstance(refusal, HandlerFailure):
            seconds = timing.retry_seconds(due.next_tick, due.now)
            await ticks.postpone(db, due, seconds, refusal.as_error())
        elif await ticks.pass_tick(db, due, self._following(), refusal.as_error()):
            logger.warning("A tick of schedule %r was refused with %s.", due.id, refusal.code)
