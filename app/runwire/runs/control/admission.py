"""Taking a request to run an agent, in any dialect: its owner, its limits, and its repeats.

Invariant: all of it is one transaction under the thread's lock, which records the request's
`run_id`. So the same request again, even at once on another node, finds the first and joins it.
"""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import TypeAlias, TypeVar

from runwire.errors import Refusal, no_such
from runwire.runs.control import metadata, quotas, run_configs, sharing, stamps
from runwire.runs.control.contexts import ClientContext, take_context
from runwire.runs.control.intents import Intent, Join, Rewind, StartTurn, Steer
from runwire.runs.control.locked_thread import LockedThread
from runwire.runs.control.lookups import EarlierRequest
from runwire.runs.control.requests import RunRequest, Ticket
from runwire.runs.control.schedule import schedule
from runwire.runs.control.submit import Origin, submit
from runwire.runs.services.deeds import Deed, authorize_deed
from runwire.runs.services.lock import Change, change_thread
from runwire.runs.services.node import Node
from runwire.runs.services.permits import as_id
from runwire.store import delays, deleted, requests, runs, threads
from runwire_protocol.messages import Message
from runwire_protocol.values import Json

R = TypeVar("R", bound=RunRequest)
Alongside: TypeAlias = Callable[[Change], Awaitable[None]]
"""Work that commits with a request's admission, or not at all. What it raises undoes both."""


async def admit(
    node: Node,
    agent_name: str,
    request: R,
    find_intent: Callable[[R, LockedThread], Awaitable[Intent]],
    alongside: Alongside | None = None,
) -> Ticket:
    """Act on a request. `find_intent` is its dialect's, and is not asked about a repeat."""
    if agent_name not in node.agents:
        raise no_such("agent")
    request = await request.with_digests()
    request, context = await take_context(node, agent_name, request)
    rules = await node.load_rules(agent_name) if request.state else None
    create_for = None if request.rejoin else agent_name
    deed, creation = _deed_of(request, context), None
    if node.handlers:  # They may be slow, so they are asked before the thread is locked.
        await authorize_deed(node, request.thread_id, create_for, deed)
        may_create = create_for and not request.needs_thread
        if may_create and not await threads.find(node.db, request.thread_id):
            creation = await stamps.creation_for(node, request, deed)

    async def work(change: Change) -> Ticket:
        await _check_thread(change, agent_name, request)
        if alongside:
            await alongside(change)
        if change.thread.is_new:
            first = creation or await stamps.creation_for(node, request, deed)
            await stamps.give_first_metadata(change, first)
        await stamps.name_assistant(change, request.assistant_id)
        find_earlier = None  # The query goes with those that read the thread.
        if not change.thread.is_new:
            find_earlier = requests.resolve_later(change.db, request.thread_id, request.run_id)
        thread = await LockedThread.read(change, request, rules)
        if max(request.cursor or 0, request.state_cursor or 0) > thread.view.cursor:
            raise Refusal(400, "invalid_cursor", "The cursor lies ahead of the thread's log.")
        if find_earlier and (earlier := find_earlier()):
            return _repeat(change, request, context, thread, earlier)
        quotas.check_pace(change)
        edited = [thread.edited_message] if thread.edited_message else []
        quotas.check_attachments(change.settings, [*thread.new_messages, *edited])
        return await _act(change, request, context, thread, await find_intent(request, thread))

    return await change_thread(
        node, request.thread_id, work, create_for=create_for, deciding=request.deciding, deed=deed
    )


def _deed_of(request: RunRequest, context: ClientContext) -> Deed:
    value = {"run_id": as_id(request.run_id), "if_not_exists": "create", **request.handler_fields}
    metadata = (request.note or {}).get("metadata", {})
    return Deed("create_run", value, metadata, input=request.graph_input, context=context.values)


async def _check_thread(change: Change, agent_name: str, request: RunRequest) -> None:
    if request.needs_thread and change.thread.is_new:
        raise no_such("thread")
    await change.bind(agent_name)
    if request.rejoin and not await requests.resolve(change.db, request.thread_id, request.run_id):
        raise no_such("run")
    if change.thread.was_deleted:
        # The id may be used again, but not by a client that still has the old thread.
        ids = [request.run_id, *(message["id"] for message in request.messages)]
        if await deleted.had_any(change.db, request.thread_id, ids):
            raise Refusal(410, "thread_deleted", "That thread was deleted. Start a new one.")


