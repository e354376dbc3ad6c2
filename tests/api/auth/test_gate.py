"""Every route and command, taken from the app's own tables, with the wrong credentials."""

import re
import uuid
from types import SimpleNamespace
from typing import get_args

import pytest
from fastapi.routing import iter_route_contexts
from websockets.exceptions import ConnectionClosed

from runwire.api.app import create_app
from runwire.dialects import DIALECTS
from runwire.dialects.copilotkit.envelope import Envelope
from runwire.dialects.copilotkit.threads import Part
from runwire.settings import Settings
from runwire.store.database import Database
from runwire_protocol.commands import Command
from tests.support.checks import check_problem
from tests.support.control import command
from tests.support.files import attachment
from tests.support.judge import user
from tests.support.script import call, script
from tests.support.users import OPERATOR, Caller, new_user, rows_of, token_for

PRIVATE = "for the owner's eyes"
OPEN = re.compile(r"/healthz|/readyz|/|/console(/.*)?")
APP = create_app(
    SimpleNamespace(node=SimpleNamespace(settings=Settings(), meter=None, db=Database)),
    None,
    DIALECTS,
)
UNSERVED = "/langgraph/{rest:path}"
TABLE = [route for route in iter_route_contexts(APP.routes) if route.path != UNSERVED]
ROUTES = [(method, r.path) for r in TABLE for method in sorted(r.methods or ()) if method != "HEAD"]
COMMANDS = [
    kind for model in get_args(Command) for kind in get_args(model.model_fields["type"].annotation)
]
BAD_TOKENS = [None, token_for("ann", key="a secret that the server does not know")]


def memory_url(thread_id):
    return f"/memories/item?namespace=notes&key={thread_id}"


def paused_chat(caller):
    chat = caller.chat("batched")
    said = {"type": "text", "text": script(call("send_mail", to="ann", body=PRIVATE))}
    chat.say(user([said, attachment(PRIVATE.encode() * 3000)]))
    view = chat.get(files="address")
    later = {"agent": "batched", "input": {"messages": PRIVATE}, "threadId": chat.id}
    schedule = caller.http.post("/schedules", json=later | {"cron": "@yearly"}).json()
    saved = {"graph_id": "batched", "description": PRIVATE}
    assistant = caller.http.post("/langgraph/assistants", json=saved).json()
    caller.http.put(memory_url(chat.id), json={"value": {"text": PRIVATE}}).raise_for_status()
    chat.ids = {
        "thread_id": chat.id,
        "schedule_id": schedule["id"],
        "assistant_id": assistant.get("assistant_id"),
        "run_id": chat.runs()[0]["id"],
        "interrupt_id": view["interrupts"][0]["id"],
        "message_id": view["messages"][0]["id"],
        "address": view["messages"][0]["content"][1]["source"]["value"],
    }
    return chat


@pytest.fixture(scope="module")
def owned(secured):
    with new_user(secured) as owner:
        chat = paused_chat(owner)
        chat.owner = owner
        yield chat


