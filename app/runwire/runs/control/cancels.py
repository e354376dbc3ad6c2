"""Cancelling and deleting single runs, as LangGraph's clients do."""

from collections.abc import Collection

from runwire.engine.messages.convert import new_id
from runwire.errors import Refusal, no_such
from runwire.runs.control import command_rows, handlers, quotas
from runwire.runs.control.schedule import schedule
from runwire.runs.services.deeds import Deed
from runwire.runs.services.lock import Change, change_thread
from runwire.runs.services.node import Node
from runwire.runs.services.permits import as_id
from runwire.store import commands, run_notes, runs
from runwire_protocol.commands import Stop
from runwire_protocol.known_fields import known_fields
from runwire_protocol.statuses import RunStatus

ROLLS_BACK = "rollsBack"
"""The field by which a stored `stop` asks that its run be undone."""


def nothing_to_cancel() -> Refusal:
    return Refusal(404, "run_not_found", "There is no such run that is pending or running.")


async def cancel(
    node: Node, thread_id: str, run_ids: Collection[str], rolls_back: bool = False
) -> None:
    """Stop those of the runs that are not over. The thread's other runs go ahead."""

    async def work(change: Change) -> None:
        quotas.check_pace(change)
        if not [run_id for run_id in set(run_ids) if await _stop(change, run_id, rolls_back)]:
            raise nothing_to_cancel()
        await schedule(change)

    action = "rollback" if rolls_back else "interrupt"
    value = {"action": action, "run_ids": [as_id(run_id) for run_id in run_ids]}
    await change_thread(node, thread_id, work, deed=Deed("update", value))


async def cancel_all(node: Node, statuses: Collection[RunStatus], rolls_back: bool) -> None:
    """Stop the caller's own runs that have such a status, on any thread."""
    by_thread: dict[str, list[str]] = {}
    for thread_id, run_id in await run_notes.unfinished(node.db, node.user_id, statuses):
        by_thread.setdefault(thread_id, []).append(run_id)
    cancelled = 0
    for thread_id, run_ids in by_thread.items():
        try:
            await cancel(node, thread_id, run_ids, rolls_back)
            cancelled += 1
        except Refusal as refusal:
            if refusal.status != 404:  # With that, they have ended meanwhile.
                raise
    if not cancelled:
        raise nothing_to_cancel()


async def delete(node: Node, thread_id: str, run_id: str) -> None:
    """Take a run off the thread's list, and stop it. What it has done to the thread stays."""

    async def work(change: Change) -> None:
        if await run_notes.find(change.db, thread_id, run_id) is None:
            raise no_such("run")
        if await _stop(change, run_id):
            await schedule(change)
        await run_notes.unlist(change.db, thread_id, [run_id])

    await change_thread(node, thread_id, work, deed=Deed("delete", {"run_id": as_id(run_id)}))


async def roll_back_unfinished(change: Change) -> None:
    """Undo the thread's runs that are not over. The caller must go on to `schedule`."""
    active = await runs.active(change.db, change.thread.id)
    for run in [*await runs.queued(change.db, change.thread.id), *filter(None, [active])]:
        await _stop(change, run.id, rolls_back=True)


async def _stop(change: Change, run_id: str, rolls_back: bool = False) -> bool:
    run = await runs.find(change.db, change.thread.id, run_id)
    if run is None or run.over:
        return False
    # These run no node and are over in a moment. To stop an edit would end the thread's pause.
    if run.kind in ("edit", "close"):
        return True
    db, thread_id = change.db, change.thread.id
    fields = {"id": new_id(), "type": "stop", "threadId": thread_id, "runId": run_id}
    stop = command_rows.signed(change.node, Stop.model_validate(fields))
    await commands.add(db, thread_id, known_fields(stop) | {ROLLS_BACK: rolls_back})
    await handlers.handle(stop, change)
    # One that has started is taken off the list by the worker that undoes it.
    if rolls_back and (stopped := await runs.find(db, thread_id, run_id)) and stopped.over:
        await run_notes.unlist(db, thread_id, [run_id])
    return True
