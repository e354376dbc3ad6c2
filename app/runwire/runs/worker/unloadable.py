"""Ending a run whose records cannot be read. It would otherwise be leased for ever.

Invariant: nothing that is stored for the graph is changed, so a node that can read it may go on.
"""

import contextlib

from runwire.errors import Refusal
from runwire.runs.control import decisions, notices, webhooks
from runwire.runs.control.schedule import schedule
from runwire.runs.services.lock import Change
from runwire.runs.services.node import Node
from runwire.runs.worker.loaded import change_if_leased
from runwire.store import commands, interrupts, log, messages, runs, threads
from runwire.store.database import Database
from runwire.store.leases import LeasedRun
from runwire.store.records import Unreadable
from runwire_protocol import events
from runwire_protocol.acks import ErrorInfo
from runwire_protocol.event_types import Event
from runwire_protocol.messages import Message, showable
from runwire_protocol.view import View


async def fail(node: Node, db: Database, leased: LeasedRun, cause: Exception) -> ErrorInfo:
    """End the run, and give its error."""
    refusal = cause if isinstance(cause, Refusal) else Unreadable("could not be loaded")
    error = refusal.as_error()

    async def work(change: Change) -> None:
        await _end(change, leased, error)
        await _settle(change, leased, error)
        if await schedule(change, quiet=True) is None:
            with contextlib.suppress(Unreadable):
                blocking = await interrupts.standings(change.db, change.thread.id)
                await notices.announce(change, is_paused=bool(blocking))

    await change_if_leased(node, db, leased.lease, work)
    return error


async def _end(change: Change, leased: LeasedRun, error: ErrorInfo) -> None:
    db, (thread_id, run_id, _) = change.db, leased.lease
    thread, run = await threads.find(db, thread_id), await runs.find(db, thread_id, run_id)
    assert thread is not None
    assert run is not None
    last: list[Event] = [events.run_error(error["code"], error["message"])]
    if run.first_cursor is None:
        last.insert(0, events.run_started(thread_id, run_id, _brought(leased)))
    chunk = notices.fold_into_chunk(View(cursor=thread.head), last)
    await log.append(db, thread_id, chunk)
    cursors = range(chunk.first, chunk.last + 1)
    await runs.end(db, thread_id, run_id, "failed", {"error": error}, cursors)
    await messages.drop_waiting(db, thread_id, run_ids=[run_id])
    await webhooks.run_ended(change, run_id)
    change.topics.add("events")


def _brought(leased: LeasedRun) -> list[Message]:
    with contextlib.suppress(Refusal):
        return [showable(message) for message in leased.spec.messages]
    return []


async def _settle(change: Change, leased: LeasedRun, error: ErrorInfo) -> None:
    """Leave nothing behind that would start another such run by itself."""
    db, thread_id = change.db, change.thread.id
    pending = await commands.pending(db, thread_id)
    stops = [command.id for command in pending if command.type == "stop"]
    its_own = [c.id for c in pending if c.type == "edit_state" or c.run_id == leased.lease.run_id]
    await commands.settle(db, thread_id, stops, "applied", run_id=leased.lease.run_id)
    await commands.settle(db, thread_id, its_own, "rejected", {"error": error})
    blocking = await interrupts.blocking(db, thread_id)
    is_over = bool(stops) or any(interrupt.ends_turn for interrupt in blocking)
    if is_over:
        await decisions.cancel_open(change, None)
    for interrupt in blocking:
        if is_over or interrupt.outcome is not None:
            await interrupts.unblock(db, thread_id, interrupt.id, interrupt.outcome or "turn_ended")
        elif interrupt.status == "resolved":
            await decisions.reopen(change, interrupt)
