"""Going on with a paused graph as LangGraph's clients do: with `Command(resume=...)`, or `None`.

Invariant: it only makes decisions, through `decisions`. So an answer has the same checks and the
same record as a click in the console.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from runwire.errors import Refusal
from runwire.runs.control.locked_thread import LockedThread
from runwire.runs.services.access import check_watch
from runwire.runs.services.node import Node
from runwire.store import interrupts, threads
from runwire.store.interrupts import Interrupt
from runwire_protocol.interrupts import resume_values
from runwire_protocol.interrupts.decisions import PayloadDecision, Resolution, VerdictDecision
from runwire_protocol.interrupts.schemas import InvalidAnswer
from runwire_protocol.interrupts.sources import BreakpointSource
from runwire_protocol.values import Json, digest


@dataclass(frozen=True)
class Answer:
    value: Any = None
    """One answer, or a map of them by LangGraph's ids. `None` answers no question."""
    is_strict: bool = False
    """An answer to a question that is not waiting is refused, and not passed over."""
    actor: str | None = None


async def decide(thread: LockedThread, answer: Answer) -> bool:
    """Make the decisions that an answer comes to, and tell whether any is new."""
    made = decisions_for(answer, await thread.blocking())
    return any([await thread.decide(key, one, answer.actor) for key, one in made.items()])


async def first_decided_by(node: Node, thread_id: str, answer: Answer) -> str | None:
    """Give an interrupt for whose sake a policy may let in someone who does not own the thread.

    The answer to a run shows its thread, so they must be allowed to watch that too.
    """
    if node.policy is None or (thread := await threads.find(node.db, thread_id)) is None:
        return None
    await check_watch(node, thread)
    blocking = await interrupts.blocking(node.db, thread_id)
    named = resume_values.by_id(answer.value)
    return next((one.id for one in blocking if named is None or id_of(one) in named), None)


def decisions_for(answer: Answer, blocking: Sequence[Interrupt]) -> dict[str, Resolution]:
    """Give the decisions by the ids of their interrupts."""
    questions = _next_asked(blocking)
    answers = _answers_by_id(answer, questions, blocking)
    made: dict[str, Resolution] = {}
    for interrupt in questions:
        if (key := id_of(interrupt)) in answers:
            try:
                made[interrupt.id] = resume_values.decision_in(answers[key], interrupt)
            except InvalidAnswer as error:
                raise Refusal(422, "invalid_answer", str(error)) from None
    # LangGraph passes a breakpoint whenever it is called. But an answer that names a question which
    # is gone is a second click, and a no must not let a call go ahead.
    named, has_answers = resume_values.by_id(answer.value), bool(made)
    for interrupt in blocking:
        is_meant = has_answers or named is None or id_of(interrupt) in named
        if isinstance(interrupt.source, BreakpointSource) and is_meant:
            said = answer.value if named is None else named.get(id_of(interrupt))
            is_no = not has_answers and PayloadDecision(said).apparent_verdict == "denied"
            made[interrupt.id] = VerdictDecision.of(not is_no)
    return made


def _next_asked(blocking: Sequence[Interrupt]) -> list[Interrupt]:
    """Give the interrupts of one question for each id: the first that is open, or else the last.

    The parallel tools of one task share an id, and LangGraph puts their questions one at a time.
    """
    questions = [one for one in blocking if not isinstance(one.source, BreakpointSource)]
    groups = {id_of(one): one.source.group for one in questions}
    groups |= {id_of(one): one.source.group for one in questions[::-1] if one.status == "open"}
    return [one for one in questions if one.source.group == groups[id_of(one)]]


def _answers_by_id(
    answer: Answer, questions: Sequence[Interrupt], blocking: Sequence[Interrupt]
) -> Json:
    if answer.value is None:
        return {}
    waiting = {id_of(one) for one in questions if one.status == "open"}
    answers = resume_values.by_id(answer.value)
    are_open = {id_of(one) for one in blocking if one.status == "open"}
    if answer.is_strict and not (are_open and are_open.issuperset(answers or ())):
        message = "UnknownInterruptError: `resume` answers an interrupt that is not waiting."
        raise Refusal(409, "interrupt_not_waiting", message)
    if answers is not None:
        return answers
    if len(waiting) > 1:
        message = "Several interrupts are waiting, so `resume` must map their ids to their answers."
        raise Refusal(422, "invalid_answer", message)
    # With none waiting, it repeats the decision that the graph is acting on, or comes too late.
    asked = waiting or {id_of(one) for one in questions}
    return dict.fromkeys(asked, answer.value) if len(asked) == 1 else {}


def id_of(interrupt: Interrupt) -> str:
    """Give the id by which LangGraph's clients know it. A breakpoint's is made to look like one."""
    source = interrupt.source
    return digest(interrupt.id) if isinstance(source, BreakpointSource) else source.langgraph_id
