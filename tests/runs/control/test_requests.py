"""Telling a repeat from another request under the same id."""

from dataclasses import replace

import pytest

from runwire.runs.control.requests import RunRequest

ASKED = {"id": "asked", "role": "user", "content": "Where is it?"}
ANSWER = {"id": "answer", "role": "assistant", "content": "On its way."}
FIRST = RunRequest(thread_id="t", run_id="r", messages=[ASKED], state={"count": 1})


@pytest.mark.parametrize(
    ("change", "is_repeat"),
    [
        ({}, True),
        ({"messages": [ASKED, ANSWER]}, True),
        ({"state": {"count": 2}}, True),
        ({"messages": [ASKED | {"content": "Goodbye."}]}, False),
        ({"messages": []}, False),
        ({"resume": [{"interruptId": "i", "status": "resolved"}]}, False),
    ],
)
def test_a_repeat_may_differ_only_in_what_the_first_answer_has_brought(change, is_repeat):
    assert replace(FIRST, **change).matches(FIRST.fingerprint([ASKED])) is is_repeat


def test_no_request_repeats_a_run_that_none_has_asked_for():
    assert not FIRST.matches({})
