"""What holds for every command, over the socket and over HTTP."""

import json

import pytest

from tests.support.checks import check_problem, check_thread
from tests.support.control import Control
from tests.support.script import call, gate, script

APPEND = [{"op": "add", "path": "/notes/-", "value": "once"}]
MALFORMED = {
    "unknown type": {"type": "dance"},
    "no type": {"type": None},
    "approve with no interrupt": {"type": "approve"},
    "resolve with a wrong status": {"type": "resolve", "interruptId": "i", "status": "maybe"},
    "steer with no message": {"type": "steer"},
    "slash in a message id": {"type": "steer", "message": {"id": "a/b", "content": "hi"}},
    "patch not a list": {"type": "edit_state", "patch": "all of it"},
    "run id a number": {"type": "stop", "runId": 7},
    "NUL in the run id": {"type": "stop", "runId": "a\x00b"},
}


def over_http(chat, command):
    return chat.server.http.post(f"{chat.path}/commands", json=command)


@pytest.fixture
def noted(chat):
    chat.say(script(call("store", values={"notes": ["first"]})))
    return chat


def test_a_command_sent_again_is_applied_once_whichever_way_it_comes(noted, cluster):
    command = noted.command("edit_state", patch=APPEND)
    other = noted.via(cluster.worker)

    noted.socket.send(command)
    other.socket.send(command)
    acks = [noted.socket.final(command), other.socket.final(command)]
    acks += [noted.socket.do(command), over_http(noted, command).json()]

    assert [ack["status"] for ack in acks] == ["applied"] * 4
    assert noted.view()["state"]["notes"] == ["first", "once"]
    check_thread(noted)


def test_a_command_id_used_again_with_other_content_is_rejected(noted):
    command = noted.command("edit_state", patch=APPEND)
    noted.socket.do(command)

    ack = noted.socket.do(command | {"patch": APPEND * 2})

    assert ack["status"] == "rejected"
    assert noted.socket.do(command)["status"] == "applied"
    assert noted.view()["state"]["notes"] == ["first", "once"]


def test_one_socket_serves_many_threads_and_command_ids_are_per_thread(new_chat, cluster):
    chats = [new_chat() for _ in range(3)]
    runs = [chat.submit(script(gate("start"))) for chat in chats]

    with Control(cluster.api.url) as socket:
        acks = [socket.do(chat.command("stop", id="same")) for chat in chats]

    assert [ack["status"] for ack in acks] == ["applied"] * 3
    for chat, run in zip(chats, runs, strict=True):
        assert chat.run(run["id"])["status"] == "cancelled"


def test_an_accepted_command_outlives_its_socket(chat):
    chat.submit(script(gate("start")))
    chat.probe.reached("start")
    with Control(chat.server.url) as socket:
        command = socket.send(chat.command("follow_up", message={"id": "m", "content": "later"}))
        assert socket.ack(command)["status"] == "accepted"

    assert chat.socket.ack(chat.socket.send(command))["status"] == "accepted"
    chat.probe.open("start")

    assert chat.socket.final(command)["status"] == "applied"
    assert [message["id"] for message in chat.settled()["messages"]].count("m") == 1


def test_http_answers_with_the_final_acknowledgement(chat):
    run = chat.submit(script(gate("start")))

    applied = over_http(chat, {"id": "first", "type": "stop", "runId": run["id"]})
    rejected = over_http(chat, {"id": "second", "type": "stop", "runId": run["id"]})

    assert (applied.status_code, rejected.status_code) == (200, 200)
    assert applied.json().items() >= {"type": "ack", "id": "first", "status": "applied"}.items()
    assert rejected.json()["status"] == "rejected"
    assert chat.run(run["id"])["status"] == "cancelled"


def test_http_answers_202_for_a_command_that_must_wait(chat):
    chat.submit(script(gate("start")))
    command = chat.command("follow_up", message={"id": "m", "content": "later"})

    waiting = over_http(chat, command)
    chat.probe.open("start")
    chat.settled()

    assert (waiting.status_code, waiting.json()["status"]) == (202, "accepted")
    assert over_http(chat, command).json()["status"] == "applied"


def test_malformed_commands_are_refused_and_the_socket_stays_open(noted):
    log = noted.log()

    for name, fields in MALFORMED.items():
        command = noted.command("stop") | fields
        ack = noted.socket.do(command)
        assert ack["status"] == "rejected" and ack["error"]["message"], name
        check_problem(over_http(noted, command), 422)

    assert noted.log() == log
    noted.apply("edit_state", patch=APPEND)


@pytest.mark.parametrize(
    "message",
    ["", "{", "[]", "7", "[" * 5000, b"\xff\x00", json.dumps({"type": "stop"})],
    ids=["empty", "broken", "list", "number", "deep", "binary", "no id"],
)
def test_a_message_that_is_no_command_is_rejected_and_the_socket_stays_open(noted, message):
    noted.socket.socket.send(message)

    assert noted.socket.until(lambda _: True, "an answer")["status"] == "rejected"
    noted.apply("edit_state", patch=APPEND)


def test_a_command_for_an_unknown_thread_is_refused_and_makes_no_thread(chat):
    message = {"id": "m", "content": "hello"}

    chat.refuse("follow_up", message=message)
    check_problem(over_http(chat, chat.command("follow_up", message=message)), 404)

    check_problem(chat.server.http.get(chat.path), 404)
