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
from runwire.store import run_notes, runs
from runwire_protocol.commands import Stop
from runwire_protocol.statuses import RunStatus


def nothing_to_cancel() -> Refusal:
    return Refusal(404, "run_not_found", "There is no such run that is pending or running.")


async def cancel(node: Node, thread_id: str, run_ids: Collection[str]) -> None:
    """Stop those of the runs that are not over. The thread's other runs go ahead."""

    async def work(change: Change) -> None:
        quotas.check_pace(change)
        if not [run_id for run_id in set(run_ids) if await _stop(change, run_id)]:
            raise nothing_to_cancel()
        await schedule(change)

    value = {"action": "interrupt", "run_ids": [as_id(run_id) for run_id in run_ids]}
    await change_thread(node, thread_id, work, deed=Deed("update", value))


async def cancel_all(node: Node, statuses: Collection[RunStatus]) -> None:
    """Stop the caller's own runs that have such a status, on any thread."""
    by_thread: dict[str, list[str]] = {}
    for thread_id, run_id in await run_notes.unfinished(node.db, node.user_id, statuses):
        by_thread.setdefault(thread_id, []).append(run_id)
    cancelled = 0
    for thread_id, run_ids in by_thread.items():
        try:
            await cancel(node, thread_id, run_ids)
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


async def _stop(change: Change, run_id: str) -> bool:
    run = await runs.find(change.db, change.thread.id, run_id)
    if run is None or run.over:
        return False
    # One that only edits is over in a moment, and to stop it would end the thread's pause.
    if run.kind != "edit":
        fields = {"id": new_id(), "type": "stop", "threadId": change.thread.id, "runId": run_id}
        stop = command_rows.signed(change.node, Stop.model_validate(fields))
        await command_rows.add(change, stop)
        await handlers.handle(stop, change)
    return True
