"""The `interrupt()` calls of one pass through a graph: who asked, and who gets which answer.

LangGraph numbers a task's questions in the order in which they are asked. The parallel tools of one
node share a task, and their order can change from pass to pass. So a tool's answers are
routed by its use, and the questions of all the node's tools are put in one pause.
"""

import asyncio
import contextlib
import threading
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from langgraph.config import get_config
from langgraph.types import Interrupt

from runwire.engine.internals import CONFIG_KEY_SCRATCHPAD, questions_so_far, route_answers
from runwire.engine.tool_uses import ToolUse

SIBLING_PATIENCE_SECONDS = 60


@dataclass(frozen=True)
class Question:
    task: str
    interrupt_id: str
    value: Any
    schema: Any
    use: ToolUse | None = None
    """Set if a tool's own code asked."""


class Questions:
    def __init__(self, answers: Mapping[str, Sequence[tuple[str | None, Any]]]) -> None:
        """`answers` has, for each task, each answer with its tool use's key, in the order asked."""
        self._answers = answers
        self._routed: dict[str, Any] = {}
        self._routing = threading.Lock()
        self._asked: list[Question] = []
        self._tools: dict[UUID, ToolUse] = {}
        self._tool_ended = asyncio.Event()

    def has_answered(self, use: ToolUse) -> bool:
        return any(key == use.key for key, _ in self._answers.get(use.task, ()))

    def route(self, task_id: str, asking: Callable[[], ToolUse | None]) -> None:
        """Route a task's answers. It runs in a tool's own context, before the tool's code."""
        if task_id in self._answers:
            with self._routing:
                self._route(task_id, asking)

    def _route(self, task_id: str, asking: Callable[[], ToolUse | None]) -> None:
        answers = self._answers[task_id]
        scratchpad = get_config()["configurable"][CONFIG_KEY_SCRATCHPAD]
        if self._routed.get(task_id) is scratchpad:
            return
        asked: Counter[str | None] = Counter({None: questions_so_far(scratchpad)})

        def next_index() -> int:
            key = use.key if (use := asking()) else None
            own = [index for index, (asker, _) in enumerate(answers) if asker == key]
            asked[key] += 1
            return own[asked[key] - 1] if asked[key] <= len(own) else len(answers)

        route_answers(scratchpad, [answer for _, answer in answers], next_index)
        self._routed[task_id] = scratchpad

    def tool_started(self, run_id: UUID, use: ToolUse) -> None:
        self._tools[run_id] = use

    def tool_ended(self, run_id: UUID, interrupts: Sequence[Interrupt]) -> None:
        if use := self._tools.pop(run_id, None):
            for asked in interrupts:
                self._add(Question(use.task, asked.id, asked.value, asked.response_schema, use))
            self._tool_ended.set()

    def task_paused(self, task_id: str, interrupts: Sequence[Mapping[str, Any]]) -> None:
        for asked in interrupts:
            self._add(Question(task_id, asked["id"], asked["value"], asked.get("response_schema")))

    def _add(self, question: Question) -> None:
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
        return [asked for asked in self._asked if asked.interrupt_id in pending_ids]
