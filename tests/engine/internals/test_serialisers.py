"""What `engine/serde.py` relies on to bring values back, and to name those that it cannot."""

from langgraph._internal import _serde
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.func import entrypoint, task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Send
from pydantic import BaseModel, Field

from runwire.engine.internals import serialisers
from tests.engine.internals.graphs import THREAD


class Person(BaseModel):
    nickname: str = Field("", alias="nickName")


def test_an_exact_integer_is_loaded_as_an_integer():
    serde = JsonPlusSerializer(allowed_msgpack_modules=[serialisers.INTEGER])

    assert serde.loads_typed(serde.dumps_typed([serialisers.exact_integer(-(2**70))])) == [-(2**70)]


def test_a_field_with_an_alias_is_lost_unless_it_is_loaded_by_name():
    serde = JsonPlusSerializer()
    stored = serde.dumps_typed([Person(nickName="Annie")])

    assert serde.loads_typed(stored) == [Person()]
    assert serialisers.load_by_field_name(serde, *stored) == [Person(nickName="Annie")]


def test_loading_by_name_makes_no_class_that_the_serialiser_forbids():
    serde = JsonPlusSerializer(allowed_msgpack_modules=None)

    assert serialisers.load_by_field_name(serde, *serde.dumps_typed(Person())) == {"nickname": ""}


def test_a_strict_graph_may_load_the_classes_of_its_state(monkeypatch):
    class State(MessagesState):
        person: Person

    monkeypatch.setattr(_serde, "STRICT_MSGPACK_ENABLED", True)
    graph = StateGraph(State).add_node("idle", lambda _: None).add_edge(START, "idle").compile()

    assert (__name__, "Person") in serialisers.classes_of(graph)


def test_values_outside_the_state_are_stored_under_these_channels():
    channels = set()

    class Saver(InMemorySaver):
        def put(self, config, checkpoint, *rest):
            channels.update(checkpoint["channel_values"])
            return super().put(config, checkpoint, *rest)

        def put_writes(self, config, writes, task_id, task_path=""):
            channels.update(channel for channel, _ in writes)

    @task
    def double(number):
        return 2 * number

    builder = StateGraph(MessagesState).add_node("sent", lambda _: None)
    builder.add_conditional_edges(START, lambda _: [Send("sent", 1)])
    builder.compile(Saver()).invoke({"messages": []}, THREAD)
    entrypoint(Saver())(lambda number: double(number).result()).invoke(1, THREAD)

    assert serialisers.OWN_CHANNELS.keys() <= channels
