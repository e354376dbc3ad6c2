"""Whether a thread has a turn under way, which a new one would have to wait for."""

from runwire.errors import Refusal
from runwire.runs.services.lock import Change
from runwire.store import interrupts, runs


def thread_busy() -> Refusal:
    return Refusal(409, "thread_busy", "The thread is running or paused.")


async def is_busy(change: Change) -> bool:
    """Tell whether the thread runs or is paused. A run that only edits state does not count."""
    db, thread_id = change.db, change.thread.id
    active = await runs.active(db, thread_id)
    if active and active.kind != "edit":
        return True
    if any(run.kind != "edit" and not run.not_before for run in await runs.queued(db, thread_id)):
        return True
    return bool(await interrupts.standings(db, thread_id))
