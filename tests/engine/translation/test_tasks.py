"""Branches, subgraphs, agents called as tools and handoffs."""

import pytest

from runwire.engine.record.calls import DENIED_LOST
from tests.support.checks import check_agreement, check_thread
from tests.support.events import marks, outcome, select, texts, tool_calls
from tests.support.script import call, chunk, echo, fail, gate, script

USED = {"input_tokens": 2, "output_tokens": 1, "total_tokens": 3}


def test_a_subgraphs_message_stays_once_through_pause_reload_and_resume(featuring):
    chat = featuring("paused_inside")
    tab = chat.tab().send("hi")

    assert texts(tab.messages) == texts(chat.tab().load().messages) == ["hi", echo("hi")]
    assert texts(tab.resume("yes").messages) == ["hi", echo("hi")]
    check_agreement(chat, tab)
    assert texts(tab.send("next").resume("yes").messages)[2:] == ["next", echo("next")]


def test_two_calls_of_one_agent_have_lanes_that_name_their_calls(featuring):
    chat = featuring("rich")
    jobs = script([gate("first"), "One."]), script(chunk("Two.", usage_metadata=USED))
    tab = chat.tab().start(script([call("delegate", job=job) for job in jobs]))
    ended = tab.until("SUBAGENT_FINISHED")
    chat.probe.open()
    tab.finish()

    lanes = {e["subagentRunId"]: e for e in select(tab.events, "SUBAGENT_STARTED")}
    first, second = (made["id"] for made in tab.messages[1]["toolCalls"])
    spoken = [m for m in tab.messages if m["role"] == "assistant" and "subagentRunId" in m]
    parents = [(m["content"], lanes[m["subagentRunId"]]["parentToolCallId"]) for m in spoken]
    assert parents == [("Two.", second), ("One.", first)]
    assert {lane["name"] for lane in lanes.values()} == {m["name"] for m in spoken} == {"helper"}
    assert marks(ended)["usage"][0]["totalTokens"] == tab.events[-1]["usage"][0]["totalTokens"] == 3
    check_thread(chat, tab)


def test_one_failed_lane_shows_as_failed_and_the_run_goes_on(featuring):
    chat = featuring("rich")
    tab = chat.tab().send(script([call("delegate", job=script(fail())), call("delegate", job="b")]))

    assert outcome(tab.events) == "success"
    assert len(select(tab.events, "SUBAGENT_ERROR")) == 1
    assert len(select(tab.events, "SUBAGENT_FINISHED")) == 1
    check_thread(chat, tab)


@pytest.mark.parametrize("agent", ["fanning", "fanning_inside"])
def test_state_grows_through_its_reducer_as_each_branch_ends(featuring, agent):
    chat = featuring(agent)
    tab = chat.tab().start(script([gate("slow"), "Late."]) + "|soon")

    tab.until("STATE_DELTA", where=lambda event: echo("soon") in str(event))
    assert tab.state == {"found": [echo("soon")]}
    chat.probe.open()
    assert tab.finish().state == {"found": ["Late.", echo("soon")]}
    check_agreement(chat, tab)


def test_what_a_subgraphs_branches_write_to_a_private_key_is_not_shown(featuring):
    tab = featuring("fanning_privately").tab().send("a|b")

    assert outcome(tab.events) == "success"
    assert "You said" not in str(select(tab.events, "STATE_DELTA"))


def test_a_handoff_moves_from_one_named_lane_to_the_next(featuring):
    chat = featuring("handing")
    tab = chat.tab().send(script(["Passing you on.", call("hand_over")], "Billing here."))

    assert [e["name"] for e in select(tab.events, "SUBAGENT_STARTED")] == ["triage", "billing"]
    assert select(tab.events, "SUBAGENT_ERROR") == []
    assert texts(tab.messages)[1:] == ["Passing you on.", "handed over", "Billing here."]
    check_thread(chat, tab)


def test_a_failed_lane_leaves_no_call_running(featuring):
    chat = featuring("rich")
    tab = chat.tab().send(script(call("delegate", job=script(call("explode")))))

    inner, _ = select(tab.events, "TOOL_CALL_RESULT")
    assert marks(inner)["status"] == "failed" and "subagentRunId" in inner
    check_thread(chat, tab)


@pytest.mark.parametrize("agent", ["looping_inside", "unseen"])
def test_after_a_subgraph_fails_the_model_knows_which_calls_succeeded(featuring, agent):
    chat = featuring(agent)
    last = [call("send_mail", to="ann", body="Hi"), call("explode")]
    tab = chat.tab().send(script(["Looking.", call("lookup", key="a")], last))

    assert outcome(tab.events) == "error"
    check_thread(chat, tab)
    results = texts(chat.probe.inputs[-1], "tool")
    assert results.count("value of a") == sum("call succeeded" in text for text in results) == 1


def test_the_model_also_knows_of_unshown_calls_from_before_a_pause(featuring):
    chat = featuring("unseen")
    chat.say(script(call("send_mail", to="ann", body="Hi"), call("pay", to="bob", amount=5)))

    check_thread(chat)

    assert tool_calls(chat.probe.inputs[-1]) == [("send_mail", {"to": "ann", "body": "Hi"})]
    assert ["call succeeded" in text for text in texts(chat.probe.inputs[-1], "tool")] == [True]


def test_an_unshown_call_that_was_told_no_is_not_said_to_have_succeeded(featuring):
    chat = featuring("unseen")
    calls = [call("pay", to="bob", amount=5), call("explode")]
    chat.tab().send(script(calls)).resume({"approved": False})

    chat.say("next")

    assert texts(chat.probe.inputs[-1], "tool") == [DENIED_LOST]
