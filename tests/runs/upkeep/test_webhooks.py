"""Signed webhooks, as a receiver on loopback gets them."""

import base64
import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest.mock import ANY

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from tests.support.commands import Command
from tests.support.graphs import targets
from tests.support.openapi import check_value
from tests.support.postgres import create_database, tables_mentioning
from tests.support.script import SECRET, call, fail, gate, script
from tests.support.server import Server
from tests.support.waiting import wait_until

KEY = base64.b64encode(b"a secret that only the tests use").decode()
AGENTS = targets("chat", "batched", "expiring")
MAIL = script(call("send_mail", to="ann", body="hé"))


@dataclass(frozen=True)
class Delivery:
    path: str
    headers: dict
    body: bytes
    status: int

    @property
    def id(self):
        return self.headers["webhook-id"]

    def verified(self):
        return Webhook(KEY).verify(self.body, self.headers)


class Receiver(ThreadingHTTPServer):
    """Answers 204, but for the threads that `statuses` names."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.deliveries = []
        self.statuses = {}

    def of(self, chat):
        return [d for d in self.deliveries if json.loads(d.body)["data"]["threadId"] == chat.id]

    def taken(self, chat, kind, count=1, path="/first"):
        """Wait for this many webhooks of one type, and give the `data` of each."""

        def find():
            good = [d.verified() for d in self.of(chat) if (d.path, d.status) == (path, 204)]
            found = [body["data"] for body in good if body["type"] == kind]
            return len(found) >= count and found

        return wait_until(find, f"{count} of {kind}")


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        status = self.server.statuses.get(json.loads(body)["data"]["threadId"], 204)
        self.server.deliveries.append(Delivery(self.path, dict(self.headers), body, status))
        self.send_response(status)
        self.send_header("Location", f"{self.server.url}/moved")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def receiver():
    with Receiver() as receiver:
        threading.Thread(target=receiver.serve_forever, daemon=True).start()
        yield receiver
        receiver.shutdown()


@pytest.fixture(scope="module")
def server(postgres, receiver, tmp_path_factory):
    urls = f"{receiver.url}/first,{receiver.url}/second"
    where = create_database(postgres), tmp_path_factory.mktemp("webhooks")
    with Server(AGENTS, *where, webhook_urls=urls, webhook_secret=f"whsec_{KEY}") as server:
        yield server


def until_outbox_is_empty(chat):
    wait_until(
        lambda: "outbox" not in tables_mentioning(chat.server.database, chat.id), "every delivery"
    )


def test_an_approval_and_its_runs_are_announced_once_to_every_url(new_chat, server, receiver):
    chat = new_chat("batched", server)
    chat.say(MAIL)
    (asked,) = chat.approvals()
    edit = {"to": "bob", "body": "hi"}

    for _ in range(2):
        chat.apply("approve", interruptId=asked["id"], editedArgs=edit, actor="cy")
    chat.settled()
    until_outbox_is_empty(chat)

    (decided,) = chat.approvals("decided")
    assert (decided["usedArgs"], decided["decisions"][0]["actor"]) == (edit, "cy")
    undelivered = {"delivered": False, "outcome": None, "answer": ANY, "laterQuestion": None}
    runs = [run | {"agent": "batched"} for run in chat.runs()]
    assert [run["status"] for run in runs] == ["interrupted", "succeeded"]
    for path in ("/first", "/second"):
        assert receiver.taken(chat, "approval.requested", path=path) == [asked]
        assert receiver.taken(chat, "approval.decided", path=path) == [decided | undelivered]
        ended = receiver.taken(chat, "run.ended", path=path)
        assert sorted(ended, key=lambda run: run["firstCursor"]) == runs
        assert len({delivery.id for delivery in receiver.of(chat) if delivery.path == path}) == 4


def test_each_webhook_is_as_the_openapi_document_says(new_chat, server, receiver):
    chat, document = new_chat("batched", server), server.http.get("/openapi.json").json()
    chat.say(MAIL)
    chat.apply("deny", interruptId=chat.approvals()[0]["id"])
    chat.settled()
    until_outbox_is_empty(chat)

    bodies = [delivery.verified() for delivery in receiver.of(chat)]

    assert {body["type"] for body in bodies} == document["webhooks"].keys()
    for body in bodies:
        content = document["webhooks"][body["type"]]["post"]["requestBody"]["content"]
        check_value(document, content["application/json"]["schema"], body)


def test_a_signature_holds_only_for_its_body_and_the_secret(new_chat, server, receiver):
    chat = new_chat("chat", server)
    chat.say("hello")
    receiver.taken(chat, "run.ended")
    delivery = receiver.of(chat)[0]

    assert delivery.verified().keys() == {"type", "timestamp", "data"}
    with pytest.raises(WebhookVerificationError):
        Webhook(KEY).verify(delivery.body.replace(b"succeeded", b"failed"), delivery.headers)
    with pytest.raises(WebhookVerificationError):
        Webhook(b"another secret").verify(delivery.body, delivery.headers)


def test_failed_stopped_and_never_started_runs_are_announced(new_chat, server, receiver):
    chat = new_chat("chat", server)
    chat.say(script(fail()))
    running = chat.submit(script(gate("mid")))
    chat.probe.reached("mid")
    queued = chat.submit("later")

    chat.apply("stop")

    assert {run["id"]: run["status"] for run in receiver.taken(chat, "run.ended", 3)} == {
        chat.runs()[0]["id"]: "failed",
        running["id"]: "cancelled",
        queued["id"]: "cancelled",
    }
    assert not any(SECRET.encode() in delivery.body for delivery in receiver.of(chat))


def test_an_expiry_is_announced_as_a_decision(new_chat, server, receiver):
    chat = new_chat("expiring", server)
    chat.say(MAIL)

    (decided,) = receiver.taken(chat, "approval.decided")

    assert (decided["status"], decided["usedArgs"]) == ("expired", None)


@pytest.mark.parametrize("status", [500, 307])
def test_a_refused_webhook_comes_again_under_the_same_id(new_chat, server, receiver, status):
    chat = new_chat("chat", server)
    receiver.statuses[chat.id] = status
    chat.say("hello")
    wait_until(lambda: len({d.path for d in receiver.of(chat)}) >= 2, "the first tries")

    del receiver.statuses[chat.id]
    until_outbox_is_empty(chat)

    tries = [delivery for delivery in receiver.of(chat) if delivery.path == "/first"]
    assert [delivery.status for delivery in tries] == [status] * (len(tries) - 1) + [204]
    assert len({(delivery.id, str(delivery.verified())) for delivery in tries}) == 1 < len(tries)
    assert {delivery.path for delivery in receiver.of(chat)} == {"/first", "/second"}


def test_a_webhook_outlives_every_process(new_chat, serve, receiver):
    server = serve(AGENTS, webhook_urls=f"{receiver.url}/first", webhook_secret=KEY)
    chat = new_chat("chat", server)
    receiver.statuses[chat.id] = 503
    chat.say("hello")
    wait_until(lambda: receiver.of(chat), "the first try")

    server.stop()
    del receiver.statuses[chat.id]
    server.start()

    # A try that the stop broke off is due again only when its claim has run out.
    wait_until(lambda: receiver.of(chat)[-1].status == 204, "the delivery", seconds=60)
    assert receiver.taken(chat, "run.ended")[0]["status"] == "succeeded"
    assert len({delivery.id for delivery in receiver.of(chat)}) == 1


def test_nothing_that_a_client_posts_sets_a_url(new_chat, server, receiver):
    chat = new_chat("chat", server)
    url = f"{receiver.url}/posted"
    fields = dict.fromkeys(("webhook", "webhookUrl", "webhook_urls", "RUNWIRE_WEBHOOK_URLS"), url)
    props = fields | {"config": {"configurable": fields}}
    body = chat.body(script(call("ask", questions=[fields])), state=fields, forwardedProps=props)

    chat.post(body | fields, {"Webhook-Url": url}, **fields).finish()
    (asked,) = chat.approvals()
    chat.refuse("resolve", interruptId=asked["id"], status="resolved", **fields)
    chat.apply("resolve", interruptId=asked["id"], status="resolved", payload=fields)
    chat.settled()
    until_outbox_is_empty(chat)

    assert len(receiver.taken(chat, "run.ended", 2)) == 2
    assert {delivery.path for delivery in receiver.of(chat)} == {"/first", "/second"}


@pytest.mark.parametrize(
    ("scheme", "secret", "named"),
    [
        ("ftp", KEY, "RUNWIRE_WEBHOOK_URLS"),
        ("http", "", "RUNWIRE_WEBHOOK_SECRET"),
        ("http", "not base64, but a passphrase!", "RUNWIRE_WEBHOOK_SECRET"),
    ],
    ids=["not http", "no secret", "not base64"],
)
def test_a_bad_setting_gives_one_line(database, receiver, tmp_path, scheme, secret, named):
    url = f"{receiver.url.replace('http', scheme)}/token-in-the-path"
    settings = {"database_url": database, "webhook_urls": url, "webhook_secret": secret}

    code, output = Command(tmp_path, "serve", "--port", 0, **settings).result()

    (line,) = output.splitlines()
    assert code != 0
    assert named in line
    assert not any(private in line for private in (KEY, "passphrase", "token-in-the-path"))
