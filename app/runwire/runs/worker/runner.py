"""One attempt at a run, from its claim until it is finished, handed over or lost."""

import asyncio
import contextlib
import logging
from dataclasses import replace
from typing import Literal

from runwire.engine.context import frontend, user
from runwire.engine.context.config import config_for
from runwire.engine.effects.once import CONFIG_KEY, Effects
from runwire.engine.execution.execution import Execution, NodeMissing
from runwire.engine.messages.convert import blocked_by
from runwire.engine.record.run import Progress
from runwire.engine.translation.transcript import Transcript
from runwire.errors import LeaseLost, Refusal
from runwire.runs.services.node import Node
from runwire.runs.worker import opening, unloadable
from runwire.runs.worker.finish import Ending, finish
from runwire.runs.worker.journal import Journal, RunLog
from runwire.runs.worker.pending import PendingCommands
from runwire.runs.worker.turn import Turn
from runwire.store import interrupts, runs, views
from runwire.store.database import Database
from runwire.store.interrupts import Interrupt
from runwire.store.runs import LeasedRun
from runwire_protocol.decisions import denial_text
from runwire_protocol.values import Json

logger = logging.getLogger(__name__)

Halt = Literal["stop", "timeout", "release"]

STOPPED = "The run was stopped before this call returned a result."
FAILED = "The run failed before this call returned a result."
NOT_APPROVED = "This call was not approved, so it was not made."
ENDED_PARTWAY = "The turn ended at a call's later question. What was done before that stands."
NOT_ALL_APPROVED = "This call was not made: the turn ended before all its calls were approved."


