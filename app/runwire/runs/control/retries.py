"""Going on from the step that failed, for the `retry` command and for a message posted again."""

from dataclasses import replace

from runwire.engine.record.run import Progress
from runwire.errors import Refusal
from runwire.runs.services.node import Change
from runwire.store import interrupts, messages, runs
from runwire.store.spec import RunSpec


def nothing_to_retry() -> Refusal:
    return Refusal(
        409, "nothing_to_retry", "The thread's last turn has no failed step to go on from."
    )


def thread_busy() -> Refusal:
    return Refusal(409, "thread_busy", "The thread is running or paused.")


async def is_busy(change: Change) -> bool:
    """Tell whether the thread runs or is paused. The moment that an edit takes does not count."""
    db, thread_id = change.db, change.thread.id
    active = await runs.active(db, thread_id)
    unfinished = [*([active] if active else []), *await runs.queued(db, thread_id)]
    if any(run.kind != "edit" for run in unfinished):
        return True
    return bool(await interrupts.blocking(db, thread_id))


async def spec_for(change: Change, progress: Progress, run_id: str) -> RunSpec:
    """Give the spec of a run that retries the failed turn, whose message it takes."""
    assert progress.failure is not None
    db, thread_id = change.db, change.thread.id
    if progress.turn_message:
        await messages.assign(db, thread_id, progress.turn_message, run_id)
    if (failed := progress.failure["run"]) is None:
        return RunSpec()
    # The graph never got that run's messages.
    given = await runs.spec_of(db, thread_id, failed)
    return replace(given, state_edit=None, repeats_input=True)
