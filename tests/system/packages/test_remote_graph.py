"""LangGraph's `RemoteGraph`, signed in."""

import uuid

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.pregel.remote import RemoteException, RemoteGraph
from langgraph.types import Command

from tests.parity import graphs
from tests.support.script import echo
from tests.support.users import bearer, token_for

TEA = {"topic": "tea"}
HELLO = {"messages": [{"role": "user", "content": "Hello"}]}


@pytest.fixture
def remote(remote_server):
    at = {"url": f"{remote_server.url}/langgraph", "headers": bearer(token_for(uuid.uuid4().hex))}
    return lambda name: RemoteGraph(name, **at)


@pytest.fixture
def config():
    return {"configurable": {"thread_id": str(uuid.uuid4())}}


async def test_it_gives_what_the_graph_itself_gives(remote):
    plain, modes = remote("plain"), ["updates", "values"]

    assert plain.invoke(TEA) == await plain.ainvoke(TEA) == graphs.plain.invoke(TEA)
    assert list(plain.stream(TEA)) == list(graphs.plain.stream(TEA))
    streamed = [(part[0], part[1]) for part in plain.stream(TEA, stream_mode=modes)]
    assert streamed == list(graphs.plain.stream(TEA, stream_mode=modes))
    assert plain.get_graph().edges == graphs.plain.get_graph().edges


def test_it_streams_tokens(remote):
    parts = list(remote("chat").stream(HELLO, stream_mode="messages"))

    assert [chunk["content"] for chunk, _ in parts if chunk["content"]] == [
        "You",
        " said:",
        " Hello",
    ]
    assert {metadata["langgraph_node"] for _, metadata in parts} == {"model"}


def test_its_state_is_read_updated_and_forked(remote, config):
    plain = remote("plain")
    plain.invoke(TEA, config)
    newest, before_write, *older = plain.get_state_history(config)
    assert plain.get_state(config) == newest
    assert list(plain.get_state_history(config, before=before_write.config)) == older

    forked = plain.update_state(before_write.config, {"topic": "jam"})

    assert plain.get_state(forked).next == ("write",)
    assert plain.invoke(None, config)["steps"] == ["plan tea", "write jam"]


def test_a_failure_is_raised(remote):
    with pytest.raises(RemoteException):
        remote("failing").invoke({"topic": "bad"})


def test_as_a_subgraph_its_interrupt_pauses_the_parent(remote, config):
    builder = StateGraph(graphs.Steps).add_node("far", remote("asking")).add_edge(START, "far")
    parent = builder.compile(InMemorySaver())

    paused = parent.invoke(TEA, config)

    assert [asked.value for asked in paused["__interrupt__"]] == [{"question": "Go on with tea?"}]
    resumed = remote("asking").invoke(Command(resume="yes"), config)
    assert resumed["steps"] == ["plan tea", "answer yes", "write tea"]


def test_a_served_graph_calls_another_in_process(remote):
    assert remote("consulting").invoke(HELLO)["messages"][-1]["content"] == echo("Hello")
