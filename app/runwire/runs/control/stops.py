"""Stopping a thread. What waits is dropped here, and a worker ends what has started."""

from collections.abc import Sequence

from runwire.engine.messages.convert import new_id
from runwire.runs.control import command_rows, decisions
from runwire.runs.control.schedule import cancel_queued, schedule
from runwire.runs.services.lock import Change
from runwire.store import commands, messages, runs
from runwire.store.commands import Pending
from runwire_protocol.acks import Rejection, rejection
from runwire_protocol.commands import Stop

STOPPED = rejection("stopped", "A stop came before it took effect.")


async def stop_everything(change: Change, actor: str | None) -> None:
    """Stop all that is running, queued or paused, as a `stop` command that nobody has sent."""
    fields = {"id": new_id(), "type": "stop", "threadId": change.thread.id}
    stop = Stop.model_validate(fields).model_copy(update={"actor": actor})
    await command_rows.add(change, stop)
    await drop_all_that_waits(change, change.node.user_id or actor)
    await schedule(change)


async def drop_all_that_waits(change: Change, actor: str | None) -> None:
    """Cancel the queued runs, the steers and the open interrupts. Edits of state still go ahead."""
    db, thread_id = change.db, change.thread.id
    queued = [run.id for run in await runs.queued(db, thread_id) if run.kind != "edit"]
    await cancel_queued(change, queued, STOPPED)
    await drop_steers(change, await commands.pending(db, thread_id), STOPPED)
    await decisions.cancel_open(change, actor)


async def drop_steers(change: Change, pending: Sequence[Pending], why: Rejection) -> bool:
    """Reject the steers among these that no worker or run has taken, and tell whether any were."""
    ids = [command.id for command in pending if command.type == "steer" and not command.run_id]
    dropped = await commands.reject_untaken(change.db, change.thread.id, ids, why)
    await messages.drop_waiting(change.db, change.thread.id, dropped)
    return bool(dropped)