def request_for(method, path, ids):
    """The request that names the thread in whichever way the route takes one.

    A new route whose body is not AG-UI's run input answers 422 until it has a sample in `bodies`.
    """
    thread_id = ids["thread_id"]
    run = {"threadId": thread_id, "runId": uuid.uuid4().hex, "messages": [user("hello")]}
    bodies = {
        ("PATCH", "/threads/{thread_id}"): {"name": "taken"},
        ("POST", "/threads/{thread_id}/commands"): command("stop", thread_id),
        ("POST", "/agents/{agent}/runs"): {"threadId": thread_id, "input": {"messages": "hello"}},
        ("POST", "/schedules"): {"agent": "batched", "threadId": thread_id, "cron": "@yearly"},
        ("PATCH", "/schedules/{schedule_id}"): {"paused": True},
        ("PUT", "/memories/item"): {"value": {"text": "taken"}},
        ("POST", "/events"): {"threads": {thread_id: 0}},
        ("POST", "/ai-sdk/{agent}"): {
            "id": thread_id,
            "messages": [
                {"id": run["runId"], "role": "user", "parts": [{"type": "text", "text": "hello"}]}
            ],
        },
        ("POST", "/copilotkit"): {"method": "resource/request", "params": {"path": "/threads"}},
    }
    invoked = {"assistant_id": "batched", "input": {"messages": "hello"}}
    for end in ("", "/stream", "/wait"):
        bodies["POST", f"/langgraph/runs{end}"] = invoked
        bodies["POST", f"/langgraph/threads/{{thread_id}}/runs{end}"] = invoked | {"input": None}
    bodies["POST", "/langgraph/runs/batch"] = [invoked | {"thread_id": thread_id, "input": None}]
    bodies["POST", "/langgraph/runs/cancel"] = {"thread_id": thread_id, "run_ids": [ids["run_id"]]}
    for end in ("", "/search", "/count", "/{thread_id}/history", "/{thread_id}/state/checkpoint"):
        bodies["POST", f"/langgraph/threads{end}"] = {}
    bodies["POST", "/langgraph/threads/{thread_id}/state"] = {"values": {}}
    bodies["POST", "/langgraph/threads/prune"] = {"thread_ids": [thread_id]}
    bodies["PATCH", "/langgraph/threads/{thread_id}"] = {"metadata": {"taken": True}}
    bodies |= resource_bodies(thread_id)
    url = path.format(
        agent="batched",
        namespace="inner",
        branch_id=1,
        checkpoint_id="c",
        name="x",
        part="messages",
        **ids,
    )
    if (method, path) == ("GET", "/langgraph/store/items"):
        url += f"?namespace=notes&key={thread_id}"
    return {
        "method": method,
        "url": memory_url(thread_id) if path == "/memories/item" else url,
        # Without it, that stream has no frame until the next run.
        "headers": {"Last-Event-ID": "-"}
        if path == "/langgraph/threads/{thread_id}/stream"
        else {},
        "json": None if method == "GET" else bodies.get((method, path), run),
    }


def resource_bodies(thread_id):
    """Those of the assistants, the store and the crons of LangGraph's SDK."""
    item = {"namespace": ["notes"], "key": thread_id}
    cron = {"assistant_id": "batched", "schedule": "@yearly", "input": {"messages": "hello"}}
    searches = ["assistants/search", "assistants/count", "assistants/{assistant_id}/versions"]
    searches += ["store/items/search", "store/namespaces", "runs/crons/search", "runs/crons/count"]
    return {("POST", f"/langgraph/{path}"): {} for path in searches} | {
        ("POST", "/langgraph/assistants"): {"graph_id": "batched"},
        ("PATCH", "/langgraph/assistants/{assistant_id}"): {"name": "taken"},
        ("POST", "/langgraph/assistants/{assistant_id}/latest"): {"version": 1},
        ("PUT", "/langgraph/store/items"): item | {"value": {"text": "taken"}},
        ("DELETE", "/langgraph/store/items"): item,
        ("POST", "/langgraph/runs/crons"): cron,
        ("POST", "/langgraph/threads/{thread_id}/runs/crons"): cron,
        ("PATCH", "/langgraph/runs/crons/{schedule_id}"): {"enabled": False},
    }


def answer_to(caller, request):
    """The status, and the body or a stream's first event."""
    with caller.http.stream(**request) as response:
        if not response.headers.get("content-type", "").startswith("text/event-stream"):
            return response.status_code, response.read().decode()
        return 200, next(line for line in response.iter_lines() if line.startswith("data:"))


def command_for(kind, ids):
    said = {"message": {"id": uuid.uuid4().hex, "content": "hello"}}
    decided = {"interruptId": ids["interrupt_id"]}
    fields = {
        **dict.fromkeys(["stop", "retry", "subscribe", "unsubscribe"], {}),  # noqa: RUF024
        **dict.fromkeys(["approve", "deny"], decided),
        **dict.fromkeys(["steer", "follow_up"], said),
        **dict.fromkeys(["withdraw", "rewind"], {"messageId": ids["message_id"]}),  # noqa: RUF024
        "resolve": decided | {"status": "cancelled"},
        "edit_state": {"patch": []},
        "switch_branch": {"branchId": 1},
    }
    assert kind in fields, f"Add sample fields for the command {kind!r} to `command_for`."
    return command(kind, ids["thread_id"], **fields[kind])


