"""What a person can send about an interrupt. `meaning` says what it does to the graph."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self, TypeAlias

from runwire_protocol.values import Json

Verdict: TypeAlias = Literal["approved", "denied"]

DENIED = "A person denied this call, so it was not made."
DENIED_PARTWAY = "A person denied a later step of this call. What it did before that step stands."


@dataclass(frozen=True)
class _Resolution:
    payload: Any
    even_if_changed: bool = False
    """The decision holds even if the graph asks something else when it goes on."""

    status: ClassVar[Literal["resolved"]] = "resolved"

    @property
    def fields(self) -> Json:
        """The payload's fields. A payload that is no object has none."""
        return self.payload if isinstance(self.payload, dict) else {}

    @property
    def reason(self) -> Any:
        return self.fields.get("reason")

    @property
    def apparent_verdict(self) -> Verdict | None:
        """What the payload looks like, whatever the graph may make of it."""
        approved = self.payload.get("approved") if isinstance(self.payload, dict) else self.payload
        if not isinstance(approved, bool):
            return None
        return "approved" if approved else "denied"


@dataclass(frozen=True)
class VerdictDecision(_Resolution):
    """An `approve` or a `deny`, which stands for whatever answer the graph takes as yes or no.

    Its payload is `{approved, editedArgs?, reason?}`.
    """

    @classmethod
    def of(
        cls,
        approved: bool,
        *,
        edited_args: Json | None = None,
        reason: str | None = None,
        even_if_changed: bool = False,
    ) -> Self:
        fields = {"approved": approved, "editedArgs": edited_args, "reason": reason}
        payload = {name: value for name, value in fields.items() if value is not None}
        return cls(payload, even_if_changed)


@dataclass(frozen=True)
class PayloadDecision(_Resolution):
    """A `resolve`, or an entry of AG-UI's `resume`: a payload that is to fit `responseSchema`.

    If that schema is the graph's own, or there is none, the payload is literally the answer.
    If it is one that Runwire offers, the payload is read as a verdict.
    """


@dataclass(frozen=True)
class Cancellation:
    """Neither a yes nor a no. The graph gets no answer, and the turn ends."""

    status: ClassVar[Literal["cancelled"]] = "cancelled"
    payload: ClassVar[None] = None
    reason: ClassVar[None] = None
    even_if_changed: ClassVar[bool] = False


Resolution: TypeAlias = VerdictDecision | PayloadDecision
"""A decision that resolves its interrupt, and so has a meaning."""
Decision: TypeAlias = Resolution | Cancellation


def denial_text(denial: Resolution, is_partway: bool = False) -> str:
    """Give what a model is told in place of the result of a call that was denied."""
    text = DENIED_PARTWAY if is_partway else DENIED
    return f"{text} Their reason: {denial.reason}" if denial.reason else text
