"""Records that another release wrote, or that are damaged."""

import json

import psycopg
import pytest

from runwire.store.records import VERSION
from tests.support.checks import check_thread
from tests.support.events import marks, outcome, texts
from tests.support.graphs import targets
from tests.support.script import call, echo, script

PAY = script(call("pay", to="ann", amount=5))


def stored(chat, table, column):
    key = "id" if table == "threads" else "thread_id"
    with psycopg.connect(chat.server.database) as db:
        query = f"select {column} from runwire.{table} where {key} = %s and {column} is not null"
        return db.execute(query, [chat.id]).fetchone()[0]


def store(chat, table, column, data):
    key = "id" if table == "threads" else "thread_id"
    with psycopg.connect(chat.server.database) as db:
        db.execute(f"update runwire.{table} set {column} = %s where {key} = %s", [data, chat.id])


def with_fields(data, **fields):
    return json.dumps(json.loads(data) | fields).encode()


SPOILERS = {
    "newer": lambda data: with_fields(data, version=VERSION + 1),
    "damaged": lambda data: data[: len(data) // 2],
    "of another shape": lambda data: with_fields(data, drafts=5),
}


@pytest.mark.parametrize("column", ["progress", "view"])
def test_a_field_that_this_release_does_not_know_is_kept(chat, column):
    chat.say("first")
    first = stored(chat, "threads", column)
    assert json.loads(first)["version"] == VERSION
    store(chat, "threads", column, with_fields(first, later={"a": 1}))

    tab = chat.tab().load().send(PAY).resume({"approved": True})

    assert outcome(tab.events) == "success"
    assert json.loads(stored(chat, "threads", column))["later"] == {"a": 1}


@pytest.mark.parametrize("how", SPOILERS)
def test_a_run_that_cannot_be_loaded_fails_and_changes_nothing(chat, how):
    chat.say("first")
    whole = stored(chat, "threads", "progress")
    store(chat, "threads", "progress", SPOILERS[how](whole))

    frames = chat.say("second")

    assert frames[-1].event["code"] == "unreadable_record"
    assert (chat.runs()[-1]["status"], chat.view()["status"]) == ("failed", "idle")
    store(chat, "threads", "progress", whole)
    chat.say("third")
    assert texts(chat.probe.inputs[-1])[:2] == ["first", echo("first")]


@pytest.mark.parametrize("then", ["stop", "retry"])
def test_an_approval_is_not_used_up_by_a_run_that_cannot_be_loaded(chat, then):
    (asked,) = chat.tab().send(PAY).interrupts
    whole = stored(chat, "threads", "progress")
    store(chat, "threads", "progress", SPOILERS["newer"](whole))

    chat.apply("approve", interruptId=asked["id"])
    assert chat.settled()["interrupts"] == [asked]
    assert marks(chat.tab().load().events[-1])["error"]["code"] == "unreadable_record"

    if then == "stop":
        chat.apply("stop")
        assert chat.settled()["status"] == "idle"
    store(chat, "threads", "progress", whole)
    if then == "retry":
        chat.apply("retry")
    assert outcome(chat.tab().load().send("more").events) == "success"
    assert len(chat.probe.tools) == (then == "retry")


def test_a_queued_run_whose_input_is_unreadable_fails_once(serve, new_chat):
    chat = new_chat("chat", serve(targets("chat"), "api"))
    chat.submit("hello")
    store(chat, "runs", "input", SPOILERS["newer"](stored(chat, "runs", "input")))

    serve(targets("chat"), "worker")

    chat.settled()
    (run,) = chat.runs()
    assert (run["error"]["code"], run["attempts"]) == ("unreadable_record", 1)
    check_thread(chat)
