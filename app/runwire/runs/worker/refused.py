"""Ending a run whose write Postgres has refused.

Invariant: what the worker held in memory is dropped. The run is read again as it was committed, and
ends from there with no graph, so the step that made the write does not run again.
"""

from runwire.engine.record.phase import Move, Phase
from runwire.engine.record.run import RunRecord
from runwire.engine.translation.transcript import Transcript
from runwire.errors import LeaseLost, Refusal
from runwire.runs.worker import cut_short
from runwire.runs.worker.ending import Ending
from runwire.runs.worker.loaded import LoadedRun
from runwire.runs.worker.opening import open_only_to_fail
from runwire.store import views
from runwire.store.remedies import TIMEOUTS
from runwire_protocol import events
from runwire_protocol.restate import replace_messages


def refusal_for(error: Exception) -> Refusal:
    """Postgres's own text may quote the data, so clients get only its kind."""
    if isinstance(error, TIMEOUTS):
        cause = "It takes longer than the database's statement_timeout allows."
    else:
        cause = f"Its error was {type(error).__name__}."
    return Refusal(500, "write_refused", f"The database refused what the run wrote. {cause}")


async def close(run: LoadedRun, refusal: Refusal) -> Ending:
    """Keep what was shown, and close what is open."""
    life = run.record.life
    if life.phase is Phase.QUEUED:
        open_only_to_fail(run, refusal)
    if planned := life.planned_ending:
        return Ending(planned["status"], planned.get("error"))
    ending = await cut_short.without_graph(run, Ending.failed(refusal))
    await run.log.flush()  # If the ending fails too, the next attempt must not run the graph.
    return ending


async def undo(run: LoadedRun, refusal: Refusal) -> Ending:
    """Put the thread back as the run found it, since what the run has shown cannot be kept."""
    log, view = run.log, run.log.view
    before = await views.load_saved(run.db, run.thread_id)
    if before is None:
        raise LeaseLost
    if run.record.life.phase is Phase.QUEUED:
        open_only_to_fail(run, refusal)
    transcript = Transcript(run.db, log, run.thread_id)
    await transcript.load_earlier_turns()
    transcript.end_abandoned()
    for event in replace_messages(view.messages, before.view.messages):
        log.emit(event)
    log.emit(events.state_snapshot(before.view.state))
    view.unchanged, view.first_seen, view.past_values = len(view.messages), {}, {}

    record = RunRecord.decode(before.record)
    record.usage, log.record = run.record.usage, record
    record.position.leave_unrepaired()
    record.life.move(Move.OPEN)
    record.life.cut_short("failed", refusal.as_error())
    return Ending.failed(refusal)
