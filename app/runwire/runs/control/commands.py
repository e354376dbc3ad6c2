"""Taking a command, on whichever node it arrives, and telling how it has turned out.

Invariant: a command is stored in the transaction that acts on it or queues it, so the same command
again finds the first and gets its acknowledgement. What each kind does is in `handlers`.
"""

import asyncio

from runwire.errors import Refusal, no_such
from runwire.runs.control import command_rows, handlers, quotas, sharing, uploads
from runwire.runs.control.digests import digest_of
from runwire.runs.control.schedule import message_in, schedule
from runwire.runs.services.access import check_watch
from runwire.runs.services.deeds import Deed
from runwire.runs.services.lock import Change, change_thread
from runwire.runs.services.node import Node
from runwire.store import commands, threads
from runwire_protocol import commands as wire
from runwire_protocol.acks import Ack, rejected, rejection
from runwire_protocol.known_fields import known_fields

STOP_PATIENCE_SECONDS = 10


async def admit(node: Node, command: wire.StoredCommand) -> Ack:
    """Store a command and act on it as far as can be done at once. Give its acknowledgement."""
    command = command_rows.signed(node, command)
    sent_digest = await digest_of(known_fields(command))

    async def work(change: Change) -> Ack:
        db, thread_id = change.db, change.thread.id
        if earlier := await commands.find(db, thread_id, command.id):
            if earlier.digest == sent_digest:
                return earlier.ack
            reused = rejection("id_reused", "Another command has that id.")
            return rejected(command.id, reused)
        await _check_limits(change, command)
        taken = await uploads.command_by_address(change, command)
        if taken.type == "steer" and not await sharing.may_steer(change):
            taken = taken.model_copy(update={"type": "follow_up"})
        await command_rows.add(change, taken, sent_digest)
        try:
            await handlers.handle(taken, change)
        except Refusal as refusal:
            await commands.settle(db, thread_id, [command.id], "rejected", refusal.as_rejection())
        await schedule(change)
        stored = await commands.find(db, thread_id, command.id)
        assert stored is not None
        return stored.ack

    deciding = command.interrupt_id if isinstance(command, wire.Verdict | wire.Resolve) else None
    return await change_thread(
        node, command.thread_id, work, deciding=deciding, deed=_deed_of(command)
    )


def _deed_of(command: wire.StoredCommand) -> Deed:
    """LangGraph takes the cancelling of a run for an update of its thread."""
    if isinstance(command, wire.Stop):
        return Deed("update", {"action": "interrupt"})
    if isinstance(command, wire.Say):
        return Deed("create_run", input={"messages": [message_in(known_fields(command))]})
    if isinstance(command, wire.Rewind) and command.content is not None:
        edited = {"role": "user", "content": known_fields(command.content)}
        return Deed("create_run", input={"messages": [edited]})
    return Deed("create_run")


async def _check_limits(change: Change, command: wire.StoredCommand) -> None:
    """A command that is refused here is not stored, so it can be sent again under its id."""
    quotas.check_pace(change)
    if change.thread.agent == threads.NO_AGENT and isinstance(command, wire.Say | wire.EditState):
        raise Refusal(409, "no_agent", "That thread has no agent yet. Start its first run.")
    if isinstance(command, wire.EditState):
        change.settings.check("max_patch_operations", len(command.patch))
    if isinstance(command, wire.Say | wire.Rewind | wire.Retry):
        message = command.message if isinstance(command, wire.Say) else command
        quotas.check_attachments(change.settings, [known_fields(message)])
        await quotas.check_runs(change)
    if isinstance(command, wire.Say | wire.EditState):
        await quotas.check_queue(change)


async def wait_for_stops(node: Node, thread_id: str) -> None:
    """Give the stops that the thread has accepted a while to take effect."""
    for pending in await commands.pending(node.db, thread_id):
        stored = pending.type == "stop" and await commands.find(node.db, thread_id, pending.id)
        if stored:
            await outcome(node, thread_id, stored.ack, STOP_PATIENCE_SECONDS)


async def outcome(node: Node, thread_id: str, ack: Ack, timeout: float | None = None) -> Ack:
    """Wait until a command is settled. Give its acknowledgement then, or at the timeout."""
    if ack["status"] != "accepted":
        return ack
    assert ack["id"] is not None
    command_id = ack["id"]
    if (thread := await threads.find(node.db, thread_id)) is None:
        raise no_such("thread")
    await check_watch(node, thread)
    try:
        with node.hub.watch(thread_id, thread.created_at, thread.head) as watch:
            async with asyncio.timeout(timeout):
                while stored := await commands.find(node.db, thread_id, command_id):
                    ack = stored.ack
                    if ack["status"] != "accepted":
                        return ack
                    await watch.change(2 * node.settings.poll_seconds)
    except TimeoutError:
        return ack
    raise no_such("thread")
