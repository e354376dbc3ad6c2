"""A post to a thread that is running or paused."""

import pytest

from runwire_protocol.values import MAX_VALUE_BYTES
from tests.support.checks import check_problem, check_thread
from tests.support.events import outcome, texts
from tests.support.judge import user
from tests.support.script import call, echo, gate, script

SLOW_ANSWER = script(["one", gate("mid"), " two"])
SLOW_TOOL = script(call("lookup", key="a", gate="tool"))
MAIL = script(call("send_mail", to="ann", body="hi"), "Sent.")


@pytest.fixture
def answering(chat):
    return chat.tab().start(SLOW_ANSWER).until_text("one")


@pytest.fixture
def paused(new_chat):
    chat = new_chat("batched")
    chat.say(MAIL)
    return chat


def test_posts_queue_by_default_and_run_in_order(chat, answering):
    runs = [chat.submit("second"), chat.submit("third", if_busy="enqueue")]
    assert [run["status"] for run in runs] == ["queued", "queued"]
    assert len(chat.probe.inputs) == 1

    chat.probe.open("mid")

    expected = ["one two", "second", echo("second"), "third", echo("third")]
    assert texts(chat.settled()["messages"])[1:] == expected
    assert texts(answering.finish().messages)[1:] == ["one two"]
    check_thread(chat)


def test_a_post_that_no_worker_claims_says_so_without_waiting_for_a_poll(serve, new_chat):
    chat = new_chat(server=serve(role="api", poll_seconds=600))

    stream = chat.post(chat.body("hello"))

    assert stream.until("CUSTOM").event["name"] == "runwire.queued"


def test_a_tab_whose_post_was_queued_gets_the_answer_that_it_missed(chat, answering):
    second = chat.tab().set(answering.messages).start("second")
    chat.until_runs(2)

    chat.probe.open("mid")

    assert texts(second.finish().messages)[1:] == ["one two", "second", echo("second")]
    check_thread(chat, second)


def test_reject_answers_409_and_leaves_the_message_free_to_be_sent_again(chat, answering):
    body = chat.body("second")

    check_problem(chat.request(body, if_busy="reject"), 409)

    chat.probe.open("mid")
    assert outcome(answering.finish().events) == "success"
    assert len(chat.runs()) == 1
    chat.post(body, if_busy="reject").finish()
    assert texts(chat.view()["messages"])[2:] == ["second", echo("second")]


def test_interrupt_stops_the_running_turn_and_starts_the_new_one(chat, answering):
    second = chat.tab().send("second", if_busy="interrupt")

    assert outcome(answering.finish().events) == "cancelled"
    assert chat.probe.values("cancelled") == ["mid"]
    assert texts(second.messages)[1:] == ["one", "second", echo("second")]
    assert texts(chat.probe.inputs[-1])[1:] == ["one", "second"]
    check_thread(chat, second)


def test_steer_joins_the_running_turn_under_the_posts_own_run_id(chat):
    first = chat.tab().start(SLOW_TOOL)
    chat.probe.reached("tool")

    second = chat.tab().start("use b", if_busy="steer")
    assert second.until("RUN_STARTED")["runId"] == second.run_id
    chat.probe.open("tool")

    assert texts(second.finish().messages)[2:] == ["value of a", "use b", echo("use b")]
    assert second.events[-1]["runId"] == second.run_id
    assert len(chat.runs()) == 1
    check_thread(chat, first, second)


def test_a_steering_post_sent_again_enters_once(chat):
    chat.submit(SLOW_TOOL)
    chat.probe.reached("tool")
    body = chat.body("use b")

    streams = [chat.post(body, if_busy="steer") for _ in range(2)]
    chat.probe.open("tool")

    tabs = [chat.tab().replay(stream.finish()) for stream in streams]
    assert texts(chat.view()["messages"], "user") == [SLOW_TOOL, "use b"]
    check_thread(chat, *tabs)


def test_a_message_typed_while_paused_neither_approves_nor_is_lost(paused):
    reloaded = paused.tab().load()
    (interrupt,) = paused.view()["interrupts"]
    assert reloaded.interrupts == [interrupt]

    # A tab that knows of an open interrupt refuses to post, so this one has only the messages.
    typing = paused.tab().set(reloaded.messages).send("yes, go ahead")

    assert typing.interrupts == [interrupt]
    assert paused.view()["status"] == "interrupted"
    assert paused.probe.tools == []

    paused.apply("deny", interruptId=interrupt["id"])

    assert texts(typing.load().messages)[-2:] == ["yes, go ahead", echo("yes, go ahead")]
    assert paused.probe.tools == []
    check_thread(paused, typing)


def test_a_message_queued_behind_a_run_that_pauses_ends_with_the_interrupt(chat):
    chat.submit(script([gate("mid"), call("pay", to="ann", amount=5)]))
    second = chat.tab().start("second")
    chat.until_runs(2)

    chat.probe.open("mid")

    (interrupt,) = second.finish().interrupts
    second.resume({"approved": True})
    assert chat.approvals("decided")[0]["id"] == interrupt["id"]
    assert texts(second.load().messages)[2:] == ["paid ann", "Done.", "second", echo("second")]
    check_thread(chat, second)


def test_reject_counts_a_paused_thread_as_busy(paused):
    view = paused.view()

    check_problem(paused.request(paused.body("second"), if_busy="reject"), 409)

    assert paused.view() == view


def test_interrupt_cancels_what_a_paused_thread_asks(paused):
    tab = paused.tab().send("forget it", if_busy="interrupt")

    assert (outcome(tab.events), tab.interrupts) == ("success", [])
    assert texts(tab.messages)[-1] == echo("forget it")
    assert [approval["status"] for approval in paused.approvals("decided")] == ["cancelled"]
    assert paused.probe.tools == []
    check_thread(paused, tab)


def test_withdrawing_one_message_of_a_queued_post_keeps_the_others(paused):
    dropped, kept = user("dropped"), user("kept")
    run = paused.submit(dropped, kept)

    paused.apply("withdraw", messageId=dropped["id"])

    view = paused.view()
    assert [message["id"] for message in view["waiting"]] == [kept["id"]]
    paused.apply("deny", interruptId=view["interrupts"][0]["id"])
    assert texts(paused.settled()["messages"], "user") == [MAIL, "kept"]
    assert paused.run(run["id"])["status"] == "succeeded"
    check_thread(paused)


def test_a_posted_steer_waits_whole_however_large_its_metadata(paused):
    parts = [{"type": "text", "text": "use b"}]
    message = user(parts) | {"metadata": {"padding": "x" * MAX_VALUE_BYTES}}

    paused.submit(message, if_busy="steer")

    assert paused.view()["waiting"] == [{"id": message["id"], "content": parts, "mode": "steer"}]


def test_an_async_post_that_has_no_run_to_join_answers_with_the_latest(paused):
    (interrupted,) = paused.runs()
    paused.submit("later")

    assert paused.submit("use b", if_busy="steer") == interrupted
