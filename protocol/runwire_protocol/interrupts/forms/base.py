"""What each form must say, and the two families of forms.

Clients are shown either a schema that Runwire offers (`OfferedForm`), or the graph's own
(`OwnForm`). That settles whether a payload is a verdict to translate or the answer itself.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, ClassVar

from runwire_protocol.interrupts import schemas
from runwire_protocol.interrupts.decisions import PayloadDecision, Resolution, Verdict
from runwire_protocol.interrupts.spec import InterruptSpec
from runwire_protocol.values import Json


@dataclass(frozen=True)
class Form(ABC):
    """How one interrupt takes its answer."""

    interrupt: InterruptSpec

    reviews_action: ClassVar[bool] = False
    """The question names an action with its arguments, and the answer says which arguments to use.
    The code that asks writes a result of its own for a call that is denied."""

    @abstractmethod
    def is_literal(self, decision: Resolution) -> bool:
        """Tell whether the payload is the answer itself, and not a verdict that stands for one."""

    @abstractmethod
    def approval(self, decision: Resolution, arguments: Json | None) -> Any:
        """Give the answer that says yes. `arguments` are the call's new ones, if it is edited."""

    @abstractmethod
    def denials(self, decision: Resolution) -> list[Any]:
        """Give the answers that are declared to say no, the most fitting first, if any are."""

    def verdict_of(self, decision: Resolution) -> Verdict | None:
        """Tell whether a decision says yes or no. Only the graph can read one that says neither."""
        if self.is_literal(decision):
            return self.verdict_of_literal(decision)
        return decision.apparent_verdict or "approved"  # A breakpoint takes `null` for "go on".

    def verdict_of_literal(self, decision: Resolution) -> Verdict | None:
        """To take a yes for an approval only adds a check. To take a no for a denial is a guess."""
        return "approved" if decision.apparent_verdict == "approved" else None

    def edit_in(self, decision: Resolution) -> Any:
        """Give the edit that a decision carries, as it was sent. A denial carries none."""
        if decision.apparent_verdict == "denied":
            return None
        return decision.fields.get("editedArgs")

    def may_say_more_than_yes(self, answer: Any) -> bool:
        """Tell whether an approving answer can have further fields that the graph reads."""
        return False

    def join(self, answers: list[Any]) -> Any:
        """Give what `interrupt()` returns, from the answer to each interrupt of its question."""
        return answers[0]


class OwnForm(Form):
    """Clients are shown the graph's own schema, if it has one, so a payload is its answer."""

    def is_literal(self, decision: Resolution) -> bool:
        return isinstance(decision, PayloadDecision)


class OfferedForm(Form):
    """Clients are shown an `offered_schema`, so a payload is a verdict, as that of `approve` is."""

    def is_literal(self, decision: Resolution) -> bool:
        return False

    def validate(self, decision: Resolution) -> None:
        """Raise `InvalidAnswer` for a payload that the interrupt does not offer."""
        schemas.validate(self.interrupt.schema, decision.payload)


@dataclass(frozen=True)
class Review:
    """An action on which a question asks for a verdict. Each becomes an interrupt."""

    name: str
    args: Json
    description: Any
    allowed: list[str]
    """Which of `approve`, `edit`, `reject` and `respond` are allowed."""
    args_schema: Json | None = None
    """What edited arguments must fit, if the question says."""


def offered_schema(allowed: Collection[str], args_schema: Json) -> Json:
    """Make the schema of a verdict, with only the choices that are `allowed`."""
    verdicts = []
    if "approve" in allowed or "edit" in allowed:
        verdicts.append(True)
    if "reject" in allowed or "respond" in allowed:
        verdicts.append(False)
    properties: Json = {
        "approved": {"type": "boolean", "enum": verdicts},
        "reason": {"type": "string"},
    }
    schema: Json = {
        "type": "object",
        "properties": properties,
        "required": ["approved"],
        # A misspelt `editedArgs` must not approve the original arguments.
        "additionalProperties": False,
    }
    if "respond" in allowed:
        properties["response"] = {"type": "string"}
    if "edit" in allowed:
        properties["editedArgs"] = without(args_schema, "$defs")
        if "$defs" in args_schema:  # A `$ref` looks for them at the root.
            schema["$defs"] = args_schema["$defs"]
    return schema


def without(value: Any, key: str) -> Any:
    """Give an object without one field, and any other value as it is."""
    if not isinstance(value, dict):
        return value
    return {name: item for name, item in value.items() if name != key}
