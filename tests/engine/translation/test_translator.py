"""What a run sends."""

import json

import pytest

from tests.support.checks import check_agreement, check_thread
from tests.support.events import ids, kinds, marks, outcome, roles, select, streamed_text, texts
from tests.support.script import SECRET, call, echo, fail, gate, script


@pytest.mark.parametrize("agent", ["chat", "blocking", "nested", "batched"])
def test_a_turn_with_a_tool_reaches_the_stock_client(new_chat, agent):
    chat = new_chat(agent)
    tab = chat.tab().send(script(["Let me look.", call("lookup", key="a")], "It is there."))

    assert outcome(tab.events) == "success"
    assert roles(tab.messages) == ["user", "assistant", "tool", "assistant"]
    assert texts(tab.messages)[1:] == ["Let me look.", "value of a", "It is there."]
    assert not [kind for kind in kinds(tab.events) if kind.endswith("_CHUNK") or kind == "RAW"]
    assert chat.run(tab.run_id)["status"] == "succeeded"
    check_thread(chat, tab)


def test_a_run_starts_with_its_ids_and_only_its_new_messages(chat):
    tab = chat.tab().send("first").send("second")

    started = tab.events[0]
    assert started["type"] == "RUN_STARTED"
    assert (started["threadId"], started["runId"]) == (chat.id, tab.run_id)
    assert started["protocolVersion"] == "1.0"
    assert texts(started["input"]["messages"]) == ["second"]
    assert "MESSAGES_SNAPSHOT" not in kinds(tab.events)


def test_steps_name_the_nodes(chat):
    events = chat.tab().send(script(call("lookup", key="a"))).events

    for kind in ("STEP_STARTED", "STEP_FINISHED"):
        assert [e["stepName"] for e in select(events, kind)] == ["entry", "model", "tools", "model"]


def test_state_goes_out_as_a_snapshot_and_then_deltas(chat):
    first, second = {"notes": ["a"], "count": 1}, {"notes": ["b"]}
    tab = chat.tab().send(script(call("store", values=first), call("store", values=second)))

    changes = [kind for kind in kinds(tab.events) if kind.startswith("STATE_")]
    assert changes[0] == "STATE_SNAPSHOT"
    assert set(changes[1:]) == {"STATE_DELTA"}
    assert tab.state == {"notes": ["a", "b"], "count": 1}
    check_thread(chat, tab)


def test_a_tool_call_belongs_to_its_message_and_ends_before_the_tool_returns(chat):
    tab = chat.tab().start(script(["Looking.", call("lookup", key="a", gate="tool")]))

    tab.until("TOOL_CALL_END")
    (start,) = select(tab.events, "TOOL_CALL_START")
    assert start["parentMessageId"] == select(tab.events, "TEXT_MESSAGE_START")[0]["messageId"]
    assert "TOOL_CALL_RESULT" not in kinds(tab.events)

    chat.probe.open("tool")
    (result,) = select(tab.finish().events, "TOOL_CALL_RESULT")
    assert result["toolCallId"] == start["toolCallId"]


def test_preambles_answers_calls_and_results_are_marked(chat):
    wrong = call("lookup", no_such_argument=1)
    events = chat.tab().send(script(["Wait.", call("lookup", key="a")], wrong, "There.")).events

    assert [marks(e)["phase"] for e in select(events, "TEXT_MESSAGE_END")] == ["preamble", "final"]
    assert all(marks(event)["label"] for event in select(events, "TOOL_CALL_START"))
    statuses = [marks(event)["status"] for event in select(events, "TOOL_CALL_RESULT")]
    assert statuses == ["succeeded", "failed"]


def test_messages_that_a_node_returns_whole_are_streamed_too(new_chat):
    chat = new_chat("whole")
    tab = chat.tab().send("hello")

    assert streamed_text(tab.events) == "As a tuple.As a dict."
    assert texts(tab.messages, "assistant") == ["As a tuple.", "As a dict."]
    check_agreement(chat, tab)


def test_parallel_branches_each_have_a_lane(new_chat):
    chat = new_chat("fanout")
    tab = chat.tab().start("|".join(script([side, gate("both"), " done"]) for side in "LR"))
    chat.probe.reached("both", times=2)
    chat.probe.open("both")
    tab.finish()

    lanes = {event["subagentRunId"] for event in select(tab.events, "SUBAGENT_STARTED")}
    by_lane = [select(tab.events, "TEXT_MESSAGE_CONTENT", subagentRunId=lane) for lane in lanes]
    assert sorted(map(streamed_text, by_lane)) == ["L done", "R done"]
    assert sorted(tab.state["notes"]) == ["L done", "R done"]
    check_thread(chat, tab)


@pytest.mark.parametrize("agent", ["chat", "blocking", "nested", "batched"])
def test_a_node_that_raises_mid_answer_gives_one_safe_error(new_chat, agent):
    chat = new_chat(agent)
    tab = chat.tab().send(script(["Half an", fail(), " answer."]))

    (error,) = select(tab.events, "RUN_ERROR")
    assert tab.events[-1] == error
    assert error["code"] and error["message"]
    public = json.dumps([tab.events, chat.run(tab.run_id), chat.view()])
    assert SECRET not in public and "Traceback" not in public
    assert chat.run(tab.run_id)["status"] == "failed"
    assert chat.view()["status"] == "idle"
    check_thread(chat, tab)


@pytest.mark.parametrize("agent", ["chat", "nested", "batched"])
def test_a_tool_that_raises_leaves_no_open_call(new_chat, agent):
    chat = new_chat(agent)
    tab = chat.tab().send(script([call("lookup", key="a"), call("explode")]))

    assert outcome(tab.events) == "error"
    assert roles(tab.messages) == ["user", "assistant", "tool", "tool"]
    assert SECRET not in json.dumps(tab.events)
    check_thread(chat, tab)


def test_a_failure_inside_tool_arguments_does_not_ruin_the_thread(chat):
    tab = chat.tab().send(script(["Calling.", call("lookup", key="a"), fail()]))

    assert outcome(tab.events) == "error"
    assert chat.probe.tools == []
    check_thread(chat, tab)


def test_the_model_sees_earlier_turns_under_the_ids_that_the_client_holds(chat):
    tab = chat.tab().send("first").send("second")

    assert texts(chat.probe.inputs[-1]) == ["first", echo("first"), "second"]
    assert ids(chat.probe.inputs[-1]) == ids(tab.messages)[:3]


def test_a_turns_bytes_do_not_grow_with_the_thread(chat):
    tab = chat.tab()
    for _ in range(6):
        tab.send("x" * 5000)

    frames = chat.post(chat.body(*tab.messages, "short")).finish()

    assert streamed_text([frame.event for frame in frames]) == echo("short")
    assert sum(len(frame.raw) for frame in frames) < 5000