class Runner:
    _log: RunLog
    _inbox: PendingCommands
    _blocking: list[Interrupt]

    def __init__(self, node: Node, db: Database, journal: Journal, leased: LeasedRun) -> None:
        self.leased = leased
        self.news = asyncio.Event()
        self.leaving = False
        """Hand the run over at its next step boundary."""
        self._node, self._db, self._journal = node, db, journal
        self._agent = node.agents[leased.agent]
        self._halt: Halt | None = None
        self._execution: Execution | None = None
        self._building: asyncio.Timeout | None = None
        self._finishing = self._has_noted_failure = False
        self.ending: Ending | None = None
        """How the run ended, once this attempt has committed that."""
        self.task = asyncio.create_task(self._run(), name=f"runwire-run-{leased.lease.token}")

    @property
    def shows_waiting(self) -> bool:
        return hasattr(self, "_log") and bool(self._log.view.waiting)

    @property
    def usage(self) -> list[Json]:
        return self._log.progress.usage if hasattr(self, "_log") else []

    def halt(self, why: Halt) -> None:
        self._halt = self._halt or why
        if self._execution:
            self._execution.halt()
        elif self._building and not self._building.expired():
            self._building.reschedule(0)

    def lease_expired(self) -> None:
        # A run's last transaction ends its lease, and has a fence of its own.
        if not self._finishing:
            self._lose()

    def _lose(self) -> None:
        if not self.task.done() and not self.task.cancelling():
            logger.warning("Run %r is no longer this worker's.", self.leased.lease.run_id)
            self.task.cancel()

    async def _run(self) -> None:
        try:
            if await self._load():
                stored = self._log.progress.ending
                await self._conclude(Ending(**stored) if stored else await self._attempt())
        except LeaseLost:
            logger.warning("Run %r is no longer this worker's.", self.leased.lease.run_id)
        finally:
            if hasattr(self, "_log"):
                self._log.closed = True

    async def _load(self) -> bool:
        """Read what is stored and log the run's start. Tell whether there is a run to work on."""
        leased, db = self.leased, self._db
        try:
            if leased.tries > self._node.settings.max_attempts + 1:
                raise RuntimeError("Not even giving the run up has worked.")
            if (stored := await views.load(db, leased.lease.thread_id)) is None:
                return False
            progress = Progress.decode(leased.progress or stored.progress)
            _ = leased.spec
            log = self._log = RunLog(self._journal, leased.lease, stored.view, progress, self._lose)
            self._inbox, self._blocking = PendingCommands(db, log), []
            if not stored.thread["is_clear"]:
                await self._inbox.refresh()
                self._blocking = await interrupts.blocking(db, leased.lease.thread_id)
            if not leased.started:
                await opening.begin(self._node, db, leased, log, self._inbox, self._blocking)
        except Exception as error:
            await self._give_up(error)
            return False
        return True

    async def _give_up(self, error: Exception) -> None:
        logger.error("Run %r could not be loaded.", self.leased.lease.run_id, exc_info=error)
        self._finishing = True
        if hasattr(self, "_log"):
            await self._log.seal()
        with contextlib.suppress(Refusal):  # The thread was deleted.
            self.ending = Ending(
                "failed", await unloadable.fail(self._node, self._db, self.leased, error)
            )

    async def _conclude(self, ending: Ending | None) -> None:
        self._finishing = True
        if ending is None:
            await self._log.flush()
            await runs.release(self._db, self.leased.lease)
            self._node.wakeups.wake("work")
            return
        with contextlib.suppress(Refusal):  # The thread was deleted.
            self._journal.publish(
                await finish(self._node, self._db, self.leased, self._log, ending)
            )
            self.ending = ending

    async def _attempt(self) -> Ending | None:
        if self.leased.tries > self._node.settings.max_attempts:
            message = f"The run lost its worker {self.leased.tries - 1} times, and was given up."
            return await self._cut_short(_failure(Refusal(500, "too_many_attempts", message)))
        if self._inbox.of_type("stop") or any(held.ends_turn for held in self._blocking):
            self._halt = "stop"
        follower = asyncio.create_task(
            self._inbox.follow(self.news, lambda: self.halt("stop")), name="runwire-inbox"
        )
        timer = None
        if (limit := self._agent.timeout_seconds) is not None:
            left = limit - self.leased.age_seconds
            timer = asyncio.get_running_loop().call_later(left, self.halt, "timeout")
        try:
            return await self._with_graph()
        except Exception as error:
            if self._log.progress.ending:  # Only the factory's own clean-up failed.
                return Ending(**self._log.progress.ending)
            ending = self._halted() if self._halt else self._failed(error)
            return ending and await self._cut_short(ending)
        finally:
            follower.cancel()
            if timer:
                timer.cancel()

    async def _with_graph(self) -> Ending | None:
        leased = self.leased
        effects = Effects(self._db, leased.lease, self._lose, self._note_effect)
        given = frontend.configurable_for(self._log.progress.page) | user.configurable_for(
            leased.spec.caller
        )
        config = config_for(self._agent, leased.lease.thread_id, **given, **{CONFIG_KEY: effects})
        # The timeout has no deadline: it lets a stop break off a factory that hangs.
        async with asyncio.timeout(None) as self._building, self._agent.open(config) as graph:
            self._execution = execution = Execution(
                self._agent,
                graph,
                config,
                self._node.rules_of(leased.agent, graph),
                self._db,
                self._log,
                leased,
                self._budget(),
                self._wants_boundary,
            )
            return await self._drive(execution)

    def _note_effect(self) -> None:
        if self._execution:
            self._execution.translator.last_reply.forget()

    def _budget(self) -> int:
        granted = [interrupt.source.get("budget", 0) for interrupt in self._blocking]
        return max([self._agent.step_budget or self._node.settings.step_budget, *granted])

    async def _drive(self, execution: Execution) -> Ending | None:
        turn = Turn(
            execution,
            self.leased,
            self._inbox,
            self._blocking,
            lambda: self._halt is not None,
            lambda: self.leaving,
        )
        blocked: list[str] = []
        try:
            await turn.prepare()
            if not self._halt and (ending := await turn.go()):
                return ending
            ending = self._halted()
        except Exception as error:
            ending, blocked = self._failed(error), blocked_by(error)
            unused = [held for held in self._blocking if held.id not in execution.answers.outcomes]
            # The graph stays paused where it was, unless there are only denials to give it.
            is_wanted = not all(held.is_denied for held in unused)
            if isinstance(error, NodeMissing) and is_wanted and not self._log.progress.entered:
                return replace(ending, kept=[held.id for held in unused])
        if ending:
            await self._close_transcript(execution.transcript, ending)
            failed = ending.error is not None and ending.error["code"] == "agent_error"
            await execution.editor.repair(
                self._reason(ending), drops_attachments=failed, blocked=blocked
            )
            self._log.progress.ending = {"status": ending.status, "error": ending.error}
        return ending

    async def _wants_boundary(self) -> bool:
        await self._inbox.catch_up()
        if self._inbox.of_type("stop"):
            self.halt("stop")
        return self.leaving or bool(self._inbox.of_type("edit_state") or self._inbox.steers())

    def _halted(self) -> Ending | None:
        if self._halt == "timeout":
            message = f"The run took longer than its limit of {self._agent.timeout_seconds:g} s."
            return _failure(Refusal(500, "timeout", message))
        return Ending("cancelled") if self._halt == "stop" else None

    def _failed(self, error: Exception) -> Ending:
        thread_id, run_id, _ = self.leased.lease
        logger.error("Run %r of thread %r failed.", run_id, thread_id, exc_info=error)
        if isinstance(error, Refusal):
            return _failure(error)
        # Its text may hold a prompt, a query or a key, so clients get only its kind.
        return _failure(Refusal(500, "agent_error", f"The agent failed ({type(error).__name__})."))

    def _reason(self, ending: Ending) -> str:
        if not any(held.ends_turn for held in self._blocking):
            return FAILED if ending.error else STOPPED
        if any(h.source["kind"] == "tool" and h.source.get("position") for h in self._blocking):
            return ENDED_PARTWAY
        resolved = [held for held in self._blocking if held.status == "resolved"]
        if not all(held.is_denied for held in resolved):
            return NOT_ALL_APPROVED
        decision = next((held.decision for held in resolved), None)
        return denial_text(decision) if decision and decision.field("reason") else NOT_APPROVED

    async def _close_transcript(self, transcript: Transcript, ending: Ending) -> None:
        """End what is open. After a failure, note where a retry is to go on from."""
        progress, leased = self._log.progress, self.leased
        before = progress.position()
        await transcript.cut_short()
        transcript.answer_open_calls(self._reason(ending))
        works_on_turn = leased.kind not in ("edit", "switch") or bool(self._blocking)
        if ending.error and works_on_turn and not self._has_noted_failure:
            self._has_noted_failure = True
            is_due = leased.gives_input and not progress.entered
            after = {
                "drafts": progress.stored_drafts(),
                "error": ending.error,
                "run": leased.lease.run_id if is_due else None,
            }
            progress.failure = before | after

    async def _cut_short(self, ending: Ending) -> Ending:
        """End the turn with no graph at hand. The next run repairs the checkpoint."""
        transcript = Transcript(self._db, self._log, self.leased.lease.thread_id)
        await self._close_transcript(transcript, ending)
        self._log.progress.unrepaired = True
        self._log.progress.ending = {"status": ending.status, "error": ending.error}
        return ending


def _failure(refusal: Refusal) -> Ending:
    return Ending("failed", {"code": refusal.code, "message": refusal.message})
