"""SIGTERM: a node turns unready, cuts its streams and hands its runs over."""

import httpx
import pytest
from websockets.exceptions import ConnectionClosed

from tests.support.checks import check_problem, check_thread
from tests.support.events import outcome, select, texts
from tests.support.judge import user
from tests.support.script import call, echo, gate, script
from tests.support.waiting import PATIENCE_SECONDS

IN_A_TOOL = script(["Looking.", call("lookup", key="a", gate="tool")], "Found it.")
HELD = script(["So far", gate("mid"), " only."])
# Longer than any test waits, so that only a release can move a run.
NEVER_SECONDS = 600


@pytest.mark.parametrize("agent", ["chat", "nested", "batched"])
def test_a_run_is_handed_over_at_a_step_boundary_with_nothing_run_twice(start, chat_with, agent):
    old, chat = start(drain_seconds=NEVER_SECONDS, lease_seconds=NEVER_SECONDS), chat_with(agent)
    tab = chat.tab().start(IN_A_TOOL)
    chat.probe.reached("tool")
    new = start(max_attempts=1)

    old.begin_drain()
    chat.probe.open("tool")

    assert old.process.wait(PATIENCE_SECONDS) == 0
    assert texts(tab.finish().messages)[1:] == ["Looking.", "value of a", "Found it."]
    assert len(old.did(chat, "input")) == len(new.did(chat, "input")) == 1
    assert len(chat.probe.tools) == 1
    assert select(tab.events, "MESSAGES_SNAPSHOT") == []
    check_thread(chat, tab)


@pytest.mark.parametrize("agent", ["chat", "blocking"])
def test_a_run_that_outlasts_the_drain_is_finished_elsewhere(start, chat_with, agent):
    old, chat = start(drain_seconds=0.3, lease_seconds=NEVER_SECONDS), chat_with(agent)
    tab = chat.tab().start(HELD).until_text("So far")
    start(max_attempts=1)

    assert old.stop() == 0

    chat.probe.reached("mid", times=2)
    assert chat.run(tab.run_id)["status"] == "running"
    chat.probe.open("mid")
    assert outcome(tab.finish().events) == "success"
    assert texts(tab.messages)[1:] == ["So far only."]
    assert [(run["id"], run["status"]) for run in chat.runs()] == [(tab.run_id, "succeeded")]
    check_thread(chat, tab)


def test_a_second_signal_releases_the_runs_at_once(start, chat):
    old = start(drain_seconds=NEVER_SECONDS, lease_seconds=NEVER_SECONDS)
    tab = chat.tab().start(HELD).until_text("So far")
    start()
    old.begin_drain()

    assert old.stop() == 0

    chat.probe.open("mid")
    assert texts(tab.finish().messages)[1:] == ["So far only."]
    check_thread(chat, tab)


def test_a_draining_node_cuts_its_streams_and_clients_resume_elsewhere(start, chat):
    old = start("all", drain_seconds=NEVER_SECONDS)
    near, body = chat.via(old), chat.body(HELD)
    stream = near.post(body)
    stream.until("TEXT_MESSAGE_CONTENT")
    stock = near.tab().attach().until_text("So far")
    near.apply("subscribe")

    old.begin_drain()

    with pytest.raises(httpx.TransportError):
        stream.finish()
    assert stock.wait_end().error is not None
    with pytest.raises(ConnectionClosed):
        near.socket.until(lambda _: False, "the socket to close")
    rest = chat.run_events(body["runId"], {"Last-Event-ID": str(stream.cursor)})
    start()
    chat.probe.open("mid")
    assert stream.frames + rest.finish() == chat.log()
    assert len(chat.probe.inputs) == 1
    check_thread(chat)


def test_a_draining_node_is_alive_but_takes_no_new_runs(start, chat_with):
    old, held, fresh = start("all", drain_seconds=NEVER_SECONDS), chat_with(), chat_with()
    tab = held.tab().start(HELD).until_text("So far")

    old.begin_drain()

    assert old.http.get("/healthz").status_code == 200
    check_problem(fresh.via(old).request(fresh.body("refused")), 503)
    fresh.submit("hello")
    new = start()
    assert texts(fresh.settled()["messages"]) == ["hello", echo("hello")]
    assert (len(old.did(fresh, "input")), len(new.did(fresh, "input"))) == (0, 1)
    held.apply("stop")
    assert outcome(tab.finish().events) == "cancelled"
    assert old.process.wait(PATIENCE_SECONDS) == 0


def test_a_handover_does_not_run_past_interrupt_before(start, chat_with):
    old, chat = start(drain_seconds=NEVER_SECONDS), chat_with("before")
    tab = chat.tab().start(script(["Let me", gate("mid"), " look.", call("lookup", key="a")]))
    chat.probe.reached("mid")
    start()

    old.begin_drain()
    chat.probe.open("mid")

    assert outcome(tab.finish().events) == "interrupt"
    assert chat.probe.tools == []
    assert texts(tab.resume({"approved": True}).messages)[2:] == ["value of a", "Done."]
    check_thread(chat, tab)


def test_a_waiting_steer_enters_before_the_next_workers_first_model_call(start, chat):
    old = start(drain_seconds=NEVER_SECONDS)
    tab = chat.tab().start(IN_A_TOOL)
    chat.probe.reached("tool")
    steer = chat.offer("steer", message=user("use b"))
    tab.until("CUSTOM", name="runwire.waiting")
    start()

    old.begin_drain()
    chat.probe.open("tool")

    assert chat.socket.final(steer)["status"] == "applied"
    expected = ["Looking.", "value of a", "use b", echo("use b")]
    assert texts(chat.settled()["messages"])[1:] == expected
    check_thread(chat, tab)