def test_the_tables_are_the_real_ones(owned):
    described = owned.server.http.get("/openapi.json").json()["paths"]
    assert {(m.upper(), path) for path in described for m in described[path]} <= set(ROUTES)
    assert sum(not route.methods for route in TABLE) == 1, "The one socket is walked below."


@pytest.mark.parametrize(("method", "path"), ROUTES)
def test_a_route_needs_a_good_token(secured, owned, method, path):
    for token in BAD_TOKENS:
        response = Caller(secured, token).http.request(**request_for(method, path, owned.ids))
        if OPEN.fullmatch(path):
            assert response.status_code != 401
        else:
            assert check_problem(response, 401)["code"] == "unauthorized"
            assert response.headers["www-authenticate"] == "Bearer"


@pytest.mark.parametrize(("method", "path"), ROUTES)
def test_a_route_neither_shows_nor_changes_anothers_thread(secured, owned, sign_in, method, path):
    ids = ids_for(owned.owner, path, owned.ids)
    request, before = request_for(method, path, ids), rows_of(secured.database, ids["thread_id"])

    status, body = answer_to(sign_in(), request)

    assert rows_of(secured.database, ids["thread_id"]) == before
    assert PRIVATE in owned.server.http.get(memory_url(owned.id)).text
    assert PRIVATE not in body
    if path == "/events":
        assert '"thread_not_found"' in body
    elif path.endswith("/suggest"):
        assert status == 200, "Suggestions read only what is posted, whichever thread it names."
    elif (method, path) == ("DELETE", "/threads/{thread_id}/approvals"):
        assert status == 403, "It is for operators, whether or not there is such a thread."
    elif "{assistant_id}" in path:
        assert (status, '"assistant_not_found"' in body) == (404, True)
    elif "{schedule_id}" in path:
        assert (status, '"schedule_not_found"' in body) == (404, True)
    elif re.search("{(thread_id|run_id|agent)}", path) or (method, path) == ("POST", "/schedules"):
        assert (status, '"thread_not_found"' in body) == (404, True)
    else:
        assert "{" not in path or OPEN.fullmatch(path), "Say here how it refuses another's id."
        assert ids["thread_id"] not in body


def envelopes_for(thread_id):
    """Each operation of CopilotKit's single endpoint that reaches a thread."""
    run = {"threadId": thread_id, "runId": uuid.uuid4().hex, "messages": [user("hello")]}
    params = {"agentId": "batched", "threadId": thread_id}
    for method in get_args(Envelope.model_fields["method"].annotation):
        if method not in ("info", "agent/suggest", "resource/request"):
            yield {"method": method, "params": params, "body": run}
    resources = [("GET", f"/{part}") for part in get_args(Part)]
    for verb, rest in [*resources, ("PATCH", ""), ("POST", "/archive"), ("DELETE", "")]:
        params = {"httpMethod": verb, "path": f"/threads/{thread_id}{rest}"}
        yield {"method": "resource/request", "params": params, "body": {"name": "taken"}}


def test_copilotkits_single_endpoint_reaches_no_thread_but_the_callers(secured, owned, sign_in):
    before, other = rows_of(secured.database, owned.id), sign_in()
    for envelope in envelopes_for(owned.id):
        refused = other.http.post("/copilotkit", json=envelope)
        assert check_problem(refused, 404)["code"] == "thread_not_found", envelope
    assert rows_of(secured.database, owned.id) == before


@pytest.fixture
def operator(secured):
    with Caller(secured, token_for(OPERATOR), OPERATOR) as operator:
        yield operator


def with_pending_run(caller):
    chat = paused_chat(caller)
    job = {"threadId": chat.id, "input": {"messages": "later"}}
    return chat.ids | {"run_id": caller.http.post("/agents/batched/runs", json=job).json()["id"]}


