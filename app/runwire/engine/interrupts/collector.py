"""The questions of one pass through a graph: who asks each, and which of them pause it.

A question is heard twice: as `interrupt()` is called, when its place among the asker's questions is
known, and as the exception leaves a tool or a task, when it has LangGraph's id.

The parallel tools of one node share a task, for which LangGraph reports only the first question.
Here the questions of them all are put in one pause.
"""

import asyncio
import contextlib
import threading
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple
from uuid import UUID

from langgraph.types import Interrupt

from runwire.engine.internals.hooks import InterruptCall
from runwire.engine.interrupts.decided import Asker
from runwire.engine.tools.tool_uses import ToolUse
from runwire_protocol.values import digest, to_json

SIBLING_PATIENCE_SECONDS = 60
"""How long a pause waits for the other tools of a task that has asked."""


class CallDetails(NamedTuple):
    """What is known as `interrupt()` is called, and is not in the exception that it raises."""

    position: int = 0
    """How many questions the same asker has put before."""
    is_validated: bool = True
    """LangGraph holds the answer to the schema."""
    call: str | None = None
    """The key of the tool use for which it is asked, by the tool or by code around the tool."""


@dataclass(frozen=True)
class OpenQuestion:
    """A question that got no answer, with who asked it."""

    task: str
    langgraph_id: str
    value: Any
    schema: Any
    use: ToolUse | None
    """Set if a tool's own code asked."""
    details: CallDetails

    @property
    def by_hand(self) -> str | None:
        """The name of the tool that asked, if a node runs it by hand."""
        return self.use.name if self.use else None


class QuestionCollector:
    """`count` and `note_unanswered` run in the asker's thread, and the rest on the event loop."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._counts: Counter[tuple[object, Asker]] = Counter()
        self._unanswered: dict[Asker, dict[str, CallDetails]] = {}
        """For each task and tool use, the calls that got no answer, by their questions' digests."""
        self._raised: list[OpenQuestion] = []
        self._raised_by_id: dict[str, list[OpenQuestion]] = {}
        self._running_tools: dict[UUID, ToolUse] = {}
        self._tool_ended = asyncio.Event()

    def count(self, asker: Asker, interrupt_call: InterruptCall) -> int:
        """Count a question, and give its position. A task that is tried again starts from 0."""
        with self._lock:
            position = self._counts[interrupt_call.attempt, asker]
            self._counts[interrupt_call.attempt, asker] += 1
        return position

    def note_unanswered(
        self, task: str, use: ToolUse | None, question: Any, details: CallDetails
    ) -> None:
        """Code that runs side by side may leave several, of which the task reports one."""
        with self._lock:
            unanswered = self._unanswered.setdefault(Asker.of(task, use), {})
            unanswered.setdefault(digest(to_json(question)), details)

    def tool_started(self, run_id: UUID, use: ToolUse) -> None:
        self._running_tools[run_id] = use

    def tool_ended(self, run_id: UUID, interrupts: Sequence[Interrupt]) -> None:
        if use := self._running_tools.pop(run_id, None):
            for raised in interrupts:
                self._add(use.task, raised.id, raised.value, raised.response_schema, use)
            self._tool_ended.set()

    def task_paused(self, task_id: str, interrupts: Sequence[Interrupt]) -> None:
        """Take the interrupts with which a node or a `@task` has paused."""
        for raised in interrupts:
            self._add(task_id, raised.id, raised.value, raised.response_schema, None)

    def _add(
        self, task: str, langgraph_id: str, value: Any, schema: Any, use: ToolUse | None
    ) -> None:
        # An interrupt is reported again by each tool and task around the one that raised it.
        # Only another tool of the same task has a question of its own under the same id.
        same_id = self._raised_by_id.setdefault(langgraph_id, [])
        for earlier in same_id:
            is_sibling_tool = earlier.task == task and use not in (None, earlier.use)
            if not is_sibling_tool:
                return
        unanswered = self._unanswered.get(Asker.of(task, use), {})
        first = next(iter(unanswered.values()), CallDetails())
        details = unanswered.get(digest(to_json(value)), first)
        asked = OpenQuestion(task, langgraph_id, value, schema, use, details)
        same_id.append(asked)
        self._raised.append(asked)

    async def collect(self, pending_ids: set[str]) -> list[OpenQuestion]:
        """Give the questions that paused the graph, once their sibling tools have asked too."""
        tasks = {asked.task for asked in self._raised if asked.langgraph_id in pending_ids}
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(SIBLING_PATIENCE_SECONDS):
                while any(use.task in tasks for use in self._running_tools.values()):
                    self._tool_ended.clear()
                    await self._tool_ended.wait()
        return [asked for asked in self._raised if asked.task in tasks]
