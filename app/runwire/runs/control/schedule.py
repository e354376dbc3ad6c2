"""A thread's queue of runs: adding one, cancelling one, and activating the next.

Invariant: every change to a thread ends with `schedule`. So a thread with no active run has
nothing that it could do: it is idle, or paused at an open interrupt.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

from runwire.engine.messages.convert import new_id
from runwire.runs.control import decisions, notices, webhooks
from runwire.runs.control.next_run import Activate, AnswerSteer, Create, Plan, choose
from runwire.runs.services.lock import Change
from runwire.store import commands, interrupts, messages, metadata, runs
from runwire.store.commands import Pending
from runwire.store.interrupts import Standing
from runwire.store.runs import Run
from runwire.store.spec import Caller, RunSpec
from runwire_protocol.acks import Rejection
from runwire_protocol.messages import Message
from runwire_protocol.statuses import RunKind
from runwire_protocol.values import Json

_RUNS_AS_REQUESTER: tuple[RunKind, ...] = ("turn", "continue", "retry", "regenerate", "rewind")
"""Any other kind of run goes on as the user of the last turn."""


def message_in(command: Json) -> Message:
    """Give the message of a stored `steer` or `follow_up`."""
    message: Message = command["message"]
    return message | {"role": "user"}


async def add_run(
    change: Change,
    run_id: str,
    kind: RunKind,
    spec: RunSpec,
    *,
    fingerprint: Json | None = None,
    active: bool = False,
    note: Json | None = None,
) -> None:
    """Add a run for a worker. It may be `active` only on a thread that has no active run."""
    if kind in _RUNS_AS_REQUESTER:
        spec = replace(spec, caller=await _caller_of(change))
    await runs.add(change.db, change.thread.id, run_id, kind, spec, fingerprint, active, note)
    if active:
        change.topics.add("work")


async def _caller_of(change: Change) -> Caller | None:
    if (user := change.requester) is None:
        return None
    stamped = await metadata.stamped(change.db, change.thread.id) if change.node.handlers else ()
    stamps = {key: value for key, value in change.thread.metadata.items() if key in stamped}
    return Caller.seal(change.node.vault, user, change.imposed, stamps | change.stamps)


async def schedule(change: Change, quiet: bool = False) -> str | None:
    """Activate the next run unless one is active, and give its id.

    `quiet` says that the caller has ended the active run and has logged all there is to say.
    """
    db, thread_id = change.db, change.thread.id
    change.topics.add("thread")
    if not quiet and await runs.active(db, thread_id):
        change.topics.add("commands")  # Have the run's worker look at the pending commands.
        return None
    blocking = await interrupts.standings(db, thread_id)
    run_id = await _activate(change, blocking)
    if run_id is None and not quiet:
        await notices.announce(change, is_paused=bool(blocking))
    return run_id


async def activate_next(change: Change) -> str | None:
    """Learn which run a decision lets go, if any. The change must still end with `schedule`."""
    db, thread_id = change.db, change.thread.id
    blocking = await interrupts.standings(db, thread_id)
    is_open = any(one.status == "open" for one in blocking)
    if is_open and not any(one.ends_turn for one in blocking):
        return None
    return None if await runs.active(db, thread_id) else await _activate(change, blocking)


async def _activate(change: Change, blocking: Sequence[Standing]) -> str | None:
    pending = await commands.pending(change.db, change.thread.id)
    queued = [run for run in await runs.queued(change.db, change.thread.id) if not run.not_before]
    is_open = any(one.status == "open" for one in blocking)
    if is_open and await _any_ends_pause(change, queued):
        await decisions.cancel_open(change, change.node.user_id)
        blocking = await interrupts.standings(change.db, change.thread.id)
    return await _apply(change, choose(pending, blocking, queued))


async def _any_ends_pause(change: Change, queued: Sequence[Run]) -> bool:
    for run in queued:
        if (await runs.spec_of(change.db, change.thread.id, run.id)).ends_pause:
            return True
    return False


async def _apply(change: Change, plan: Plan) -> str | None:
    db, thread_id = change.db, change.thread.id
    if plan.cancelling_stop:
        await decisions.cancel_open(change, plan.cancelling_stop.body.get("actor"))
    await commands.settle(db, thread_id, plan.applied_stops, "applied")
    await cancel_queued(change, plan.needless_resumes, None)
    match plan.next_run:
        case Activate(run_id):
            await runs.activate(db, thread_id, run_id)
            change.topics.add("work")
            return run_id
        case Create(kind):
            run_id = new_id()
            await add_run(change, run_id, kind, RunSpec(), active=True)
            return run_id
        case AnswerSteer(steer):
            return await _answer_steer(change, steer)
        case None:
            return None


async def _answer_steer(change: Change, steer: Pending) -> str:
    db, thread_id, run_id = change.db, change.thread.id, new_id()
    message = message_in(steer.body)
    # Someone else's change may be what lets it go. It then runs as the turn that it was meant for.
    sender = replace(change, has_right=steer.body.get("actor") == change.node.user_id)
    await add_run(sender, run_id, "turn", RunSpec(messages=[message]), active=True)
    await messages.assign(db, thread_id, message["id"], run_id, "follow_up")
    await commands.settle(db, thread_id, [steer.id], "accepted", run_id=run_id)
    return run_id


async def cancel_queued(
    change: Change, run_ids: Collection[str], rejection: Rejection | None
) -> list[str]:
    """Cancel those runs that no worker has leased, with the commands that asked for them."""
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
