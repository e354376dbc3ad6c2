"""`once` never takes two calls for one, and knows each again when its step is repeated."""

from pathlib import Path

import psycopg
import pytest

from runwire_protocol.values import digest
from tests.faults.effect_graphs import NEEDS_KEY, TWO_EFFECTS
from tests.support.events import outcome, texts
from tests.support.script import call, script

GRAPHS = Path(__file__).with_name("effect_graphs.py")
TARGETS = [f"{GRAPHS}:{name}" for name in ("repeating", "retrying_tools")]
WAYS = [*TWO_EFFECTS, "injected", "at once"]


@pytest.fixture(scope="module")
def server(shared_server):
    with shared_server(TARGETS, "effects") as server:
        yield server


def go_on(chat):
    (asked,) = chat.settled()["interrupts"]
    chat.apply("approve", interruptId=asked["id"])
    assert chat.settled()["status"] == "idle"


def check_each_made_once(chat, attempts):
    made, receipts = chat.probe.values("effect"), chat.probe.values("receipts")
    assert len(made) == len(set(made)) == 2, chat.probe.values("attempt")
    assert sorted(receipts[0]) == sorted(made)
    assert receipts == [receipts[0]] * attempts


def test_different_calls_are_each_made_once_through_a_retry_a_pause_and_a_crash(server, new_chat):
    chats = {way: new_chat("repeating", server) for way in WAYS}
    for way, chat in chats.items():
        assert outcome([frame.event for frame in chat.say(way)]) == "interrupt", way
    server.kill()
    server.start()

    for chat in chats.values():
        go_on(chat)
        check_each_made_once(chat, attempts=3)


def test_an_edit_of_the_nodes_state_does_not_make_a_call_new(server, new_chat):
    chat = new_chat("repeating", server)
    chat.say("injected")

    chat.apply("edit_state", patch=[{"op": "add", "path": "/count", "value": 5}])
    go_on(chat)

    assert chat.view()["state"]["count"] == 5
    check_each_made_once(chat, attempts=len(chat.probe.values("attempt")))


@pytest.mark.parametrize("way", NEEDS_KEY)
def test_a_call_that_could_be_a_repeat_or_new_asks_for_a_key(server, new_chat, way):
    chat = new_chat("repeating", server)

    last = chat.say(way)[-1].event

    assert last["type"] == "RUN_ERROR"
    assert "once(key=...)" in last["message"]
    assert len(chat.probe.values("effect")) == 1


def test_a_tool_that_middleware_retries_finds_its_record(server, new_chat):
    chat = new_chat("retrying_tools", server)

    chat.say(script(call("flaky")))

    assert len(chat.probe.values("attempt")) == 2
    assert texts(chat.view()["messages"], "tool") == chat.probe.values("effect")


def test_a_record_with_no_fingerprint_goes_to_the_first_call_alone(server, new_chat):
    chat = new_chat("repeating", server)
    chat.say("plain class")
    ann, bob = chat.probe.values("effect")
    assert bob == digest([ann, 1])
    with psycopg.connect(server.database) as db:
        db.execute("delete from runwire.effects where thread_id = %s and key <> %s", [chat.id, ann])

    go_on(chat)

    assert chat.probe.values("effect") == [ann, bob, bob]
