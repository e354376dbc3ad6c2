"""Generated requests and socket messages. `FUZZ_SCALE=20` makes twenty times as many."""

import json
import os
import random
from contextlib import suppress

import httpx
import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis import GenerationMode

from tests.api.auth.test_gate import COMMANDS, command_for, paused_chat
from tests.support.checks import check_problem
from tests.support.openapi import check_described
from tests.support.script import echo

SCALE = int(os.environ.get("FUZZ_SCALE", "1"))
ODD = [
    *(None, True, 0, -1, 1.5, 2**31, 2**63, 10**400, float("nan"), [], {}, [[]], [None], [{}]),
    *("", " ", "\0", "\ud83d", "\u2028", "a/b", "%s", "'", "x" * 257, "auth ", "/", "/messages"),
    {"\0": "\0"},
    {"approved": "yes"},
    [{"type": "text", "text": "\0"}],
    [{"op": "move", "from": "", "path": "/data"}],
    [{"op": "replace", "path": "", "value": []}],
]
FIELDS = ["id", "type", "threadId", "runId", "actor", "after", "messages", "editedArgs", "reason"]
FIELDS += ["payload", "content", "__proto__"]


@pytest.fixture(autouse=True)
def no_traceback_is_logged(secured):
    secured.new_log()
    yield
    assert "Traceback" not in secured.new_log()


def test_a_user_whose_id_has_a_slash_can_follow_up_and_rewind(sign_in):
    chat = paused_chat(caller := sign_in())
    assert "/" in chat.view()["owner"]
    control, first = caller.socket(), chat.view()["messages"][0]["id"]

    later = chat.command("follow_up", message={"id": "later", "content": "More."})
    control.socket.send(json.dumps(later))
    assert control.until(lambda ack: ack["type"] == "ack", "an answer", 0)["status"] == "accepted"
    chat.apply("stop")
    chat.apply("rewind", messageId=first, content="Other.")


def check_unbroken(chat):
    chat.apply("stop")
    chat.say("one more")
    view = chat.view()
    assert view["messages"][-1]["content"] == echo("one more")
    assert [frame.cursor for frame in chat.log()] == list(range(1, view["cursor"] + 1))


def aim(case, chat):
    """Random ids would get no further than a 404."""
    known = {"agent": chat.agent, **chat.ids}
    if case.method != "DELETE":
        case.path_parameters = {k: known.get(k, v) for k, v in case.path_parameters.items()}
    if isinstance(case.body, dict):
        known = {"threadId": chat.id, "interruptId": chat.ids["interrupt_id"]}
        case.body = {key: known.get(key, value) for key, value in case.body.items()}


def send(caller, case, document):
    """Give the status. A stream is left once it has begun, since some never end."""
    made = case.as_transport_kwargs(base_url=caller.url)
    headers = {k: v for k, v in made["headers"].items() if k.lower() != "authorization"}
    options = {"params": made.get("params"), "headers": headers}
    if "json" in made:
        options["content"] = json.dumps(made["json"])
    # The client itself refuses to send some headers and URLs.
    with (
        suppress(httpx.LocalProtocolError, httpx.InvalidURL, UnicodeError),
        caller.http.stream(made["method"], made["url"], **options) as response,
    ):
        if response.is_error:
            response.read()
            check_problem(response, response.status_code)
        assert response.status_code < 500, response.text
        # Another method, or an id that is empty, leads to some other operation or to none.
        if response.request.method == case.operation.method.upper() and not response.is_redirect:
            check_described(document, case.operation.path, response)
        return response.status_code


def test_no_request_that_schemathesis_makes_fails_the_server_or_breaks_a_thread(sign_in):
    caller = sign_in()
    chat, statuses = paused_chat(caller), []
    document = caller.http.get("/openapi.json").json()
    schema = schemathesis.openapi.from_dict(document)

    for found in schema.get_all_operations():
        operation = found.ok()
        cases = operation.as_strategy(GenerationMode.POSITIVE)

        @settings(
            max_examples=(6 if operation.body else 2) * SCALE,
            derandomize=True,
            deadline=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        @given(cases | operation.as_strategy(GenerationMode.NEGATIVE))
        def attempt(case):
            aim(case, chat)
            statuses.append(send(caller, case, document))

        attempt()

    assert {200, 404, 422} <= set(statuses) and statuses.count(None) < len(statuses) / 4
    check_unbroken(chat)


def mutated(dice, value):
    """Replace, drop or add one field, at any depth."""
    key = dice.choice([*value, *value, *FIELDS])
    if isinstance(value.get(key), dict) and dice.random() < 0.7:
        return value | {key: mutated(dice, value[key])}
    if key in value and dice.random() < 0.2:
        return {name: item for name, item in value.items() if name != key}
    return value | {key: dice.choice(ODD)}


def message_for(dice, ids):
    whole = command_for(dice.choice(COMMANDS), ids)
    text = json.dumps(mutated(dice, whole))
    odd_forms = [
        text[: dice.randrange(len(text))],
        dice.randbytes(20),
        json.dumps(dice.choice(ODD)),
    ]
    return dice.choice([*odd_forms, text.encode("utf-16"), json.dumps(whole), *[text] * 12])


@pytest.mark.parametrize("seed", range(2 * SCALE))
def test_every_socket_message_is_answered_and_none_closes_it_or_breaks_a_thread(sign_in, seed):
    dice, chat = random.Random(seed), paused_chat(caller := sign_in())
    control, count = caller.socket(), 150

    for _ in range(count):
        start = len(control.received)
        control.socket.send(message_for(dice, chat.ids))
        control.until(lambda message: message["type"] == "ack", "an answer", start)

    codes = {message.get("error", {}).get("code") for message in control.received}
    assert {None, "invalid_json", "invalid_command"} <= codes
    assert control.do(chat.command("unsubscribe"))["status"] == "applied"
    check_unbroken(chat)
