"""Taking commands, on whichever node they arrive.

Invariant: a command is stored in the transaction that acts on it or queues it, so its id again
finds it. A handler refuses before it writes.
"""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from runwire.engine.messages.convert import new_id
from runwire.engine.record.run import Progress
from runwire.errors import Refusal
from runwire.runs.control import decisions, quotas, retries, rewinds
from runwire.runs.control.posted import known_fields
from runwire.runs.control.schedule import cancel_queued, message_in, schedule
from runwire.runs.services.node import Change, Node, no_such
from runwire.store import branches, commands, messages, runs, threads, views
from runwire.store.commands import Pending
from runwire.store.spec import RunSpec
from runwire_protocol import commands as wire
from runwire_protocol.values import Json, digest

STOPPED = wire.rejection("stopped", "A stop came before it took effect.")
WITHDRAWN = wire.rejection("withdrawn", "The message was withdrawn.")


def rejection_for(refusal: Refusal) -> Json:
    return wire.rejection(refusal.code, refusal.message) | refusal.details


async def submit(node: Node, command: wire.StoredCommand) -> Json:
    """Store a command and act on it as far as can be done at once. Give its acknowledgement."""
    command = _signed(node, command)

    async def work(change: Change) -> Json:
        db, thread_id = change.db, change.thread.id
        if earlier := await commands.find(db, thread_id, command.id):
            if earlier["digest"] == digest(known_fields(command)):
                return commands.ack_of(earlier)
            reused = wire.rejection("id_reused", "Another command has that id.")
            return wire.ack(command.id, "rejected", **reused)
        await _check_limits(change, command)
        await accept(change, command)
        stored = await commands.find(db, thread_id, command.id)
        assert stored is not None
        return commands.ack_of(stored)

    deciding = command.interrupt_id if isinstance(command, wire.Verdict | wire.Resolve) else None
    return await node.change(command.thread_id, work, deciding=deciding)


def _signed(node: Node, command: wire.StoredCommand) -> wire.StoredCommand:
    """Where users are verified, a posted `actor` counts for nothing."""
    return command.model_copy(update={"actor": node.user.id}) if node.user else command


async def _check_limits(change: Change, command: wire.StoredCommand) -> None:
    """A command that is refused here is not stored, so it can be sent again under its id."""
    quotas.check_pace(change)
    if isinstance(command, wire.EditState):
        change.settings.check("max_patch_operations", len(command.patch))
    if isinstance(command, wire.Say | wire.Rewind | wire.Retry):
        fields = known_fields(command)
        quotas.check_attachments(change.settings, [fields.get("message", fields)])
        await quotas.check_runs(change)
    if isinstance(command, wire.Say | wire.EditState):
        await quotas.check_queue(change)


async def accept(change: Change, command: wire.StoredCommand) -> None:
    db, thread_id = change.db, change.thread.id
    command = _signed(change.node, command)
    message_id = command.message.id if isinstance(command, wire.Say) else None
    await commands.add(db, thread_id, known_fields(command), message_id)
    try:
        await _HANDLERS[command.type](change, command)
    except Refusal as refusal:
        await commands.settle(db, thread_id, [command.id], "rejected", rejection_for(refusal))
    await schedule(change)


async def outcome(node: Node, thread_id: str, ack: Json, timeout: float | None = None) -> Json:
    """Wait until a command is settled. Give its acknowledgement then, or at the timeout."""
    if ack["status"] != "accepted":
        return ack
    if (thread := await threads.find(node.db, thread_id)) is None:
        raise no_such("thread")
    await node.check_watch(thread)
    try:
        with node.hub.watch(thread_id, thread["created_at"], thread["head"]) as watch:
            async with asyncio.timeout(timeout):
                while row := await commands.find(node.db, thread_id, ack["id"]):
                    if (ack := commands.ack_of(row))["status"] != "accepted":
                        return ack
                    await watch.change(2 * node.settings.poll_seconds)
    except TimeoutError:
        return ack
    raise no_such("thread")


async def _settle(
    change: Change, command: wire.ThreadCommand, status: str, run_id: str | None = None
) -> None:
    await commands.settle(change.db, change.thread.id, [command.id], status, run_id=run_id)


async def _stop(change: Change, command: wire.Stop) -> None:
    db, thread_id = change.db, change.thread.id
    if command.run_id is None:
        await _stop_all(change, command)
        return
    posted = await runs.resolve(db, thread_id, command.run_id)
    if posted is None:
        raise no_such("run")
    run = await runs.find(db, thread_id, posted["run_id"]) if posted["run_id"] else None
    if run is None or run.over:
        raise Refusal(409, "run_over", "That run is over.")
    never_ran = await cancel_queued(change, [run.id], STOPPED)
    # The turn that a resume would have gone on with still has to be closed, which takes a worker.
    done = never_ran and run.kind not in ("resume", "close")
    await _settle(change, command, "applied" if done else "accepted", run.id)


async def _stop_all(change: Change, command: wire.Stop) -> None:
    db, thread_id = change.db, change.thread.id
    queued = [run.id for run in await runs.queued(db, thread_id) if run.kind != "edit"]
    await cancel_queued(change, queued, STOPPED)
    await _drop_steers(change, await commands.pending(db, thread_id), STOPPED)
    await decisions.cancel_open(change, command.actor)


async def stop_everything(change: Change, actor: str | None = None) -> None:
    """Stop all that is running, queued or paused, to make way for something new."""
    fields = {"id": new_id(), "type": "stop", "threadId": change.thread.id}
    await accept(change, wire.Stop.model_validate(fields).model_copy(update={"actor": actor}))


