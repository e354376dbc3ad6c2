"""A run's last transaction.

Invariant: its terminal event, its status, its interrupts, the stored view, its commands and the
thread's next run commit together, under the fence.
"""

import copy
from dataclasses import replace
from datetime import timedelta

from runwire.engine.context import frontend
from runwire.engine.interrupts.builder import NewInterrupt
from runwire.engine.record.phase import Move
from runwire.engine.translation.tasks import end_lane, timed
from runwire.errors import LeaseLost
from runwire.runs import shapes
from runwire.runs.control import notices, webhooks
from runwire.runs.control.schedule import schedule
from runwire.runs.services.lock import Change, change_thread
from runwire.runs.worker import leftovers, rollback
from runwire.runs.worker.ending import Ending
from runwire.runs.worker.loaded import LoadedRun
from runwire.runs.worker.run_log import RunLog
from runwire.store import interrupts, log, messages, outputs, runs, views
from runwire.store.chunks import Chunk
from runwire.store.database import Queries
from runwire.store.log import Batch
from runwire.store.parts import OutcomeRow
from runwire_protocol import events, old_interrupts
from runwire_protocol.acks import ErrorInfo
from runwire_protocol.event_types import Event
from runwire_protocol.interrupts.body import InterruptBody
from runwire_protocol.statuses import EndStatus

CUT_OFF = "The run ended before this part did."


async def finish(run: LoadedRun, ending: Ending) -> Batch:
    """End the run, and give the batch that was committed."""
    # The last transaction reads the outcomes, and is no place for a batch that may be refused.
    if run.log.has_rows(OutcomeRow) or run.log.has_large_batch:
        await run.log.flush()
    close_steps_and_lanes(run.log, ending)
    pending = await run.log.seal()
    run.record.life.move(Move.END)

    async def work(change: Change) -> Batch:
        return await _last_transaction(change, run, ending, pending)

    return await change_thread(run.node, run.thread_id, work, db=run.db)


def close_steps_and_lanes(run_log: RunLog, ending: Ending) -> None:
    for name, lane in list(reversed(run_log.view.open_steps)):
        run_log.emit(timed(events.step_finished(name, lane)))
    for lane in list(reversed(run_log.view.open_lanes)):
        if ending.status == "succeeded":
            end_lane(run_log, lane, None, "suspended" if ending.is_paused else "success")
        else:
            code = ending.error["code"] if ending.error else "cancelled"
            end_lane(run_log, lane, {"code": code, "message": CUT_OFF})


async def _last_transaction(
    change: Change, run: LoadedRun, ending: Ending, pending: Batch
) -> Batch:
    db, thread_id = change.db, run.thread_id
    # The transaction may run again, and the last events only replace fields of the view.
    view = copy.copy(run.log.view)
    # Most threads have no interrupt, command or other run, and then need none of those queries.
    is_clear = change.thread.was_clear
    still_open = [] if is_clear else await leftovers.settle_interrupts(change, run, ending)
    for new in ending.new_interrupts:
        await store_interrupt(db, thread_id, run.id, new)
        await webhooks.approval_changed(change, "requested", new.id)
        still_open.append(new.body)
    if ending.is_undone:
        await messages.drop_waiting(db, thread_id, view.first_seen)
    waiting = [] if is_clear else await messages.waiting(db, thread_id)

    last_events = [*notices.waiting_events(view, waiting), *_ending_events(run, ending, still_open)]
    chunk = notices.fold_into_chunk(view, last_events)
    if before := pending.chunk:
        chunk = Chunk(before.first, chunk.last, b"%b\n%b" % (before.lines, chunk.lines))
    batch = replace(pending, chunk=chunk, record=None)  # A run that is over keeps none.
    record = run.record
    # A view may be large, so it goes before the fence, whose lock the renewal of leases waits for.
    await views.save(db, thread_id, view, record.encode_for_next_run(), record.turn.rewind_points)
    if not await log.write(db, [batch]):
        raise LeaseLost

    is_unfinished = still_open or ending.leaves_nodes
    status: EndStatus = "interrupted" if is_unfinished and not ending.error else ending.status
    result: runs.Result = {"usage": record.usage.of_run, "error": ending.error}
    await runs.end(db, thread_id, run.id, status, result, range(chunk.first, chunk.last + 1))
    if ending.is_undone:
        await rollback.remove_traces(change, run)
    if ending.output is not None:
        await outputs.set_output(db, thread_id, run.id, ending.output)
    if run.leased.kind == "resume" and record.turn.message_id:
        # If that message is posted again, it is to end as its turn did.
        await messages.assign(db, thread_id, record.turn.message_id, run.id)
    await webhooks.run_ended(change, run.id)
    change.topics.add("thread")
    if not is_clear:
        await leftovers.settle_commands(change, run, ending)
        # A `RUN_ERROR` lists no interrupts, so those that are still open need a notice.
        needs_notice = bool(still_open and ending.error)
        await schedule(change, quiet=not needs_notice)
    return batch


async def store_interrupt(db: Queries, thread_id: str, run_id: str, new: NewInterrupt) -> None:
    expires_at = None
    if new.expires_seconds:
        expires_at = await interrupts.now(db) + timedelta(seconds=new.expires_seconds)
        # Not as AG-UI's `expiresAt`: past that time CopilotKit can neither answer nor cancel.
        new.marks["expiresAt"] = shapes.timestamp(expires_at)
    await interrupts.add(db, thread_id, run_id, new, expires_at)


def _ending_events(run: LoadedRun, ending: Ending, still_open: list[InterruptBody]) -> list[Event]:
    usage = run.record.usage.of_run or None
    if ending.error:
        return [timed(events.run_error(ending.error["code"], ending.error["message"], usage))]
    outcome = events.CANCELLED if ending.status == "cancelled" else events.interrupted(still_open)
    # A paused call whose answer came during an edit waits for the resume, not for a frontend.
    if outcome == events.SUCCESS and not ending.kept:
        open_calls = frontend.open_calls(run.log)
        if open_calls:
            outcome = outcome | {"pendingToolCallIds": open_calls}
    finished = events.run_finished(run.thread_id, run.id, outcome, usage=usage)
    if ending.is_entrypoints:
        finished = events.with_result(finished, ending.output)
    finished = timed(events.with_error(finished, _standing_error(run, ending)))
    is_legacy = still_open and run.agent.legacy_interrupts
    return old_interrupts.ending(finished, still_open if is_legacy else [])


def _standing_error(run: LoadedRun, ending: Ending) -> ErrorInfo | None:
    """Give the failure of a turn that this run has not taken up, as an edit does not."""
    if failure := run.record.ways_back.failure:
        return failure.error
    return run.log.view.error if run.leased.kind == "edit" and ending.kept else None
