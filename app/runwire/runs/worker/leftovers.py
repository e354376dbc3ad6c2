"""Settling the interrupts and commands that a run leaves behind, in its last transaction."""

from runwire.runs.control import decisions
from runwire.runs.services.lock import Change
from runwire.runs.worker.ending import Ending
from runwire.runs.worker.loaded import LoadedRun
from runwire.store import commands, interrupts
from runwire.store.commands import Pending
from runwire.store.interrupts import Interrupt
from runwire_protocol.acks import Rejection, rejection
from runwire_protocol.interrupts.body import InterruptBody
from runwire_protocol.interrupts.outcomes import Outcome
from runwire_protocol.statuses import CommandStatus

RUN_OVER = rejection("run_over", "The run ended before the stop reached it.")


async def settle_interrupts(change: Change, run: LoadedRun, ending: Ending) -> list[InterruptBody]:
    """Unblock the thread from those that the graph has left, and give those that are still open."""
    still_open = []
    for interrupt in await interrupts.blocking(change.db, run.thread_id):
        if interrupt.id not in ending.kept:
            await _unblock(change, run, interrupt, _outcome_of(interrupt, run, ending))
        elif interrupt.status == "open":
            still_open.append(interrupt.body)
        elif ending.error and interrupt.status == "resolved" and not interrupt.is_denied:
            await decisions.reopen(change, interrupt)
            still_open.append(interrupt.body)
    return still_open


def _outcome_of(interrupt: Interrupt, run: LoadedRun, ending: Ending) -> Outcome:
    outcome = interrupt.outcome or _outcome_of_unused(interrupt, run, ending)
    if outcome in ("delivered", "refused"):
        return outcome
    # A worker that was lost may have given the graph the answer, and died before saying so.
    has_answer = interrupt.status == "resolved" and interrupt.meaning.effect == "answer"
    lost_a_worker = run.leased.kind == "resume" and run.leased.tries > 1
    return "unknown" if has_answer and lost_a_worker else outcome


def _outcome_of_unused(interrupt: Interrupt, run: LoadedRun, ending: Ending) -> Outcome:
    new = ending.new_interrupts
    if new and run.record.questions.rewritten_calls.get(interrupt.id) is False:
        return "refused"  # The call could not be given its edit.
    if any(one.marks["previous"]["id"] == interrupt.id for one in new if "previous" in one.marks):
        return "question_changed"
    return "not_asked" if ending.status == "succeeded" else "turn_ended"


async def _unblock(change: Change, run: LoadedRun, interrupt: Interrupt, outcome: Outcome) -> None:
    change.topics.add("approvals")
    was_edited_away = outcome == "not_asked" and run.leased.kind in ("edit", "continue")
    is_void = was_edited_away or outcome in ("question_changed", "refused")
    if interrupt.status == "open" or (interrupt.status == "resolved" and is_void):
        await decisions.withdraw(change, interrupt.id, interrupt.decision, outcome)
    else:
        await interrupts.unblock(change.db, run.thread_id, interrupt.id, outcome)


async def settle_commands(change: Change, run: LoadedRun, ending: Ending) -> None:
    """Those that are not settled here are left for the thread's next run."""

    async def settle(command: Pending, refused: Rejection | None) -> None:
        status: CommandStatus = "rejected" if refused else "applied"
        run_id = command.run_id or run.id
        await commands.settle(change.db, run.thread_id, [command.id], status, refused, run_id)

    settled = run.record.life.settled_commands
    for command in await commands.pending(change.db, run.thread_id):
        is_stop = command.type == "stop"
        is_own_edit = command.type == "edit_state" and run.leased.kind == "edit"
        if command.id in settled:
            await settle(command, settled[command.id])
        elif is_stop and ending.status == "cancelled":
            await settle(command, None)
        elif is_stop and command.run_id == run.id:
            await settle(command, RUN_OVER)
        elif is_own_edit and ending.error:
            # Left for the next run, it would only fail one run after another.
            await settle(command, {"error": ending.error})
