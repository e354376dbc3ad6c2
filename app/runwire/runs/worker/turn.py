"""Running a graph pass by pass, and serving steers and edits while it rests between two."""

from typing import Any

from runwire.engine.context import frontend
from runwire.engine.editing.forks import fork
from runwire.engine.editing.repair import repair
from runwire.engine.editing.restore import restore_invalid_keys
from runwire.engine.editing.state import merge_state
from runwire.engine.execution import breakpoints
from runwire.engine.execution.execution import Execution
from runwire.engine.execution.output import output_of
from runwire.engine.execution.passes import run_pass
from runwire.engine.execution.result import PassResult
from runwire.engine.internals.structure import is_functional
from runwire.engine.record.phase import Move, Phase
from runwire.engine.translation.loose_calls import close_drawings, close_handoffs, fail_broken
from runwire.engine.translation.transcript import UNANSWERED
from runwire.runs.worker.boundary import apply_edits, apply_steers
from runwire.runs.worker.ending import Ending
from runwire.runs.worker.loaded import LoadedRun
from runwire.runs.worker.pause import Pause
from runwire.runs.worker.redirection import Redirection
from runwire.store import runs
from runwire.store.spec import JobInput
from runwire_protocol.interrupts.sources import BreakpointSource
from runwire_protocol.messages import unanswered

NOT_MADE = "This call was not made, as the agent first waited for other tools."


