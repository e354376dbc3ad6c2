"""An interrupt's source is stored under the keys that each release has used."""

import pytest

from runwire.store import interrupt_sources, records
from runwire_protocol.interrupts.sources import (
    BreakpointSource,
    EarlierEdit,
    MiddlewareBatchSource,
    MiddlewareCallSource,
    NodeSource,
    ToolSignature,
    ToolSource,
)
from runwire_protocol.values import encode

KEYS = {"key": "k", "task": "t", "namespace": "n"}
FIELDS = {"langgraph_id": "k", "task": "t", "namespace": "n"}
ANSWERS = {"approve": "yes", "deny": None}
BREAKPOINT = {"kind": "breakpoint", "key": "", "task": "", "namespace": ""}

STORED = {
    "a node": (
        KEYS | {"kind": "value", "group": "g", "position": 0, "call": "c", "exact": ["hash"]},
        NodeSource(**FIELDS, group="g", position=0, call="c", exact_question=["hash"]),
    ),
    "declared answers": (
        KEYS | {"kind": "value", "answers": ANSWERS, "schema_is_advice": True},
        NodeSource(**FIELDS, agent_answers=ANSWERS, schema_is_advice=True),
    ),
    "a tool that serves no call": (
        KEYS | {"kind": "tool", "call": "c", "by_hand": "wire"},
        ToolSource(**FIELDS, call="c", by_hand="wire"),
    ),
    "a tool whose schema was not found": (
        KEYS | {"kind": "tool", "call": "c", "by_hand": None, "parameters": [], "required": []},
        ToolSource(**FIELDS, call="c", signature=ToolSignature([], [])),
    ),
    "a request about another action": (
        KEYS | {"kind": "tool", "by_hand": None, "index": 0, "keeps_call": True},
        ToolSource(**FIELDS, index=0, keeps_call=True),
    ),
    "a batch": (
        KEYS | {"kind": "batch", "index": 1, "allowed": ["edit"]},
        MiddlewareBatchSource(**FIELDS, index=1, allowed=["edit"]),
    ),
    "one call": (
        KEYS | {"kind": "call", "allowed": []},
        MiddlewareCallSource(**FIELDS, allowed=[]),
    ),
    "the budget": (BREAKPOINT | {"budget": 50}, BreakpointSource(namespace="", budget=50)),
    "an empty edit of no call": (
        BREAKPOINT | {"edited": {}, "question": None, "args": None},
        BreakpointSource(namespace="", earlier_edit=EarlierEdit({}, None, None)),
    ),
    "a key of a later release": (
        KEYS | {"kind": "value", "later": [1]},
        NodeSource(**FIELDS, unknown={"later": [1]}),
    ),
}


@pytest.mark.parametrize(("stored", "source"), STORED.values(), ids=STORED)
def test_a_source_is_read_and_written_under_the_same_keys(stored, source):
    assert interrupt_sources.load(records.dump(stored)) == source
    assert records.load(interrupt_sources.dump(source)) == stored


def test_a_source_of_format_1_has_no_position_and_no_group():
    source = interrupt_sources.load(encode(KEYS | {"kind": "value", "identity": "hash"}))

    assert (source.position, source.group, source.unknown) == (None, None, {"identity": "hash"})


@pytest.mark.parametrize("stored", [{}, KEYS | {"kind": "other"}, {"kind": "value"}])
def test_a_damaged_source_is_refused(stored):
    with pytest.raises(records.Unreadable, match="damaged"):
        interrupt_sources.load(records.dump(stored))
