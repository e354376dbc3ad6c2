"""Giving people's decisions to the graph.

A node that has paused runs again from its start, and asks each of its questions again. LangGraph
would answer them in the order of asking, which parallel tools do not keep. Here an answer belongs
to a task, to the tool use or node that asked, and to the place among that asker's questions.

Invariant: an approval is given only for the question that was shown, and a denial only to code that
still declares it.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from pydantic import ValidationError

from runwire.engine.agent import Agent
from runwire.engine.internals.hooks import Asking
from runwire.engine.record.log import Log
from runwire.engine.tools.tool_uses import ToolUse, key_for
from runwire.store.interrupts import Interrupt
from runwire_protocol import questions
from runwire_protocol.decisions import declared_form, form_of, question_of, schema_for
from runwire_protocol.messages import marks_of
from runwire_protocol.patch import same
from runwire_protocol.questions import Edit, Outcome
from runwire_protocol.values import encode, to_json

Asker: TypeAlias = tuple[str, str | None]
"""A task, and the key of the tool use that asks in it, or `None` for the node's own code."""


@dataclass(frozen=True)
class Answer:
    """What one call of `interrupt()` returns. A batch of calls has an interrupt for each."""

    interrupts: list[Interrupt]
    edits: list[Edit]
    """All that approvers changed in the asker's arguments."""

    @property
    def question(self) -> Any:
        return question_of(self.interrupts[0].body, self.interrupts[0].source)


