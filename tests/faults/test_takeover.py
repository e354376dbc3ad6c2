"""A dead or frozen worker's run goes on elsewhere."""

import pytest

from tests.faults.services import query
from tests.support.checks import check_thread
from tests.support.events import outcome, select, texts, tool_calls
from tests.support.judge import user
from tests.support.script import call, echo, gate, script
from tests.support.thorough import thorough
from tests.support.waiting import wait_until

HALF_ANSWERED = script(["Looking.", call("lookup", key="a")], ["It is", gate("mid"), " here."])
IN_A_TOOL = script(["Looking.", call("lookup", key="a", gate="tool")], "Found it.")
MAIL = script(["Writing.", call("send_mail", to="ann", body="hi")], "Finished.")


def stored(database):
    """Everything that a worker can write."""
    tables = ["runwire.events", "runwire.runs", "runwire.checkpoints", "runwire.writes"]
    return [query(database, f"select t::text from {table} t order by 1") for table in tables]


@pytest.mark.parametrize("agent", ["chat", thorough("blocking"), "nested", thorough("batched")])
def test_a_killed_workers_half_answer_is_withdrawn_and_the_answer_shows_once(
    start, chat_with, agent
):
    first, chat = start(), chat_with(agent)
    tab = chat.tab().start(HALF_ANSWERED).until_text("It is")
    half = select(tab.events, "TEXT_MESSAGE_START")[-1]["messageId"]
    watcher = chat.feed(after=0, follow=False)

    first.kill()
    second = start()
    chat.probe.open("mid")

    assert texts(tab.finish().messages)[1:] == ["Looking.", "value of a", "It is here."]
    assert half not in [message["id"] for message in tab.messages]
    assert watcher.finish() == chat.log()
    assert len(select(watcher.events, "RUN_STARTED")) == 1
    (run,) = chat.runs()
    assert (run["id"], run["status"], run["attempts"]) == (tab.run_id, "succeeded", 2)
    assert len(chat.probe.tools) == 1
    assert [texts(given)[1:] for given in second.did(chat, "input")] == [["Looking.", "value of a"]]
    check_thread(chat, tab)


def test_a_call_with_half_its_arguments_is_withdrawn(start, chat):
    first = start()
    tab = chat.tab().start(script(["Looking.", call("lookup", midway="args", key="a")], "Found."))
    tab.until("TOOL_CALL_ARGS")

    first.kill()
    start()
    chat.probe.open("args")

    assert texts(tab.finish().messages)[1:] == ["Looking.", "value of a", "Found."]
    assert tool_calls(tab.messages) == chat.probe.tools == [("lookup", {"key": "a"})]
    check_thread(chat, tab)


def test_only_the_unfinished_branch_of_a_fan_out_runs_again(start, chat_with):
    first, chat = start(), chat_with("fanout")
    tab = chat.tab().start(f"left|{script(['Right', gate('mid'), ' done'])}")
    tab.until_text("Right").until("SUBAGENT_FINISHED")

    first.kill()
    second = start()
    chat.probe.reached("mid", times=2)
    chat.probe.open("mid")

    assert sorted(tab.finish().state["notes"]) == ["Right done", echo("left")]
    assert sorted(texts(tab.messages, "assistant")[:-1]) == ["Right done", echo("left")]
    assert second.did(chat, "token")[:2] == ["Right", " done"]
    assert [texts(given) for given in chat.probe.inputs].count(["left"]) == 1
    check_thread(chat, tab)


@pytest.mark.parametrize("agent", [thorough("chat"), "nested"])
def test_a_worker_that_wakes_up_stops_its_model_call(start, chat_with, agent):
    first, chat = start(), chat_with(agent)
    tab = chat.tab().start(HALF_ANSWERED).until_text("It is")
    chat.probe.reached("mid")
    first.freeze()
    second = start()
    chat.probe.reached("mid", times=2)

    first.thaw()

    wait_until(lambda: first.did(chat, "cancelled") == ["mid"], "the old model call to stop")
    chat.probe.open("mid")
    assert texts(tab.finish().messages)[1:] == ["Looking.", "value of a", "It is here."]
    assert " here." not in first.did(chat, "token")
    assert chat.run(tab.run_id)["attempts"] == 2
    second.stop()
    check_thread(chat, tab)


