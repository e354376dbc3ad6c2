"""What operators see of an attempt at a run: its span, its log lines and its counts."""

import contextvars
import logging
import time

from opentelemetry import context, trace
from opentelemetry.trace import StatusCode

from runwire.logs import log_context
from runwire.runs.services import meter
from runwire.runs.services.node import Node
from runwire.runs.telemetry.timing import has_meaning
from runwire.runs.worker.ending import Ending
from runwire.runs.worker.journal import Journal
from runwire.runs.worker.runner import Runner
from runwire.store.database import Database
from runwire.store.leases import Lease, LeasedRun
from runwire.store.log import Batch
from runwire.store.views import Stored

logger = logging.getLogger(__name__)
tracer = trace.get_tracer("runwire")

_TOKEN_TYPES = {
    "inputTokens": "input",
    "outputTokens": "output",
    "reasoningTokens": "reasoning",
    "cachedInputTokens": "cached_input",
    "cacheWriteInputTokens": "cache_write_input",
}


class TimedJournal(Journal):
    """Also times each run's first meaningful event: once, however its readers get it."""

    def __init__(self, node: Node, db: Database) -> None:
        super().__init__(node, db)
        self._meter = node.meter
        self.accepted_at: dict[Lease, float] = {}
        """For the runs that have shown nothing yet."""

    def publish(self, batch: Batch) -> None:
        super().publish(batch)
        if batch.lease not in self.accepted_at or batch.chunk is None:
            return
        # A page at a time, since `has_meaning` copies and keeps what it is given.
        if any(has_meaning(chunk.lines) for chunk in batch.chunk.split()):
            waited = time.monotonic() - self.accepted_at.pop(batch.lease)
            self._meter.observe(meter.FIRST_EVENT, waited)


def start_attempt(
    node: Node, db: Database, journal: TimedJournal, leased: LeasedRun, stored: Stored | None
) -> Runner:
    """Start a runner in a context of its own, which the graph's logs and spans inherit."""
    return contextvars.copy_context().run(_Attempt, node, db, journal, leased, stored).runner


class _Attempt:
    def __init__(
        self,
        node: Node,
        db: Database,
        journal: TimedJournal,
        leased: LeasedRun,
        stored: Stored | None,
    ) -> None:
        self._meter, self._leased, self._began = node.meter, leased, time.monotonic()
        self._journal = journal
        if not leased.started:
            journal.accepted_at[leased.lease] = self._began - leased.waited_seconds
        thread_id, run_id, _ = leased.lease
        log_context.set({"thread_id": thread_id, "run_id": run_id})
        attributes = {
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.agent.name": leased.agent,
            "gen_ai.conversation.id": thread_id,
            "runwire.thread_id": thread_id,
            "runwire.run_id": run_id,
            "runwire.run_kind": leased.kind,
        }
        # A root span: a mounted app's tasks descend from whichever request came first.
        self._span = tracer.start_span(
            f"invoke_agent {leased.agent}", context.Context(), attributes=attributes
        )
        context.attach(trace.set_span_in_context(self._span))
        if leased.was_lost or leased.started:
            self._note_takeover("lost" if leased.was_lost else "handed_over")
        self.runner = Runner(node, db, journal, leased, stored)
        self.runner.task.add_done_callback(self._ended)

    def _note_takeover(self, reason: str) -> None:
        self._meter.count(meter.TAKEOVERS, reason)
        self._span.set_attribute("runwire.takeover", reason)
        logger.info("Took over a run (%s).", reason, extra={"takeover": reason})

    def _ended(self, _: object) -> None:
        self._journal.accepted_at.pop(self._leased.lease, None)
        task = self.runner.task
        if not task.cancelled() and (error := task.exception()):
            logger.error("The run is left for another attempt.", exc_info=error)
            self._fail_span(type(error).__name__)
        if ending := self.runner.ending:
            self._note_ending(ending)
            self._note_usage()
        self._span.end()

    def _note_ending(self, ending: Ending) -> None:
        agent, seconds = self._leased.agent, round(time.monotonic() - self._began, 3)
        status = "interrupted" if ending.is_paused and not ending.error else ending.status
        self._meter.count(meter.RUNS, agent, self._leased.kind, status)
        self._span.set_attribute("runwire.status", status)
        if ending.error:
            self._fail_span(ending.error["code"])
        fields = {"agent": agent, "status": status, "seconds": seconds}
        logger.info("A run of %r ended as %s after %g s.", agent, status, seconds, extra=fields)

    def _note_usage(self) -> None:
        usage = self.runner.usage
        for entry in usage:
            labels = self._leased.agent, entry.get("provider", ""), entry.get("model", "")
            for key in entry.keys() & _TOKEN_TYPES:
                self._meter.count(meter.TOKENS, *labels, _TOKEN_TYPES[key], amount=entry[key])
        for kind in ("input", "output") if usage else ():
            tokens = sum(entry.get(f"{kind}Tokens", 0) for entry in usage)
            self._span.set_attribute(f"gen_ai.usage.{kind}_tokens", tokens)

    def _fail_span(self, kind: str) -> None:
        """The error's text may hold a prompt or a key, so a span gets only its kind."""
        self._span.set_status(StatusCode.ERROR)
        self._span.set_attribute("error.type", kind)
