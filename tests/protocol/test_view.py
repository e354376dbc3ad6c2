"""Properties of the fold, of restatements, and of the JSON and frames that carry them."""

import copy
from contextlib import closing

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from runwire_protocol import events, patch
from runwire_protocol.frames import encode_event
from runwire_protocol.messages import tool_result
from runwire_protocol.restate import restate
from runwire_protocol.values import decode, encode, to_json
from runwire_protocol.view import fold
from tests.protocol.strategies import (
    THREAD,
    exactly,
    json_values,
    logs,
    over_the_wire,
    python_values,
    seeded,
    states,
)

MIB = 2**20


def received(stream):
    return [frame.event for frame in over_the_wire(stream)]


def restated(prefix, held=()):
    return list(restate(fold(prefix), THREAD, held=held))


def standing(view):
    """What is shown, and what is in flight. Interrupts count only once a run has ended."""
    return {
        "messages": view.messages,
        "state": exactly(view.state),
        "waiting": view.waiting,
        "interrupts": None if view.running else view.interrupts,
        "open": (
            set(view.open_texts),
            set(view.open_calls),
            view.open_steps,
            view.open_spans,
            view.open_lanes,
        ),
    }


def check_client_holds(judge, view, *streams):
    with closing(judge.tab("", "agent", THREAD)) as tab:
        for stream in streams:
            tab.replay(over_the_wire(stream))
        report = tab.report()
    assert report["messages"] == view.messages
    assert exactly(report["state"]) == exactly(view.state)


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


@seeded(200)
@given(states, states)
@example({"a": [1, 0]}, {"a": [True, False]})
@example({"a": {"constructor": 1}}, {"a": {"constructor": 2}})
def test_a_diff_turns_the_old_state_into_the_new(old, new):
    before = exactly(old)

    operations = list(patch.diff(old, new))

    assert exactly(patch.apply(old, decode(encode(operations)))) == exactly(new)
    assert exactly(old) == before
    assert bool(operations) == (before != exactly(new))


@seeded(50)
@given(st.lists(json_values, max_size=4), st.lists(json_values, max_size=3))
def test_a_list_that_grew_costs_only_its_new_items(old, added):
    operations = patch.diff({"items": old}, {"items": copy.deepcopy(old) + added})

    assert [operation["value"] for operation in operations] == added


@seeded(300)
@given(python_values)
@example(2**1024 - 1)
def test_any_value_becomes_strict_json_on_one_line(value):
    converted = to_json(value)

    (frame,) = over_the_wire([events.state_snapshot({"value": converted})])

    assert frame.event["snapshot"]["value"] == converted
    assert len(frame.raw.decode().rstrip("\n").splitlines()) == 1


@seeded(100)
@given(json_values)
def test_json_stays_as_it_is(value):
    assert exactly(to_json(value)) == exactly(value)


def test_an_event_that_does_not_fold_takes_no_cursor():
    view = fold([events.step_started("open", None)])

    with pytest.raises(ValueError, match="not in list"):
        view.apply(events.step_finished("never opened", None))

    assert view.cursor == 1


def test_an_iterator_is_not_used_up():
    numbers = iter([1, 2])

    to_json({"numbers": numbers})

    assert list(numbers) == [1, 2]


def large(letter, mib=4):
    return letter * (mib * MIB)


def large_history():
    call = {"id": "c", "type": "function", "function": {"name": "f", "arguments": large("c")}}
    return [
        {"id": "u1", "role": "user", "content": large("a")},
        {"id": "a1", "role": "assistant", "content": large("b"), "toolCalls": [call]},
        tool_result("t1", "c", large("d"), None, ok=True),
        {"id": "u2", "role": "user", "content": "short"},
    ]


def large_state():
    return {"a/b": [large("a"), {"~": large("b"), "deep": [large("c"), large("d")]}], "n": 1}


OVERSIZED = {
    # Each of these characters takes six bytes to escape.
    "text": lambda: [
        events.text_start("m", None),
        events.text_delta("m", large("\0", 2), None),
        events.text_end("m", None),
    ],
    "arguments": lambda: [
        events.call_start("c", "f", "m", None),
        events.call_delta("c", large("😀", 3), None),
        events.call_end("c", None),
    ],
    "state snapshot": lambda: [events.state_snapshot(large_state())],
    "state delta": lambda: [
        events.state_snapshot({"a/b": 0, "gone": 0}),
        events.state_delta(list(patch.diff({"a/b": 0, "gone": 0}, large_state()))),
    ],
    "messages snapshot": lambda: [events.messages_snapshot(large_history())],
}


def check_splits(judge, log):
    assert max(len(encode(event)) for event in log) > 10 * MIB
    view = fold(log)

    # Not compared in the assertion, where a failure would print megabytes.
    is_same = standing(fold(received(log))) == standing(view)

    assert is_same
    check_client_holds(judge, view, log)


@pytest.mark.parametrize("name", OVERSIZED)
def test_an_oversized_event_goes_as_frames_that_fold_to_the_same(judge, name):
    ending = events.run_finished(THREAD, "run", events.SUCCESS)

    check_splits(judge, [events.run_started(THREAD, "run"), *OVERSIZED[name](), ending])


def test_oversized_input_goes_as_frames_that_fold_to_the_same(judge):
    ending = events.run_finished(THREAD, "run", events.SUCCESS)

    check_splits(judge, [events.run_started(THREAD, "run", large_history()), ending])


@seeded(20)
@given(logs())
def test_an_event_that_fits_is_one_frame(log):
    assert [decode(line) for event in log for line in encode_event(event)] == log
