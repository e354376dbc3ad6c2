"""A run's last transaction.

Invariant: its terminal event, its status, its interrupts, the stored view, its commands and the
thread's next run commit together, under the fence.
"""

import copy
from dataclasses import replace
from datetime import timedelta

from runwire.engine.interrupts.builder import NewInterrupt
from runwire.engine.record.phase import Move
from runwire.engine.translation.tasks import end_lane, timed
from runwire.errors import LeaseLost
from runwire.runs import shapes
from runwire.runs.control import decisions, notices, webhooks
from runwire.runs.control.schedule import schedule
from runwire.runs.services.lock import Change, change_thread
from runwire.runs.worker.ending import Ending
from runwire.runs.worker.journal import RunLog
from runwire.runs.worker.loaded import LoadedRun
from runwire.store import commands, interrupts, log, messages, runs, threads, views
from runwire.store.interrupts import Interrupt
from runwire.store.log import Batch, Chunk
from runwire.store.parts import OutcomeRow
from runwire_protocol import events, legacy
from runwire_protocol.acks import ErrorInfo, Rejection, rejection
from runwire_protocol.interrupts.body import InterruptBody
from runwire_protocol.interrupts.outcomes import Outcome
from runwire_protocol.messages import this_turn, unanswered
from runwire_protocol.statuses import CommandStatus, EndStatus
from runwire_protocol.values import Event

RUN_OVER = rejection("run_over", "The run ended before the stop reached it.")
CUT_OFF = "The run ended before this part did."


async def finish(run: LoadedRun, ending: Ending) -> Batch:
    """End the run, and give the batch that was committed."""
    if run.log.has_rows(OutcomeRow):  # The last transaction reads them.
        await run.log.flush()
    _close_steps_and_lanes(run.log, ending)
    pending = await run.log.seal()
    run.record.life.move(Move.END)

    async def work(change: Change) -> Batch:
        return await _Finish(change, run, ending).commit(pending, run.agent.legacy_interrupts)

    return await change_thread(run.node, run.thread_id, work, db=run.db)


def _close_steps_and_lanes(run_log: RunLog, ending: Ending) -> None:
    for name, lane in list(reversed(run_log.view.steps)):
        run_log.emit(timed(events.step_finished(name, lane)))
    for lane in list(reversed(run_log.view.lanes)):
        if ending.status == "succeeded":
            end_lane(run_log, lane, None, "suspended" if ending.is_paused else "success")
        else:
            code = ending.error["code"] if ending.error else "cancelled"
            end_lane(run_log, lane, {"code": code, "message": CUT_OFF})


