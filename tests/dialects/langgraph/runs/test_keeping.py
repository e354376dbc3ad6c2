"""Cancelling runs through the real SDK."""

import uuid

import pytest
from langgraph_sdk.errors import NotFoundError

from tests.dialects.langgraph.runs.conftest import human, texts
from tests.support.script import DONE, call, echo, gate, script

HELD = script(call("store", values={"count": 1}), call("lookup", key="a", gate="tool"))


def test_no_input_goes_on_from_where_a_run_was_cancelled(sdk_thread, new_chat):
    thread = sdk_thread()
    run_id = thread.create(HELD)
    thread.probe.reached("tool")
    thread.runs.cancel(thread.id, run_id, wait=True)
    assert thread.statuses() == ["interrupted"]
    assert thread.client.threads.get_state(thread.id)["next"] == ["tools"]
    with pytest.raises(NotFoundError):
        thread.runs.cancel(thread.id, run_id)

    thread.probe.open()
    result = thread.wait()

    assert texts(result)[-2:] == ["value of a", DONE]
    assert [name for name, _ in thread.probe.tools] == ["store", "lookup", "lookup"]
    shown = new_chat(thread_id=thread.id).view()["messages"]
    assert [message["id"] for message in shown] == [message["id"] for message in result["messages"]]
    assert thread.wait() == result


def test_no_input_waits_for_a_cancel_that_is_under_way(sdk_thread):
    thread = sdk_thread()
    run_id = thread.create(HELD)
    thread.probe.reached("tool")
    thread.runs.cancel(thread.id, run_id)
    going_on = thread.create()
    thread.probe.open()
    assert (going_on != run_id, texts(thread.join(going_on))[-1]) == (True, DONE)


def test_a_rollback_leaves_the_thread_as_it_was(sdk_thread, new_chat):
    thread = sdk_thread()
    before, chat = thread.wait("Hi"), new_chat(thread_id=thread.id)
    shown, history = chat.view(), thread.client.threads.get_history(thread.id)
    run_id = thread.create(HELD)
    thread.probe.reached("tool")

    thread.runs.cancel(thread.id, run_id, wait=True, action="rollback")

    assert (thread.values(), thread.statuses()) == (before, ["success"])
    assert thread.client.threads.get_history(thread.id) == history
    assert [chat.view()[key] for key in ("messages", "state")] == [
        shown["messages"],
        shown["state"],
    ]
    assert texts(thread.wait("Ho")) == ["Hi", echo("Hi"), "Ho", echo("Ho")]


def test_a_message_that_was_rolled_back_may_be_sent_again(sdk_thread, new_chat):
    thread, said = sdk_thread(), human(HELD)
    run_id = thread.create(said)
    thread.probe.reached("tool")
    thread.runs.cancel(thread.id, run_id, wait=True, action="rollback")
    thread.probe.open()

    result = thread.wait(said)

    assert (texts(result)[-1], thread.wait(said)) == (DONE, result)
    assert new_chat(thread_id=thread.id).view()["messages"][0]["id"] == said["id"]
    assert thread.statuses() == ["success"]


def test_many_are_cancelled_but_only_the_callers_own(sdk_thread):
    mine, theirs = (sdk_thread(user=uuid.uuid4().hex) for _ in range(2))
    for thread in (mine, theirs):
        running = thread.create(script(gate("mid")))
        thread.probe.reached("mid")
    waiting = [mine.create("One"), mine.create("Two")]

    mine.runs.cancel_many(thread_id=mine.id, run_ids=waiting[:1], action="rollback")
    assert mine.statuses() == ["running", "pending"]
    mine.runs.cancel_many(status="all")
    mine.join(mine.runs.list(mine.id)[-1]["run_id"])

    assert (mine.statuses(), theirs.statuses()) == (["interrupted"] * 2, ["running"])
    with pytest.raises(NotFoundError):
        mine.runs.cancel_many(status="running")
    theirs.runs.delete(theirs.id, running)
    assert texts(theirs.wait("Next"))[-1] == echo("Next")
