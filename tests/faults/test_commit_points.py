"""A kill -9 just before and just after each kind of commit."""

import httpx
import pytest

from tests.faults.crash_points import FATAL_WORD, MOMENTS
from tests.faults.services import end_leases
from tests.support.checks import check_thread
from tests.support.events import outcome, select, streamed_text, texts
from tests.support.judge import user
from tests.support.script import call, echo, gate, script
from tests.support.thorough import thorough
from tests.support.waiting import wait_until

CHARGE = script(["Charging.", call("charge_async_ask")], "Charged.")
IN_A_TOOL = script(["Looking.", call("lookup", key="a", gate="tool")], "Found it.")
each_moment = pytest.mark.parametrize("moment", MOMENTS)


@each_moment
def test_a_post_that_is_sent_again_after_its_node_died_runs_once(start, chat, moment):
    doomed, body = start("api", crash=(moment, "admit")), chat.body("hello")
    with pytest.raises(httpx.TransportError):
        chat.via(doomed).request(body)
    doomed.wait_killed()
    assert chat.server.http.get(chat.path).status_code == {"before": 404, "after": 200}[moment]
    start()

    stream = chat.post(body)
    stream.finish()

    assert streamed_text(stream.events) == echo("hello")
    assert [run["id"] for run in chat.runs()] == [body["runId"]]
    assert len(chat.probe.inputs) == 1
    check_thread(chat)


@each_moment
@pytest.mark.parametrize("point", ["claim", "start", "result", "checkpoint", "finish"])
def test_a_run_outlives_its_worker_with_no_finished_work_repeated(start, chat_with, point, moment):
    doomed, chat = start(crash=(moment, point)), chat_with("one_node")
    tab = chat.tab().start(CHARGE)
    doomed.wait_killed()

    start()

    assert texts(tab.finish().messages)[1:] == ["Charging.", "receipt 1", "Charged."]
    assert (len(chat.probe.values("effect")), len(chat.probe.inputs)) == (1, 2)
    logged = [frame.event for frame in chat.log()]
    assert len(select(logged, "RUN_STARTED")) == len(select(logged, "RUN_FINISHED")) == 1
    (run,) = chat.runs()
    needs_no_takeover = (moment, point) in [("before", "claim"), ("after", "finish")]
    assert (run["status"], run["attempts"]) == ("succeeded", 1 if needs_no_takeover else 2)
    check_thread(chat, tab)


@each_moment
def test_text_is_shown_only_if_it_was_committed(start, chat, moment):
    doomed = start("all", crash=(moment, "event"))
    reply = ["One", gate("seen"), f" {FATAL_WORD}", gate("dead"), " word."]
    near = chat.via(doomed).post(chat.body(script(reply)))
    near.until("TEXT_MESSAGE_CONTENT")
    far = chat.tab().attach().until_text("One")

    chat.probe.open("seen")
    doomed.wait_killed()

    with pytest.raises(httpx.TransportError):
        near.finish()
    assert streamed_text(near.events) == "One"
    start()
    chat.probe.open("dead")
    whole = f"One {FATAL_WORD} word."
    assert texts(far.finish().messages)[1:] == [whole]
    committed = {"before": "One", "after": f"One {FATAL_WORD}"}[moment]
    assert streamed_text(far.events) == committed + whole
    assert chat.log()[: len(near.frames)] == near.frames
    check_thread(chat, far)


@each_moment
def test_a_command_that_is_sent_again_after_its_node_died_counts_once(start, chat, moment):
    doomed, _ = start("api", crash=(moment, "command")), start()
    tab = chat.tab().start(IN_A_TOOL)
    chat.probe.reached("tool")
    steer = chat.command("steer", message=user("use b"))
    with pytest.raises(httpx.TransportError):
        doomed.http.post(f"{chat.path}/commands", json=steer)
    doomed.wait_killed()
    assert len(chat.view()["waiting"]) == {"before": 0, "after": 1}[moment]

    assert chat.socket.ack(chat.socket.send(steer))["status"] == "accepted"
    tab.until("CUSTOM", name="runwire.waiting")
    chat.probe.open("tool")

    assert chat.socket.final(steer)["status"] == "applied"
    assert texts(tab.finish().messages)[1:] == ["Looking.", "value of a", "use b", echo("use b")]
    check_thread(chat, tab)


