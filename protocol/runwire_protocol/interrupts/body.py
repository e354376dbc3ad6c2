"""The AG-UI interrupt as clients are shown it, and the places in it that Runwire uses."""

from typing import Any, Literal, NotRequired, TypeAlias, TypedDict

from runwire_protocol.patch import diff
from runwire_protocol.values import Json

Effect: TypeAlias = Literal["answer", "skip_call", "end_turn"]
"""What a decision does: `interrupt()` returns an answer, a tool is not run, or the turn ends."""


class VerdictAnswers(TypedDict):
    """What `interrupt()` returns for each verdict."""

    approve: Any
    deny: NotRequired[Any]


class Previous(TypedDict):
    """The interrupt that this one replaces, so that a client can show what has changed."""

    id: str
    message: str | None
    question: Any
    args: Json | None
    changes: list[Json]
    """A JSON Patch from the earlier question to this one."""


class InterruptMarks(TypedDict, total=False):
    """An interrupt's `metadata.runwire`."""

    approvers: int
    tool: str
    """Set, with `args`, if the interrupt is about a tool call or some other action."""
    args: Json
    parameters: list[str]
    """All the arguments that the tool takes, if the question is the tool's own."""
    onDeny: Effect
    """Set if the graph's own code reads the answer. So is `answers`, if it declares a form."""
    answers: VerdictAnswers
    previous: Previous
    expiresAt: str
    truncated: bool
    """Parts are left out, since the interrupt would not fit in a frame."""


class LangGraphMetadata(TypedDict):
    raw: Any
    """The question as JSON. AG-UI's LangGraph adapter puts it here, so its clients look here."""


class InterruptMetadata(TypedDict):
    langgraph: LangGraphMetadata
    runwire: InterruptMarks


class InterruptBody(TypedDict):
    id: str
    reason: str
    message: NotRequired[str]
    toolCallId: NotRequired[str]
    responseSchema: NotRequired[Json]
    subagentRunId: NotRequired[str]
    metadata: InterruptMetadata


def metadata_for(question: Any, marks: InterruptMarks) -> InterruptMetadata:
    return {"langgraph": {"raw": question}, "runwire": marks}


def question_in(body: InterruptBody) -> Any:
    """Give the question as it is shown. After an approver's edit, it has the new arguments."""
    return body["metadata"]["langgraph"]["raw"]


def marks_in(body: InterruptBody) -> InterruptMarks:
    return body["metadata"]["runwire"]


def as_previous(earlier: InterruptBody, question: Any) -> Previous:
    """Describe an interrupt for the one that replaces it, which asks `question`."""
    return {
        "id": earlier["id"],
        "message": earlier.get("message"),
        "question": question_in(earlier),
        "args": marks_in(earlier).get("args"),
        "changes": list(diff(question_in(earlier), question)),
    }
