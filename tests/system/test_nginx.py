"""Runwire behind a real nginx: as it comes, and with the configuration that we ship."""

import asyncio
import json
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import httpx
import pytest

from tests.support.chat import open_stream
from tests.support.nginx import Nginx
from tests.support.script import call, gate, script
from tests.support.waiting import PATIENCE_SECONDS, wait_until

READ_TIMEOUT_SECONDS = 2
HEARTBEATS_IN_A_TIMEOUT = 4


@pytest.fixture(scope="module")
def nginx(cluster, tmp_path_factory):
    nginx = Nginx(tmp_path_factory.mktemp("nginx"))
    nginx.add_shipped("shipped", [node.port for node in cluster.nodes])
    nginx.add("default", cluster.api.url, listen="")
    nginx.add("impatient", cluster.api.url, f"proxy_read_timeout {READ_TIMEOUT_SECONDS}s;")
    with nginx:
        yield nginx


@pytest.fixture
def through(nginx, cluster):
    """A site of nginx, in the place of a server."""
    with ExitStack() as stack:

        def site(name):
            url = nginx.urls[name]
            http = httpx.Client(
                base_url=url, verify=nginx.tls(), timeout=PATIENCE_SECONDS, trust_env=False
            )
            return SimpleNamespace(
                url=url, http=stack.enter_context(http), folder=cluster.api.folder
            )

        yield site


@pytest.mark.parametrize("site", ["default", "shipped"])
def test_each_word_arrives_before_the_next_is_made(through, new_chat, site):
    chat, words = new_chat(server=through(site)), ["one", "two", "three"]

    stream = chat.post(chat.body(script([part for word in words for part in (word, gate(word))])))

    for word in words:
        stream.until("TEXT_MESSAGE_CONTENT", delta=word)
        chat.probe.open(word)
    assert stream.finish()[-1].event["type"] == "RUN_FINISHED"


def test_heartbeats_hold_every_kind_of_stream_while_a_tool_is_silent(through, new_chat):
    site = through("impatient")
    ours, theirs, enveloped = (new_chat(server=site) for _ in range(3))
    silent = script(call("lookup", key="a", gate="silence"))
    envelope = {"method": "agent/run", "params": {"agentId": "chat"}}

    with ExitStack() as stack:

        def post(path, body):
            stream = stack.enter_context(open_stream(site, "POST", path, json=body))
            stream.until("TOOL_CALL_END")
            return stream

        streams = [
            post("/agents/chat", ours.body(silent)),
            post("/copilotkit/agent/chat/run", theirs.body(silent)),
            post("/copilotkit", envelope | {"body": enveloped.body(silent)}),
        ]
        streams.append(
            stack.enter_context(
                open_stream(site, "POST", "/copilotkit/agent/chat/connect", json=theirs.body())
            )
        )
        for _ in range(HEARTBEATS_IN_A_TIMEOUT + 2):
            streams[-1].until_heartbeat()
        for chat in (ours, theirs, enveloped):
            chat.probe.open("silence")

        for stream in streams:
            assert stream.until("TOOL_CALL_RESULT").event["content"] == "value of a"
            stream.until("RUN_FINISHED")


async def test_twenty_streams_share_one_http2_connection(nginx, new_chat):
    chats, all_open = [new_chat() for _ in range(20)], asyncio.Barrier(20)

    async def take_turn(client, chat):
        body = chat.body(script([chat.id, gate("all open")]))
        async with client.stream("POST", "/agents/chat?twenty", json=body) as response:
            await all_open.wait()
            chat.probe.open()
            lines = [line async for line in response.aiter_lines() if line.startswith("data:")]
        return [json.loads(line.removeprefix("data:")) for line in lines]

    async with httpx.AsyncClient(
        base_url=nginx.urls["shipped"],
        http2=True,
        verify=nginx.tls(),
        timeout=PATIENCE_SECONDS,
        trust_env=False,
    ) as client:
        turns = await asyncio.gather(*(take_turn(client, chat) for chat in chats))

    for chat, events in zip(chats, turns, strict=True):
        assert [e["delta"] for e in events if e["type"] == "TEXT_MESSAGE_CONTENT"] == [chat.id]
        assert events[-1]["type"] == "RUN_FINISHED"

    def logged():
        return [tuple(rest) for *rest, path in nginx.requests() if path.endswith("?twenty")]

    wait_until(lambda: len(logged()) == 20, "nginx to log the requests")
    ((_, protocol),) = set(logged())
    assert protocol == "HTTP/2.0"


def test_a_large_attachment_passes_the_shipped_configuration(through, new_chat):
    chat = new_chat(server=through("shipped"))
    source = {"type": "data", "mimeType": "image/png", "value": "A" * 2**21}
    message = {"id": "m", "role": "user", "content": [{"type": "image", "source": source}]}

    assert chat.post(chat.body(message)).finish()[-1].event["type"] == "RUN_FINISHED"


def test_a_page_of_the_proxys_own_origin_may_post(through, new_chat):
    chat = new_chat(server=through("shipped"))
    ours = {"Host": "10.1.2.3:8443", "Origin": "https://10.1.2.3:8443"}

    assert chat.request(chat.body("Hi"), ours).status_code == 200
    assert chat.request(chat.body("Hi"), ours | {"Host": "10.1.2.4:8443"}).status_code == 403


@pytest.mark.server
def test_a_request_that_gets_503_from_every_node_takes_none_out(tmp_path):
    class Echo(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(int(self.path[1:]))
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Echo) as node:
        threading.Thread(target=node.serve_forever, args=[0.02], daemon=True).start()
        nginx = Nginx(tmp_path)
        nginx.add_shipped("shipped", [node.server_port] * 2)
        url = nginx.urls["shipped"]
        with nginx, httpx.Client(base_url=url, verify=nginx.tls(), trust_env=False) as http:
            statuses = [http.get(path).status_code for path in ("/503", "/200", "/503", "/200")]
        node.shutdown()

    assert statuses == [503, 200, 503, 200]
