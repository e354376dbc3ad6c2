"""Taking a graph from one standstill to the next, and serving commands between them."""

import logging
from collections.abc import Callable, Collection
from typing import Any

from runwire.engine import answers, page
from runwire.engine.answers import Answers
from runwire.engine.execution import Execution, Standstill
from runwire.errors import Refusal
from runwire.runs.commands import rejection_for
from runwire.runs.finish import Ending
from runwire.runs.inbox import Inbox
from runwire.runs.opening import entering
from runwire.runs.schedule import message_in
from runwire.store import commands, interrupts
from runwire.store.interrupts import Interrupt
from runwire.store.runs import Claim
from runwire_protocol.messages import unanswered

logger = logging.getLogger(__name__)

UNANSWERED = "This call got no result before the conversation went on."
NOT_MADE = "This call was not made, as the agent first waited for other tools."


class Turn:
    def __init__(
        self,
        execution: Execution,
        claim: Claim,
        inbox: Inbox,
        holding: list[Interrupt],
        is_halted: Callable[[], bool],
        is_leaving: Callable[[], bool],
    ) -> None:
        self._run, self._claim, self._inbox, self._holding = execution, claim, inbox, holding
        self._is_halted, self._is_leaving = is_halted, is_leaving
        self._progress = execution.log.progress

    async def prepare(self) -> None:
        """Make the checkpoint ready for the run's input. Even a run that is stopped does this."""
        run, progress, claim = self._run, self._progress, self._claim
        if progress.prepared:
            return
        brought = entering(claim, run.log.view)
        if progress.unrepaired or (claim.kind == "turn" and unanswered(run.log.view.messages)):
            await run.editor.repair(UNANSWERED, brought)
        if state := claim.input.get("state"):
            progress.edited = await run.editor.set_state(state)
        for message in brought:
            progress.mark_rewind_point(message["id"])
        progress.prepared = True

    async def go(self) -> Ending | None:
        """Run until the turn ends or pauses. `None` means that it was halted or is handed over."""
        if self._claim.kind == "edit" and not self._progress.probe:
            await self._apply_edits(at_end=True)
        still: Standstill | Ending | None = await self._first_pass()
        while isinstance(still, Standstill):
            still = await self._after(still)
        return still

    async def _first_pass(self) -> Standstill | Ending:
        run, claim = self._run, self._claim
        if claim.started and (still := await self._take_over()):
            return still
        if claim.kind in ("turn", "rewind"):
            self._progress.unchecked = False
            return await self._advance(await run.input_for(entering(claim, run.log.view)))
        if changed := await self._check_questions():
            return changed
        if claim.kind != "resume" or not self._holding:
            return Ending("succeeded", kept=[interrupt.id for interrupt in self._holding])
        given = await answers.prepare(
            run.editor,
            run.transcript,
            self._holding,
            await self._answered(),
            self._progress.delivered,
        )
        await run.transcript.withdraw_unsaved()
        return await self._advance(given=given)

    async def _take_over(self) -> Standstill | None:
        """Go on from where an earlier attempt left the graph, unless it is to start over."""
        run = self._run
        run.transcript.end_abandoned()
        if await run.stands_at_breakpoint():
            return await run.ask_at_breakpoint()
        waits = self._inbox.of_type("edit_state") or self._inbox.steers()
        if waits and await run.editor.is_between_steps():
            await run.transcript.withdraw_unsaved()
            return Standstill("boundary")
        if self._progress.entered:
            await run.transcript.withdraw_unsaved()
            return await self._advance()
        return await self._probe(self._progress.probe == "full") if self._progress.probe else None

    async def _after(self, still: Standstill) -> Standstill | Ending | None:
        run, progress = self._run, self._progress
        if still.cause == "halted" or (still.cause == "boundary" and self._is_leaving()):
            return None
        if still.cause == "page":
            return await self._leave_to_page()
        if still.cause == "paused":
            await run.transcript.tidy()
            return self._paused(still)
        await self._apply_edits()
        if still.cause == "boundary":
            await self._apply_steers()
            return await self._advance()
        if progress.steered and run.ends_with(progress.steered):
            # The graph ended before any model read the message, as after a `return_direct` tool.
            progress.steered = None
            return await self._advance(await run.input_for([]))
        if page.open_calls(run.log):
            return await self._leave_to_page()
        await run.transcript.tidy()
        run.translator.voice.release()
        progress.held, progress.claims = {}, []
        return Ending("succeeded", answered=not progress.probe)

    async def _leave_to_page(self) -> Ending:
        """End the run with the page's calls open. Its results start the next one."""
        run = self._run
        await run.transcript.tidy()
        run.translator.voice.release()
        await run.editor.repair(NOT_MADE, left_open=page.open_calls(run.log))
        self._progress.ending = {"status": "succeeded"}
        return Ending("succeeded")

    def _paused(self, still: Standstill) -> Ending:
        if not self._progress.probe:
            return Ending("succeeded", asks=still.asks)
        before = {interrupt.source["identity"]: interrupt.id for interrupt in self._holding}
        kept = [before[key] for ask in still.asks if (key := ask.source["identity"]) in before]
        asks = [ask for ask in still.asks if ask.source["identity"] not in before]
        return Ending("succeeded", asks=asks, kept=kept, answered=False)

    async def _advance(
        self,
        graph_input: Any = None,
        given: Answers | None = None,
        only_calls: Collection[str] | None = None,
    ) -> Standstill:
        if self._is_halted():
            return Standstill("halted")
        return await self._run.advance(graph_input, given, only_calls)

    async def _answered(self) -> list[Interrupt]:
        tasks = {interrupt.source["task"] for interrupt in self._holding}
        return await interrupts.answered_in(self._run.db, self._claim.lease.thread_id, tasks)

    async def _check_questions(self) -> Standstill | None:
        """A resume that itself brings an edit may need the quick pass and then the full one."""
        progress, resumes = self._progress, self._claim.kind == "resume"
        skips_quick = resumes and progress.unchecked
        if progress.edited and not skips_quick and (changed := await self._probe(in_full=False)):
            return changed
        return await self._probe(in_full=True) if resumes and progress.unchecked else None

    async def _probe(self, in_full: bool) -> Standstill | None:
        """After an edit, let the paused nodes ask again. Give the result if anything changed.

        An edit may call no model or other tool, so a check that needs one waits for the resume.
        """
        sources = [interrupt.source for interrupt in self._holding]
        kinds = {source["kind"] for source in sources}
        # The middleware asks about a call's arguments, not state. A pass runs past a breakpoint.
        if "breakpoint" in kinds or not kinds & {"value", "tool"}:
            return None
        held = {interrupt.id for interrupt in self._holding}
        earlier = [interrupt for interrupt in await self._answered() if interrupt.id not in held]
        askers = {
            source[key] for source in sources for key in ("call", "by_hand") if source.get(key)
        }
        given = Answers(by_task=answers.routed(earlier))
        if in_full:
            await self._run.transcript.withdraw_unsaved()
        self._progress.probe = "full" if in_full else "quick"
        still = await self._advance(None, given, None if in_full else askers)
        asked = {ask.source["identity"] for ask in still.asks}
        needs_model = still.cause == "halted" and not self._is_halted()
        if needs_model:
            self._run.translator.tasks.pause_all()
        self._progress.unchecked = still.cause == "halted"
        if needs_model or asked == {source["identity"] for source in sources}:
            self._progress.edited, self._progress.probe = False, None
            return None
        return still

    async def _apply_edits(self, at_end: bool = False) -> None:
        for command in self._inbox.of_type("edit_state"):
            rejection = None
            try:
                changed = await self._run.editor.patch_state(command.body["patch"])
                # At a step boundary, the graph has left its questions behind.
                self._progress.edited |= changed and at_end
            except Refusal as refusal:
                rejection = rejection_for(refusal)
            except Exception:
                logger.exception("An edit could not be checked against the state's schema.")
                rejection = rejection_for(Refusal(422, "invalid_state", "It could not be checked."))
            self._inbox.settle(command, rejection, at_end)

    async def _apply_steers(self) -> None:
        run, steers = self._run, self._inbox.steers()
        if not steers or (level := await run.editor.steerable()) is None:
            return
        thread_id, run_id, _ = self._claim.lease
        taken = await commands.take_steers(run.db, thread_id, [c.id for c in steers], run_id)
        if not all(isinstance(c.body["message"]["content"], str) for c in steers):
            await run.transcript.complete()
        for command in steers:
            if command.id in taken:
                run.editor.steer(level, message_in(command.body))
                self._inbox.settle(command)
        self._inbox.show_waiting()
