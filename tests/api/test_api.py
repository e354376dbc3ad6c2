"""Headers, heartbeats, problem documents and which pages may call."""

import pytest
from websockets.exceptions import InvalidStatus

from tests.support.chat import get_json
from tests.support.checks import check_problem
from tests.support.control import Control
from tests.support.graphs import NAMES, targets
from tests.support.judge import user
from tests.support.postgres import tables_mentioning
from tests.support.script import call, gate, script

LOCAL_PAGE = "http://localhost:5173"
OTHER_PAGE = "https://shop.example"


def preflight(server, origin):
    asked = {
        "Origin": origin,
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "content-type, last-event-id, prefer",
    }
    response = server.http.options("/agents/chat", headers=asked)
    return response.is_success and response.headers.get("access-control-allow-origin") == origin


def socket_opens(server, origin):
    try:
        Control(server.url, origin).close()
    except InvalidStatus:
        return False
    return True


def test_every_stream_tells_proxies_not_to_buffer_it(chat):
    body = chat.body(script(gate("start")))

    for stream in (chat.post(body), chat.run_events(body["runId"]), chat.feed()):
        assert stream.response.headers["x-accel-buffering"] == "no"
        assert stream.response.headers["cache-control"] == "no-cache, no-transform"
        assert "content-encoding" not in stream.response.headers


def test_a_silent_tool_and_an_idle_feed_get_comment_heartbeats(chat):
    stream = chat.post(chat.body(script(call("lookup", key="a", gate="tool"))))
    stream.until("TOOL_CALL_END")
    assert stream.until_heartbeat().raw.startswith(b":")

    chat.probe.open("tool")
    feed = chat.feed(after=stream.finish()[-1].cursor)
    assert feed.until_heartbeat().raw.startswith(b":")
    assert feed.frames == []


def test_a_queued_run_gets_headers_and_heartbeats_before_it_starts(chat):
    chat.submit(script(gate("start")))

    queued = chat.post(chat.body("second"))

    assert queued.until_heartbeat().raw.startswith(b":")


def test_no_heartbeat_follows_the_end_of_its_response(serve, new_chat):
    chat = new_chat(server=serve(targets("chat"), heartbeat_seconds=0.0001))
    frames = chat.say("hello")

    for _ in range(200):
        assert chat.log() == frames

    assert "Traceback" not in chat.server.log_path.read_text()


def test_agents_are_listed_with_their_capabilities(cluster):
    agents = {agent["name"]: agent for agent in get_json(cluster.api, "/agents")["agents"]}

    assert sorted(agents) == sorted(NAMES)
    assert agents["guarded"]["description"] == "Has keys to protect."
    assert agents["chat"]["capabilities"]["transport"]["resumable"] is True


def test_the_routes_are_described(cluster):
    paths = get_json(cluster.api, "/openapi.json")["paths"]

    assert {"/agents", "/threads", "/approvals", "/events"} <= paths.keys()
    assert cluster.api.http.get("/docs").status_code == 200
    assert cluster.api.http.get("/healthz").status_code == 200


def test_a_run_waits_for_a_worker_which_serves_only_health(serve, new_chat):
    chat = new_chat(server=serve(targets("chat"), role="api"))
    run = chat.submit("hello")
    assert (chat.run(run["id"])["status"], chat.view()["status"]) == ("queued", "running")

    worker = serve(targets("chat"), role="worker")

    assert chat.settled()["status"] == "idle"
    assert {record["pid"] for record in chat.probe.records()} == {worker.process.pid}
    assert worker.http.get("/healthz").status_code == 200
    assert worker.http.get(chat.path).status_code == 404


@pytest.mark.parametrize(
    ("method", "path"),
    [
        ("GET", ""),
        ("GET", "/events"),
        ("GET", "/messages"),
        ("GET", "/runs"),
        ("GET", "/runs/r"),
        ("GET", "/runs/r/events"),
        ("GET", "/branches"),
        ("PATCH", ""),
        ("DELETE", ""),
    ],
)
def test_an_unknown_thread_gets_404(chat, method, path):
    body = {"name": "new"} if method == "PATCH" else None

    check_problem(chat.server.http.request(method, chat.path + path, json=body), 404)


