"""The `interrupt()` calls of one pass through a graph: who asks, and which of them pause it.

The parallel tools of one node share a task. The questions of them all are put in one pause.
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

from runwire.engine.internals.hooks import Asking
from runwire.engine.interrupts.delivery import Asker
from runwire.engine.tools.tool_uses import ToolUse
from runwire_protocol.values import digest, to_json

SIBLING_PATIENCE_SECONDS = 60


class Place(NamedTuple):
    position: int = 0
    """How many questions the same asker has put before."""
    is_validated: bool = True
    """LangGraph holds the answer to the schema."""
    call: str | None = None
    """The key of the tool's call for which it is asked, by the tool or by code around it."""


@dataclass(frozen=True)
class Question:
    task: str
    interrupt_id: str
    value: Any
    schema: Any
    use: ToolUse | None
    """Set if a tool's own code asked."""
    place: Place


class Questions:
    def __init__(self) -> None:
        self._counts: Counter[tuple[object, Asker]] = Counter()
        self._open: dict[Asker, dict[str, Place]] = {}
        """For each task and tool use, the places of the unanswered questions, by their digests."""
        self.lock = threading.Lock()
        self._asked: list[Question] = []
        self._tools: dict[UUID, ToolUse] = {}
        self._tool_ended = asyncio.Event()

    def position_of(self, asker: Asker, asking: Asking) -> int:
        """Count a question. It runs in the asker's own thread, under `lock`."""
        position = self._counts[asking.attempt, asker]
        self._counts[asking.attempt, asker] += 1
        return position

    def note_open(self, task: str, use: ToolUse | None, asking: Asking, place: Place) -> None:
        """Code that runs side by side may leave several open, of which the task reports one."""
        places = self._open.setdefault((task, use.key if use else None), {})
        places.setdefault(digest(to_json(asking.question)), place)

    def tool_started(self, run_id: UUID, use: ToolUse) -> None:
        self._tools[run_id] = use

    def tool_ended(self, run_id: UUID, interrupts: Sequence[Interrupt]) -> None:
        if use := self._tools.pop(run_id, None):
            for asked in interrupts:
                self._add(use.task, asked.id, asked.value, asked.response_schema, use)
            self._tool_ended.set()

    def task_paused(self, task_id: str, interrupts: Sequence[Interrupt]) -> None:
        """Take the interrupts with which a node or a `@task` has paused."""
        for asked in interrupts:
            self._add(task_id, asked.id, asked.value, asked.response_schema, None)

    def _add(self, task: str, key: str, value: Any, schema: Any, use: ToolUse | None) -> None:
        places = self._open.get((task, use.key if use else None), {})
        place = places.get(digest(to_json(value))) or next(iter(places.values()), Place())
        question = Question(task, key, value, schema, use, place)
        # An interrupt is reported again by each tool and task around the one that raised it.
        for earlier in self._asked:
            if earlier.interrupt_id == question.interrupt_id and (
                earlier.task != question.task or question.use in (None, earlier.use)
            ):
                return
        self._asked.append(question)

    async def collect(self, pending_ids: set[str]) -> list[Question]:
        """Give the questions that paused the graph, once their sibling tools have asked too."""
        tasks = {asked.task for asked in self._asked if asked.interrupt_id in pending_ids}
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(SIBLING_PATIENCE_SECONDS):
                while any(use.task in tasks for use in self._tools.values()):
                    self._tool_ended.clear()
                    await self._tool_ended.wait()
        return [asked for asked in self._asked if asked.task in tasks]
