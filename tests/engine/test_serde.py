"""Values go through the graph's own serialiser, and what was stored without it still opens."""

import threading
from collections import deque
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import pytest
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Send

from runwire.engine.internals.checkpoints import delta_snapshot
from runwire.engine.serde import SERDE, Unstorable, dump, dump_channel, load, serde_of
from tests.system.value_graphs import Cart, Person, Zipping

HUGE = 2**70 + 1


@dataclass(frozen=True)
class Box:
    content: object


class Single(NamedTuple):
    content: object


class Reversing:
    def encrypt(self, plain):
        return "reversed", plain[::-1]

    def decrypt(self, _, secret):
        return secret[::-1]


def of_graph(serde):
    builder = StateGraph(MessagesState).add_node("idle", lambda _: None).add_edge(START, "idle")
    return serde_of(builder.compile(InMemorySaver(serde=serde)))


@pytest.mark.parametrize("serde", [Zipping(), EncryptedSerializer(Reversing())])
def test_a_graphs_own_serialiser_is_used_and_older_values_still_open(serde):
    value = {"text": "in the clear" * 9}

    own = dump(of_graph(serde), value, "here")

    assert own[1] == serde.dumps_typed(value)[1]
    assert load(serde, own) == load(serde, JsonPlusSerializer().dumps_typed(value)) == value


@pytest.mark.parametrize("serde", [SERDE, JsonPlusSerializer(allowed_msgpack_modules=[Box])])
def test_an_integer_of_any_size_comes_back(serde):
    call = AIMessage("", tool_calls=[{"name": "add", "args": {"n": HUGE}, "id": "1"}])
    value, serde = [-HUGE, call, Box(HUGE), Send("node", {"n": HUGE}, timeout=3)], of_graph(serde)

    assert load(serde, dump(serde, value, "here")) == value
    assert call.tool_calls[0]["args"] == {"n": HUGE}


@pytest.mark.parametrize(
    "holding", [list, deque, Box, Single, delta_snapshot, partial(Send, "node", timeout=3)]
)
def test_a_field_with_an_alias_comes_back(holding):
    value = {"people": holding([Person(fullName="Ann Lee", nickName="Annie")])}

    assert load(SERDE, dump(SERDE, value, "here")) == value


def test_the_error_names_the_innermost_type():
    messages = [ToolMessage("", tool_call_id="1", artifact=Box([1, threading.Lock()]))]

    with pytest.raises(Unstorable, match="type lock in the state key 'messages'"):
        dump_channel(SERDE, messages, "messages")


def test_a_value_that_holds_itself_is_refused():
    value = [Cart]
    value[0] = value

    with pytest.raises(Unstorable, match="type list in here"):
        dump(SERDE, value, "here")
