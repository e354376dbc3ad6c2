"""Events that are made without ag-ui-protocol's models."""

import pytest

from runwire_protocol import events
from runwire_protocol.values import encode


def samples(lane):
    return [
        events.run_started("thread", "run"),
        events.run_finished("thread", "run", events.SUCCESS),
        events.run_error("code", "message"),
        events.step_started("node", lane),
        events.step_finished("node", lane),
        events.lane_started("inner", "name", lane, "call"),
        events.lane_failed("inner", "code", "message"),
        events.span_started("span", lane),
        events.span_ended("span", lane),
        *(events.text_start("id", lane, role) for role in ("assistant", "reasoning")),
        *(events.text_end("id", lane, role=role) for role in ("assistant", "reasoning")),
        events.call_start("call", "tool", "id", lane),
        events.call_end("call", lane),
        events.call_result({"id": "id", "toolCallId": "call", "content": "text"}),
    ]


@pytest.mark.parametrize("lane", [None, "lane"])
def test_an_event_of_only_strings_has_the_bytes_that_its_model_gives(monkeypatch, lane):
    plain = encode(samples(lane))
    monkeypatch.setattr(events, "_event", lambda _, model, **fields: events.wire(model(**fields)))

    assert plain == encode(samples(lane))
