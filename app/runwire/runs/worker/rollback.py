"""Taking back all that a stopped run has done to its thread, if the stop asks for that.

Invariant: the transcript, the state and the checkpoints go back together, in the run's last
transaction. The log keeps its events. What tools did is not undone, and nor is a decision: a run
that has gone on from a pause is only stopped. So is one that began by changing a checkpoint in
place, since its old values are gone.
"""

from dataclasses import replace

from runwire.engine.record.run import RunRecord
from runwire.errors import LeaseLost
from runwire.runs.control.cancels import ROLLS_BACK
from runwire.runs.services.lock import Change
from runwire.runs.worker.ending import Ending
from runwire.runs.worker.loaded import LoadedRun
from runwire.store import checkpoints, run_notes, views
from runwire_protocol import events
from runwire_protocol.restate import replace_messages


async def if_asked_for(run: LoadedRun, ending: Ending) -> Ending:
    spec = run.leased.spec
    wrote_in_place = bool(spec.command or spec.state_edit) and not spec.fork_from
    if ending.status != "cancelled" or run.blocking or wrote_in_place:
        return ending
    if not any(stop.body.get(ROLLS_BACK) for stop in run.commands.of_type("stop")):
        return ending
    before = await views.load_saved(run.db, run.thread_id)
    if before is None:
        raise LeaseLost
    log = run.log
    await views.complete(run.db, run.thread_id, log.view)
    for event in replace_messages(log.view.messages, before.view.messages):
        log.emit(event)
    log.emit(events.state_snapshot(before.view.state))
    log.record = replace(
        RunRecord.decode(before.record), life=log.record.life, usage=log.record.usage
    )
    return replace(ending, is_undone=True)


async def remove_traces(change: Change, run: LoadedRun) -> None:
    await checkpoints.delete_stored_by(change.db, run.thread_id, run.id)
    await run_notes.unlist(change.db, run.thread_id, [run.id])
