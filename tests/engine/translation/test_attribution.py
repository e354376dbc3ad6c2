"""A message's name and metadata cross the wire both ways, and nothing else of it does."""

import pytest

from tests.engine.translation.named_graphs import METADATA
from tests.support.checks import check_agreement
from tests.support.events import kinds
from tests.support.judge import user
from tests.support.script import SECRET

SIGNING = ("streamed", "rewritten", "nested", "held", "whole", "held_whole")


@pytest.fixture(scope="module")
def server(shared_server):
    targets = [f"{n}=tests.engine.translation.named_graphs:{n}" for n in (*SIGNING, "named")]
    with shared_server(targets, "named") as server:
        yield server


@pytest.mark.parametrize("graph", SIGNING)
def test_a_reply_has_the_name_and_the_metadata_that_its_node_gave_it(server, new_chat, graph):
    chat = new_chat(graph, server)

    tab = chat.tab().send("hi")

    for messages in (tab.messages, check_agreement(chat, tab).messages):
        assert messages[-1]["name"] == "writer"
        assert messages[-1]["metadata"] == METADATA | {"runwire": {"phase": "final"}}
        assert all(METADATA.items() <= message["metadata"].items() for message in messages[1:])
    assert not any(SECRET.encode() in frame.raw for frame in chat.log())


def test_an_agent_s_name_streams_with_its_reply(server, new_chat):
    tab = new_chat("named", server).tab().send("hi")

    assert tab.messages[-1]["name"] == "writer"
    assert "MESSAGES_SNAPSHOT" not in kinds(tab.events)


def test_the_graph_gets_a_user_s_name_and_metadata(server, new_chat):
    chat = new_chat("whole", server)
    posted = user("hi") | {"name": "ann", "metadata": {"page": "/cart", "ag-ui": {}}}

    chat.tab().set([posted]).send()

    assert chat.probe.values("asked") == [["ann", {"metadata": {"page": "/cart"}}]]
    assert chat.view()["messages"][0] == posted


@pytest.mark.parametrize("posted_marks", [{"fromGraph": True}, "no object"])
def test_a_user_s_message_cannot_bring_marks(server, new_chat, posted_marks):
    chat = new_chat("whole", server)

    chat.post(chat.body(user("hi") | {"metadata": {"runwire": posted_marks, "a": 1}})).finish()

    asked, *_, reply = chat.view()["messages"]
    assert (asked["metadata"], reply["content"]) == ({"a": 1}, "Hello.")
