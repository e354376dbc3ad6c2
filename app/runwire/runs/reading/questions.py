"""A thread's interrupts as LangGraph has them: one for each task that has asked."""

from collections.abc import Sequence

from runwire.engine.showing.shapes import Question
from runwire.runs.control.resumes import id_of
from runwire.store.interrupts import Interrupt
from runwire_protocol.interrupts.body import question_in
from runwire_protocol.interrupts.sources import BreakpointSource

BUDGET = "runwire:budget"


def open_questions(blocking: Sequence[Interrupt]) -> list[Question]:
    return questions_of([interrupt for interrupt in blocking if interrupt.status == "open"])


def questions_of(interrupts: Sequence[Interrupt]) -> list[Question]:
    """A static breakpoint asks nothing. The step budget does, to be seen and answered."""
    found: dict[str, Question] = {}
    for interrupt in interrupts:
        if question := _question_of(interrupt):
            found.setdefault(question.id, question)
    return list(found.values())


def _question_of(interrupt: Interrupt) -> Question | None:
    source, body = interrupt.source, interrupt.body
    if not isinstance(source, BreakpointSource):
        return Question(source.langgraph_id, question_in(body), f"{source.namespace}|{source.task}")
    if body["reason"] != BUDGET:
        return None
    told = {"reason": BUDGET, "message": body["message"]}
    return Question(id_of(interrupt), told | question_in(body))
