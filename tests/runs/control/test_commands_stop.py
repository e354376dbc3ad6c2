"""Stop stops, and the thread goes on working."""

import pytest

from tests.support.checks import check_thread
from tests.support.events import marks, outcome, roles, select, texts
from tests.support.script import call, echo, gate, script
from tests.support.waiting import wait_until

FIRST_TEN = " ".join(f"w{number}" for number in range(10))
OTHER_FORTY = "".join(f" w{number}" for number in range(10, 50))
FIFTY = script([FIRST_TEN, gate("mid"), OTHER_FORTY])


@pytest.mark.parametrize("agent", ["chat", "nested", "batched", "nested_batched"])
def test_stop_cancels_the_model_and_keeps_the_text_so_far(new_chat, agent):
    chat = new_chat(agent)
    live = chat.tab().start(FIFTY).until_text(FIRST_TEN)
    chat.probe.reached("mid")

    chat.apply("stop", runId=live.run_id)

    assert chat.probe.values("cancelled") == ["mid"]
    assert chat.run(live.run_id)["status"] == "cancelled"
    assert outcome(live.finish().events) == "cancelled"
    reloaded = chat.tab().load()
    for tab in (live, reloaded):
        assert texts(tab.messages, "assistant") == [FIRST_TEN]
        assert marks(tab.messages[-1])["stopped"]

    reloaded.send("again")
    assert texts(chat.probe.inputs[-1])[1:] == [FIRST_TEN, "again"]
    check_thread(chat, reloaded)


def test_stop_ends_a_def_nodes_model_call_at_its_next_token(new_chat):
    chat = new_chat("blocking")
    tab = chat.tab().start(FIFTY).until_text(FIRST_TEN)

    chat.apply("stop")
    chat.probe.open("mid")

    wait_until(lambda: chat.probe.values("ended"), "the model call to end")
    assert len(chat.probe.values("token")) <= 11
    assert outcome(tab.finish().events) == "cancelled"
    assert texts(tab.messages, "assistant") == [FIRST_TEN]
    check_thread(chat, tab)


@pytest.mark.parametrize("agent", ["chat", "nested", "batched", "nested_batched"])
def test_stop_inside_a_tool_gives_the_call_a_result_that_says_so(new_chat, agent):
    chat = new_chat(agent)
    tab = chat.tab().start(script(["Looking.", call("lookup", key="a", gate="tool")]))
    chat.probe.reached("tool")

    chat.apply("stop")

    assert chat.probe.values("cancelled") == ["tool"]
    assert roles(tab.finish().messages) == ["user", "assistant", "tool"]
    (result,) = texts(tab.messages, "tool")
    assert "stop" in result.lower() or "cancel" in result.lower()

    tab.send("again")
    assert texts(chat.probe.inputs[-1])[1:] == ["Looking.", result, "again"]
    assert len(chat.probe.tools) == 1
    check_thread(chat, tab)


def test_the_turn_after_a_stop_starts_at_the_graphs_entry(chat):
    tab = chat.tab().start(script(call("lookup", key="a", gate="tool")))
    chat.probe.reached("tool")
    chat.apply("stop")

    steps = select(tab.finish().send("again").events, "STEP_STARTED")

    assert [step["stepName"] for step in steps] == ["entry", "model"]
    assert chat.probe.values("node") == ["entry", "entry"]


def test_stop_does_not_wait_for_a_blocking_tool_and_drops_its_result(chat):
    tab = chat.tab().start(script(call("crunch", gate="tool")))
    chat.probe.reached("tool")

    chat.apply("stop")
    chat.probe.open("tool")

    assert outcome(tab.finish().events) == "cancelled"
    check_thread(chat, tab)
    assert "crunched" not in texts(chat.view()["messages"])


def test_stop_keeps_the_result_of_a_tool_that_had_finished(new_chat):
    chat = new_chat("batched")
    calls = [call("lookup", key="quick"), call("lookup", key="slow", gate="tool")]
    tab = chat.tab().start(script(calls))
    tab.until("TOOL_CALL_RESULT")

    chat.apply("stop")

    check_thread(chat, tab)
    for messages in (tab.messages, chat.probe.inputs[-1]):
        assert texts(messages, "tool").count("value of quick") == 1
        assert len(texts(messages, "tool")) == 2


def test_stop_inside_tool_arguments_runs_no_tool(chat):
    tab = chat.tab().start(script(["Calling.", call("lookup", midway="mid", key="a long key")]))
    tab.until("TOOL_CALL_ARGS")

    chat.apply("stop")

    assert texts(tab.finish().messages, "assistant") == ["Calling."]
    check_thread(chat, tab)
    assert chat.probe.tools == []


def test_stop_before_the_first_token_keeps_the_users_message(chat):
    message = script(gate("start"))
    tab = chat.tab().start(message)
    chat.probe.reached("start")

    chat.apply("stop")

    check_thread(chat, tab)
    assert texts(chat.probe.inputs[-1]) == [message, "one more"]


