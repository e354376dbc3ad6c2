"""The forms of a question that a graph words for itself, and whose answer its own code reads."""

from typing import Any, TypeGuard

from runwire_protocol.interrupts.body import VerdictAnswers
from runwire_protocol.interrupts.decisions import Resolution, Verdict
from runwire_protocol.interrupts.forms.base import OwnForm, without
from runwire_protocol.interrupts.schemas import fits, has_property
from runwire_protocol.patch import same
from runwire_protocol.values import Json


class ApprovedForm(OwnForm):
    """The schema is for an object with a boolean `approved`, and perhaps other fields."""

    def approval(self, decision: Resolution, arguments: Json | None) -> Json:
        return self._allowed_fields(decision)

    def denials(self, decision: Resolution) -> list[Json]:
        answer = self._allowed_fields(decision)
        # A denial may lack fields that the schema requires, and LangGraph would then raise.
        if self.interrupt.is_schema_enforced and not fits(self.interrupt.schema, answer):
            return []
        return [answer]

    def verdict_of_literal(self, decision: Resolution) -> Verdict | None:
        return decision.apparent_verdict

    def may_say_more_than_yes(self, answer: Any) -> bool:
        return isinstance(answer, dict)

    def _allowed_fields(self, decision: Resolution) -> Json:
        schema = self.interrupt.schema
        if schema.get("additionalProperties") is not False:
            return dict(decision.fields)
        return {key: value for key, value in decision.fields.items() if has_property(schema, key)}


class BooleanForm(OwnForm):
    """The schema is for a boolean."""

    def approval(self, decision: Resolution, arguments: Json | None) -> bool:
        return True

    def denials(self, decision: Resolution) -> list[bool]:
        return [False]

    def verdict_of_literal(self, decision: Resolution) -> Verdict | None:
        return decision.apparent_verdict


class AgentForm(OwnForm):
    """`Agent(answers=)` says which answer means yes, and which means no."""

    @property
    def _answers(self) -> VerdictAnswers:
        assert self.interrupt.agent_answers is not None
        return self.interrupt.agent_answers

    def approval(self, decision: Resolution, arguments: Json | None) -> Any:
        return _with_reason_and_edit(self._answers["approve"], decision)

    def denials(self, decision: Resolution) -> list[Any]:
        return [_with_reason_and_edit(self._answers["deny"], decision)]

    def verdict_of_literal(self, decision: Resolution) -> Verdict | None:
        if same(decision.payload, self._answers["deny"]):
            return "denied"
        if same(decision.payload, self._answers["approve"]):
            return "approved"
        return super().verdict_of_literal(decision)

    def may_say_more_than_yes(self, answer: Any) -> bool:
        return _is_like_a_verdict(answer)


class UndeclaredForm(OwnForm):
    """Nothing says how the answer is read, so no value is safe to give as a no.

    Graphs write `if answer`, or `answer != "no"`, or ignore it.
    """

    def approval(self, decision: Resolution, arguments: Json | None) -> Any:
        return decision.payload

    def denials(self, decision: Resolution) -> list[Any]:
        return []

    def may_say_more_than_yes(self, answer: Any) -> bool:
        return isinstance(answer, dict)


def has_approved_field(schema: Json) -> bool:
    """Tell whether a schema has a field `approved` that takes `true`, whatever else it requires."""
    if not has_property(schema, "approved"):
        return False
    field_alone = {
        "properties": {"approved": schema["properties"]["approved"]},
        "$defs": schema.get("$defs", {}),
    }
    return fits(field_alone, {"approved": True})


def is_for_boolean(schema: Json) -> bool:
    # A schema for an object that leaves out its `type` takes booleans too, but then also a list.
    takes_more = fits(schema, {"approved": True}) or fits(schema, [])
    return not takes_more and fits(schema, True) and fits(schema, False)


def _with_reason_and_edit(declared: Any, decision: Resolution) -> Any:
    """A declared answer that has `approved` also carries the decision's other fields."""
    if _is_like_a_verdict(declared):
        return declared | without(decision.fields, "approved")
    return declared


def _is_like_a_verdict(answer: Any) -> TypeGuard[Json]:
    return isinstance(answer, dict) and "approved" in answer
