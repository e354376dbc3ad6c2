"""An interrupt as the rules read it: what clients are shown, and where it comes from."""

from dataclasses import dataclass
from typing import Any

from runwire_protocol.interrupts.body import (
    InterruptBody,
    InterruptMarks,
    VerdictAnswers,
    marks_in,
    question_in,
)
from runwire_protocol.interrupts.sources import InterruptSource, OwnCodeSource, ToolSource
from runwire_protocol.values import Json, digest


@dataclass(frozen=True)
class InterruptSpec:
    """`runwire.engine.interrupts.builder` makes it, and a stored interrupt adds its status."""

    body: InterruptBody
    source: InterruptSource

    @property
    def id(self) -> str:
        return self.body["id"]

    @property
    def question(self) -> Any:
        """The value that the graph gave to `interrupt()`, before any approver's edit."""
        if self.source.earlier_edit:
            return self.source.earlier_edit.first_question
        return question_in(self.body)

    @property
    def marks(self) -> InterruptMarks:
        return marks_in(self.body)

    @property
    def schema(self) -> Json:
        """The schema that clients are shown. The empty one takes anything."""
        return self.body.get("responseSchema", {})

    @property
    def is_schema_enforced(self) -> bool:
        """Whether LangGraph holds the answer to the schema, as it does if that is a class."""
        is_advice = isinstance(self.source, OwnCodeSource) and self.source.schema_is_advice
        return bool(self.schema) and not is_advice

    @property
    def agent_answers(self) -> VerdictAnswers | None:
        return self.source.agent_answers if isinstance(self.source, OwnCodeSource) else None

    @property
    def shown_args(self) -> Json | None:
        """The arguments that people are shown, if the interrupt is about a call."""
        return self.marks.get("args")

    @property
    def first_args(self) -> Json | None:
        """The arguments that the graph asked about, before any approver's edit."""
        if self.source.earlier_edit:
            return self.source.earlier_edit.first_args
        return self.shown_args

    @property
    def keeps_call(self) -> bool:
        """Whether the tool call stays as it is, whatever is edited."""
        return isinstance(self.source, ToolSource) and self.source.keeps_call

    @property
    def identity(self) -> str:
        """A hash that is the same for two interrupts that put one question in one place."""
        source = self.source
        question = self.question if source.exact_question is None else source.exact_question
        return digest([source.task, source.call, source.index, question])
