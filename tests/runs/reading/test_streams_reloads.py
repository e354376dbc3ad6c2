"""Disconnects, reloads and restarts."""

import httpx
import pytest

from tests.support.checks import check_thread, shown
from tests.support.cluster import Cluster
from tests.support.events import kinds, marks, outcome, select, streamed_text, texts, tool_calls
from tests.support.graphs import targets
from tests.support.script import call, echo, fail, gate, script
from tests.support.server import Server

HALVES = script(["one two", gate("mid"), " three four"])


def test_a_thread_opens_after_every_process_restarts(database, tmp_path, new_chat):
    with Cluster(database, tmp_path, targets("chat")) as cluster:
        with new_chat(server=cluster.api) as chat:
            message = script(call("store", values={"notes": ["kept"]}), "Saved.")
            before = chat.tab().send(message).report()

        cluster.restart()

        with new_chat(server=cluster.api, thread_id=chat.id) as chat:
            tab = chat.tab().load()
            assert shown(tab.report()) == shown(before)
            assert tab.state["notes"] == ["kept"]
            assert len(chat.runs()) == 1
            assert len(chat.probe.inputs) == 2
            check_thread(chat, tab)


def test_a_node_that_shuts_down_cuts_its_streams_and_the_run_goes_on(cluster, new_chat):
    with Server(targets("chat"), cluster.database, cluster.api.folder, "api") as leaving:
        chat = new_chat()
        stream = chat.via(leaving).post(chat.body(HALVES))
        stream.until("TEXT_MESSAGE_CONTENT")

        leaving.stop()

        with pytest.raises(httpx.TransportError):
            stream.finish()
    chat.probe.open("mid")
    assert texts(chat.settled()["messages"], "assistant") == ["one two three four"]


def test_a_run_goes_on_when_its_client_aborts(chat):
    tab = chat.tab().start(HALVES, abort_after=2).wait_end()
    chat.probe.open("mid")

    assert texts(chat.settled()["messages"], "assistant") == ["one two three four"]
    assert chat.run(tab.run_id)["status"] == "succeeded"
    check_thread(chat, tab.load())


def test_a_message_after_a_cut_follows_the_whole_stored_answer(chat, proxy):
    tab = chat.tab(proxy.url).start(HALVES).until_text("one two")
    proxy.cut()
    assert tab.wait_end().error
    chat.probe.open("mid")
    chat.settled()
    assert texts(tab.messages, "assistant") == ["one two"]

    tab.send("next")

    assert texts(tab.messages)[1:] == ["one two three four", "next", echo("next")]
    assert texts(chat.probe.inputs[-1])[1:] == ["one two three four", "next"]
    check_thread(chat, tab)


@pytest.mark.parametrize("agent", ["chat", "nested"])
def test_a_client_that_attaches_mid_text_ends_like_one_that_never_left(new_chat, agent):
    chat = new_chat(agent)
    live = chat.tab().send("earlier").start(HALVES).until_text("one two")

    late = chat.tab().attach().until_text("one two")
    assert shown(late.report()) == shown(live.report())
    chat.probe.open("mid")

    assert texts(late.finish().messages)[-1] == "one two three four"
    check_thread(chat, live, late)


@pytest.mark.parametrize("agent", ["chat", "nested"])
def test_a_client_that_attaches_mid_arguments_ends_like_one_that_never_left(new_chat, agent):
    chat = new_chat(agent)
    calls = [call("lookup", key="first"), call("lookup", midway="mid", key="a long second key")]
    live = chat.tab().start(script(["Looking.", *calls]))
    second = live.until("TOOL_CALL_ARGS", where=lambda event: "a lon" in event["delta"])

    late = chat.tab().attach()
    late.until("TOOL_CALL_ARGS", toolCallId=second["toolCallId"])
    chat.probe.open("mid")

    assert tool_calls(late.finish().messages) == [
        ("lookup", {"key": "first"}),
        ("lookup", {"key": "a long second key"}),
    ]
    check_thread(chat, live, late)


def test_a_client_that_holds_half_the_text_does_not_get_it_twice(chat):
    tab = chat.tab().start(HALVES).until_text("one two").abort()

    tab.attach().until_text("one two")
    chat.probe.open("mid")

    assert texts(tab.finish().messages, "assistant") == ["one two three four"]
    check_thread(chat, tab)


def test_a_restatement_replays_no_tokens_and_only_its_last_frame_has_a_cursor(chat):
    log = chat.say("hello")

    frames = chat.feed(follow=False).finish()

    events = [frame.event for frame in frames]
    assert (events[0]["type"], outcome(events)) == ("RUN_STARTED", "success")
    assert {"MESSAGES_SNAPSHOT", "STATE_SNAPSHOT"} <= set(kinds(events))
    assert streamed_text(events) == ""
    assert [frame.cursor for frame in frames] == [None] * (len(frames) - 1) + [log[-1].cursor]
    assert chat.view()["cursor"] == log[-1].cursor


def test_a_restatement_does_not_raise_an_old_error_again(chat):
    failed = chat.tab().send(script(fail())).events[-1]

    events = chat.tab().load().events

    assert select(events, "RUN_ERROR") == []
    assert any(failed["code"] in str(marks(event)) for event in events)


def test_a_following_tab_sees_runs_that_start_elsewhere(chat, cluster):
    chat.say("first")
    watcher = chat.tab().attach(follow=True)
    watcher.until("RUN_FINISHED")

    sender = chat.via(cluster.worker).tab().load().send("second").send("third")

    watcher.until("RUN_FINISHED", runId=sender.run_id)
    assert shown(watcher.report()) == shown(sender.report())
    assert watcher.warnings == []
