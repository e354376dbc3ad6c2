"""Choosing which lost runs a worker takes, so that a run which kills workers fails alone.

Nobody sees which run has killed a worker. So runs that were lost once go on together, and a
*suspect*, lost twice in a row, is tried apart from other lost runs. It does no I/O.

Invariant: a run is blamed only if all the others that were lost with it were lost just that once.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from runwire.store.leases import Loss
from runwire.store.losses import RENEWALS_PER_LEASE, LostRun

_SUSPECT = 2
"""The suspicions from which a run is tried apart."""
_PATIENCE_GROWTH = 4
"""More than that of a probation, so that a trial is in the end long enough for any crash."""


class Trial(NamedTuple):
    """A run that was lost, and that this worker is working on."""

    suspicions: int
    probation_seconds: float
    age_seconds: float


@dataclass(frozen=True)
class Triage:
    to_run: Sequence[Loss] = ()
    to_give_up: Sequence[Loss] = ()
    """They are ended without their graphs."""


def triage(
    lost: Sequence[LostRun],
    trials: Sequence[Trial],
    places: int,
    max_attempts: int,
    lease_seconds: float,
) -> Triage:
    stopped: list[Loss] = []
    ending: list[Loss] = []
    waiting: list[LostRun] = []
    for run in lost:
        is_spent = run.loss.number >= max_attempts
        is_accused = is_spent and _is_sole_suspect(run)
        if run.was_given_up or (is_accused and not run.awaits_others):
            ending.append(run.loss)
        elif run.is_stopped:  # It takes no step, but its graph is built, which may kill a worker.
            (ending if is_spent else stopped).append(run.loss)
        elif not is_accused:
            waiting.append(run)
    if ending:  # They take a moment, in which no other suspect is to kill the worker.
        return Triage(stopped, ending)
    next_runs = _next_runs(waiting, trials, lease_seconds)[: max(places, 0)]
    return Triage([*stopped, *(run.loss for run in next_runs)])


def _is_sole_suspect(run: LostRun) -> bool:
    return run.was_alone or (run.suspicions >= _SUSPECT and not run.has_rival)


def _next_runs(
    waiting: Sequence[LostRun], trials: Sequence[Trial], lease_seconds: float
) -> list[LostRun]:
    renewal_seconds = lease_seconds / RENEWALS_PER_LEASE

    def patience(suspicions: int) -> float:
        return renewal_seconds * math.pow(_PATIENCE_GROWTH, min(suspicions - _SUSPECT, 20))

    # The database learns that a run has lasted only from a renewal, which may come late.
    uncleared = [t for t in trials if t.age_seconds < t.probation_seconds + 2 * renewal_seconds]
    if any(t.suspicions >= _SUSPECT and t.age_seconds < patience(t.suspicions) for t in uncleared):
        return []
    suspects = [run for run in waiting if run.suspicions >= _SUSPECT]
    # The likeliest goes first: the one that was lost most often, and then soonest after its start.
    suspects.sort(key=lambda run: (-run.suspicions, run.probation_seconds))
    if suspects and all(t.age_seconds >= patience(suspects[0].suspicions) for t in uncleared):
        # Hundreds would take too long one by one, so they are first tried in groups.
        is_first_trial = suspects[0].suspicions == _SUSPECT
        return suspects[: math.isqrt(len(suspects)) if is_first_trial else 1]
    return [run for run in waiting if run.suspicions < _SUSPECT]
