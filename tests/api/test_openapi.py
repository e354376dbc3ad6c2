"""Every route says what it answers, and answers as it says."""

import pytest

from tests.api.auth.test_gate import TABLE, ids_for, paused_chat, request_for
from tests.support.openapi import check_described
from tests.support.users import OPERATOR, Caller, token_for

ROUTES = [route for route in TABLE if hasattr(route, "responses") and route.methods]
BODILESS = (204, 304, 307)


@pytest.fixture(scope="module")
def operator(secured):
    with Caller(secured, token_for(OPERATOR), OPERATOR) as caller:
        yield caller


@pytest.fixture(scope="module")
def document(operator):
    return operator.http.get("/openapi.json").json()


@pytest.mark.parametrize("route", ROUTES, ids=lambda route: f"{min(route.methods)} {route.path}")
def test_a_route_declares_its_answers_and_its_errors(route):
    answers = dict(route.responses)

    assert "application/problem+json" in answers.pop("default")["content"]
    assert answers, "Give the route `responses=`, from runwire.api.openapi."
    for status, answer in answers.items():
        assert status in BODILESS or answer["content"]
        if "application/json" in answer.get("content", {}):
            assert answer["content"]["application/json"]["schema"]


def test_every_route_succeeds_as_the_document_says(operator, document):
    chat = paused_chat(operator)
    chat.offer("follow_up", message={"id": "waits", "content": "and then?"})
    operations = [(m.upper(), path) for path, methods in document["paths"].items() for m in methods]
    # Reading comes first, while there is still an open interrupt and a waiting message to show.
    operations.sort(
        key=lambda operation: ["GET", "PUT", "PATCH", "POST", "DELETE"].index(operation[0])
    )

    for method, path in operations:
        if method == "DELETE":
            chat = paused_chat(operator)
        ids = ids_for(operator, path, chat.ids)
        with operator.http.stream(**request_for(method, path, ids)) as response:
            assert response.is_success, (method, path, response.read())
            check_described(document, path, response)


def test_the_other_forms_of_an_answer_are_as_the_document_says(operator, document):
    chat, http = paused_chat(operator), operator.http
    commands = "/threads/{thread_id}/commands"

    def decide(kind):
        command = chat.command(kind, interruptId=chat.ids["interrupt_id"], reason="Because.")
        return http.post(f"{chat.path}/commands", json=command)

    answers = [
        (commands, decide("approve")),
        (commands, too_late := decide("deny")),
        ("/approvals", http.get("/approvals", params={"status": "decided", "threadId": chat.id})),
        ("/events", http.post("/events?wait=1", json={"threads": {chat.id: None, "none": 0}})),
        ("/agents/{agent}", chat.request(chat.body("hello"), {"Prefer": "respond-async"})),
        ("/threads/{thread_id}", http.get("/threads/none")),
        *(
            ("/copilotkit/threads/{thread_id}/{part}", http.get(f"/copilotkit{chat.path}/{part}"))
            for part in ("state", "events")
        ),
    ]

    assert too_late.json()["decision"]["status"] == "resolved"
    assert [response.status_code for _, response in answers] == [*[200] * 4, 202, 404, 200, 200]
    for path, response in answers:
        check_described(document, path, response)
