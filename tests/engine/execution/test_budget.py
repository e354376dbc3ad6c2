"""A run that goes round and round pauses, and asks whether to go on."""

import pytest

from tests.support.checks import check_agreement, check_thread
from tests.support.events import outcome, texts
from tests.support.graphs import targets
from tests.support.graphs.repeats import BUDGET
from tests.support.script import call, echo, script

YES = {"approved": True}


def rounds(chat):
    return len(chat.probe.values("did"))


@pytest.mark.parametrize("agent", ["circling", "circling_inside"])
def test_a_loop_pauses_at_each_budget_and_loses_no_step(repeating, agent):
    chat = repeating(agent)

    tab = chat.tab().set(state={"score": 2 * BUDGET + 2}).send("go")
    assert [asked["reason"] for asked in tab.interrupts] == ["runwire:budget"]
    assert BUDGET - 1 <= rounds(chat) <= BUDGET
    tab.resume(YES)
    assert 2 * BUDGET - 1 <= rounds(chat) <= 2 * BUDGET
    tab.resume(YES)

    assert rounds(chat) == tab.state["count"] == 2 * BUDGET + 2
    assert texts(tab.messages) == ["go", echo("go")]
    check_thread(chat, tab)


def test_a_denial_ends_the_turn(repeating):
    chat = repeating("circling")
    (asked,) = chat.tab().set(state={"score": 10**6}).send("go").interrupts
    before = rounds(chat)

    chat.apply("deny", interruptId=asked["id"])

    assert chat.settled()["status"] == "idle"
    assert (chat.runs()[-1]["status"], rounds(chat)) == ("cancelled", before)
    check_agreement(chat)


@pytest.mark.parametrize(
    ("agent", "text"),
    [
        ("circling_in_a_node", "go"),
        ("circling_through_agents", "go"),
        ("circling_in_a_tool", script(call("ponder"))),
    ],
)
def test_a_loop_within_one_step_pauses_too(repeating, agent, text):
    chat = repeating(agent)

    tab = chat.tab().send(text)

    assert [asked["reason"] for asked in tab.interrupts] == ["runwire:budget"]
    assert len(chat.probe.inputs) <= BUDGET + 1
    assert outcome(tab.resume(YES).events) == "success"
    check_agreement(chat, tab)


def test_what_runs_side_by_side_counts_once(repeating):
    chat = repeating("wide")

    tab = chat.tab().send("go")

    assert outcome(tab.events) == "success"
    assert len(chat.probe.inputs) > 4 * BUDGET


def test_every_agent_has_the_servers_budget_though_nobody_watches(serve, new_chat):
    chat = new_chat("batched", serve(targets("batched"), step_budget=8))

    chat.submit(script(*[call("lookup", key="a")] * 50))

    assert chat.settled()["status"] == "interrupted"
    assert len(chat.probe.inputs) <= 4
    assert [one["interrupt"]["reason"] for one in chat.approvals()] == ["runwire:budget"]
    check_thread(chat)
