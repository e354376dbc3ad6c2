"""What a thread does next.

Invariant: every change to a thread ends with `schedule`. So a thread with no active run has
nothing that it could do: it is idle, or paused at an open interrupt.
"""

from collections.abc import Collection, Sequence

from runwire.engine.messages.convert import new_id
from runwire.runs.control import decisions, notices, webhooks
from runwire.runs.services.node import Change
from runwire.store import commands, interrupts, messages, runs
from runwire.store.commands import Pending
from runwire.store.interrupts import Interrupt
from runwire.store.runs import Kind, Run
from runwire.store.spec import RunSpec
from runwire_protocol.values import Json, Message


def message_in(command: Json) -> Message:
    message: Message = command["message"]
    return message | {"role": "user"}


async def schedule(change: Change, quiet: bool = False) -> str | None:
    """Activate the next run unless one is active, and give its id.

    `quiet` says that the caller has ended the active run and has logged all there is to say.
    """
    db, thread_id = change.db, change.thread.id
    change.topics.add("thread")
    if not quiet and await runs.active(db, thread_id):
        change.topics.add("inbox")
        return None
    pending = await commands.pending(db, thread_id)
    blocking = await interrupts.blocking(db, thread_id)
    queued = await runs.queued(db, thread_id)
    run_id = await _next_run(change, pending, blocking, queued)
    if run_id is not None:
        change.topics.add("work")
    elif not quiet:
        await notices.announce(change, blocking)
    return run_id


async def _next_run(
    change: Change, pending: list[Pending], blocking: list[Interrupt], queued: list[Run]
) -> str | None:
    stops = [command for command in pending if command.type == "stop"]
    posted_resumes = [run for run in queued if run.kind == "resume"]
    if blocking and stops:
        await decisions.cancel_open(change, stops[0].body.get("actor"))
    if blocking and (stops or any(interrupt.ends_turn for interrupt in blocking)):
        return await _activate(change, posted_resumes, "close")
    await commands.settle(change.db, change.thread.id, [stop.id for stop in stops], "applied")
    # Edits go first: one that changes a question must do so before the answer is used.
    if any(command.type == "edit_state" for command in pending):
        return await _activate(change, [], "edit")
    if blocking and all(interrupt.status == "resolved" for interrupt in blocking):
        return await _activate(change, posted_resumes, "resume")
    await cancel_queued(change, [run.id for run in posted_resumes], {})
    if blocking:
        return None
    if steer := next((command for command in pending if command.type == "steer"), None):
        return await _follow_up(change, steer)
    turns = [run for run in queued if run.kind != "resume"]
    return await _activate(change, turns, "turn") if turns else None


async def _activate(change: Change, queued: Sequence[Run], kind: Kind) -> str:
    """Activate the first of these runs, or else a new one of that kind."""
    if queued:
        await runs.activate(change.db, change.thread.id, queued[0].id)
        return queued[0].id
    run_id = new_id()
    await runs.add(change.db, change.thread.id, run_id, kind, RunSpec(), active=True)
    return run_id


async def _follow_up(change: Change, steer: Pending) -> str:
    """Give a steer that found no model call to enter before a turn of its own."""
    db, thread_id, run_id = change.db, change.thread.id, new_id()
    message = message_in(steer.body)
    await runs.add(
        db,
        thread_id,
        run_id,
        "turn",
        RunSpec(messages=[message], caller=change.requester),
        active=True,
    )
    await messages.assign(db, thread_id, message["id"], run_id, "follow_up")
    await commands.settle(db, thread_id, [steer.id], "accepted", run_id=run_id)
    return run_id


async def cancel_queued(change: Change, run_ids: Collection[str], rejection: Json) -> list[str]:
    """Cancel those runs that no worker has claimed, with the commands that asked for them."""
    db, thread_id = change.db, change.thread.id
    cancelled = await runs.cancel_queued(db, thread_id, run_ids) if run_ids else []
    if cancelled:
        pending = await commands.pending(db, thread_id)
        asked = [c.id for c in pending if c.run_id in cancelled and c.type != "stop"]
        await commands.settle(db, thread_id, asked, "rejected", rejection)
        await messages.drop_waiting(db, thread_id, run_ids=cancelled)
    for run_id in cancelled:
        await webhooks.run_ended(change, run_id)
    return cancelled
