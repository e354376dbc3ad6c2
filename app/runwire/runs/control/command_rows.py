"""Putting a command on record, with who sent it and how it has turned out."""

from runwire.runs.services.lock import Change
from runwire.runs.services.node import Node
from runwire.store import commands
from runwire_protocol.commands import Say, StoredCommand
from runwire_protocol.known_fields import known_fields


def signed(node: Node, command: StoredCommand) -> StoredCommand:
    """Where users are verified, the `actor` is the caller, whatever the command says."""
    if node.user is None:
        return command
    return command.model_copy(update={"actor": node.user.id})


async def add(change: Change, command: StoredCommand, sent_digest: str | None = None) -> None:
    body = known_fields(signed(change.node, command))
    message_id = command.message.id if isinstance(command, Say) else None
    await commands.add(change.db, change.thread.id, body, message_id, sent_digest=sent_digest)


async def mark_applied(change: Change, command: StoredCommand, run_id: str | None = None) -> None:
    await commands.settle(change.db, change.thread.id, [command.id], "applied", run_id=run_id)


async def hand_to_run(change: Change, command: StoredCommand, run_id: str) -> None:
    """The command stays pending, and the worker that has that run settles it."""
    await commands.settle(change.db, change.thread.id, [command.id], "accepted", run_id=run_id)
