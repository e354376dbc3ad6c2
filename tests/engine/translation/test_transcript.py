"""Graphs that are written by hand, without the stock agent's loop or its reducer."""

import pytest

from tests.support.checks import check_agreement, check_thread
from tests.support.events import marks, outcome, select, streamed_text, texts, tool_calls
from tests.support.script import call, echo, gate, script


def statuses(tab):
    return [marks(message)["status"] for message in tab.messages if message["role"] == "tool"]


def paused(chat, state, *calls):
    chat.post(chat.body(script(list(calls)), state=state)).finish()
    return questions(chat)


def questions(chat):
    return {asked["message"]: asked for asked in chat.settled()["interrupts"]}


def set_count(chat, count):
    chat.apply("edit_state", patch=[{"op": "replace", "path": "/count", "value": count}])


def test_an_edit_that_changes_what_a_loops_tool_asks_withdraws_the_question(featuring):
    chat = featuring("charging")
    old = paused(chat, {"count": 5}, call("pay", to="ann"))["Pay 5 to ann?"]
    set_count(chat, 5000)

    chat.refuse("approve", interruptId=old["id"])
    chat.apply("approve", interruptId=questions(chat)["Pay 5000 to ann?"]["id"])
    assert not questions(chat)
    assert chat.probe.tools == [("pay", {"to": "ann", "amount": 5000})]


def test_an_answer_does_not_reach_a_tool_that_is_given_other_input(featuring):
    chat = featuring("charging")
    old = paused(chat, {"count": 5, "plan": "rates"}, call("pay", to="ann"))["Pay 5 to ann?"]
    set_count(chat, 5000)
    chat.apply("approve", interruptId=old["id"])

    assert list(questions(chat)) == ["Pay 5000 to ann?"]
    assert "pay" not in dict(chat.probe.tools)


@pytest.mark.parametrize("state", [{}, {"data": "whole calls"}, {"plan": "Start?"}])
def test_a_loops_parallel_tools_each_get_their_own_answer(featuring, state):
    chat = featuring("reordering")
    asked = paused(chat, state, *(call("pay", to=to, amount=1) for to in ("ann", "bob")))
    if "plan" in state:
        chat.apply("approve", interruptId=asked["Start?"]["id"])
        asked = questions(chat)
    ann, bob = asked["Pay 1 to ann?"], asked["Pay 1 to bob?"]
    chat.apply("approve", interruptId=ann["id"], editedArgs={"amount": 2})
    chat.apply("deny", interruptId=bob["id"])

    assert not questions(chat)
    assert chat.probe.tools == [("pay", {"to": "ann", "amount": 2})]
    tab = chat.tab().load()
    assert [c["id"] for c in tab.messages[1]["toolCalls"]] == [ann["toolCallId"], bob["toolCallId"]]
    assert statuses(tab) == ["succeeded", "failed"]


def test_a_tool_whose_error_the_loop_catches_has_failed(featuring):
    chat = featuring("own_loop")
    tab = chat.tab().send(script(["I've cancelled your plan.", call("cancel_plan", works=False)]))

    assert statuses(tab) == ["failed"]
    assert streamed_text(tab.events) == "Done."
    check_thread(chat, tab)


def test_a_loops_agents_name_their_calls_and_a_stop_knows_which_had_finished(featuring):
    chat = featuring("own_loop")
    jobs = script(["Half. Way", gate("slow")]), "quick"
    tab = chat.tab().start(script([call("delegate", job=job) for job in jobs]))
    ended = tab.until("SUBAGENT_FINISHED")
    tab.until_text("Half.")
    chat.apply("stop")

    slow, quick = (made["id"] for made in tab.finish().messages[1]["toolCalls"])
    parents = {
        e["parentToolCallId"]: e["subagentRunId"] for e in select(tab.events, "SUBAGENT_STARTED")
    }
    assert parents.keys() == {slow, quick} and parents[quick] == ended["subagentRunId"]
    assert statuses(tab) == ["failed", "succeeded"]
    check_thread(chat, tab)
    assert texts(chat.probe.inputs[-1], "assistant") == [""]


def test_an_agent_called_with_emission_off_shows_only_what_its_caller_returns(featuring):
    chat = featuring("consulting")
    tab = chat.tab().send(script(["Looking.", call("lookup", key="a")]))

    assert not any(b"ROUTER" in frame.raw for frame in chat.log())
    assert tool_calls(tab.messages) == [("lookup", {"key": "a"})]
    assert texts(tab.messages)[1:] == ["Looking.", "value of a", "Done."]
    assert [marks(end)["phase"] for end in select(tab.events, "TEXT_MESSAGE_END")] == [
        "preamble",
        "final",
    ]
    check_thread(chat, tab)


@pytest.mark.parametrize("agent", ["plain", "windowed"])
def test_dicts_in_a_history_with_no_reducer_show_once(featuring, agent):
    chat = featuring(agent)
    tab = chat.tab().send("one").send("two").send("three")

    assert texts(tab.messages) == ["one", "Noted.", "two", "Noted.", "three", "Noted."]
    check_agreement(chat, tab)


def test_a_reducer_may_drop_the_ids_of_messages(featuring):
    chat = featuring("reformatting")
    tab = chat.tab().send(script(call("lookup", key="a"))).send("two")

    assert outcome(tab.events) == "success"
    assert texts(tab.messages)[2:] == ["value of a", "Done.", "two", echo("two")]
    check_agreement(chat, tab)


def test_compaction_that_keeps_the_first_message_leaves_every_answer_on_screen(featuring):
    chat = featuring("compacting")
    tab = chat.tab().send("one").send("two").send("three")

    assert texts(tab.messages, "assistant") == [echo("one"), echo("two"), echo("three")]
    check_agreement(chat, tab)


def test_a_tool_that_raised_has_failed_unless_its_result_has_another_status(featuring):
    said = {"Das ging schief.": "failed", '{"rows": [[1]]}': "failed", "Queued.": "succeeded"}
    calls = [call("cancel_plan", works=False, says=text) for text in said]
    tab = featuring("falling_back").tab().send(script(calls))

    assert dict(zip(texts(tab.messages, "tool"), statuses(tab), strict=True)) == said
