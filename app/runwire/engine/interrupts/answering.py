"""Answering each call of `interrupt()` in one pass, and skipping the tools that were denied.

It is called from the asking code's own thread.
"""

import sys

from langchain_core.runnables import RunnableConfig

from runwire.engine.brake import Brake
from runwire.engine.internals.hooks import Asking, SkipCall
from runwire.engine.interrupts.builder import exact
from runwire.engine.interrupts.collector import Place, Questions
from runwire.engine.interrupts.delivery import Answers
from runwire.engine.tools.finished_calls import call_under_way
from runwire.engine.tools.tool_uses import ToolUse
from runwire_protocol.decisions import denial_text
from runwire_protocol.values import to_json


class Answering:
    def __init__(self, brake: Brake, questions: Questions, answers: Answers) -> None:
        self._brake, self._questions, self._answers = brake, questions, answers

    def has_answered(self, use: ToolUse) -> bool:
        return self._answers.has_answered(use)

    def skip_if_denied(self, use: ToolUse) -> None:
        if (denial := self._answers.denial_of(use)) is None:
            return
        assert denial.decision is not None
        self._brake.check()
        self._brake.tell(self._answers.record_skip, denial)
        raise SkipCall(denial_text(denial.decision, is_partway=bool(denial.source.get("position"))))

    def answer_index(
        self, asking: Asking, task: str, use: ToolUse | None, config: RunnableConfig
    ) -> int | None:
        """Give a call of `interrupt()` its answer, if it has one that holds for its question."""
        call = use.key if use else self._call_around(task, config)
        with self._questions.lock:
            position = self._questions.position_of((task, call), asking)
        is_ours = self._answers.owns(task)
        if is_ours and (answer := self._answers.find((task, call), position)):
            asked = to_json(asking.question)
            outcome = self._answers.judge(answer, asked, exact(asking.question), asking)
            self._brake.tell(self._answers.record, answer, outcome, asked)
            if outcome == "delivered":
                with self._questions.lock:
                    asking.answers.append(self._answers.value_of(answer))
                    return len(asking.answers) - 1
        with self._questions.lock:
            place = Place(position, asking.validator is not None, call)
            self._questions.note_open(task, use, asking, place)
        return sys.maxsize if is_ours else None

    def _call_around(self, task: str, config: RunnableConfig) -> str | None:
        """A `ToolNode`'s `wrap_tool_call` asks for one call, outside its tool."""
        return None if self._answers.has_unplaced(task) else call_under_way(config)
