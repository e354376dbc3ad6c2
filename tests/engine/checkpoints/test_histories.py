"""A history that is stored step by step has the bytes of one that is stored whole."""

import asyncio
from types import SimpleNamespace

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from runwire.engine.checkpoints.histories import StoredHistory
from runwire.engine.checkpoints.values import Loaded
from runwire.engine.serde import SERDE, dump_channel, load
from runwire.store import pieces
from tests.protocol.strategies import Box
from tests.support.graphs.states import prose


class Shelf:
    def __init__(self, serde=SERDE):
        self.serde, self.pieces = serde, {}
        self.history = StoredHistory(serde, "messages", set())

    def store(self, messages):
        cutting = asyncio.run(self.history.cut(messages).in_slices())
        value = cutting.finish()
        cutting.write(SimpleNamespace(write=self.keep))
        data = pieces.unpack(pieces.Packed(*value[1:]), self.pieces)
        assert (value.kind, data) == dump_channel(self.serde, messages, "messages")
        return value, data

    def keep(self, row):
        self.pieces[bytes.fromhex(row.key)] = row.data

    def load_anew(self, value, data):
        messages = load(self.serde, (value.kind, data))
        loose = pieces.loose(pieces.Packed(*value[1:]), self.pieces)
        self.history = StoredHistory(self.serde, "messages", set())
        self.history.start_from(value, Loaded(messages, len(data), loose))
        return messages


def step(number, size=3000):
    call = {"id": f"call-{number}", "name": "pay", "args": {"amount": 1}}
    result = ToolMessage(prose(number, size), tool_call_id=call["id"], artifact=Box([number]))
    return [AIMessage([{"type": "text", "text": "Paying."}], tool_calls=[call]), result]


CHANGES = {
    "text": lambda ms: setattr(ms[3], "content", "other"),
    "block": lambda ms: ms[2].content[0].update(text="other"),
    "number's type": lambda ms: ms[2].tool_calls[0]["args"].update(amount=True),
    "huge number": lambda ms: ms[2].tool_calls[0]["args"].update(amount=2**70),
    "artifact": lambda ms: setattr(ms[1], "artifact", Box("other")),
    "extra field": lambda ms: setattr(ms[1], "note", "new"),
    "class": lambda ms: ms.__setitem__(4, HumanMessage("other")),
    "first removed": lambda ms: ms.pop(0),
    "last removed": lambda ms: ms.pop(),
    "nothing": lambda ms: None,
}


@pytest.mark.parametrize("is_loaded", [False, True])
@pytest.mark.parametrize("change", CHANGES)
def test_any_change_of_an_old_message_is_stored(change, is_loaded):
    shelf, messages = Shelf(), []
    for number in range(7):
        messages += step(number)
        stored = shelf.store(messages)
    if is_loaded:
        messages = shelf.load_anew(*stored)

    CHANGES[change](messages)

    for number in range(7, 10):  # The list's header grows at 16.
        shelf.store(messages)
        messages += step(number)


def test_an_object_that_is_changed_inside_is_stored():
    shelf, messages = Shelf(), step(0)
    before = shelf.store(messages)
    messages[1].artifact.item.append("more")

    assert shelf.store(messages) != before


def test_two_histories_that_are_cut_at_once_do_not_mix():
    """Parallel calls of a subgraph that keeps its state share a namespace."""
    shelf, one, other = Shelf(), step(0), step(1)
    for cutting in [shelf.history.cut(one), shelf.history.cut(other)][::-1]:
        cutting.finish()
        cutting.write(SimpleNamespace(write=shelf.keep))

    shelf.store([*other, AIMessage("Done.")])


def test_old_messages_are_not_encoded_again(monkeypatch):
    shelf = Shelf()
    messages = shelf.load_anew(*shelf.store([m for n in range(3) for m in step(n, 300_000)]))
    dumped, dump = [], AIMessage.model_dump
    monkeypatch.setattr(AIMessage, "model_dump", lambda m: dumped.append(m) or dump(m))

    shelf.history.cut([*messages, reply := AIMessage("Done.")])

    assert dumped == [reply]
    shelf.store([*messages, reply])


def test_a_serialiser_that_falls_back_on_pickle_gets_the_whole_list():
    shelf, messages = Shelf(JsonPlusSerializer(pickle_fallback=True)), step(0)
    shelf.store(messages)

    value, _ = shelf.store([*messages, ToolMessage("", tool_call_id="c", artifact=range(3))])

    assert value.kind == "pickle"
