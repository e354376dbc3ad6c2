"""The pause that a run finds: using its decisions, and rechecking its questions after an edit."""

from collections.abc import Sequence

from runwire.engine.editing.calls import rewrite_call
from runwire.engine.execution import breakpoints
from runwire.engine.execution.execution import Execution
from runwire.engine.execution.passes import run_pass
from runwire.engine.execution.result import NodeMissing, PassResult
from runwire.engine.interrupts.builder import NewInterrupt
from runwire.engine.interrupts.delivery import Answers
from runwire.engine.messages.convert import graph_call_id
from runwire.engine.record.phase import Move, Phase
from runwire.runs.worker.ending import Ending
from runwire.runs.worker.loaded import LoadedRun
from runwire.store import interrupts
from runwire.store.interrupts import Interrupt
from runwire_protocol.interrupts.body import as_previous
from runwire_protocol.interrupts.decisions import denial_text
from runwire_protocol.interrupts.forms import form_of
from runwire_protocol.interrupts.sources import (
    BreakpointSource,
    MiddlewareSource,
    OwnCodeSource,
    ToolSource,
    have_same_asker,
    is_partway,
)

NOT_APPROVED = "This call was not approved, so it was not made."
ENDED_PARTWAY = "The turn ended at a call's later question. What was done before that stands."
NOT_ALL_APPROVED = "This call was not made: the turn ended before all its calls were approved."