def test_an_unknown_agent_run_branch_or_route_gets_404(chat, new_chat):
    chat.say("hello")
    nobody = new_chat("nobody")

    check_problem(nobody.request(nobody.body("hello")), 404)
    for path in ("/runs/r", "/runs/r/events", "/branches/99", "/nothing"):
        check_problem(chat.server.http.get(chat.path + path), 404)


def test_a_thread_stays_with_its_agent(chat, new_chat):
    log = chat.say("hello")

    check_problem(new_chat("blocking").request(chat.body("second")), 409)

    assert chat.log() == log


MALFORMED = {
    "no run id": {"runId": None},
    "messages not a list": {"messages": "hello"},
    "unknown role": {"messages": [{"id": "m", "role": "wizard", "content": "hello"}]},
    "message with no id": {"messages": [{"role": "user", "content": "hello"}]},
    "content a number": {"messages": [{"id": "m", "role": "user", "content": 5}]},
    "resume with no status": {"resume": [{"interruptId": "i"}]},
    "slash in the run id": {"runId": "a/b"},
    "empty run id": {"runId": ""},
    "long run id": {"runId": "r" * 257},
    "control character in a message id": {"messages": [user("hello", "a\nb")]},
}


@pytest.mark.parametrize("change", MALFORMED.values(), ids=MALFORMED)
def test_a_malformed_run_gets_422_and_writes_nothing(chat, change):
    check_problem(chat.request(chat.body("hello") | change), 422)

    check_problem(chat.server.http.get(chat.path), 404)


@pytest.mark.parametrize("suffix", ["/b", "\x00", "\x7f", "\ud800", "x" * 225], ids=ascii)
def test_a_bad_thread_id_gets_422_and_writes_nothing(chat, suffix):
    check_problem(chat.request(chat.body("hello", threadId=chat.id + suffix)), 422)

    assert tables_mentioning(chat.server.database, chat.id) == []


@pytest.mark.parametrize("content", [b"", b"{", b"[]", b"null", b"\xff\xfe", b"[" * 5000], ids=len)
def test_a_body_that_is_no_json_object_gets_a_problem(cluster, content):
    headers = {"Content-Type": "application/json"}

    response = cluster.api.http.post("/agents/chat", content=content, headers=headers)

    assert response.status_code in {400, 422}
    check_problem(response, response.status_code)


def test_bad_query_values_and_path_ids_get_a_problem(chat):
    chat.say("hello")

    check_problem(chat.request(chat.body("second"), if_busy="shout"), 422)
    for url in (
        "/threads?limit=0",
        "/threads?limit=many",
        "/threads?cursor=nonsense",
        "/threads?agent=%00",
        "/threads/a%00b",
        "/approvals?status=maybe",
        "/approvals?cursor=nonsense",
        f"{chat.path}/runs/a%00b",
        f"{chat.path}/runs?cursor=nonsense",
        f"{chat.path}/messages?cursor=nonsense",
        f"{chat.path}/branches/first",
    ):
        response = chat.server.http.get(url)
        assert response.status_code in {400, 422}, url
        check_problem(response, response.status_code)


@pytest.mark.parametrize("origin", [LOCAL_PAGE, "http://127.0.0.1:3000"])
def test_loopback_pages_may_call_by_default(chat, origin):
    response = chat.request(chat.body("hello"), {"Origin": origin})

    assert response.headers["access-control-allow-origin"] == origin
    assert preflight(chat.server, origin)
    assert socket_opens(chat.server, origin)


@pytest.mark.parametrize("origin", [OTHER_PAGE, "http://localhost.shop.example", "null"])
def test_other_pages_may_not_call_by_default(cluster, origin):
    response = cluster.api.http.get("/agents", headers={"Origin": origin})

    assert "access-control-allow-origin" not in response.headers
    assert not preflight(cluster.api, origin)
    assert not socket_opens(cluster.api, origin)


def test_another_page_cannot_start_a_run_with_a_post_that_needs_no_preflight(chat):
    response = chat.request(
        chat.body("hello"), {"Origin": OTHER_PAGE, "Content-Type": "text/plain"}
    )

    assert response.is_client_error
    check_problem(chat.server.http.get(chat.path), 404)


def test_the_setting_names_other_pages_that_may_call(serve):
    server = serve(targets("chat"), role="api", cors_origins=OTHER_PAGE)

    assert preflight(server, OTHER_PAGE) and socket_opens(server, OTHER_PAGE)
    assert not preflight(server, "https://blog.example")
    assert not socket_opens(server, "https://blog.example")
