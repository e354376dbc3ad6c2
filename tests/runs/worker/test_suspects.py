"""Which lost runs a worker takes, with a lease of 10 s and five attempts."""

import pytest

from runwire.runs.worker.suspects import Trial, triage
from runwire.store.leases import Loss
from runwire.store.losses import LostRun


def lost(name, suspicions, losses=None, probation=5, **evidence):
    return LostRun(Loss(name, "run", losses or suspicions), suspicions, probation, **evidence)


def decide(runs, trials=(), places=500):
    plan = triage(runs, trials, places, max_attempts=5, lease_seconds=10)
    return ["".join(loss.thread_id for loss in part) for part in (plan.to_run, plan.to_give_up)]


@pytest.mark.parametrize(
    ("runs", "trials", "taken"),
    [
        pytest.param([lost("a", 1), lost("b", 1)], [], "ab", id="first losses go on together"),
        pytest.param([lost("a", 1), lost("b", 2)], [], "b", id="a suspect goes first, alone"),
        pytest.param([lost(name, 2) for name in "abcdefghi"], [], "abc", id="a crowd in groups"),
        pytest.param([lost(name, 3) for name in "abcdefghi"], [], "a", id="and then one by one"),
        pytest.param([lost("a", 2), lost("b", 3)], [], "b", id="the most suspected first"),
        pytest.param([lost("a", 3, probation=60), lost("b", 3)], [], "b", id="then the quickest"),
        pytest.param([lost("a", 1), lost("b", 2)], [Trial(2, 5, 2)], "", id="a trial is open"),
        pytest.param([lost("a", 2)], [Trial(2, 600, 3)], "a", id="a first trial is short"),
        pytest.param([lost("a", 2)], [Trial(4, 600, 39)], "", id="a later one is longer"),
        pytest.param([lost("a", 2)], [Trial(9, 5, 10)], "a", id="but ends with its probation"),
        pytest.param(
            [lost("a", 1), lost("b", 4)], [Trial(1, 60, 9)], "a", id="others are cleared first"
        ),
        pytest.param([lost("a", 2, is_stopped=True)], [Trial(2, 5, 0)], "a", id="a stop at once"),
    ],
)
def test_suspects_are_tried_apart(runs, trials, taken):
    assert decide(runs, trials) == [taken, ""]


@pytest.mark.parametrize(
    ("run", "verdict"),
    [
        pytest.param(lost("a", 4), ["a", ""], id="it has attempts left"),
        pytest.param(lost("a", 5), ["", "a"], id="all the others have gone on"),
        pytest.param(lost("a", 1, 5, was_alone=True), ["", "a"], id="it was alone"),
        pytest.param(lost("a", 5, awaits_others=True), ["", ""], id="others may yet die again"),
        pytest.param(lost("a", 9, has_rival=True), ["a", ""], id="another has died twice"),
        pytest.param(lost("a", 1, 9), ["a", ""], id="it had outlived its earlier losses"),
        pytest.param(lost("a", 5, has_rival=True, is_stopped=True), ["", "a"], id="it is stopped"),
        pytest.param(lost("a", 6, has_rival=True, was_given_up=True), ["", "a"], id="for good"),
    ],
)
def test_a_run_is_given_up_only_if_no_other_can_be_to_blame(run, verdict):
    assert decide([run]) == verdict


def test_no_trial_begins_beside_a_run_that_is_being_given_up():
    assert decide([lost("a", 3), lost("b", 5)]) == ["", "b"]


def test_a_full_worker_takes_only_what_it_is_to_end():
    runs = [lost("a", 1), lost("b", 1), lost("c", 1, is_stopped=True)]

    assert [decide(runs, places=places)[0] for places in (-1, 0, 1)] == ["c", "c", "ca"]
