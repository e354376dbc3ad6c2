"""Acting on an intent, for every dialect and every command alike.

It all happens under the thread's lock. A run that it adds is only queued, unless the thread is
known to be idle: the caller ends with `schedule`, which chooses what goes next.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import assert_never

from runwire.engine.messages.convert import new_id
from runwire.runs.control import command_rows, contexts, quotas, sharing, stops, uploads
from runwire.runs.control.intents import (
    Continue,
    Intent,
    Join,
    Regenerate,
    Resume,
    Retry,
    Rewind,
    StandStill,
    StartTurn,
    Steer,
    UpdateState,
)
from runwire.runs.control.last_turn import LastTurn
from runwire.runs.control.schedule import add_run, schedule
from runwire.runs.services.lock import Change
from runwire.store import commands, messages, names, runs
from runwire.store.spec import RunSpec
from runwire_protocol.commands import Say
from runwire_protocol.cues import Streaming
from runwire_protocol.directions import Breakpoints
from runwire_protocol.frontend import Frontend
from runwire_protocol.merge import StateEdit
from runwire_protocol.messages import Message
from runwire_protocol.naming import opening_of
from runwire_protocol.statuses import RunKind, WaitingMode
from runwire_protocol.values import Json


@dataclass(frozen=True, kw_only=True)
class Origin:
    """What `submit` must know of the request or command that an intent came from."""

    is_command: bool
    """A command has been stored, and its limits checked, before it gets here. A request has not."""
    run_id: str = field(default_factory=new_id)
    """The id of the run, if the intent adds one."""
    actor: str | None = None
    stream: Streaming | None = None
    frontend: Frontend | None = None
    context: contexts.ClientContext | None = None
    """What a request has set. A command goes on with the last turn's."""
    breakpoints: Breakpoints | None = None
    fingerprint: Json | None = None
    """It is stored with the run, so that the same request is recognised if it comes again."""
    config: Json = field(default_factory=dict)
    note: Json | None = None
    found_thread_idle: bool = False
    """Nothing can be ahead of the run, so it is active at once and its messages do not wait."""


@dataclass(frozen=True)
class NewRun:
    kind: RunKind
    spec: RunSpec
    new_messages: Sequence[Message] = ()
    """Those of the spec's messages that the thread did not have before."""
    works_on_pause: bool = False
    """It does not wait for the decisions of a paused thread."""


async def submit(change: Change, intent: Intent, origin: Origin) -> NewRun | None:
    """Do what the intent says. Give the run that this adds, if it adds one."""
    run = await _run_for(change, intent, origin)
    if run is not None:
        await _add(change, run, intent.state_edit, origin)
    elif intent.state_edit:
        edit = {"id": new_id(), "type": "edit_state", "merge": intent.state_edit}
        await commands.add(change.db, change.thread.id, edit)
    return run


async def _run_for(change: Change, intent: Intent, origin: Origin) -> NewRun | None:
    run: NewRun | None
    match intent:
        case StartTurn():
            run = await _turn(change, intent, origin)
        case Resume():
            run = NewRun("resume", RunSpec(command=intent.command))
        case Continue():
            run = await _continue(change, intent, origin)
        case UpdateState() | StandStill():
            run = _edit(intent)
        case Retry():
            run = await _retry(change, intent.turn, origin)
            run = replace(run, spec=replace(run.spec, command=intent.command))
        case Regenerate():
            await messages.repeat(change.db, change.thread.id, intent.message_id, origin.run_id)
            run = NewRun("regenerate", RunSpec(target_message_id=intent.message_id))
        case Rewind():
            run = await _rewind(change, intent, origin)
        case Steer():
            await _steer(change, intent.messages, origin)
            run = None
        case Join():
            run = None
        case _:
            assert_never(intent)
    return run


async def _turn(change: Change, intent: StartTurn, origin: Origin) -> NewRun:
    if intent.messages:
        change.node.check_takes_messages(change.thread.agent)
    if intent.stops_first:
        await stops.stop_everything(change, origin.actor)
    take = _take_again if intent.fork_from or intent.may_repeat else _take
    new = await take(change, intent.messages, origin)
    if change.thread.name is None:
        await names.offer(change.db, change.thread.id, opening_of(new))
    spec = RunSpec(
        messages=new, job=intent.job, fork_from=intent.fork_from, ends_pause=intent.ends_pause
    )
    return NewRun("turn", spec, new)


async def _continue(change: Change, intent: Continue, origin: Origin) -> NewRun:
    if intent.stops_first:
        await stops.stop_everything(change, origin.actor)
    is_fork = intent.fork_from is not None
    spec = RunSpec(command=intent.command, fork_from=intent.fork_from, ends_pause=is_fork)
    return NewRun("continue", spec, works_on_pause=not (intent.stops_first or is_fork))


def _edit(intent: UpdateState | StandStill) -> NewRun:
    if isinstance(intent, StandStill):
        return NewRun("edit", RunSpec())
    spec = RunSpec(update=intent.update, fork_from=intent.fork_from)
    return NewRun("edit", spec, works_on_pause=True)


