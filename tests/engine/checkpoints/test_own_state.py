"""A node that asks its graph for the thread's state finds what it would in LangGraph."""

import pytest
from langgraph.checkpoint.memory import InMemorySaver

from tests.engine.checkpoints.remembering import WAYS, reading
from tests.support.events import texts
from tests.support.probe import Probe


@pytest.mark.parametrize("agent", [*WAYS, "plain_saved", "awaiting_saved"])
async def test_state_and_history_are_langgraphs(remembering, tmp_path, monkeypatch, agent):
    monkeypatch.chdir(tmp_path)
    chat, bare = remembering(agent), reading(agent.removesuffix("_saved"), InMemorySaver())

    for text in ("one", "two"):
        chat.say(text)
        config = {"configurable": {"thread_id": "bare"}}
        await bare.ainvoke({"messages": [text]}, config, durability="sync")

    assert texts(chat.view()["messages"]) == ["one", "Read.", "two", "Read."]
    assert chat.probe.values("read") == Probe(tmp_path, "bare").values("read")


@pytest.mark.parametrize("agent", ["awaiting", "awaiting_saved", "plain_saved"])
def test_another_thread_is_out_of_reach(remembering, agent):
    other, chat = remembering(agent), remembering(agent)
    other.say("private")

    chat.say(f"thread {other.id}")

    assert "private" in str(other.probe.values("read"))
    assert chat.probe.values("read") == ([[[[], []]]] if agent.endswith("_saved") else [])


def test_a_nodes_own_update_gives_way_to_its_step_as_in_langgraph(remembering):
    chat = remembering("updating")

    chat.say("one")
    chat.say("two")

    assert texts(chat.view()["messages"]) == ["one", "Read.", "two", "Read."]
