"""An edit that comes under a new id, as from assistant-ui."""

import pytest

from tests.support.checks import check_problem, check_thread
from tests.support.events import ids, texts
from tests.support.judge import user
from tests.support.script import echo, gate, script


def in_place_of(message_id, text):
    return user(text) | {"metadata": {"runwire": {"replaces": message_id}}}


def post(chat, *messages):
    chat.post(chat.body(*messages)).finish()
    return chat.settled()["messages"]


@pytest.fixture
def said(chat):
    chat.say("one")
    chat.say("two")
    return chat.view()["messages"]


def test_a_marked_message_takes_the_place_of_the_old_once_on_a_new_branch(chat, said):
    edited = in_place_of(said[2]["id"], "three")
    body = chat.body(*said[:2], edited)
    for _ in range(2):
        chat.post(body).finish()
    messages = chat.settled()["messages"]

    assert texts(messages) == ["one", echo("one"), "three", echo("three")]
    assert messages[2] == edited | {"metadata": {}}
    assert [texts(given) for given in chat.probe.inputs[2:]] == [["one", echo("one"), "three"]]
    assert chat.get("/branches/1")["messages"] == said

    # The mark may stay on the client's copy.
    later = post(chat, *said[:2], edited, messages[3], "four")
    assert ids(later[:4]) == ids(messages)
    check_thread(chat)


def test_the_same_post_with_no_mark_is_a_stale_tab_and_loses_nothing(chat, said):
    assert ids(post(chat, *said[:2], "three")[:4]) == ids(said)


def test_it_stops_the_answer_to_the_old_message(chat):
    asked = user(script(["So", gate("never")]))
    chat.submit(asked)
    chat.probe.reached("never")

    assert texts(post(chat, in_place_of(asked["id"], "no"))) == ["no", echo("no")]
    assert [run["status"] for run in chat.runs()] == ["cancelled", "succeeded"]


def test_a_message_that_never_arrived_needs_no_replacing(chat, said):
    assert ids(post(chat, *said, in_place_of("lost", "three"))[:4]) == ids(said)


def test_a_message_that_a_stop_has_dropped_needs_no_replacing(chat):
    chat.submit(script(gate("never")))
    chat.submit(dropped := user("two"))
    chat.apply("stop")
    assert texts(post(chat, in_place_of(dropped["id"], "three")))[-2:] == ["three", echo("three")]


def test_what_cannot_be_replaced_is_refused_and_changes_nothing(chat, said):
    now = post(chat, *said[:2], in_place_of(said[2]["id"], "three"))

    for named, status, code in [
        (said[2]["id"], 409, "not_rewindable"),
        (said[1]["id"], 409, "not_rewindable"),
        (["a"], 422, "invalid_id"),
        ("\0", 422, "invalid_id"),
    ]:
        refused = chat.request(chat.body(in_place_of(named, "four")))
        assert check_problem(refused, status)["code"] == code
    assert chat.view()["messages"] == now