class Answers:
    def __init__(
        self,
        agent: Agent,
        log: Log,
        decided: Sequence[Interrupt] = (),
        after_edit: Collection[str] = (),
    ) -> None:
        """`decided` is oldest first. State has changed under those whose ids are `after_edit`."""
        self._agent, self._log, self._after_edit = agent, log, after_edit
        self._decided = decided
        self._answers: dict[Asker, dict[int, Answer]] = {}
        self._skipped: dict[Asker, Interrupt] = {}
        self.outcomes: dict[str, Outcome] = {}
        """What has come of each decision in this attempt."""
        for asker, own in _by_asker(decided).items():
            self._answers[asker] = self._in_order(own)
            if denial := next((one for one in own if one.meaning.effect == "skip_call"), None):
                self._skipped[asker] = denial

    def _in_order(self, own: list[Interrupt]) -> dict[int, Answer]:
        """A question that was put again has taken its place from the earlier one."""
        edits = [edit for interrupt in own if (edit := edit_in(interrupt))]
        groups: dict[str, list[Interrupt]] = {}
        for interrupt in own:
            groups.setdefault(_group_of(interrupt), []).append(interrupt)
        answers = {}
        for count, group in enumerate(groups.values()):
            group.sort(key=lambda interrupt: interrupt.source.get("index", 0))
            position = group[0].source.get("position", count)
            answers[position] = Answer(group, edits)
        return answers

    def value_of(self, answer: Answer) -> Any:
        group = answer.interrupts
        values = [self._answer_to(interrupt) for interrupt in group]
        if group[0].source["kind"] == "batch":
            return {"decisions": values}
        if form_of(group[0].body, group[0].source) == "inbox":
            return [item for value in values for item in value]
        return values[0]

    def _answer_to(self, interrupt: Interrupt) -> Any:
        # The middleware's own edit leaves the old arguments in the history, so it comes second.
        is_rewritten = self._log.record.questions.rewritten_calls.get(interrupt.id)
        if is_rewritten and "approve" in interrupt.source.get("allowed", ()):
            return {"type": "approve"}
        return interrupt.meaning.answer

    def owns(self, task: str) -> bool:
        return task in self._log.record.questions.asking_tasks

    def has_unplaced(self, task: str) -> bool:
        """Tell whether a task has answers of format 1, which go by the order of asking alone."""
        return any(d.source["task"] == task and "position" not in d.source for d in self._decided)

    def has_answered(self, use: ToolUse) -> bool:
        return (use.task, use.key) in self._answers and not self.denial_of(use)

    def denial_of(self, use: ToolUse) -> Interrupt | None:
        """Give the decision for which a tool must not run."""
        return self._skipped.get((use.task, use.key))

    def find(self, asker: Asker, position: int) -> Answer | None:
        return self._answers.get(asker, {}).get(position)

    def judge(self, answer: Answer, asked: Any, exact: Any, asking: Asking) -> Outcome:
        """Tell whether an answer may be `delivered` to the question that is now `asked`.

        `exact` is that question with a hash for each object that has no JSON form.
        """
        if any(map(self._has_lost_edit, answer.interrupts)):
            return "refused"
        if not all(self._takes(one, asked, asking) for one in answer.interrupts):
            return "question_changed"
        may_change = self._agent.may_change
        fields = () if isinstance(may_change, bool) else may_change
        is_bound = may_change is not True and any(map(self._is_bound, answer.interrupts))
        source = answer.interrupts[0].source
        then, now = (source["exact"], exact) if "exact" in source else (answer.question, asked)
        if is_bound and not questions.is_same(then, now, answer.edits, fields):
            return "question_changed"
        try:
            if asking.validator:
                asking.validator.validate_python(self.value_of(answer))
        except ValidationError:
            return "refused"
        return "delivered"

    def _takes(self, interrupt: Interrupt, asked: Any, asking: Asking) -> bool:
        """Check what no waiver covers: that enough people said yes, or that a no still means no."""
        if not interrupt.is_denied:
            return interrupt.approvers >= questions.approvers_for(asked)
        form = form_of(interrupt.body, interrupt.source)
        if form in ("middleware", "inbox"):
            return declared_form(asked, {}, agent_has_answers=False) == form
        given = asking.validator.json_schema() if asking.validator else asking.schema
        declared = to_json(self._agent.answers_for(asking.question))
        if declared_form(asked, schema_for(asked, to_json(given)) or {}, bool(declared)) != form:
            return False
        return form != "agent" or same(declared["deny"], interrupt.source["answers"]["deny"])

    def _is_bound(self, interrupt: Interrupt) -> bool:
        """Tell whether a decision holds only for the question that was shown."""
        assert interrupt.decision is not None
        verdict = interrupt.meaning.verdict
        if interrupt.decision.even_if_changed or verdict == "denied":
            return False
        return verdict == "approved" or interrupt.id in self._after_edit

    def _has_lost_edit(self, interrupt: Interrupt) -> bool:
        """The call would be made as it was, and nothing in the answer says otherwise."""
        in_answer = form_of(interrupt.body, interrupt.source) in ("middleware", "inbox")
        return (
            self._log.record.questions.rewritten_calls.get(interrupt.id) is False and not in_answer
        )

    def record(self, answer: Answer, outcome: Outcome, asked: Any) -> None:
        later = None if same(asked, answer.question) else encode(asked)
        for interrupt in answer.interrupts:
            given = encode(self._answer_to(interrupt)) if outcome == "delivered" else None
            self._record(interrupt, outcome, given, later)

    def record_skip(self, denial: Interrupt) -> None:
        """The other requests of the same question, approved or not, go with the call."""
        for interrupt in self._decided:
            if _group_of(interrupt) == _group_of(denial):
                self._record(interrupt, "call_skipped")
        if call_id := denial.body.get("toolCallId"):
            self._log.record.calls.note_skipped(call_id)

    def pass_breakpoints(self, namespace: str) -> None:
        """Record that a graph has gone on from its breakpoint."""
        for interrupt in self._decided:
            source = interrupt.source
            is_here = source["kind"] == "breakpoint" and source["namespace"] == namespace
            if is_here and interrupt.id not in self.outcomes:
                self._record(interrupt, "delivered")

    def _record(
        self,
        interrupt: Interrupt,
        outcome: Outcome,
        answer: bytes | None = None,
        later_question: bytes | None = None,
    ) -> None:
        self.outcomes[interrupt.id] = outcome
        row = {"interrupt": interrupt.id, "outcome": outcome, "answer": answer and answer.hex()}
        self._log.write("outcomes", row | {"data": later_question})

    def withheld(self) -> list[Interrupt]:
        """Give the decisions whose questions are being put again."""
        again = ("question_changed", "refused")
        return [one for one in self._decided if self.outcomes.get(one.id) in again]


def edit_in(interrupt: Interrupt) -> Edit | None:
    """Give the arguments that were asked about and those that were approved, if they differ."""
    before = interrupt.source.get("args", marks_of(interrupt.body).get("args"))
    after = interrupt.meaning.arguments
    return None if after is None or before is None or same(before, after) else (before, after)


def _group_of(interrupt: Interrupt) -> str:
    source = interrupt.source
    return str(source.get("group", source["key"] if source["kind"] == "batch" else interrupt.id))


def _by_asker(decided: Sequence[Interrupt]) -> dict[Asker, list[Interrupt]]:
    by_asker: dict[Asker, list[Interrupt]] = {}
    for interrupt in decided:
        source = interrupt.source
        asker = source["task"], source.get("call")
        by_asker.setdefault(asker, []).append(interrupt)
        # A tool that is run by hand is known by its input, which an edit changes.
        if source.get("by_hand") and "parameters" in source and (edit := edit_in(interrupt)):
            by_asker[source["task"], key_for(source["by_hand"], edit[1])] = by_asker.pop(asker)
    return by_asker