async def _retry(change: Change, turn: LastTurn, origin: Origin) -> NewRun:
    db, thread_id = change.db, change.thread.id
    if turn.message_id:
        await messages.repeat(db, thread_id, turn.message_id, origin.run_id)
    if turn.undelivered_run_id is None:
        return NewRun("retry", RunSpec())
    failed = await runs.spec_of(db, thread_id, turn.undelivered_run_id)
    return NewRun("retry", replace(failed, repeats_input=True))


async def _rewind(change: Change, intent: Rewind, origin: Origin) -> NewRun:
    db, thread_id = change.db, change.thread.id
    if intent.stops_first:
        await stops.stop_everything(change, origin.actor)
    new: list[Message] = []
    if intent.content is None and not intent.later:
        await messages.repeat(db, thread_id, intent.message_id, origin.run_id)
    elif intent.content is not None:
        # It gets a new id, or else a stale tab's old text would look like yet another edit.
        edited: Message = {"id": new_id(), "role": "user", "content": intent.content}
        edited = await uploads.by_address(change, edited)
        # A client that edits by a request goes on to post the new text under the old id.
        posted_id = None if origin.is_command else intent.posted_id or intent.message_id
        await messages.take(db, thread_id, edited, origin.run_id, posted_id=posted_id)
        new.append(edited)
    new += await _take(change, intent.later, origin)
    return NewRun("rewind", RunSpec(messages=new, target_message_id=intent.message_id), new)


async def _steer(change: Change, said: Sequence[Message], origin: Origin) -> None:
    """A worker finds steers among the pending commands, so a request stores one for each."""
    change.node.check_takes_messages(change.thread.agent)
    db, thread_id = change.db, change.thread.id
    for message in said:
        if message["role"] != "user":
            continue
        # Only the content will enter the turn, so nothing else is kept while it waits.
        steer: Message = {"id": message["id"], "content": message["content"], "role": "user"}
        steer = await uploads.by_address(change, steer)
        await messages.take(db, thread_id, steer, None, waiting="steer")
        if not origin.is_command:
            await quotas.check_queue(change)
            await command_rows.add(change, _steer_command(thread_id, steer))
            await schedule(change)


def _steer_command(thread_id: str, message: Message) -> Say:
    said = {"id": message["id"], "content": message["content"]}
    fields = {"id": new_id(), "type": "steer", "threadId": thread_id, "message": said}
    return Say.model_validate(fields)


async def _take(change: Change, new: Sequence[Message], origin: Origin) -> list[Message]:
    """Put messages on record. Clients are shown a user's as waiting until its run starts."""
    db, thread_id, taken = change.db, change.thread.id, []
    for posted in new:
        message = await uploads.by_address(change, posted)
        waits = message["role"] == "user" and not origin.found_thread_idle
        waiting: WaitingMode | None = "follow_up" if waits else None
        await messages.take(db, thread_id, message, origin.run_id, waiting, as_posted=posted)
        taken.append(message)
    return taken


async def _take_again(change: Change, said: Sequence[Message], origin: Origin) -> list[Message]:
    """As `_take`, but a message may be on record already, as when another branch has it."""
    db, thread_id, taken = change.db, change.thread.id, []
    known = {one.id for one in await messages.known(db, thread_id, [m["id"] for m in said])}
    for message in said:
        if message["id"] in known:
            await messages.assign(db, thread_id, message["id"], origin.run_id)
            taken.append(await uploads.by_address(change, message))
        else:
            taken += await _take(change, [message], origin)
    return taken


def _begins_turn(run: NewRun) -> bool:
    """Results of frontend tools that come alone go on with the turn that called those."""
    roles = {message["role"] for message in run.spec.messages}
    return run.kind in ("turn", "rewind") and roles != {"tool"}


async def _add(change: Change, run: NewRun, state_edit: StateEdit | None, origin: Origin) -> None:
    # This comes after any stop, since the runs that a stop cancels no longer count. A resume is
    # never refused, or a user who is at a limit could not get below it by deciding.
    if not origin.is_command and run.kind != "resume":
        await quotas.check_runs(change)
        if not origin.found_thread_idle:
            await quotas.check_queue(change)
    spec = replace(
        run.spec, state_edit=state_edit, breakpoints=origin.breakpoints, config=origin.config
    )
    if origin.frontend is not None:
        spec = replace(spec, frontend=origin.frontend)
    elif not await sharing.may_keep_frontend(change):
        spec = replace(spec, frontend=Frontend())
    if origin.stream or spec.stream:
        spec = replace(spec, stream=origin.stream)
    context = origin.context
    if context and (_begins_turn(run) or (context.is_posted and run.kind != "resume")):
        contexts.check_fits(change.node, change.thread.agent, context.under(change.imposed))
        spec = replace(spec, context=context.seal(change.node, change.imposed))
    is_active = origin.found_thread_idle
    if run.works_on_pause and not is_active:
        is_active = await runs.active(change.db, change.thread.id) is None
    await add_run(
        change,
        origin.run_id,
        run.kind,
        spec,
        fingerprint=origin.fingerprint,
        active=is_active,
        note=origin.note,
    )