@each_moment
@pytest.mark.parametrize("agent", [thorough("chat"), "nested"])
def test_a_steer_enters_once_if_the_worker_dies_applying_it(start, chat_with, agent, moment):
    doomed, chat = start(crash=(moment, "ack")), chat_with(agent)
    tab = chat.tab().start(IN_A_TOOL)
    chat.probe.reached("tool")
    steer = chat.offer("steer", message=user("use b"))
    tab.until("CUSTOM", name="runwire.waiting")

    chat.probe.open("tool")
    doomed.wait_killed()
    start()

    assert chat.socket.final(steer)["status"] == "applied"
    expected = [IN_A_TOOL, "Looking.", "value of a", "use b", echo("use b")]
    assert texts(chat.settled()["messages"]) == expected
    assert [texts(given) for given in chat.probe.inputs if len(given) > 1][-1] == expected[:4]
    assert "Found" not in chat.probe.values("token")
    check_thread(chat, tab)


@each_moment
def test_an_edit_applies_once_if_the_worker_dies_applying_it(start, chat, moment):
    doomed = start(crash=(moment, "ack"))
    tab = chat.tab().start(IN_A_TOOL)
    chat.probe.reached("tool")
    edit = chat.offer("edit_state", patch=[{"op": "add", "path": "/notes/-", "value": "once"}])

    chat.probe.open("tool")
    doomed.wait_killed()
    start()

    assert chat.socket.final(edit)["status"] == "applied"
    assert tab.finish().state == {"notes": ["once"]}
    check_thread(chat, tab)
    assert chat.probe.values("state")[-1] == {"notes": ["once"]}


@pytest.mark.parametrize(
    ("agent", "point"), [("chat", "input"), thorough("sharing", "input"), ("sharing", "sub_input")]
)
def test_commands_follow_an_input_that_a_dead_worker_stored(start, chat_with, agent, point):
    first, chat = start(), chat_with(agent)
    chat.submit(IN_A_TOOL)
    chat.probe.reached("tool")
    chat.apply("stop")
    chat.apply("edit_state", patch=[{"op": "add", "path": "/plan", "value": "old"}])
    first.kill()
    doomed = start(crash=("after", point))
    chat.submit("posted")
    doomed.wait_killed()
    steer = chat.offer("steer", message=user("steered"))
    edit = chat.offer("edit_state", patch=[{"op": "replace", "path": "/plan", "value": "new"}])

    start()

    assert [chat.socket.final(sent)["status"] for sent in (steer, edit)] == ["applied"] * 2
    view = chat.settled()
    # The turn calls no tool, so the steer follows it.
    assert texts(view["messages"])[-4:] == ["posted", echo("posted"), "steered", echo("steered")]
    assert texts(chat.probe.inputs[-1])[-3:] == ["posted", echo("posted"), "steered"]
    assert view["state"]["plan"] == chat.probe.values("state")[-1]["plan"] == "new"
    check_thread(chat)


@each_moment
def test_a_stop_holds_if_the_worker_dies_ending_the_run(start, chat, moment):
    doomed = start(crash=(moment, "finish"))
    tab = chat.tab().start(script(["So far", gate("mid"), " only."])).until_text("So far")

    stop = chat.offer("stop")
    doomed.wait_killed()
    start()

    assert chat.socket.final(stop)["status"] == "applied"
    assert outcome(tab.finish().events) == "cancelled"
    assert texts(tab.messages)[1:] == ["So far"]
    assert len(chat.probe.inputs) == 1
    check_thread(chat, tab)
    assert texts(chat.probe.inputs[-1])[1:] == ["So far", "one more"]


@pytest.mark.parametrize(
    "agent", ["chat", thorough("nested"), thorough("before"), thorough("nested_batched")]
)
def test_a_turn_gets_through_workers_that_each_die_after_one_checkpoint(start, chat_with, agent):
    chat = chat_with(agent)

    def wear_through():
        while True:
            worker = start(ready=False, crash=("after", "step"), max_attempts=50)
            wait_until(
                lambda w=worker: w.process.poll() or chat.view()["status"] != "running", "a step"
            )
            worker.kill()
            if (view := chat.view())["status"] != "running":
                return view
            end_leases(worker.database)

    chat.submit(script(["Writing.", call("send_mail", to="ann", body="hi")], "Finished."))
    view = wear_through()
    if agent in ("before", "nested_batched"):
        assert chat.probe.tools == []
        chat.apply("approve", interruptId=view["interrupts"][0]["id"])
        view = wear_through()

    assert texts(view["messages"])[1:] == ["Writing.", "sent to ann", "Finished."]
    assert (len(chat.probe.tools), len(chat.probe.inputs)) == (1, 2)
    assert chat.runs()[0]["attempts"] > 2
    start()
    check_thread(chat)
