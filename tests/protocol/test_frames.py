"""An event that is too large for a frame goes as several, which fold to the same view."""

import pytest
from hypothesis import given

from runwire_protocol import events, patch
from runwire_protocol.frames import encode_event
from runwire_protocol.messages import tool_result
from runwire_protocol.values import decode, encode
from runwire_protocol.view import fold
from tests.protocol.strategies import (
    THREAD,
    logs,
    seeded,
)
from tests.protocol.views import check_client_holds, received, standing

MIB = 2**20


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
