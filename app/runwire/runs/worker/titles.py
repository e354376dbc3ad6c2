"""Having an agent's `title_model` name a thread, once a run of it is over.

Invariant: the model is asked only after the graph has run to its end, and so is given the user's
message as the graph's guardrails left it. It is not asked again if it fails.
"""

import asyncio
import contextvars
import logging

from runwire.engine.isolation.tenant import as_tenant
from runwire.engine.titles import title_for
from runwire.runs.services.node import Node
from runwire.runs.worker.ending import Ending
from runwire.store import names
from runwire.store.leases import LeasedRun

logger = logging.getLogger(__name__)

TIMEOUT_SECONDS = 60
_RUNS_OF_GRAPH = ("turn", "resume", "continue", "retry", "regenerate", "rewind")


class Titles:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._tasks: set[asyncio.Task[None]] = set()

    def after(self, run: LeasedRun, ending: Ending | None) -> None:
        agent = self._node.agents.get(run.agent)
        if agent is None or agent.title_model is None or run.kind not in _RUNS_OF_GRAPH:
            return
        if ending and ending.status == "succeeded" and not ending.is_paused:
            # With a context of its own, it shows in the stream and the trace of no run.
            context = contextvars.Context()
            task = asyncio.create_task(self._name(run), name="runwire-title", context=context)
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

    async def finish(self, patience_seconds: float) -> None:
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=patience_seconds)
        for task in self._tasks:
            task.cancel()

    async def _name(self, run: LeasedRun) -> None:
        db, thread_id = self._node.db, run.lease.thread_id
        model = self._node.agents[run.agent].title_model
        assert model is not None
        try:
            if opening := await names.take_untitled(db, thread_id, run.lease.run_id):
                async with asyncio.timeout(TIMEOUT_SECONDS):
                    with as_tenant():
                        title = await title_for(model, thread_id, opening)
                if title:
                    await names.set_title(db, thread_id, opening, title)
        except Exception:
            logger.exception("Agent %r made no title for thread %r.", run.agent, thread_id)
