"""A dialect that only reads requests and makes frames gets all the rest from below."""

import json

import pytest

from runwire import server as runwire_server
from tests.support.checks import check_problem
from tests.support.events import outcome, texts
from tests.support.graphs import TARGETS
from tests.support.postgres import create_database
from tests.support.script import call, echo, fail, script
from tests.support.server import Server


def add_plain_dialect():
    from tests.dialects.plain import PLAIN

    runwire_server.DIALECTS += (PLAIN,)


class PlainServer(Server):
    prepare = staticmethod(add_plain_dialect)


@pytest.fixture(scope="module")
def server(postgres, tmp_path_factory):
    with PlainServer(TARGETS, create_database(postgres), tmp_path_factory.mktemp("plain")) as it:
        yield it


def post(chat, message_id, text):
    body = {"threadId": chat.id, "id": message_id, "text": text}
    return chat.server.http.post(f"/plain/{chat.agent}", json=body)


def say(chat, message_id, text):
    return json.loads(post(chat, message_id, text).text.partition("data: ")[2])


def test_a_request_that_comes_twice_runs_once_and_gets_the_same_answer(server, new_chat):
    chat = new_chat(server=server)

    first, again = say(chat, "one", "hello"), say(chat, "one", "hello")

    assert first == again == {"text": echo("hello"), "error": None, "questions": []}
    assert texts(chat.settled()["messages"]) == ["hello", echo("hello")]
    assert check_problem(post(chat, "one", "other text"), 409)["code"] == "run_id_reused"


def test_a_failure_reaches_the_client(server, new_chat):
    assert say(new_chat(server=server), "one", script(fail()))["error"]["code"] == "agent_error"


def test_a_turn_that_pauses_in_one_dialect_goes_on_in_another(server, new_chat):
    chat = new_chat(server=server)

    paused = say(chat, "one", script(call("pay", to="ann", amount=5)))
    tab = chat.tab().load().resume({"approved": True})

    assert len(paused["questions"]) == 1
    assert outcome(tab.events) == "success"
