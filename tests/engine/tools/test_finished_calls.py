"""A `ToolNode` makes a call once, though its step repeats for the sake of another."""

import pytest

from runwire.engine.record.calls import DENIED_LOST, RESULT_LOST, UPDATE_LOST
from tests.support.checks import check_thread
from tests.support.events import texts
from tests.support.script import call, script

YES = {"approved": True}


def did(chat):
    return chat.probe.values("did")


@pytest.mark.parametrize("paying", ["refund", "refund_blocking", "refund_slowly"])
@pytest.mark.parametrize("agent", ["shop", "shop_inside", "created"])
def test_a_call_beside_one_that_asks_is_made_once(repeating, agent, paying):
    chat = repeating(agent)
    calls = [call("ask", questions=["One?", "Two?"]), call(paying, order="a")]

    tab = chat.tab().send(script(calls)).resume(1).resume(2)

    assert did(chat) == ["refunded a"]
    assert texts(chat.probe.inputs[-1], "tool") == ["asked", "refunded a"]
    assert sorted(texts(tab.messages, "tool")) == ["asked", "refunded a"]
    check_thread(chat, tab)


def test_so_it_is_when_a_node_runs_the_tool_node_itself(repeating):
    chat = repeating("shop_blocking")
    calls = [call("refund_blocking", order="a"), call("confirm_blocking", what="Sure?")]

    tab = chat.tab().send(script(calls)).resume("yes")

    assert did(chat) == ["refunded a", "Sure?: yes"]
    check_thread(chat, tab)


def test_equal_calls_are_each_made(repeating):
    chat = repeating("shop")
    twice = [call("refund", order="a")] * 2

    tab = chat.tab().send(script([*twice, call("ask", questions=["Well?"])], twice)).resume(1)

    assert did(chat) == ["refunded a"] * 4
    check_thread(chat, tab)


def test_what_a_finished_call_wrote_to_the_state_arrives_once(repeating):
    chat = repeating("shop")
    calls = [call("store", values={"notes": ["n"]}), call("pay", to="ann", amount=5)]

    tab = chat.tab().send(script(calls)).resume(YES)

    assert [name for name, _ in chat.probe.tools] == ["store", "pay"]
    assert tab.state["notes"] == ["n"]
    check_thread(chat, tab)


@pytest.mark.parametrize("asker", [0, 1])
def test_an_agent_that_finished_as_a_tool_leaves_its_sibling_its_own_place(repeating, asker):
    chat = repeating("shop")
    jobs = [script(call("refund", order="a"))]
    jobs.insert(asker, script(call("refund", order="b"), call("pay", to="ann", amount=5)))

    tab = chat.tab().send(script([call("delegate", job=job) for job in jobs])).resume(YES)

    assert sorted(did(chat)) == ["refunded a", "refunded b"]
    results = texts(chat.probe.inputs[-1], "tool")
    assert (results[asker], results[1 - asker]) == ("paid ann", "refunded a")
    check_thread(chat, tab)


def test_an_edit_of_the_paused_thread_repeats_no_call(repeating):
    chat = repeating("shop")
    tab = chat.tab().send(script([call("refund", order="a"), call("pay", to="ann", amount=5)]))

    chat.apply("edit_state", patch=[{"op": "add", "path": "/count", "value": 1}])
    tab.load().resume(YES)

    assert did(chat) == ["refunded a"]
    check_thread(chat, tab)


@pytest.mark.parametrize("ending", ["stop", "failure"])
def test_the_model_learns_of_finished_calls_when_their_step_never_ends(repeating, ending):
    chat = repeating("shop")
    other = call("pay", to="ann", amount=5) if ending == "stop" else call("explode")
    tab = chat.tab().send(script([call("refund", order="a"), call("store", values={}), other]))
    if ending == "stop":
        chat.apply("stop")

    check_thread(chat, tab.load())

    for messages in (tab.messages, chat.probe.inputs[-1]):
        assert texts(messages, "tool")[:2] == [RESULT_LOST, UPDATE_LOST]


def test_a_call_that_took_no_for_an_answer_is_not_said_to_have_succeeded(repeating):
    chat = repeating("shop")
    calls = [call("pay", to="ann", amount=5), call("ask", questions=["One?", "Two?"])]
    tab = chat.tab().send(script(calls)).resume({"approved": False}, 1)

    chat.apply("stop")

    check_thread(chat, tab.load())
    for messages in (tab.messages, chat.probe.inputs[-1]):
        assert texts(messages, "tool")[0] == DENIED_LOST