def ids_for(caller, path, ids):
    """Some routes need another run than the paused chat's."""
    if path == "/langgraph/runs/{run_id}/stream":
        made = caller.http.request(**request_for("POST", "/langgraph/runs", ids))
        return ids | {"run_id": made.json()["run_id"]}
    return with_pending_run(caller) if path.endswith(("/cancel", "/prune")) else ids


def test_the_same_requests_work_for_the_owner(operator):
    """Otherwise a 404 would prove nothing."""
    chat = paused_chat(operator)
    for method, path in ROUTES:
        if not OPEN.fullmatch(path):
            ids = paused_chat(operator).ids if method == "DELETE" else chat.ids
            ids = ids_for(operator, path, ids)
            status, body = answer_to(operator, request_for(method, path, ids))
            assert status < 300 and "thread_not_found" not in body, (method, path, body)


@pytest.mark.parametrize("kind", COMMANDS)
def test_a_command_reaches_no_thread_but_the_senders_own(secured, owned, sign_in, kind):
    before, sent = rows_of(secured.database, owned.id), command_for(kind, owned.ids)
    for token in BAD_TOKENS:
        with Caller(secured, token) as stranger:
            check_problem(stranger.http.post(f"{owned.path}/commands", json=sent), 401)
            control = stranger.socket()
            # A send that meets the close may cost the client the error before it, but not its code.
            with pytest.raises(ConnectionClosed) as closed:
                control.do(sent)
            assert (closed.value.rcvd.code, closed.value.rcvd.reason) == (4401, "unauthorized")

    other, elsewhere = sign_in(), sent | {"threadId": "unused"}
    ack = other.socket().do(sent)
    posted = other.http.post(f"{owned.path}/commands", json=sent)

    assert ack == other.socket().do(elsewhere)
    assert kind == "unsubscribe" or ack["error"]["code"] == "thread_not_found"
    assert posted.json() == other.http.post("/threads/unused/commands", json=elsewhere).json()
    assert rows_of(secured.database, owned.id) == before


@pytest.mark.parametrize("if_busy", ["enqueue", "reject", "interrupt", "steer"])
def test_a_post_cannot_join_resume_or_displace_anothers_run(secured, owned, sign_in, if_busy):
    before, intruder = rows_of(secured.database, owned.id), sign_in()
    resume = [{"interruptId": owned.ids["interrupt_id"], "status": "cancelled"}]
    for agent in ("batched", "chat"):
        chat = intruder.chat(agent, owned.id)
        for body in (chat.body(runId=owned.ids["run_id"]), chat.body("hi", resume=resume)):
            refused = chat.request(body, if_busy=if_busy)
            assert check_problem(refused, 404)["code"] == "thread_not_found"
    assert rows_of(secured.database, owned.id) == before


def test_lists_hold_the_callers_own(owned, sign_in):
    mine = paused_chat(me := sign_in())
    threads = me.http.get("/threads").json()["threads"]
    approvals = me.http.get("/approvals").json()["approvals"]
    assert [(thread["id"], thread["owner"]) for thread in threads] == [(mine.id, me.name)]
    assert [approval["threadId"] for approval in approvals] == [mine.id]
    assert me.chat(thread_id=owned.id).approvals() == []


def test_memories_cross_threads_but_not_users(sign_in):
    ann, bob = sign_in(), sign_in()
    seen = []
    for caller, text in [(ann, "ann 1"), (bob, "bob 1"), (ann, "ann 2")]:
        chat = caller.chat("personal")
        chat.say(script(call("remember", text=text)))
        seen += chat.probe.values("memories")
    assert seen == [["ann 1"], ["bob 1"], ["ann 1", "ann 2"]]


def test_a_factory_gets_the_caller_also_when_a_posted_state_is_checked(sign_in):
    chat = sign_in().chat("tailored")
    chat.post(chat.body("Hello", state={"count": 1})).finish()
    assert chat.view()["state"]["count"] == 1