def _repeat(
    change: Change,
    request: RunRequest,
    context: ClientContext,
    thread: LockedThread,
    earlier: EarlierRequest,
) -> Ticket:
    """Give a request whose id is known the answer of the first, if it asks for nothing else."""
    says_more = any(message["role"] == "user" for message in thread.new_messages)
    says_more |= context.digest(change.node) not in (None, earlier.fingerprint.get("context"))
    if says_more or thread.edited_message or not request.matches(earlier.fingerprint):
        raise Refusal(409, "run_id_reused", "That runId was used for another request.")
    starts_next = thread.active_run_id == request.run_id and not thread.view.running
    ticket = _ticket(change, request, thread, earlier.run_id)
    return replace(ticket, is_repeat=True, starts_next=starts_next)


async def _act(
    change: Change,
    request: RunRequest,
    context: ClientContext,
    thread: LockedThread,
    intent: Intent,
) -> Ticket:
    if isinstance(intent, Steer) and not await sharing.may_steer(change):
        intent = StartTurn(intent.messages, state_edit=intent.state_edit)
    if (its_id := (request.note or {}).get("assistant_id")) and change.has_right:
        await metadata.name_assistant(change, its_id, context.assistant_id is not None)
    fingerprint = request.fingerprint(_messages_as_posted(intent))
    if digest := context.digest(change.node):
        fingerprint["context"] = digest
    config = request.config if change.has_right else {}  # One who only approves sets nothing.
    if request.note:  # Only LangGraph's clients leave one, and they expect this.
        config = await run_configs.with_thread_metadata(change, config)
    origin = Origin(
        is_command=False,
        run_id=request.run_id,
        stream=request.stream,
        frontend=request.frontend,
        context=context,
        breakpoints=request.breakpoints,
        fingerprint=fingerprint,
        config=config,
        note=_stamped(request.note, change.stamps),
        found_thread_idle=thread.is_idle and not request.delay_seconds,
    )
    run = await submit(change, intent, origin)
    if run is None:
        joined_id = await _run_to_join(change, thread, intent)
        edit_cursor = thread.view.cursor + 1 if intent.state_edit else None
        await requests.add_join(
            change.db, request.thread_id, request.run_id, fingerprint, joined_id, edit_cursor
        )
        if request.resume or intent.state_edit:
            await schedule(change)
        return _ticket(change, request, thread, joined_id)

    if request.delay_seconds:
        await delays.set_delay(change.db, request.thread_id, request.run_id, request.delay_seconds)
        change.topics.add("schedules")
    # On an idle thread the run was added as the active one.
    activated_id = request.run_id if origin.found_thread_idle else await schedule(change)
    starts_next = activated_id == request.run_id
    _lease_here(change, thread, request.run_id)
    goes_back = bool(run.spec.target_message_id or run.spec.fork_from)
    in_step = starts_next and not goes_back and thread.posted.is_in_step(run.new_messages)
    ticket = _ticket(change, request, thread, request.run_id)
    return replace(ticket, starts_next=starts_next, in_step=in_step, brought=run.new_messages)


def _stamped(note: Json | None, stamps: Json) -> Json | None:
    return note and note | {"metadata": note.get("metadata", {}) | stamps}


def _lease_here(change: Change, thread: LockedThread, run_id: str) -> None:
    """If the run is all that is new on an idle thread, this node's worker may take it at once."""
    is_alone = thread.is_idle and thread.stored.thread.is_clear and change.topics == {"work"}
    if is_alone and (worker := change.node.worker):
        change.settle = worker.reserve(change.db, thread.stored, run_id)
        if change.settle:
            change.topics.clear()


def _messages_as_posted(intent: Intent) -> Sequence[Message]:
    """Give the messages that an intent takes, under the ids by which the client knows them."""
    if isinstance(intent, StartTurn | Steer):
        return intent.messages
    if isinstance(intent, Rewind):
        if intent.content is None:
            return intent.later
        edited: Message = {"id": intent.message_id, "role": "user", "content": intent.content}
        return [edited, *intent.later]
    return ()


async def _run_to_join(change: Change, thread: LockedThread, intent: Intent) -> str | None:
    wanted_id = intent.run_id if isinstance(intent, Join) else None
    if wanted_id and thread.active_run_id:
        wanted = await runs.find(change.db, change.thread.id, wanted_id)
        if wanted and not wanted.over:
            return wanted_id
    return thread.active_run_id or wanted_id


def _ticket(
    change: Change, request: RunRequest, thread: LockedThread, run_id: str | None
) -> Ticket:
    return Ticket(
        thread_id=request.thread_id,
        created_at=change.thread.created_at,
        head=thread.view.cursor,
        posted_id=request.run_id,
        run_id=run_id,
        is_repeat=False,
        brought=(),
    )
