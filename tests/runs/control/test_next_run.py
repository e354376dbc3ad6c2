"""What a thread with no active run does next."""

from types import SimpleNamespace

import pytest

from runwire.runs.control.next_run import Activate, AnswerSteer, Create, Plan, choose
from runwire.store.commands import Pending
from runwire.store.runs import Run


def command(kind, number=1):
    return Pending(f"{kind}-{number}", kind, {}, None, None)


def queued(kind):
    return Run(kind, kind, "queued", None, None, False)


STOP, STEER, EDIT = command("stop"), command("steer"), command("edit_state")
TURN, REWIND, RESUME = queued("turn"), queued("rewind"), queued("resume")
OPEN = SimpleNamespace(status="open", ends_turn=False)
RESOLVED = SimpleNamespace(status="resolved", ends_turn=False)
CANCELLED = SimpleNamespace(status="cancelled", ends_turn=True)
RESOLVED_TO_END = SimpleNamespace(status="resolved", ends_turn=True)

CASES = {
    "nothing waits": ([], [], [], Plan(None)),
    "the oldest run goes first": ([], [], [REWIND, TURN], Plan(Activate("rewind"))),
    "a follow-up has its run already": ([command("follow_up")], [], [TURN], Plan(Activate("turn"))),
    "the oldest steer goes before the queue": (
        [STEER, command("steer", 2)],
        [],
        [TURN],
        Plan(AnswerSteer(STEER)),
    ),
    "an edit goes before a steer": ([STEER, EDIT], [], [TURN], Plan(Create("edit"))),
    "an edit goes ahead in a pause": ([EDIT], [OPEN], [], Plan(Create("edit"))),
    "an edit goes before a resume": ([EDIT], [RESOLVED], [RESUME], Plan(Create("edit"))),
    "an open interrupt blocks all turns": ([STEER], [RESOLVED, OPEN], [TURN], Plan(None)),
    "decisions resume the turn": ([STEER], [RESOLVED] * 2, [TURN], Plan(Create("resume"))),
    "a posted resume is used": ([], [RESOLVED], [TURN, RESUME], Plan(Activate("resume"))),
    "a resume is dropped if an interrupt is open again": (
        [],
        [OPEN],
        [RESUME],
        Plan(None, needless_resumes=["resume"]),
    ),
    "a resume is dropped if there is no pause": (
        [],
        [],
        [RESUME, TURN],
        Plan(Activate("turn"), needless_resumes=["resume"]),
    ),
    "one cancellation closes the turn": ([EDIT], [OPEN, CANCELLED], [], Plan(Create("close"))),
    "so does an answer that ends it": ([], [RESOLVED_TO_END], [TURN], Plan(Create("close"))),
    "a posted resume does the closing": ([], [CANCELLED], [RESUME], Plan(Activate("resume"))),
    "the first stop closes a paused turn, and stays pending": (
        [STOP, command("stop", 2)],
        [OPEN],
        [],
        Plan(Create("close"), cancelling_stop=STOP),
    ),
    "a stop beats decisions": ([STOP], [RESOLVED], [], Plan(Create("close"), cancelling_stop=STOP)),
    "a stop with nothing to stop is applied": (
        [STOP],
        [],
        [TURN],
        Plan(Activate("turn"), applied_stops=["stop-1"]),
    ),
    "a stop leaves an edit alone": (
        [EDIT, STOP],
        [],
        [],
        Plan(Create("edit"), applied_stops=["stop-1"]),
    ),
}


@pytest.mark.parametrize(("pending", "blocking", "runs", "expected"), CASES.values(), ids=CASES)
def test_the_next_run(pending, blocking, runs, expected):
    plan = choose(pending, blocking, runs)

    assert plan.next_run == expected.next_run
    assert plan.cancelling_stop == expected.cancelling_stop
    assert list(plan.applied_stops) == list(expected.applied_stops)
    assert list(plan.needless_resumes) == list(expected.needless_resumes)