@pytest.mark.parametrize("agent", [thorough("chat"), "blocking"])
def test_a_worker_that_wakes_up_with_more_to_say_writes_nothing(start, chat_with, agent):
    first, chat = start(), chat_with(agent)
    tab = chat.tab().start(script(["Let me", gate("mid"), " look.", call("lookup", key="a")]))
    tab.until_text("Let me")
    first.freeze()
    chat.probe.open("mid")
    start()
    tab.finish()
    before = stored(first.database)

    first.thaw()
    first.wait_logged("no longer this worker's")
    first.stop()

    assert stored(first.database) == before
    assert first.did(chat, "tool") == []
    assert texts(tab.messages)[1:] == ["Let me look.", "value of a", "Done."]
    check_thread(chat, tab)


def test_a_stop_sent_while_the_worker_is_dead_ends_the_run(start, chat):
    first = start()
    tab = chat.tab().start(HALF_ANSWERED).until_text("It is")
    first.kill()

    stop = chat.offer("stop")
    second = start()

    assert chat.socket.final(stop)["status"] == "applied"
    assert outcome(tab.finish().events) == "cancelled"
    assert second.did(chat, "input") == []
    shown = texts(tab.messages)
    check_thread(chat, tab)
    assert texts(chat.probe.inputs[-1])[:-1] == shown


@pytest.mark.parametrize("agent", [thorough("chat"), "nested"])
def test_a_waiting_steer_edit_and_follow_up_outlive_the_worker(start, chat_with, agent):
    first, chat = start(), chat_with(agent)
    chat.submit(IN_A_TOOL)
    chat.probe.reached("tool")
    sent = [
        chat.offer("steer", message=user("use b")),
        chat.offer("follow_up", message=user("and then")),
    ]
    if agent == "chat":
        patch = [{"op": "add", "path": "/notes/-", "value": "edited"}]
        sent.append(chat.offer("edit_state", patch=patch))

    first.kill()
    start()
    chat.probe.open("tool")

    assert {chat.socket.final(command)["status"] for command in sent} == {"applied"}
    view = chat.settled()
    steered = ["Looking.", "value of a", "use b", echo("use b")]
    assert texts(view["messages"])[1:] == [*steered, "and then", echo("and then")]
    assert view["state"] == ({"notes": ["edited"]} if agent == "chat" else {})
    check_thread(chat)


@pytest.mark.parametrize("agent", ["before", "batched"])
def test_a_takeover_does_not_run_past_a_pause_that_was_not_yet_stored(start, chat_with, agent):
    first, chat = start(crash=("before", "finish")), chat_with(agent)
    tab = chat.tab().start(MAIL)
    first.wait_killed()

    start()

    assert outcome(tab.finish().events) == "interrupt"
    assert chat.probe.tools == []
    assert len(chat.approvals()) == 1
    tab.resume({"approved": True})
    assert texts(tab.messages)[1:] == ["Writing.", "sent to ann", "Finished."]
    assert len(chat.probe.tools) == 1
    check_thread(chat, tab)


@pytest.mark.parametrize("point", ["claim", "start"])
@pytest.mark.parametrize("agent", [thorough("before"), thorough("batched"), "nested_batched"])
def test_an_approval_outlives_a_kill_before_its_tool_starts(start, chat_with, agent, point):
    asker, chat = start(), chat_with(agent)
    tab = chat.tab().send(MAIL)
    asker.kill()
    doomed = start(crash=("after", point))

    ack = chat.apply("approve", interruptId=tab.interrupts[0]["id"])
    doomed.wait_killed()
    start()

    assert texts(tab.load().messages)[1:] == ["Writing.", "sent to ann", "Finished."]
    assert chat.run(ack["runId"])["status"] == "succeeded"
    assert len(chat.probe.tools) == 1
    assert (len(chat.approvals("open")), len(chat.approvals("decided"))) == (0, 1)
    check_thread(chat, tab)