class Turn:
    def __init__(self, run: LoadedRun, execution: Execution, pause: Pause) -> None:
        self._run, self._execution, self._pause = run, execution, pause
        self._record, self._kind = run.record, run.leased.kind
        self._transcript, self._redirection = execution.transcript, Redirection(run, execution)

    async def take(self) -> Ending | None:
        """Run until the turn ends or pauses. `None` means that it was halted or is handed over."""
        life = self._record.life
        if life.phase is Phase.OPENED:  # Even a run that is stopped makes its edits.
            with self._transcript.showing_last_state():
                await self._prepare()
        if self._run.leased.spec.update:
            return await self._redirection.as_whole_run()
        if self._redirection.is_due and (refused := await self._redirection.make_or_refuse()):
            return refused
        if self._run.signals.halt_reason:
            return None
        if self._kind == "edit" and life.phase is Phase.PREPARED:
            await apply_edits(self._run, self._execution.standing, are_the_run=True)
        await self._pause.load_answers()
        result: PassResult | Ending | None = await self._first_pass()
        while isinstance(result, PassResult):
            result = await self._after(result)
        if result and self._kind in ("resume", "continue"):
            self._record.questions.set_recheck_on_resume(False)
        return result

    async def _prepare(self) -> None:
        """Make the checkpoint ready for the run's input."""
        run, graph, position = self._run, self._execution.standing, self._record.position
        if self._kind == "retry":
            await self._transcript.withdraw_unsaved()
        if position.fork_from:
            await fork(graph, position.fork_from)
            position.mark_forked()
        if run.leased.gives_input and self._redirection.is_due:
            await self._redirection.make()
        entering = run.entering_messages()
        is_new_turn = run.leased.gives_input and self._kind != "rewind"
        # A call that comes with the input is the graph's to make.
        brought = {call["id"] for _, call in unanswered(entering)}
        open_calls = {call["id"] for _, call in unanswered(run.log.view.messages)} - brought
        if position.needs_repair or (is_new_turn and open_calls):
            await repair(graph, UNANSWERED, entering, left_open=brought)
        while position.unapplied_edits:
            try:
                if await merge_state(graph, position.unapplied_edits[0]):
                    self._record.questions.note_edit()
            finally:  # One that the graph refuses must not fail the next run too.
                position.drop_first_edit()
        if (job := run.leased.spec.job) and job.get("revisions"):
            await self._execution.show_revisions_in(job)
        if run.leased.gives_input:
            await restore_invalid_keys(graph, entering)
        for message in entering:
            self._record.mark_rewind_point(message["id"])
        self._record.life.move(Move.PREPARE)

    async def _first_pass(self) -> PassResult | Ending:
        run = self._run
        if run.leased.started and (result := await self._take_over()):
            return result
        if run.leased.gives_input:
            return await self._pass(await self._input())
        command = run.leased.spec.command
        if self._kind == "continue" or (self._kind == "retry" and command and command["goto"]):
            return await self._continue()
        if self._kind in ("retry", "regenerate"):
            if run.leased.started:  # An earlier attempt was lost in its first step.
                await self._transcript.withdraw_unsaved()
            return await self._pass()
        if self._kind == "resume" and run.blocking:
            return await self._pause.resume()
        if self._record.questions.state_was_edited and (changed := await self._pause.recheck()):
            return changed
        return Ending("succeeded", kept=[interrupt.id for interrupt in run.blocking])

    async def _continue(self) -> PassResult | Ending:
        """No decision is behind such a run, so it passes none of the graph's own breakpoints."""
        blocking = self._run.blocking
        if any(isinstance(interrupt.source, BreakpointSource) for interrupt in blocking):
            return Ending("succeeded", kept=[interrupt.id for interrupt in blocking])
        await self._transcript.withdraw_unsaved()
        if not blocking and await breakpoints.stands_at_own(self._execution):
            return await breakpoints.ask_to_pass(self._execution)
        return await self._pass()

    async def _input(self) -> Any:
        entering, job = self._run.entering_messages(), await self._job()
        if job is None:
            return await self._execution.input_for(entering)
        if self._run.leased.spec.job:
            return await self._execution.input_of_job(job, entering)
        return await self._execution.input_of_rewound_job(job, entering)

    async def _job(self) -> JobInput | None:
        """Give the input with which the turn began, if it is a job."""
        run, job_id = self._run, self._record.turn.job_id
        if run.leased.spec.job or job_id is None:
            return run.leased.spec.job
        return (await runs.spec_of(run.db, run.thread_id, job_id)).job

    async def _take_over(self) -> PassResult | None:
        """Go on from where an earlier attempt left the graph, unless it is to start over."""
        execution, life = self._execution, self._record.life
        self._transcript.end_abandoned()
        if await breakpoints.was_reached(execution):
            return await breakpoints.ask_to_pass(execution)
        if self._run.commands.has_edit_or_steer() and await execution.standing.is_between_steps():
            await self._transcript.withdraw_unsaved()
            return PassResult("boundary")
        if life.phase is Phase.RUNNING:
            await self._transcript.withdraw_unsaved()
            return await self._pass()
        if life.phase is Phase.RECHECKING:
            life.move(Move.END_RECHECK)
        return None

    async def _after(self, result: PassResult) -> PassResult | Ending | None:
        """Do what the end of a pass calls for, which may be another pass."""
        match result.cause:
            case "halted":
                return None
            case "paused":
                fail_broken(self._run.log)  # A frontend would run a call that has no result.
                await self._transcript.withdraw_discarded()
                return self._pause.ending_at(result.new_interrupts)
            case "frontend":
                return await self._end_with_repair(has_ended=False)
            case "boundary":
                if self._execution.may_leave:
                    return None
                await apply_edits(self._run, self._execution.standing)
                await apply_steers(self._run, self._execution.standing, self._execution.agent)
                return await self._pass()
            case "ended":
                await apply_edits(self._run, self._execution.standing)
                return await self._after_end()

    async def _after_end(self) -> PassResult | Ending:
        execution, turn = self._execution, self._record.turn
        if turn.newest_steer and execution.ends_with(turn.newest_steer):
            # The graph ended before any model read the message, as after a `return_direct` tool.
            turn.forget_steer()
            return await self._pass(await execution.input_for([]))
        fail_broken(self._run.log)
        close_handoffs(self._run.log)
        if frontend.open_calls(self._run.log):
            return await self._end_with_repair(has_ended=False)
        if execution.lacks_shown_result():
            return await self._end_with_repair(has_ended=True)
        await self._transcript.withdraw_discarded()
        execution.translator.text_release.release_all()
        self._record.withheld.forget_all()
        return await self._ending_with_output()

    async def _ending_with_output(self) -> Ending:
        is_entrypoint = is_functional(self._execution.graph)
        if not is_entrypoint:
            job = await self._job()
            if not self._record.turn.job_id or (job and job.get("has_no_result")):
                return Ending("succeeded")
        output = await output_of(self._execution)
        return Ending("succeeded", output=output, is_entrypoints=is_entrypoint)

    async def _end_with_repair(self, has_ended: bool) -> Ending:
        """End the run with only the calls of frontend tools open. Their results start the next."""
        execution = self._execution
        await self._transcript.withdraw_discarded()
        execution.translator.text_release.release_all()
        await repair(execution.standing, NOT_MADE, left_open=frontend.open_calls(self._run.log))
        # The first repair has reopened those calls in the history, whatever the graph made of them.
        if close_drawings(self._run.log):
            await repair(execution.standing, NOT_MADE, left_open=frontend.open_calls(self._run.log))
        execution.translator.last_reply.forget()
        ending = await self._ending_with_output() if has_ended else Ending("succeeded")
        self._record.life.cut_short("succeeded", output=ending.output)
        return ending

    async def _pass(self, graph_input: Any = None) -> PassResult:
        return await run_pass(self._execution, self._pause.answers, graph_input)
