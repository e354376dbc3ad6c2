"""What the server says about a command, and about anything that it turns down."""
# The keys are spelled as on the wire.
# ruff: noqa: N815

from typing import Any, Literal, NotRequired

from runwire_protocol.statuses import CommandStatus, InterruptStatus
from runwire_protocol.wire_objects import WireObject


class ErrorInfo(WireObject):
    """Why a run failed, or why a command was rejected."""

    code: str
    """Stable, for programs to compare."""
    message: str
    """One line that is safe to show to a user."""


class StandingDecision(WireObject):
    """How an interrupt was settled."""

    status: InterruptStatus
    payload: Any


class RefusalDetails(WireObject, total=False):
    decision: StandingDecision
    """With `already_decided`, the decision that came first."""
    limit: str
    """The name of the setting whose limit was reached."""


class Rejection(RefusalDetails):
    """The part of an acknowledgement that says why the command is rejected."""

    error: ErrorInfo


class Ack(RefusalDetails):
    """A command's acknowledgement."""

    type: Literal["ack"]
    id: str | None
    """The command's id. There is none only if a socket message had none that could be read."""
    status: CommandStatus
    runId: NotRequired[str]
    """The run that carries the command out."""
    error: NotRequired[ErrorInfo]


def ack(command_id: str | None, status: CommandStatus, run_id: str | None = None) -> Ack:
    made = Ack(type="ack", id=command_id, status=status)
    if run_id is not None:
        made["runId"] = run_id
    return made


def rejected(command_id: str | None, why: Rejection, run_id: str | None = None) -> Ack:
    return {**ack(command_id, "rejected", run_id), **why}


def rejection(code: str, message: str) -> Rejection:
    return {"error": {"code": code, "message": message}}
