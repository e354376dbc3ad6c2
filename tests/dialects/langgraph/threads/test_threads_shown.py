"""What a client is shown of a thread, wherever it looks."""

import base64
import json

import pytest

from tests.dialects.langgraph.threads.talk import GUARDED, everything, say, started, texts
from tests.support.probe import Probe

SECRET = "hunter2"
MARKS = ("SYSTEM", "PRIVATE", "HIDDEN")


def marks_in(shown):
    return [mark for mark in MARKS if mark in json.dumps(shown)]


def test_each_kind_of_client_sees_its_own_share(client, new_client):
    user = new_client()
    thread_id = started(user, "asking")

    assert marks_in(everything(client, thread_id)) == ["SYSTEM", "PRIVATE"]
    assert marks_in(everything(user, thread_id)) == []
    assert marks_in(everything(user, started(user, "trusting"))) == ["SYSTEM", "PRIVATE"]
    inner = user.threads.get_state(thread_id, subgraphs=True)["tasks"][0]["state"]["values"]
    assert (texts(inner), inner["notes"], inner["count"]) == (["Hi", "Inside."], ["a note"], 1)


def test_a_run_gives_back_only_what_may_be_seen_of_its_request(new_client):
    user, given = new_client(), {"count": 2, "token": "HIDDEN"}
    thread_id = user.threads.create()["thread_id"]
    user.runs.wait(thread_id, "asking", input=given | {"private": "PRIVATE"})
    user.runs.wait(thread_id, "asking", command={"update": given})

    second, first = (run["kwargs"] for run in user.runs.list(thread_id))
    assert (first["input"], second["command"]) == ({"count": 2}, {"update": {"count": 2}})


def test_a_runs_command_loses_what_is_redacted(client):
    thread_id = client.threads.create()["thread_id"]
    update = {"messages": [{"role": "user", "content": f"It is {SECRET}"}]}
    client.runs.wait(thread_id, "masking_question", command={"update": update})

    assert SECRET not in json.dumps(client.runs.list(thread_id))


def test_a_filter_of_values_tells_nothing_of_what_is_not_shown(client, new_client):
    user = new_client()
    ids = [started(user, "asking")]

    assert user.threads.count(values={"count": 1}) == 1
    assert user.threads.count(values={"private": "PRIVATE"}) == 0
    assert len(client.threads.search(ids=ids, values={"private": "PRIVATE"})) == 1
    assert client.threads.search(ids=ids, values={"token": "HIDDEN"}) == []


@pytest.mark.parametrize("agent", GUARDED)
def test_what_a_guardrail_took_back_is_in_no_state(client, nodes, new_chat, agent):
    is_in_question = agent in ("masking_question", "masking_inside", "checking")
    chat = new_chat(agent, nodes[0])
    chat.say(f"It is {SECRET}" if is_in_question else "leak")
    thread_id = chat.id

    assert SECRET not in json.dumps(everything(client, thread_id))
    assert len(client.threads.get(thread_id)["values"]["messages"]) >= 2


def test_an_earlier_turns_states_lose_what_is_redacted_later(client):
    thread_id = started(client, "masking_later", f"It is {SECRET}")
    first = client.threads.get_state(thread_id)["checkpoint"]
    say(client, thread_id, "masking_later", "forget it")

    assert SECRET not in json.dumps(everything(client, thread_id))
    shown = client.threads.get_state(thread_id, first)["values"]
    assert texts(shown) == ["It is ***", "You said: It is ***"]


def test_held_text_is_in_no_state_until_it_is_released(client, nodes):
    thread_id = client.threads.create()["thread_id"]
    run = client.runs.create(thread_id, "held", input={"messages": "leak"})
    probe = Probe(nodes[0].folder, thread_id)
    probe.reached("wait")

    assert client.threads.get(thread_id)["status"] == "busy"
    assert SECRET not in json.dumps(everything(client, thread_id))
    probe.open("wait")
    client.runs.join(thread_id, run["run_id"])
    assert texts(client.threads.get_state(thread_id)["values"]) == ["leak", "You said: ***"]


def test_a_streams_last_values_have_the_text_that_was_held_to_the_end(client):
    for _ in range(5):  # The release may commit with the last checkpoint, or after it.
        parts = client.runs.stream(None, "masking_held", input={"messages": "leak"})
        shown = [texts(part.data) for part in parts if part.event == "values"]
        assert (shown[-1], SECRET in str(shown)) == (["leak", "You said: ***"], False)


def test_a_false_claim_is_in_no_state(client):
    thread_id = started(client, "claiming", "Hello. I have sent the mail.")
    assert texts(client.threads.get(thread_id)["values"])[1].strip() == "You said: Hello."


def test_a_message_that_only_the_model_gets_otherwise_is_the_graphs(client):
    thread_id = started(client, "prompting")
    assert texts(client.threads.get(thread_id)["values"])[0] == "Be brief: Hi."


def test_a_large_file_comes_back_as_it_was_sent(new_client):
    user, data = new_client(), base64.b64encode(bytes(range(256)) * 2000).decode()
    image = {"type": "image", "base64": data, "mime_type": "image/png"}
    thread_id = started(user, "chat", [{"type": "text", "text": "Look"}, image])
    assert texts(user.threads.get_state(thread_id)["values"])[0][1] == image