async def _drop_steers(change: Change, pending: list[Pending], rejection: Json) -> bool:
    """Reject the steers among these commands, unless a worker is putting them in."""
    ids = [command.id for command in pending if command.type == "steer" and not command.run_id]
    dropped = await commands.reject_untaken(change.db, change.thread.id, ids, rejection)
    await messages.drop_waiting(change.db, change.thread.id, dropped)
    return bool(dropped)


async def _decide(change: Change, command: wire.Verdict | wire.Resolve) -> None:
    await decisions.decide(change, command.interrupt_id, command.decision, command.actor)
    await _settle(change, command, "applied", await schedule(change))


async def _say(change: Change, command: wire.Say) -> None:
    db, thread_id = change.db, change.thread.id
    message = message_in(known_fields(command))
    if await messages.known(db, thread_id, [message["id"]]):
        raise Refusal(409, "message_exists", "The thread already has a message with that id.")
    run_id = new_id() if command.type == "follow_up" else None
    await messages.take(db, thread_id, message, run_id, waiting=command.type)
    if run_id:
        await runs.add(
            db, thread_id, run_id, "turn", RunSpec(messages=[message], caller=change.requester)
        )
        await _settle(change, command, "accepted", run_id)


async def _withdraw(change: Change, command: wire.Withdraw) -> None:
    db, thread_id = change.db, change.thread.id
    known = await messages.known(db, thread_id, [command.message_id])
    message = next((message for message in known if message.id == command.message_id), None)
    if message is None:
        raise no_such("message")
    pending = [c for c in await commands.pending(db, thread_id) if c.message_id == message.id]
    if not await _drop_steers(change, pending, WITHDRAWN) and not (
        message.waiting and await _unqueue(change, message.id, message.run_id or "")
    ):
        raise Refusal(409, "not_waiting", "That message is no longer waiting.")
    await _settle(change, command, "applied")


async def _unqueue(change: Change, message_id: str, run_id: str) -> bool:
    """Take a message out of a queued run, and cancel the run if that leaves nothing to answer."""
    db, thread_id = change.db, change.thread.id
    if (spec := await runs.queued_spec(db, thread_id, run_id)) is None:
        return False
    rest = [message for message in spec.messages if message["id"] != message_id]
    if not any(message["role"] in ("user", "tool") for message in rest):
        return bool(await cancel_queued(change, [run_id], WITHDRAWN))
    await runs.set_spec(db, thread_id, run_id, replace(spec, messages=rest))
    await messages.drop_waiting(db, thread_id, [message_id])
    change.topics.add("work")  # A claim may have skipped the locked run.
    return True


async def _edit_state(change: Change, command: wire.EditState) -> None:
    """It stays pending: only a worker has the graph."""


async def _retry(change: Change, command: wire.Retry) -> None:
    db, thread_id, run_id = change.db, change.thread.id, new_id()
    if await decisions.decide_again(change):
        await _settle(change, command, "applied", await schedule(change))
        return
    if await retries.is_busy(change):
        raise retries.thread_busy()
    stored = await views.load(db, thread_id)
    progress = Progress.decode(stored.progress if stored else None)
    if progress.failure is None:
        raise retries.nothing_to_retry()
    spec = await retries.spec_for(change, progress, run_id)
    await runs.add(db, thread_id, run_id, "retry", replace(spec, caller=change.requester))
    await _settle(change, command, "accepted", run_id)


async def _rewind(change: Change, command: wire.Rewind) -> None:
    db, thread_id, run_id = change.db, change.thread.id, new_id()
    stored = await views.load(db, thread_id)
    known = await messages.known(db, thread_id, [command.message_id])
    target = next((message for message in known if message.id == command.message_id), None)
    if target is None:
        raise no_such("message")
    just_entered = stored is not None and stored.view.find(target.id) is not None
    if target.role != "user" or (target.position is None and not just_entered):
        raise Refusal(409, "not_rewindable", "That is not a user message of the current branch.")
    await rewinds.check_rewind(db, thread_id, target.id)
    await stop_everything(change, command.actor)
    edit = []
    if command.content is None:
        await messages.assign(db, thread_id, target.id, run_id)
    else:
        edit = [{"id": new_id(), "role": "user", "content": known_fields(command)["content"]}]
        await messages.take(db, thread_id, edit[0], run_id)
    spec = RunSpec(messages=edit, caller=change.requester, target_message_id=target.id)
    await runs.add(db, thread_id, run_id, "rewind", spec)
    await _settle(change, command, "accepted", run_id)


async def _switch_branch(change: Change, command: wire.SwitchBranch) -> None:
    db, thread_id, run_id = change.db, change.thread.id, new_id()
    if await branches.find(db, thread_id, command.branch_id) is None:
        raise no_such("branch")
    thread = await threads.find(db, thread_id)
    if thread and thread["status"] != "idle":
        raise Refusal(409, "thread_busy", "Stop the thread, or let it finish, to switch branch.")
    if command.branch_id == change.thread.branch:
        await _settle(change, command, "applied")
        return
    await runs.add(db, thread_id, run_id, "switch", RunSpec(branch_id=command.branch_id))
    await _settle(change, command, "accepted", run_id)


_HANDLERS: dict[str, Callable[[Change, Any], Awaitable[None]]] = {
    "stop": _stop,
    "approve": _decide,
    "deny": _decide,
    "resolve": _decide,
    "steer": _say,
    "follow_up": _say,
    "withdraw": _withdraw,
    "edit_state": _edit_state,
    "retry": _retry,
    "rewind": _rewind,
    "switch_branch": _switch_branch,
}
