"""What the server answers, as typed values. Messages, events and interrupts are AG-UI's own."""

from datetime import datetime
from typing import Any, Generic, Literal, TypeVar

from ag_ui.core import AgentCapabilities, Event, Interrupt, Message
from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

from runwire_protocol.questions import Outcome

Item = TypeVar("Item")
ThreadStatus = Literal["idle", "running", "interrupted"]
RunKind = Literal[
    "turn", "resume", "retry", "regenerate", "rewind", "switch", "edit", "close", "notice"
]
Verdict = Literal["approved", "denied"]


class _Wire(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, extra="allow")


class Page(_Wire, Generic[Item]):
    """Part of a list. Pass `next_cursor` as `cursor` for the next part; it is `None` at the end."""

    items: list[Item]
    next_cursor: str | int | None = None


class Failure(_Wire):
    code: str
    message: str


class Frame(_Wire):
    """An event of a thread. `cursor` is `None` on all but the last frame of a restatement."""

    thread_id: str
    cursor: int | None = None
    event: Event


class Unfollowed(_Wire):
    """A thread that a many-thread feed cannot follow. The other threads go on."""

    thread_id: str
    error: Failure


class Ack(_Wire):
    id: str
    status: Literal["accepted", "applied", "rejected"]
    run_id: str | None = None
    error: Failure | None = None
    decision: dict[str, Any] | None = None


class AgentInfo(_Wire):
    name: str
    description: str = ""
    capabilities: AgentCapabilities


class WaitingMessage(_Wire):
    id: str
    content: Any
    mode: Literal["steer", "follow_up"]


class ThreadSummary(_Wire):
    id: str
    agent: str
    status: ThreadStatus
    name: str | None = None
    archived: bool = False
    created_at: datetime | None = None
    updated_at: datetime | None = None


class Thread(ThreadSummary):
    messages: list[Message]
    state: dict[str, Any]
    interrupts: list[Interrupt]
    waiting: list[WaitingMessage]
    active_run_id: str | None = None
    branch_id: int
    cursor: int


class Run(_Wire):
    id: str
    thread_id: str
    kind: RunKind
    status: Literal["queued", "running", "succeeded", "interrupted", "cancelled", "failed"]
    attempts: int
    usage: Any = None
    error: Any = None
    first_cursor: int | None = None
    last_cursor: int | None = None
    created_at: datetime
    started_at: datetime | None = None
    ended_at: datetime | None = None


class Branch(_Wire):
    """`messages` and `state` are filled in only when one branch is asked for."""

    id: int
    parent_id: int | None = None
    message_id: str | None = None
    current: bool
    created_at: datetime
    messages: list[Message] | None = None
    state: dict[str, Any] | None = None


class Decision(_Wire):
    actor: str | None = None
    status: str
    verdict: Verdict | None = None
    payload: Any = None
    reason: str | None = None
    even_if_changed: bool = False
    at: datetime


class Approval(_Wire):
    id: str
    thread_id: str
    thread_deleted: bool = False
    run_id: str
    agent: str
    status: Literal["open", "resolved", "cancelled", "expired", "withdrawn"]
    interrupt: Interrupt
    question: Any = None
    """The value that the graph gave to `interrupt()`."""
    later_question: Any = None
    """What the graph asked when it went on, if that was something else."""
    tool: str | None = None
    args: Any = None
    used_args: Any = None
    approvers: int
    expires_at: datetime | None = None
    created_at: datetime
    decided_at: datetime | None = None
    decision: dict[str, Any] | None = None
    decisions: list[Decision]
    verdict: Verdict | None = None
    """It is `None` for a free answer, which only the graph knows how to read."""
    answer: Any = None
    """What `interrupt()` returned, or was to return."""
    delivered: bool = False
    outcome: Outcome | None = None
    """What came of the decision, once that is known."""
