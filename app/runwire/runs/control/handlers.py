"""What each command does. A command is a model in `runwire_protocol.commands` and a handler here.

A handler runs under the thread's lock, once its command is stored. It marks the command as applied,
hands it to a run, or leaves it pending for a worker. To reject the command it raises a `Refusal`,
which must come before any write, since the transaction still commits.
"""

import functools
from dataclasses import replace

from runwire.engine.messages.convert import new_id
from runwire.errors import Refusal, no_such
from runwire.runs.control import busy, decisions, intents, retries, rewinds, stops
from runwire.runs.control.command_rows import hand_to_run, mark_applied
from runwire.runs.control.last_turn import last_turn_of
from runwire.runs.control.schedule import activate_next, add_run, cancel_queued, message_in
from runwire.runs.control.submit import Origin, submit
from runwire.runs.services.lock import Change
from runwire.store import branches, commands, messages, requests, runs, threads, views
from runwire.store.messages import Known
from runwire.store.spec import RunSpec
from runwire_protocol import commands as wire
from runwire_protocol.acks import rejection
from runwire_protocol.known_fields import known_fields

WITHDRAWN = rejection("withdrawn", "The message was withdrawn.")


@functools.singledispatch
async def handle(command: wire.StoredCommand, change: Change) -> None:
    """Call the handler whose first parameter has the command's type."""
    raise NotImplementedError(f"The command {command.type!r} has no handler.")


@handle.register
async def _stop(command: wire.Stop, change: Change) -> None:
    db, thread_id = change.db, change.thread.id
    if command.run_id is None:
        await stops.drop_all_that_waits(change, command.actor)
        return
    request = await requests.resolve(db, thread_id, command.run_id)
    if request is None:
        raise no_such("run")
    run = await runs.find(db, thread_id, request.run_id) if request.run_id else None
    if run is None or run.over:
        raise Refusal(409, "run_over", "That run is over.")
    never_ran = await cancel_queued(change, [run.id], stops.STOPPED)
    # The turn that a resume would have gone on with still has to be closed, which takes a worker.
    if never_ran and run.kind not in ("resume", "close"):
        await mark_applied(change, command, run.id)
    else:
        await hand_to_run(change, command, run.id)


@handle.register
async def _decide(command: wire.Verdict | wire.Resolve, change: Change) -> None:
    await decisions.decide(change, command.interrupt_id, command.decision, command.actor)
    await mark_applied(change, command, await activate_next(change))


@handle.register
async def _say(command: wire.Say, change: Change) -> None:
    message = message_in(known_fields(command))
    if await messages.known(change.db, change.thread.id, [message["id"]]):
        raise Refusal(409, "message_exists", "The thread already has a message with that id.")
    if command.type == "steer":
        await _submit(change, command, intents.Steer([message]))
    else:
        await _submit(change, command, intents.StartTurn([message]))


@handle.register
async def _withdraw(command: wire.Withdraw, change: Change) -> None:
    message = await _find_message(change, command.message_id)
    pending = await commands.pending(change.db, change.thread.id)
    brought_it = [one for one in pending if one.message_id == message.id]
    is_withdrawn = await stops.drop_steers(change, brought_it, WITHDRAWN)
    if not is_withdrawn and message.waiting:
        is_withdrawn = await _take_out_of_run(change, message.id, message.run_id or "")
    if not is_withdrawn:
        raise Refusal(409, "not_waiting", "That message is no longer waiting.")
    await mark_applied(change, command)


@handle.register
async def _edit_state(command: wire.EditState, change: Change) -> None:
    """It stays pending, since only a worker has the graph."""


@handle.register
async def _retry(command: wire.Retry, change: Change) -> None:
    if await decisions.decide_again(change):
        await mark_applied(change, command, await activate_next(change))
        return
    if await busy.is_busy(change):
        raise busy.thread_busy()
    stored = await views.load(change.db, change.thread.id)
    assert stored is not None
    turn = last_turn_of(stored)
    if not turn.has_failed:
        raise retries.nothing_to_retry()
    await _submit(change, command, intents.Retry(turn))


@handle.register
async def _rewind(command: wire.Rewind, change: Change) -> None:
    stored = await views.load(change.db, change.thread.id)
    assert stored is not None
    target = await _find_message(change, command.message_id)
    # A message has no position until the run that it entered has ended.
    is_on_branch = target.position is not None or stored.view.find(target.id) is not None
    if target.role != "user" or not is_on_branch:
        raise Refusal(409, "not_rewindable", "That is not a user message of the current branch.")
    await rewinds.check_rewind(change.db, change.thread.id, target.id)
    content = known_fields(command.content)
    await _submit(change, command, intents.Rewind(target.id, content, stops_first=True))


@handle.register
async def _switch_branch(command: wire.SwitchBranch, change: Change) -> None:
    db, thread_id, run_id = change.db, change.thread.id, new_id()
    if await branches.find(db, thread_id, command.branch_id) is None:
        raise no_such("branch")
    thread = await threads.find(db, thread_id)
    if thread and thread.status != "idle":
        raise Refusal(409, "thread_busy", "Stop the thread, or let it finish, to switch branch.")
    if command.branch_id == change.thread.branch:
        await mark_applied(change, command)
        return
    await add_run(change, run_id, "switch", RunSpec(branch_id=command.branch_id))
    await hand_to_run(change, command, run_id)


async def _submit(change: Change, command: wire.StoredCommand, intent: intents.Intent) -> None:
    origin = Origin(is_command=True, actor=command.actor)
    if await submit(change, intent, origin):
        await hand_to_run(change, command, origin.run_id)


async def _find_message(change: Change, message_id: str) -> Known:
    for known in await messages.known(change.db, change.thread.id, [message_id]):
        if known.id == message_id:  # The others are edits of it.
            return known
    raise no_such("message")


async def _take_out_of_run(change: Change, message_id: str, run_id: str) -> bool:
    """Take a message out of a queued run, and cancel the run if that leaves nothing to answer."""
    db, thread_id = change.db, change.thread.id
    if (spec := await runs.queued_spec(db, thread_id, run_id)) is None:
        return False
    rest = [message for message in spec.messages if message["id"] != message_id]
    if not any(message["role"] in ("user", "tool") for message in rest):
        return bool(await cancel_queued(change, [run_id], WITHDRAWN))
    await runs.set_spec(db, thread_id, run_id, replace(spec, messages=rest))
    await messages.drop_waiting(db, thread_id, [message_id])
    change.topics.add("work")  # A worker that was looking for runs has skipped this locked one.
    return True
