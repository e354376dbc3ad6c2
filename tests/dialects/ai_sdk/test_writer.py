"""What can be put right in a message that the page has, with no server."""

import pytest

from runwire.dialects.ai_sdk.parts import parts_of
from runwire.dialects.ai_sdk.writer import Writer


def turn(preamble="Looking.", result="Found", answer="It is here."):
    call = {"id": "c", "type": "function", "function": {"name": "lookup", "arguments": "{}"}}
    messages = [
        {"id": "m1", "role": "assistant", "content": preamble, "toolCalls": [call]},
        {"id": "m2", "role": "tool", "toolCallId": "c", "content": result},
        {"id": "m3", "role": "assistant", "content": answer},
    ]
    return list(parts_of(messages))


TEXT = ["text-start", "text-delta", "text-end"]
RESET = ["message-metadata", "reset-step", "message-metadata"]


@pytest.mark.parametrize(
    ("version", "changes", "chunks", "is_stale"),
    [
        (7, {}, [], False),
        (7, {"answer": "It is here. And more."}, TEXT, False),
        (7, {"answer": "No."}, [*RESET, *TEXT], False),
        (7, {"result": "[REDACTED]"}, ["tool-output-available"], False),
        (7, {"preamble": "[REDACTED]"}, TEXT, True),
        (6, {"answer": "No."}, TEXT, True),
    ],
)
@pytest.mark.parametrize("was_posted", [False, True])
def test_only_the_last_step_can_be_taken_back(version, changes, chunks, is_stale, was_posted):
    writer = Writer(version)
    if was_posted:
        step, (text, call, answer) = {"type": "step-start"}, [part.body for part in turn()]
        writer.adopt([step, text, call, step, answer], turn(**changes))
    else:
        writer.show_only(turn())
    writer.chunks.clear()

    writer.show_only(turn(**changes))

    assert [chunk["type"] for chunk in writer.chunks] == chunks
    assert writer.is_stale == is_stale
