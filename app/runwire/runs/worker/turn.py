"""Taking a graph from one standstill to the next, and serving commands between them."""

import logging
from collections.abc import Callable, Collection
from typing import Any

from runwire.engine.context import frontend
from runwire.engine.execution.execution import Execution, NodeMissing, PassResult
from runwire.engine.interrupts.builder import Ask, identity, previous
from runwire.engine.interrupts.delivery import Answers, edit_in
from runwire.engine.messages.convert import graph_call_id
from runwire.errors import Refusal
from runwire.runs.control.commands import rejection_for
from runwire.runs.control.schedule import message_in
from runwire.runs.worker.finish import Ending
from runwire.runs.worker.opening import entering
from runwire.runs.worker.pending import PendingCommands
from runwire.runs.worker.state_edits import merge_into_view
from runwire.store import commands, interrupts
from runwire.store.interrupts import Interrupt
from runwire.store.runs import LeasedRun
from runwire_protocol.decisions import form_of
from runwire_protocol.messages import marks_of, unanswered
from runwire_protocol.values import Json

logger = logging.getLogger(__name__)

UNANSWERED = "This call got no result before the conversation went on."
NOT_MADE = "This call was not made, as the agent first waited for other tools."


class Turn:
    def __init__(
        self,
        execution: Execution,
        leased: LeasedRun,
        inbox: PendingCommands,
        blocking: list[Interrupt],
        is_halted: Callable[[], bool],
        is_leaving: Callable[[], bool],
    ) -> None:
        self._run, self._leased, self._inbox, self._blocking = execution, leased, inbox, blocking
        self._is_halted, self._is_leaving = is_halted, is_leaving
        self._progress = execution.log.progress

    async def prepare(self) -> None:
        """Make the checkpoint ready for the run's input. Even a run that is stopped does this."""
        if not self._progress.prepared:
            with self._run.transcript.showing_last_state():
                await self._prepare()

    async def _prepare(self) -> None:
        run, progress, leased = self._run, self._progress, self._leased
        if leased.kind == "retry":
            await run.transcript.withdraw_unsaved()
        if progress.fork:
            await run.editor.fork(progress.fork)
            progress.fork = None
        brought = entering(leased, run.log.view)
        is_new_turn = leased.gives_input and leased.kind != "rewind"
        if progress.unrepaired or (is_new_turn and unanswered(run.log.view.messages)):
            await run.editor.repair(UNANSWERED, brought)
        while progress.posted:
            try:
                progress.edited |= await run.editor.merge_state(progress.posted[0])
            finally:  # One that the graph refuses must not fail the next run too.
                progress.posted.pop(0)
        for message in brought:
            progress.mark_rewind_point(message["id"])
        progress.prepared = True

    async def go(self) -> Ending | None:
        """Run until the turn ends or pauses. `None` means that it was halted or is handed over."""
        if self._leased.kind == "edit" and not self._progress.probe:
            await self._apply_edits(at_end=True)
        await self._load_answers()
        still: PassResult | Ending | None = await self._first_pass()
        while isinstance(still, PassResult):
            still = await self._after(still)
        if still and self._leased.kind == "resume":
            self._progress.unchecked = False
        return still

    async def _load_answers(self) -> None:
        """Give the graph each decision that its step has had, in this pause and earlier ones."""
        run, progress, resumes = self._run, self._progress, self._leased.kind == "resume"
        self._note_asking([interrupt.source for interrupt in self._blocking])
        decided = []
        if progress.asking:
            decided = await interrupts.answered_in(run.db, run.lease.thread_id, progress.asking)
        held = {interrupt.id for interrupt in self._blocking}
        if resumes:
            decided += [one for one in self._blocking if one.source["kind"] == "breakpoint"]
        else:  # The pause goes on, so no answer is given yet. A denial holds at once.
            decided = [d for d in decided if d.id not in held or d.meaning.effect == "skip_call"]
        after_edit = held if progress.edited or progress.unchecked else ()
        run.answers = Answers(run.agent, run.log, decided, after_edit)

    def _note_asking(self, sources: list[Json]) -> None:
        tasks = [*self._progress.asking, *(source["task"] for source in sources)]
        self._progress.asking = list(dict.fromkeys(filter(None, tasks)))

    async def _first_pass(self) -> PassResult | Ending:
        run, leased = self._run, self._leased
        if leased.started and (still := await self._take_over()):
            return still
        if leased.gives_input:
            return await self._advance(await run.input_for(entering(leased, run.log.view)))
        if leased.kind in ("retry", "regenerate"):
            if leased.started:  # An earlier attempt was lost in its first step.
                await run.transcript.withdraw_unsaved()
            return await self._advance()
        if leased.kind == "resume" and self._blocking:
            return await self._resume()
        if self._progress.edited and (changed := await self._probe()):
            return changed
        return Ending("succeeded", kept=[interrupt.id for interrupt in self._blocking])

    async def _resume(self) -> PassResult:
        run = self._run
        await run.transcript.withdraw_unsaved()
        for interrupt in self._blocking:
            await self._apply_decision(interrupt)
        await run.transcript.show_revisions()
        stuck = (one for one in self._blocking if self._progress.rewritten.get(one.id) is False)
        if any(interrupt.source["kind"] == "breakpoint" for interrupt in stuck):
            return await run.ask_at_breakpoint()  # Going on would make the call as it was.
        return await self._advance()

    async def _apply_decision(self, interrupt: Interrupt) -> None:
        """Do to the interrupt's tool call, if it has one, what the decision says."""
        run, progress, source = self._run, self._progress, interrupt.source
        if (call_id := interrupt.body.get("toolCallId")) is None:
            return
        assert interrupt.decision is not None
        # These ask in front of the tool, and write a result of their own for a call that is denied.
        is_gate = form_of(interrupt.body, source) in ("middleware", "inbox")
        if interrupt.is_denied and is_gate and source["kind"] != "tool":
            progress.not_made.append(call_id)
        elif "denied" in (interrupt.meaning.verdict, interrupt.decision.says):
            progress.denied.append(call_id)
        edit = edit_in(interrupt)
        if edit and interrupt.id not in progress.rewritten and not source.get("keeps_call"):
            done = await run.editor.rewrite_call(
                source["namespace"], graph_call_id(call_id), edit[1]
            )
            progress.rewritten[interrupt.id] = done
            if done or source["kind"] in ("batch", "call"):
                run.transcript.revise_call(call_id, edit[1])

    async def _take_over(self) -> PassResult | None:
        """Go on from where an earlier attempt left the graph, unless it is to start over."""
        run = self._run
        run.transcript.end_abandoned()
        if await run.stands_at_breakpoint():
            return await run.ask_at_breakpoint()
        waits = self._inbox.of_type("edit_state") or self._inbox.steers()
        if waits and await run.editor.is_between_steps():
            await run.transcript.withdraw_unsaved()
            return PassResult("boundary")
        if self._progress.entered:
            await run.transcript.withdraw_unsaved()
            return await self._advance()
        if self._progress.probe == "full" and self._leased.kind == "edit":
            await run.transcript.withdraw_unsaved()
            return await self._advance()
        self._progress.probe = None
        return None

    async def _after(self, still: PassResult) -> PassResult | Ending | None:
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
        if frontend.open_calls(run.log):
            return await self._leave_to_page()
        await run.transcript.tidy()
        run.translator.text_release.release()
        progress.held, progress.claims = {}, []
        return Ending("succeeded")

    async def _leave_to_page(self) -> Ending:
        """End the run with the page's calls open. Its results start the next one."""
        run = self._run
        await run.transcript.tidy()
        run.translator.text_release.release()
        await run.editor.repair(NOT_MADE, left_open=frontend.open_calls(run.log))
        run.translator.last_reply.forget()
        self._progress.ending = {"status": "succeeded"}
        return Ending("succeeded")

    def _paused(self, still: PassResult) -> Ending:
        self._note_asking([ask.source for ask in still.asks])
        # In the check after an edit, a question that is the same keeps its interrupt.
        standing = self._identities() if self._progress.probe else {}
        named = [(identity(ask.body, ask.source), ask) for ask in still.asks]
        kept = [standing[key] for key, _ in named if key in standing]
        asks = [ask for key, ask in named if key not in standing]
        answers = self._run.answers
        unused = [one for one in self._blocking if one.id not in (*kept, *answers.outcomes)]
        earlier = [*answers.withheld(), *unused]
        for ask in asks:
            if before := next((one for one in earlier if _has_same_asker(one, ask)), None):
                earlier.remove(before)
                raw = ask.body["metadata"]["langgraph"]["raw"]
                marks_of(ask.body)["previous"] = previous(before.body, raw)
        return Ending("succeeded", asks=asks, kept=kept)

    def _identities(self) -> dict[str, str]:
        """Give the ids of the interrupts that are still to be answered or used, by identity."""
        unused = [one for one in self._blocking if one.id not in self._run.answers.outcomes]
        return {identity(interrupt.body, interrupt.source): interrupt.id for interrupt in unused}

    async def _advance(
        self, graph_input: Any = None, only_calls: Collection[str] | None = None
    ) -> PassResult:
        if self._is_halted():
            return PassResult("halted")
        return await self._run.advance(graph_input, only_calls)

    async def _probe(self) -> PassResult | None:
        """After an edit, let the paused nodes ask again. Give the result if anything changed.

        An edit may call no model or other tool, so a check that needs one waits for the resume.
        """
        sources = [interrupt.source for interrupt in self._blocking]
        kinds = {source["kind"] for source in sources}
        # The middleware asks about a call's arguments, not state. A pass runs past a breakpoint.
        if "breakpoint" in kinds or not kinds & {"value", "tool"}:
            return None
        askers = {
            source[key] for source in sources for key in ("call", "by_hand") if source.get(key)
        }
        self._progress.probe = "quick"
        try:
            still = await self._advance(None, askers)
        except NodeMissing:
            still = PassResult("halted")
        must_wait = still.cause == "halted" and not self._is_halted()
        if must_wait:
            self._run.translator.tasks.pause_all()
        self._progress.unchecked = still.cause == "halted"
        asked = {identity(ask.body, ask.source) for ask in still.asks}
        if must_wait or (still.cause == "paused" and asked == self._identities().keys()):
            self._progress.edited, self._progress.probe = False, None
            return None
        return still

    async def _apply_edits(self, at_end: bool = False) -> None:
        for command in self._inbox.of_type("edit_state"):
            rejection = None
            try:
                changed = await self._edit(command.body)
                # At a step boundary, the graph has left its questions behind.
                self._progress.edited |= changed and at_end
            except Refusal as refusal:
                rejection = rejection_for(refusal)
            except Exception:
                logger.exception("An edit could not be checked against the state's schema.")
                rejection = rejection_for(Refusal(422, "invalid_state", "It could not be checked."))
            self._inbox.settle(command, rejection, at_end)

    async def _edit(self, command: Json) -> bool:
        """A POST that has no run of its own leaves its state as a command with `merge`."""
        run = self._run
        if "merge" in command:
            return await run.editor.merge_state(merge_into_view(run.log, command["merge"]))
        return await run.editor.patch_state(command["patch"])

    async def _apply_steers(self) -> None:
        run, steers = self._run, self._inbox.steers()
        if not steers or (level := await run.editor.steerable()) is None:
            return
        thread_id, run_id, _ = self._leased.lease
        taken = await commands.take_steers(run.db, thread_id, [c.id for c in steers], run_id)
        if not all(isinstance(c.body["message"]["content"], str) for c in steers):
            await run.transcript.complete()
        for command in steers:
            if command.id in taken:
                run.editor.steer(level, message_in(command.body))
                self._inbox.settle(command)
        self._inbox.show_waiting()


def _has_same_asker(interrupt: Interrupt, ask: Ask) -> bool:
    """A tool that is run by hand has a new key if its input has changed, but the same name."""
    old, new = (
        [source["task"], source.get("by_hand") or source.get("call"), source.get("index")]
        for source in (interrupt.source, ask.source)
    )
    return old == new and bool(old[0])
