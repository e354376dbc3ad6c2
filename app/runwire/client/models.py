"""What the server answers. Messages, events and interrupts are AG-UI's own.

Written by `make types` from protocol/runwire_protocol. Edit the models there.
"""

from datetime import datetime
from typing import Any, Literal

from ag_ui.core import AgentCapabilities, Event, Interrupt, Message

from runwire.client.base import Model


class ErrorInfo(Model):
    """Why a run failed, or why a command was rejected."""

    code: str
    """Stable, for programs to compare."""
    message: str
    """One line that is safe to show to a user."""


class Ack(Model):
    """A command's acknowledgement."""

    decision: dict[str, Any] | None = None
    limit: str | None = None
    type: Literal["ack"] | str = "ack"
    id: str | None = None
    """The command's id. There is none only if a socket message had none that could be read."""
    status: Literal["accepted", "applied", "rejected"] | str
    run_id: str | None = None
    """The run that carries the command out."""
    error: ErrorInfo | None = None


class AgentInfo(Model):
    name: str
    description: str
    capabilities: AgentCapabilities


class ThreadSummary(Model):
    id: str
    agent: str
    owner: str | None = None
    name: str | None = None
    archived: bool
    metadata: dict[str, Any]
    status: Literal["idle", "running", "interrupted"] | str
    created_at: datetime
    updated_at: datetime


class WaitingMessage(Model):
    """A user's message that is stored, but has not entered the transcript yet."""

    id: str
    content: Any = None
    mode: Literal["steer", "follow_up"] | str
    metadata: dict[str, Any] | None = None
    """Marks one whose `content` is only the start of a very long text."""


class Thread(ThreadSummary):
    """A thread as of `cursor`."""

    messages: list[Message]
    state: dict[str, Any]
    interrupts: list[Interrupt]
    """Those that are open."""
    waiting: list[WaitingMessage]
    active_run_id: str | None = None
    branch_id: int
    cursor: int


class Run(Model):
    id: str
    kind: (
        Literal[
            "turn",
            "resume",
            "continue",
            "retry",
            "regenerate",
            "rewind",
            "switch",
            "edit",
            "close",
            "notice",
        ]
        | str
    )
    status: Literal["queued", "running", "succeeded", "interrupted", "cancelled", "failed"] | str
    attempts: int
    thread_id: str
    usage: list[dict[str, Any]]
    error: dict[str, Any] | None = None
    first_cursor: int | None = None
    last_cursor: int | None = None
    created_at: datetime
    started_at: datetime | None = None
    ended_at: datetime | None = None
    result: Any | None = None
    """What the graph returned, if the run has succeeded and is a job's or an entrypoint's."""
    interrupts: list[Interrupt] | None = None
    """The thread's open interrupts, if the run has paused or is queued."""


class Schedule(Model):
    id: str
    agent: str
    owner: str | None = None
    thread_id: str | None = None
    """With none, each run has a new thread."""
    metadata: dict[str, Any]
    cron: str | None = None
    """A schedule that ticks only once has none."""
    timezone: str | None = None
    paused: bool
    ended: bool
    """It has had its last tick, or its thread was deleted."""
    next_run_at: datetime | None = None
    """It is past while a tick waits. A schedule that is paused or has ended has none."""
    last_run_at: datetime | None = None
    error: ErrorInfo | None = None
    """Why the latest tick has no run."""
    refused_ticks: int
    """How many ticks were refused for good."""
    created_at: datetime
    input: Any | None = None
    """A schedule that has ended keeps none."""


class ScheduledRun(Run):
    tick: datetime
    """When the run was due."""


class Branch(Model):
    id: int
    parent_id: int | None = None
    message_id: str | None = None
    """The user message at which it leaves its parent."""
    current: bool
    created_at: datetime
    messages: list[Message] | None = None
    state: dict[str, Any] | None = None


class Decision(Model):
    """What one person sent."""

    actor: str | None = None
    status: Literal["open", "resolved", "cancelled", "expired", "withdrawn"] | str
    verdict: Literal["approved", "denied"] | str | None = None
    """A cancellation has none, nor has a free answer, which only the graph can read."""
    payload: Any = None
    reason: Any = None
    """The payload's `reason`, if any. It is text, unless a free answer put something else there."""
    even_if_changed: bool
    at: datetime


class Approval(Model):
    """An interrupt with its decisions: an entry of the approval inbox or of the audit trail."""

    id: str
    """The interrupt's id."""
    agent: str
    owner: str | None = None
    status: Literal["open", "resolved", "cancelled", "expired", "withdrawn"] | str
    tool: str | None = None
    approvers: int
    thread_id: str
    thread_deleted: bool
    run_id: str
    interrupt: Interrupt
    question: Any = None
    """The value that the graph gave to `interrupt()`."""
    later_question: Any = None
    """What the graph asked when it went on, if that was something else."""
    args: Any = None
    """The call's arguments, as they were shown."""
    used_args: Any = None
    """The arguments with which the call went ahead."""
    verdict: Literal["approved", "denied"] | str | None = None
    """A free answer has none, since only the graph can read it."""
    answer: Any = None
    """What `interrupt()` returned, or was to return."""
    delivered: bool
    outcome: (
        Literal[
            "delivered",
            "call_skipped",
            "turn_ended",
            "question_changed",
            "refused",
            "not_asked",
            "edited",
            "unknown",
        ]
        | str
        | None
    ) = None
    """What came of the decision, once that is known."""
    decision: dict[str, Any] | None = None
    decisions: list[Decision]
    created_at: datetime
    expires_at: datetime | None = None
    decided_at: datetime | None = None


class Memory(Model):
    """An item of LangGraph's store."""

    namespace: list[str]
    key: str
    value: Any = None
    """An object, unless a graph has stored something else."""
    created_at: datetime
    updated_at: datetime
    expires_at: datetime | None = None
    """As it was before this read, which may have put it off."""
    score: float | None = None
    """With a query, the cosine similarity of its nearest text."""


class Frame(Model):
    """An event of a thread, as a feed of many threads gives it."""

    thread_id: str
    cursor: int | None = None
    """Of a restatement's frames, only the last has one."""
    event: Event


class Unfollowed(Model):
    """A thread that a feed of many threads cannot follow. The other threads go on."""

    decision: dict[str, Any] | None = None
    limit: str | None = None
    error: ErrorInfo
    thread_id: str