class _Finish:
    def __init__(self, change: Change, run: LoadedRun, ending: Ending) -> None:
        self.change, self.db, self.leased, self.ending = change, change.db, run.leased, ending
        self.thread_id, self.run_id, _ = run.leased.lease
        # The transaction may run again, and the last events only replace fields of the view.
        self.view, self.record = copy.copy(run.log.view), run.record

    async def commit(self, pending: Batch, is_legacy: bool) -> Batch:
        is_clear = await threads.is_clear(self.db, self.thread_id)
        still_open = [] if is_clear else await self._settle_interrupts()
        still_open += [await self._add(new) for new in self.ending.new_interrupts]
        marked = [] if is_clear else await messages.waiting(self.db, self.thread_id)
        terminal = timed(self._terminal(still_open))
        last = legacy.ending(terminal, still_open if is_legacy and not self.ending.error else [])
        last = [*notices.waiting_events(self.view, marked), *last]
        chunk = notices.fold_into_chunk(self.view, last)
        if before := pending.chunk:
            chunk = Chunk(before.first, chunk.last, b"%b\n%b" % (before.lines, chunk.lines))
        batch = replace(pending, chunk=chunk)
        if not await log.write(self.db, [batch]):
            raise LeaseLost
        carried = self.record.encode_for_next_run()
        await views.save(
            self.db, self.thread_id, self.view, carried, self.record.turn.rewind_points
        )
        status: EndStatus = (
            "interrupted" if still_open and not self.ending.error else self.ending.status
        )
        result: runs.Result = {"usage": self.record.usage.of_run, "error": self.ending.error}
        cursors = range(chunk.first, chunk.last + 1)
        await runs.end(self.db, self.thread_id, self.run_id, status, result, cursors)
        if self.leased.kind == "resume" and (asked := self.record.turn.message_id):
            # If that message is posted again, it is to end as its turn did.
            await messages.assign(self.db, self.thread_id, asked, self.run_id)
        await webhooks.run_ended(self.change, self.run_id)
        self.change.topics.add("thread")
        if not is_clear:
            await self._settle_commands()
            await schedule(self.change, quiet=not (still_open and self.ending.error))
        return batch

    def _terminal(self, still_open: list[InterruptBody]) -> Event:
        usage = self.record.usage.of_run or None
        if error := self.ending.error:
            return events.run_error(error["code"], error["message"], usage)
        cancelled = self.ending.status == "cancelled"
        outcome = events.CANCELLED if cancelled else events.interrupted(still_open)
        # A paused call whose answer came during an edit waits for the resume, not for the page.
        is_over = outcome == events.SUCCESS and not self.ending.kept
        if is_over and (calls := unanswered(this_turn(self.view.messages))):
            outcome = outcome | {"pendingToolCallIds": [call["id"] for _, call in calls]}
        finished = events.run_finished(self.thread_id, self.run_id, outcome, usage=usage)
        return events.with_error(finished, self._standing_error())

    def _standing_error(self) -> ErrorInfo | None:
        """Give the failure of a turn that this run has not taken up, as an edit does not."""
        if failure := self.record.ways_back.failure:
            return failure.error
        return self.view.error if self.leased.kind == "edit" and self.ending.kept else None

    async def _settle_interrupts(self) -> list[InterruptBody]:
        """Let go of those that the graph has left, and give those that are still open."""
        still_open = []
        for interrupt in await interrupts.blocking(self.db, self.thread_id):
            if interrupt.id not in self.ending.kept:
                await self._release(interrupt)
            elif interrupt.status == "open":
                still_open.append(interrupt.body)
            elif self.ending.error and interrupt.status == "resolved" and not interrupt.is_denied:
                await decisions.reopen(self.change, interrupt)
                still_open.append(interrupt.body)
        return still_open

    async def _release(self, interrupt: Interrupt) -> None:
        outcome = interrupt.outcome or self._outcome_of_unused(interrupt)
        if outcome not in ("delivered", "refused") and self._may_have_been_used(interrupt):
            outcome = "unknown"
        self.change.topics.add("approvals")
        is_void = outcome in ("question_changed", "refused") or (
            outcome == "not_asked" and self.leased.kind == "edit"
        )
        if interrupt.status == "open" or (interrupt.status == "resolved" and is_void):
            await decisions.withdraw(self.change, interrupt.id, interrupt.decision, outcome)
        else:
            await interrupts.release(self.db, self.thread_id, interrupt.id, outcome)

    def _may_have_been_used(self, interrupt: Interrupt) -> bool:
        """A worker that was lost may have given the graph the answer, and died before saying so."""
        has_answer = interrupt.status == "resolved" and interrupt.meaning.effect == "answer"
        return has_answer and self.leased.kind == "resume" and self.leased.tries > 1

    def _outcome_of_unused(self, interrupt: Interrupt) -> Outcome:
        new = self.ending.new_interrupts
        replaced = [one.marks["previous"]["id"] for one in new if "previous" in one.marks]
        if new and self.record.questions.rewritten_calls.get(interrupt.id) is False:
            return "refused"  # The call could not be given its edit.
        if interrupt.id in replaced:
            return "question_changed"
        return "not_asked" if self.ending.status == "succeeded" else "turn_ended"

    async def _add(self, new: NewInterrupt) -> InterruptBody:
        expires_at = None
        if new.expires_seconds:
            expires_at = await interrupts.now(self.db) + timedelta(seconds=new.expires_seconds)
            # Not as AG-UI's `expiresAt`: past that time CopilotKit can neither answer nor cancel.
            new.marks["expiresAt"] = shapes.timestamp(expires_at)
        await interrupts.add(self.db, self.thread_id, self.run_id, new, expires_at)
        await webhooks.approval_changed(self.change, "requested", new.id)
        return new.body

    async def _settle_commands(self) -> None:
        """What is not settled here is handed on by `schedule`."""
        settled = self.record.life.settled_commands
        for command in await commands.pending(self.db, self.thread_id):
            is_stop = command.type == "stop"
            is_own_edit = command.type == "edit_state" and self.leased.kind == "edit"
            if command.id in settled:
                await self._settle(command, settled[command.id])
            elif is_stop and self.ending.status == "cancelled":
                await self._settle(command, None)
            elif is_stop and command.run_id == self.run_id:
                await self._settle(command, RUN_OVER)
            elif is_own_edit and self.ending.error:
                # Handed on, it would only fail one run after another.
                await self._settle(command, {"error": self.ending.error})

    async def _settle(self, command: commands.Pending, rejection: Rejection | None) -> None:
        status: CommandStatus = "rejected" if rejection else "applied"
        run_id = command.run_id or self.run_id
        await commands.settle(self.db, self.thread_id, [command.id], status, rejection, run_id)