class Pause:
    """On a thread that is not paused it has no interrupts, and does nothing."""

    def __init__(self, run: LoadedRun, execution: Execution) -> None:
        self._run, self._execution, self._blocking = run, execution, run.blocking
        self._questions = run.record.questions
        self.answers = Answers(run.agent, run.log)

    def unused(self) -> list[Interrupt]:
        """Give the interrupts whose questions the graph has not come to again."""
        return [one for one in self._blocking if one.id not in self.answers.outcomes]

    async def load_answers(self) -> None:
        """Gather each decision that the graph's step has had, in this pause and earlier ones."""
        run, questions = self._run, self._questions
        questions.note_asking(interrupt.source.task for interrupt in self._blocking)
        decided = []
        if questions.asking_tasks:
            decided = await interrupts.answered_in(run.db, run.thread_id, questions.asking_tasks)
        blocking_ids = {interrupt.id for interrupt in self._blocking}
        if run.leased.kind == "resume":
            decided += [one for one in self._blocking if isinstance(one.source, BreakpointSource)]
        else:  # The pause goes on, so no answer is given yet. A denial holds at once.
            decided = [
                one
                for one in decided
                if one.id not in blocking_ids or one.meaning.effect == "skip_call"
            ]
        after_edit = blocking_ids if questions.may_have_changed else ()
        self.answers = Answers(run.agent, run.log, decided, after_edit)

    async def resume(self) -> PassResult:
        transcript = self._execution.transcript
        await transcript.withdraw_unsaved()
        for interrupt in self._blocking:
            await self._apply_to_call(interrupt)
        await transcript.show_revisions()
        for interrupt in self._blocking:
            has_lost_edit = self._questions.rewritten_calls.get(interrupt.id) is False
            if has_lost_edit and isinstance(interrupt.source, BreakpointSource):
                # Going on would make the call with the arguments that were not approved.
                return await breakpoints.ask_to_pass(self._execution)
        return await run_pass(self._execution, self.answers)

    async def _apply_to_call(self, interrupt: Interrupt) -> None:
        """Do to the interrupt's tool call, if it has one, what the decision says."""
        calls, source = self._run.record.calls, interrupt.source
        was_told_no = "denied" in (interrupt.meaning.verdict, interrupt.resolution.apparent_verdict)
        if (call_id := interrupt.body.get("toolCallId")) is None:
            if was_told_no and isinstance(source, ToolSource):
                self._execution.transcript.unshown.note_denied(source.call)
            return
        # Such code asks in front of the tool, and writes a result of its own for a denied call.
        asks_before_tool = form_of(interrupt).reviews_action and not isinstance(source, ToolSource)
        if interrupt.is_denied and asks_before_tool:
            calls.note_skipped(call_id)
        elif was_told_no:
            calls.note_denied(call_id)

        edit = interrupt.edit
        if edit is None or interrupt.keeps_call or interrupt.id in self._questions.rewritten_calls:
            return
        has_worked = await rewrite_call(
            self._execution.standing, source.namespace, graph_call_id(call_id), edit.after
        )
        self._questions.note_rewrite(interrupt.id, has_worked)
        # Where the call could not be rewritten, the middleware takes the edit from its answer.
        if has_worked or isinstance(source, MiddlewareSource):
            self._execution.transcript.revise_call(call_id, edit.after)

    async def recheck(self) -> PassResult | None:
        """After an edit, let the paused nodes ask again. Give the result if anything changed.

        An edit may call no model or other tool, so a recheck that needs one waits for the resume.
        """
        run, life = self._run, self._run.record.life
        sources = [interrupt.source for interrupt in self._blocking]
        if any(isinstance(source, BreakpointSource) for source in sources):
            return None  # A pass would run past it.
        if not any(isinstance(source, OwnCodeSource) for source in sources):
            return None  # The middleware asks about a call's arguments, which are not state.
        asking_tools = {
            name for source in sources for name in (source.call, source.by_hand) if name
        }
        life.move(Move.RECHECK)
        try:
            result = await run_pass(self._execution, self.answers, asking_tools=asking_tools)
        except NodeMissing:
            result = PassResult("halted")
        self._questions.set_recheck_on_resume(result.cause == "halted")

        asked = {new.identity for new in result.new_interrupts}
        is_same = result.cause == "paused" and asked == self._ids_by_identity().keys()
        must_wait = result.cause == "halted" and not run.signals.halt_reason
        if not (is_same or must_wait):
            return result
        if must_wait:
            self._execution.translator.tasks.pause_all()
        self._questions.mark_rechecked()
        if life.phase is Phase.RECHECKING:
            life.move(Move.END_RECHECK)
        return None

    def ending_at(self, asked: Sequence[NewInterrupt]) -> Ending:
        """Give the ending of a run whose graph has paused again, at these interrupts."""
        self._questions.note_asking(interrupt.source.task for interrupt in asked)
        # After an edit, a question that is the same keeps its interrupt.
        standing = self._ids_by_identity() if self._run.leased.kind in ("edit", "continue") else {}
        new, kept = [], []
        for interrupt in asked:
            if standing_id := standing.get(interrupt.identity):
                kept.append(standing_id)
            else:
                new.append(interrupt)
        self._mark_previous(new, [one for one in self.unused() if one.id not in kept])
        return Ending("succeeded", new_interrupts=new, kept=kept)

    def _mark_previous(self, new: Sequence[NewInterrupt], unused: Sequence[Interrupt]) -> None:
        """Have each interrupt that takes the place of an earlier one say what that one asked."""
        earlier = [*self.answers.withheld(), *unused]
        for interrupt in new:
            for old in earlier:
                if have_same_asker(old.source, interrupt.source):
                    interrupt.marks["previous"] = as_previous(old.body, interrupt.question)
                    earlier.remove(old)
                    break

    def _ids_by_identity(self) -> dict[str, str]:
        return {one.identity: one.id for one in self.unused()}


def granted_budget(blocking: Sequence[Interrupt]) -> int:
    """Give the larger step budget that a person has allowed for this run, or else 0."""
    sources = [one.source for one in blocking if isinstance(one.source, BreakpointSource)]
    return max((source.budget or 0 for source in sources), default=0)


def why_not_made(blocking: Sequence[Interrupt]) -> str:
    """Give the result for the calls that are open when a decision ends the turn."""
    if any(is_partway(one.source) for one in blocking):
        return ENDED_PARTWAY
    resolved = [interrupt for interrupt in blocking if interrupt.status == "resolved"]
    if not all(interrupt.is_denied for interrupt in resolved):
        return NOT_ALL_APPROVED
    decision = next((interrupt.decision for interrupt in resolved), None)
    return denial_text(decision) if decision and decision.reason else NOT_APPROVED
