"""Asked twice, done once."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.checks import check_problem, check_thread
from tests.support.events import ids, outcome, select, texts
from tests.support.judge import user
from tests.support.script import call, echo, fail, gate, script

HALVES = script(["one two", gate("mid"), " three four"])


def at_once(*calls):
    with ThreadPoolExecutor(len(calls)) as pool:
        return [future.result() for future in [pool.submit(call) for call in calls]]


def test_a_post_whose_reply_is_lost_and_comes_again_twice_is_one_run(chat, cluster, proxy):
    proxy.reply_limit = 0
    lost = chat.tab(proxy.url).start(HALVES).wait_end()
    assert lost.error
    chat.probe.reached("mid")
    body = chat.body(*lost.messages, runId=lost.run_id)

    other = chat.via(cluster.worker)
    first, second = at_once(lambda: chat.post(body), lambda: other.post(body))
    chat.probe.open("mid")

    assert first.finish() == second.finish() == chat.log()
    assert ids(chat.runs()) == [lost.run_id]
    assert len(chat.probe.inputs) == 1
    check_thread(chat, lost.replay(first.frames))


def test_the_first_post_of_a_thread_sent_to_two_nodes_at_once_is_one_run(new_chat, cluster):
    for _ in range(5):
        chat = new_chat()
        body = chat.body("hello")
        nodes = [chat, chat.via(cluster.worker)] * 2

        streams = at_once(*[lambda node=node, body=body: node.post(body) for node in nodes])

        assert all(stream.finish() == chat.log() for stream in streams)
        assert len(chat.runs()) == len(chat.probe.inputs) == 1


def test_one_message_under_two_run_ids_at_once_is_answered_once(chat, cluster):
    message, other = user(HALVES), chat.via(cluster.worker)

    streams = at_once(lambda: chat.post(chat.body(message)), lambda: other.post(chat.body(message)))
    chat.probe.open("mid")

    tabs = [chat.tab().set([message]).replay(stream.finish()) for stream in streams]
    assert len(chat.probe.inputs) == 1
    check_thread(chat, *tabs)


@pytest.mark.parametrize("change", ["text", "another message"])
def test_the_same_run_id_with_other_content_gets_409(chat, change):
    body = chat.body("hello")
    log = chat.post(body).finish()
    (message,) = body["messages"]
    changed = {
        "text": {"messages": [{**message, "content": "goodbye"}]},
        "another message": {"messages": [message, user("more")]},
    }[change]

    check_problem(chat.request(body | changed), 409)

    assert chat.log() == log


def test_run_and_message_ids_are_per_thread(new_chat):
    for chat, text in [(new_chat(), "first"), (new_chat(), "second")]:
        chat.post(chat.body(user(text, "message-1"), runId="run-1")).finish()

        assert texts(chat.view()["messages"]) == [text, echo(text)]


def test_a_retry_under_a_new_run_id_joins_the_running_answer(chat):
    tab = chat.tab().start(HALVES).until_text("one two").abort()

    started = tab.start().until("RUN_STARTED")
    chat.probe.open("mid")
    tab.finish()

    assert started["runId"] == tab.events[-1]["runId"] == tab.run_id
    assert texts(tab.messages, "assistant") == ["one two three four"]
    assert len(chat.runs()) == len(chat.probe.inputs) == 1
    check_thread(chat, tab)


def test_a_retry_that_holds_none_of_a_running_answer_joins_it(chat):
    message = user(HALVES)
    chat.submit(message)
    chat.probe.reached("mid")

    tab = chat.tab().set([message]).start().until_text("one two")
    chat.probe.open("mid")

    assert texts(tab.finish().messages, "assistant") == ["one two three four"]
    assert len(chat.probe.inputs) == 1
    check_thread(chat, tab)


def test_a_retry_that_holds_part_of_a_finished_answer_gets_the_rest(chat):
    tab = chat.tab().start(HALVES).until_text("one two").abort()
    chat.probe.open("mid")
    chat.settled()

    tab.send()

    assert outcome(tab.events) == "success"
    assert texts(tab.messages, "assistant") == ["one two three four"]
    assert len(chat.probe.inputs) == 1
    check_thread(chat, tab)


def test_a_retry_of_a_paused_run_gets_its_interrupt(chat):
    message = user(script(call("pay", to="ann", amount=5)))
    first = chat.tab().set([message]).send()

    again = chat.tab().set(first.messages).send()

    assert again.interrupts == first.interrupts != []
    assert len(chat.probe.inputs) == 1
    check_thread(chat, first, again)


def test_a_retry_of_a_failed_run_asks_the_model_again(chat):
    tab = chat.tab().send(script(["Half", fail()]))

    tab.send()

    assert len(select(tab.events, "RUN_ERROR")) == 1
    assert chat.probe.inputs[1] == chat.probe.inputs[0]
    assert [run["status"] for run in chat.runs()] == ["failed", "failed"]
    check_thread(chat, tab)


def test_respond_async_answers_with_the_run_and_a_retry_gets_the_same_one(chat):
    body = chat.body(HALVES)
    prefer = {"Prefer": "respond-async"}

    answers = [chat.request(posted, prefer) for posted in (body, body, body | {"runId": "new"})]

    assert [answer.status_code for answer in answers] == [202] * 3
    assert [answer.json()["id"] for answer in answers] == [body["runId"]] * 3
    assert answers[0].json()["status"] in {"queued", "running"}
    chat.probe.open("mid")
    assert texts(chat.settled()["messages"], "assistant") == ["one two three four"]
    assert chat.run(body["runId"])["attempts"] == 1