def test_stop_closes_every_parallel_branch(new_chat):
    chat = new_chat("fanout")
    tab = chat.tab().start("|".join(script([side, gate("both")]) for side in "LR"))
    chat.probe.reached("both", times=2)

    chat.apply("stop")

    assert chat.probe.values("cancelled") == ["both", "both"]
    assert outcome(tab.finish().events) == "cancelled"
    check_thread(chat, tab)


def test_stop_just_before_the_post_is_rejected_and_the_run_goes_on(chat):
    body = chat.body("hello")
    chat.refuse("stop", runId=body["runId"])
    chat.post(body).finish()

    second = chat.body("second")
    chat.refuse("stop", runId=second["runId"])
    chat.post(second).finish()

    assert [run["status"] for run in chat.runs()] == ["succeeded", "succeeded"]


def test_a_thread_whose_first_run_was_stopped_in_the_queue_goes_on(serve, new_chat):
    chat = new_chat(server=serve(role="api"))
    run = chat.submit(FIFTY)

    chat.apply("stop", runId=run["id"])

    serve(role="worker")
    check_thread(chat)


def test_stop_just_after_the_post_is_accepted_cancels_it(new_chat):
    for _ in range(5):
        chat = new_chat()
        socket, run = chat.socket, chat.submit(FIFTY)

        assert socket.do(chat.command("stop", runId=run["id"]))["status"] == "applied"

        assert chat.run(run["id"])["status"] == "cancelled"
        check_thread(chat)


def test_stop_racing_the_post_is_never_applied_to_a_run_that_goes_on(chat):
    chat.say("first")
    for number in range(15):
        tab = chat.tab().load().start(script(["one", gate(str(number)), " two"]))

        ack = chat.do("stop", runId=tab.run_id)
        chat.probe.open(str(number))

        expected = {"applied": "cancelled", "rejected": "success"}[ack["status"]]
        assert outcome(tab.finish().events) == expected
    check_thread(chat)


def test_stop_of_a_run_that_is_over_is_rejected_and_spares_the_next(chat):
    over = chat.tab().send("first").run_id
    run = chat.submit(FIFTY)
    chat.probe.reached("mid")

    chat.refuse("stop", runId=over)
    chat.probe.open("mid")

    chat.settled()
    assert chat.run(run["id"])["status"] == "succeeded"


def test_stop_of_a_queued_run_spares_the_running_one(chat):
    running = chat.tab().start(FIFTY).until_text(FIRST_TEN)
    queued = chat.post(chat.body("never mind", runId="queued"))

    chat.apply("stop", runId="queued")
    assert chat.run("queued")["status"] == "cancelled"
    chat.probe.open("mid")

    assert outcome(running.finish().events) == "success"
    assert chat.tab().replay(queued.finish()).events[0]["runId"] == "queued"
    assert len(chat.probe.inputs) == 1
    check_thread(chat, running)


def test_stop_of_the_running_run_lets_the_queued_one_start(chat):
    running = chat.submit(FIFTY)
    chat.probe.reached("mid")
    chat.submit("second")

    chat.apply("stop", runId=running["id"])

    assert texts(chat.settled()["messages"])[1:] == [FIRST_TEN, "second", echo("second")]
    check_thread(chat)


def test_stop_with_no_run_id_ends_the_running_and_the_queued(chat):
    chat.submit(FIFTY)
    chat.probe.reached("mid")
    chat.submit("second")
    chat.submit("third")

    chat.apply("stop")

    assert [run["status"] for run in chat.runs()] == ["cancelled"] * 3
    assert chat.view()["status"] == "idle"
    assert len(chat.probe.inputs) == 1
    check_thread(chat)


@pytest.mark.parametrize("agent", ["before", "batched", "per_call", "nested_batched"])
def test_stop_of_a_paused_thread_closes_its_approval(new_chat, agent):
    chat = new_chat(agent)
    tab = chat.tab().send(script(call("send_mail", to="ann", body="hi")))
    (interrupt,) = tab.interrupts

    chat.apply("stop")

    assert (chat.view()["status"], chat.view()["interrupts"]) == ("idle", [])
    assert chat.approvals() == []
    chat.refuse("approve", interruptId=interrupt["id"])
    check_thread(chat, tab.load())
    assert chat.probe.tools == []


def test_a_repeated_stop_does_not_touch_a_later_run(chat):
    chat.submit(script(gate("first")))
    stop = chat.command("stop")
    assert chat.socket.do(stop)["status"] == "applied"
    later = chat.submit(FIFTY)
    chat.probe.reached("mid")

    assert chat.socket.do(stop)["status"] == "applied"
    chat.probe.open("mid")

    chat.settled()
    assert chat.run(later["id"])["status"] == "succeeded"
