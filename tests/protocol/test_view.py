"""Properties of the fold and of restatements, over generated logs."""

import copy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runwire_protocol import events
from runwire_protocol.restate import restate
from runwire_protocol.view import fold
from tests.protocol.strategies import (
    THREAD,
    logs,
    seeded,
)
from tests.protocol.views import check_client_holds, received, standing


def restated(prefix, held=()):
    return list(restate(fold(prefix), THREAD, held=held))


@seeded(40)
@given(logs())
def test_a_restatement_at_any_point_and_the_rest_fold_as_the_whole_log(log):
    whole = standing(fold(log))

    for cut in range(1, len(log) + 1):
        view = fold(received(restated(log[:cut])))

        assert standing(view) == standing(fold(log[:cut]))
        assert standing(fold(log[cut:], view)) == whole


@seeded(40)
@given(logs())
def test_folding_and_restating_change_no_event(log):
    # Making the log has folded it once already, so only a fresh copy is known to be untouched.
    given_events = received(log)
    before, half = copy.deepcopy(given_events), len(log) // 2

    fold(given_events)
    restatement = restated(given_events[:half])
    sent = copy.deepcopy(restatement)
    fold(restatement + given_events[half:])

    assert (given_events, restatement) == (before, sent)


@seeded(20)
@given(logs())
def test_a_restatement_replays_no_error_and_no_finished_text(log):
    kinds = {event["type"] for event in restated(log)}

    assert kinds - {"CUSTOM"} == {
        "RUN_STARTED",
        "STATE_SNAPSHOT",
        "MESSAGES_SNAPSHOT",
        "RUN_FINISHED",
    }


@seeded(30)
@given(log=logs(), data=st.data())
def test_the_stock_client_ends_with_what_the_fold_gives(judge, log, data):
    cut = data.draw(st.integers(1, len(log)), "restated at")
    left = data.draw(st.integers(1, cut), "a stale client left at")
    view, held = fold(log), fold(log[:left]).messages

    check_client_holds(judge, view, log)
    check_client_holds(judge, view, restated(log[:cut]) + log[cut:])
    check_client_holds(judge, view, log[:left], restated(log[:cut], held) + log[cut:])


@pytest.mark.parametrize("transcripts", [["b", "ab"], ["ab", "ba"], ["b", "", "ab"]])
def test_a_restatement_puts_in_order_a_client_whose_messages_are_not_known(judge, transcripts):
    def run_that_leaves(ids):
        messages = [{"id": one, "role": "user", "content": one} for one in ids]
        ending = events.run_finished(THREAD, "r", events.SUCCESS)
        return [events.run_started(THREAD, "r"), events.messages_snapshot(messages), ending]

    log = [event for ids in transcripts for event in run_that_leaves(ids)]

    check_client_holds(judge, fold(log), log[:3], restated(log))


def test_a_lane_that_outlives_its_parent_can_be_restated(judge):
    log = [
        events.run_started(THREAD, "r1"),
        events.lane_started("outer", "team", None, None),
        events.lane_started("inner", "worker", "outer", None),
        events.lane_finished("outer"),
    ]
    rest = [events.lane_finished("inner"), events.run_finished(THREAD, "r1", events.SUCCESS)]

    check_client_holds(judge, fold(log + rest), restated(log) + rest)


def test_an_event_that_does_not_fold_takes_no_cursor():
    view = fold([events.step_started("open", None)])

    with pytest.raises(KeyError, match="never opened"):
        view.apply(events.step_finished("never opened", None))

    assert view.cursor == 1
