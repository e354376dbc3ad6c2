"""Choosing what a thread with no active run does next. It does no I/O: `schedule` applies it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from runwire.store.commands import Pending
from runwire.store.interrupts import Standing
from runwire.store.runs import Run


@dataclass(frozen=True)
class Activate:
    """A run that is queued already."""

    run_id: str


@dataclass(frozen=True)
class Create:
    """A run that no request has asked for, and that needs no input."""

    kind: Literal["close", "edit", "resume"]


@dataclass(frozen=True)
class AnswerSteer:
    """A steer that found no model call to enter before gets a turn of its own."""

    steer: Pending


@dataclass(frozen=True)
class Plan:
    next_run: Activate | Create | AnswerSteer | None
    """With none, the thread is idle, or paused at an open interrupt."""
    cancelling_stop: Pending | None = None
    """The stop in whose name the open interrupts are cancelled."""
    applied_stops: Sequence[str] = ()
    """The ids of the stops that have nothing left to stop."""
    needless_resumes: Sequence[str] = ()
    """The ids of the queued resumes that have no decided pause to go on from."""


def choose(pending: Sequence[Pending], blocking: Sequence[Standing], queued: Sequence[Run]) -> Plan:
    """Give the first that applies: close a paused turn, edit, resume, wait, steer, the queue.

    Commands and runs are given oldest first.
    """
    stops = [command for command in pending if command.type == "stop"]
    resumes = [run.id for run in queued if run.kind == "resume"]

    if blocking and (stops or any(interrupt.ends_turn for interrupt in blocking)):
        # The stops stay pending until the turn is closed. If a client waits for a resume, that
        # run does the closing, so that its stream tells of it.
        closing = Activate(resumes[0]) if resumes else Create("close")
        return Plan(closing, cancelling_stop=stops[0] if stops else None)

    applied_stops = [stop.id for stop in stops]
    # An edit may change what an interrupt asks, and must do so before the answer is used.
    if edits := [run.id for run in queued if run.kind == "edit"]:
        return Plan(Activate(edits[0]), applied_stops=applied_stops)
    if any(command.type == "edit_state" for command in pending):
        return Plan(Create("edit"), applied_stops=applied_stops)
    if blocking and all(interrupt.status == "resolved" for interrupt in blocking):
        return Plan(Activate(resumes[0]) if resumes else Create("resume"))
    if blocking:
        return Plan(None, needless_resumes=resumes)
    return Plan(_next_turn(pending, queued), applied_stops=applied_stops, needless_resumes=resumes)


def _next_turn(pending: Sequence[Pending], queued: Sequence[Run]) -> Activate | AnswerSteer | None:
    """A steer was meant for the turn that has just ended, so it goes ahead of the queue."""
    for command in pending:
        if command.type == "steer":
            return AnswerSteer(command)
    for run in queued:
        if run.kind != "resume":
            return Activate(run.id)
    return None
