"""Ten times each limit, and clients that stop reading, on a server whose memory is capped."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import psutil
import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from runwire.cli.serve.heads import MAX_HEAD_BYTES
from runwire.runs.services.pace import BURST_SECONDS
from runwire.settings import Settings
from tests.support.chat import open_stream
from tests.support.checks import check_problem
from tests.support.graphs import targets
from tests.support.postgres import create_database
from tests.support.script import bulk, gate, script
from tests.support.server import Server
from tests.support.users import SECRET, bearer, check_turned_away, rows_of
from tests.support.waiting import PATIENCE_SECONDS, wait_until

MIB = 2**20
SPARE_MEMORY = 320 * MIB
"""Half of what ten times the largest body would take."""
# The others keep their defaults. Ten times these would not fit a body, or would take long to send.
LOWERED = {
    "max_attachment_bytes": MIB // 4,
    "max_commands_per_second": 1,
    "max_queued_runs": 2,
    "max_user_runs": 4,
    "max_user_streams": 3,
}
LIMITS = Settings.model_construct(**LOWERED)
JSON = {"Content-Type": "application/json"}
ASYNC = {"Prefer": "respond-async"}

pytestmark = pytest.mark.timeout(2 * PATIENCE_SECONDS, func_only=True)


def cap_memory(server):
    process = psutil.Process(server.process.pid)
    most = process.memory_info().data + SPARE_MEMORY
    process.rlimit(psutil.RLIMIT_DATA, (most, psutil.RLIM_INFINITY))


@pytest.fixture(scope="module")
def capped(postgres, tmp_path_factory):
    settings = LOWERED | {"jwt_secret": SECRET, "stall_seconds": 2, "heartbeat_seconds": 0.5}
    folder = tmp_path_factory.mktemp("capped")
    with Server(targets("chat"), create_database(postgres), folder, **settings) as server:
        cap_memory(server)
        yield server
        assert "MemoryError" not in server.log_path.read_text()


@pytest.fixture
def ann(sign_in, capped):
    return sign_in(capped)


def check_limit(response, status, limit):
    assert check_problem(response, status)["limit"] == f"RUNWIRE_{limit.upper()}"


@pytest.mark.parametrize(("length", "status"), [(10 * LIMITS.max_body_bytes, 413), (10, 408)])
def test_a_body_that_is_declared_too_large_or_never_comes_is_refused(capped, ann, length, status):
    headers = JSON | bearer(ann.token) | {"Host": "localhost", "Content-Length": length}
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    with socket.create_connection(("127.0.0.1", capped.port)) as client:
        client.sendall(f"POST /agents/chat HTTP/1.1\r\n{head}\r\n".encode())
        assert client.recv(100).startswith(b"HTTP/1.1 %d" % status)


def test_a_body_of_no_declared_length_is_not_kept_past_the_limit(ann):
    pieces = [b" " * MIB] * (10 * LIMITS.max_body_bytes // MIB)
    refused = ann.http.post("/agents/chat", content=iter(pieces), headers=JSON)
    check_limit(refused, 413, "max_body_bytes")


def test_headers_are_not_collected_without_end(capped):
    with socket.create_connection(("127.0.0.1", capped.port)) as client:
        with suppress(ConnectionError):
            client.sendall(b"GET /healthz HTTP/1.1\r\nX: %b\r\n\r\n" % (b"x" * 10 * MAX_HEAD_BYTES))
        assert client.recv(100).startswith(b"HTTP/1.1 400")


@pytest.mark.parametrize(
    ("limit", "status", "opening", "closing"),
    [
        ("max_json_depth", 422, "[", "]"),
        ("max_json_values", 413, "0,", ""),
        ("max_json_values", 413, '"",', ""),
    ],
)
def test_json_is_measured_before_it_is_parsed(ann, limit, status, opening, closing):
    count = 10 * getattr(LIMITS, limit)
    text, control = f"[{opening * count}0{closing * count}]", ann.socket()

    check_limit(ann.http.post("/agents/chat", content=text, headers=JSON), status, limit)
    control.socket.send(text)
    assert control.until(bool, "a refusal")["limit"] == f"RUNWIRE_{limit.upper()}"


def test_an_update_cannot_put_a_large_attachment_into_a_message(capped, ann):
    chat = ann.chat()
    chat.say("Hello")
    data = "AAAA" * LIMITS.max_attachment_bytes
    edited = {"type": "human", "id": chat.view()["messages"][0]["id"]}
    edited["content"] = [{"type": "image", "base64": data, "mime_type": "image/png"}]

    refused = ann.http.post(f"/langgraph{chat.path}/state", json={"values": {"messages": [edited]}})
    check_limit(refused, 413, "max_attachment_bytes")


def test_a_large_attachment_or_patch_changes_nothing(capped, ann):
    chat = ann.chat()
    chat.say("Hello")
    before = rows_of(capped.database, chat.id)
    data = "AAAA" * (10 * LIMITS.max_attachment_bytes // 3)
    parts = [{"type": "image", "source": {"type": "data", "mimeType": "image/png", "value": data}}]
    message = {"id": "m", "role": "user", "content": parts}
    patch = [{"op": "remove", "path": "/a"}] * (10 * LIMITS.max_patch_operations)

    check_limit(chat.request(chat.body(message)), 413, "max_attachment_bytes")
    assert chat.refuse("follow_up", message=message)["code"] == "attachment_too_large"
    assert chat.refuse("edit_state", patch=patch)["code"] == "patch_too_large"
    assert rows_of(capped.database, chat.id) == before


def test_a_large_socket_message_is_rejected_and_a_huge_one_closes_its_socket(ann):
    chat, limit = ann.chat(), LIMITS.max_socket_message_bytes

    assert chat.refuse("deny", interruptId="i", reason="x" * limit)["code"] == "message_too_large"
    # Only the frame's head: a sender that is cut off in mid-message never reads the reason.
    chat.socket.socket.socket.sendall(b"\x82\xff" + (10 * limit).to_bytes(8) + b"mask")
    with pytest.raises(ConnectionClosed, match="1009"):
        chat.socket.socket.recv(PATIENCE_SECONDS)


def test_a_flood_of_commands_is_refused_for_its_sender_alone(capped, ann, sign_in):
    chat, burst = ann.chat(), BURST_SECONDS * LIMITS.max_commands_per_second
    chat.say("Hello")

    sent = [chat.socket.send(chat.command("stop")) for _ in range(10 * burst)]

    codes = [chat.socket.final(one).get("error", {}).get("code") for one in sent]
    assert set(codes) == {None, "too_many_commands"}
    assert burst - 1 <= codes.count(None) <= burst + PATIENCE_SECONDS
    assert sign_in(capped).chat().say("Hello")[-1].event["type"] == "RUN_FINISHED"


def check_admitted(responses, count, limit):
    refused = [response for response in responses if not response.is_success]
    assert len(responses) - len(refused) == count
    for response in refused:
        check_limit(response, 429, limit)
        assert response.headers["retry-after"]


def test_a_threads_queue_is_bounded_and_the_thread_goes_on(ann):
    chat = ann.chat()
    chat.submit(script([gate("held"), "Done"]))

    posts = [chat.request(chat.body("More"), ASYNC) for _ in range(10 * LIMITS.max_queued_runs)]

    # From then on the command rate may refuse first.
    check_admitted(posts[: BURST_SECONDS - 1], LIMITS.max_queued_runs, "max_queued_runs")
    assert {response.status_code for response in posts[LIMITS.max_queued_runs :]} == {429}
    chat.probe.open()
    chat.settled()
    assert [run["status"] for run in chat.runs()] == ["succeeded"] * (1 + LIMITS.max_queued_runs)


def test_a_users_runs_are_bounded_even_if_posted_at_once(ann):
    chats = [ann.chat() for _ in range(10 * LIMITS.max_user_runs)]

    with ThreadPoolExecutor(8) as pool:
        posts = list(
            pool.map(lambda c: c.request(c.body(script([gate("held"), "Done"])), ASYNC), chats)
        )

    assert sum(response.status_code == 429 for response in posts) == 9 * LIMITS.max_user_runs
    assert "too_many_runs" in {response.json().get("code") for response in posts}
    assert len(ann.http.get("/threads").json()["threads"]) == LIMITS.max_user_runs


def test_a_users_streams_and_sockets_are_bounded_until_they_close(ann):
    chat, most = ann.chat(), LIMITS.max_user_streams
    chat.apply("unsubscribe")
    streams = [open_stream(ann, "GET", "/approvals/events") for _ in range(most - 1)]

    check_admitted([ann.http.get("/probe") for _ in range(9 * most)], 0, "max_user_streams")
    check_limit(chat.request(chat.body("Hello")), 429, "max_user_streams")
    check_problem(ann.http.get(chat.path), 404)
    check_turned_away(ann.socket(), 429, "too_many_streams")

    for stream in streams:
        stream.close()
    wait_until(lambda: ann.http.get("/probe").is_success, "a place to be free")


def test_stuck_readers_hold_nobody_up_are_dropped_and_resume(capped, ann):
    cap_memory(capped)  # Anew, since an answer that fills the kernel's buffers takes room too.
    chat = ann.chat()
    chat.submit(script([gate("start"), *[bulk(MIB // 2)] * 14]))
    stream = chat.feed(after=0)
    stream.take(1)
    plain = stream.response.extensions["network_stream"].get_extra_info("socket")
    with connect(f"ws://127.0.0.1:{capped.port}/control", **_unread(ann)) as control:
        control.send(json.dumps(chat.command("subscribe", after=0)))
        for client in (plain, control.socket):
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**16)
        stuck = {plain.getsockname(), control.local_address}
        assert stuck <= peers_of(capped)

        chat.probe.open()
        whole = chat.log()
        wait_until(lambda: not stuck & peers_of(capped), "both to be dropped")

    with pytest.raises(httpx.TransportError):
        stream.finish()
    rest = chat.feed(after=stream.cursor, follow=False).finish()
    assert rest and stream.frames + rest == whole


def _unread(caller):
    """Options with which a socket's library takes in next to nothing until it is asked."""
    quiet = {"compression": None, "max_queue": 1, "max_size": None, "close_timeout": 0}
    return quiet | {"additional_headers": bearer(caller.token), "proxy": None}


def peers_of(server):
    return {tuple(link.raddr) for link in psutil.Process(server.process.pid).net_connections()}
