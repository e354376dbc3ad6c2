"""One thread, as a user reaches it through the routes, the socket and the stock client."""

import json
import uuid
from contextlib import ExitStack
from functools import cached_property
from urllib.parse import quote

from tests.support.control import Control, command
from tests.support.judge import user
from tests.support.probe import Probe
from tests.support.sse import Stream
from tests.support.waiting import wait_until


class Chat:
    """Closing it opens every gate and closes the tabs, streams and socket that it made."""

    def __init__(self, server, agent="chat", judge=None, thread_id=None):
        self.server = server
        self.agent = agent
        self.id = thread_id or uuid.uuid4().hex
        self.path = f"/threads/{quote(self.id, safe='')}"
        self.probe = Probe(server.folder, self.id)
        self._judge = judge
        self._closing = ExitStack()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.probe.open()
        self._closing.close()

    def via(self, server):
        """The same thread through another node."""
        return self._closing.enter_context(Chat(server, self.agent, self._judge, self.id))

    def tab(self, url=None):
        tab = self._judge.tab(url or self.server.url, self.agent, self.id)
        self._closing.callback(tab.close)
        return tab

    def body(self, *messages, **fields):
        """A `RunAgentInput`. A string stands for a new user message."""
        posted = [user(m) if isinstance(m, str) else m for m in messages]
        return {"threadId": self.id, "runId": uuid.uuid4().hex, "messages": posted, **fields}

    def request(self, body, headers=None, **query):
        """POST to the agent and return the response, whatever it is, read whole."""
        return self.server.http.send(self._post(body, headers, query))

    def post(self, body, headers=None, **query):
        return self._stream(self._post(body, headers, query))

    def submit(self, *messages, **query):
        """Start a run with nobody watching, and return it."""
        response = self.request(self.body(*messages), {"Prefer": "respond-async"}, **query)
        assert response.status_code == 202, response.text
        return response.json()

    def say(self, text):
        """Take one turn with no client, and return its frames."""
        return self.post(self.body(text), catch_up=False).finish()

    def feed(self, headers=None, **query):
        return self._get_stream("/events", headers, query)

    def run_events(self, run_id, headers=None, **query):
        return self._get_stream(f"/runs/{quote(run_id, safe='')}/events", headers, query)

    def log(self):
        """Every logged frame, once the thread is idle or paused."""
        return self.feed(after=0, follow=False).finish()

    def get(self, path="", **query):
        return get_json(self.server, self.path + path, **query)

    def view(self):
        return self.get()

    def run(self, run_id):
        return self.get(f"/runs/{quote(run_id, safe='')}")

    def runs(self):
        """Oldest first."""
        return all_pages(self.server, f"{self.path}/runs", "runs")[::-1]

    def approvals(self, status="open"):
        return all_pages(self.server, "/approvals", "approvals", threadId=self.id, status=status)

    def settled(self):
        """The view, once nothing is running or queued."""
        return wait_until(
            lambda: (view := self.view())["status"] != "running" and view, "the thread to settle"
        )

    def until_runs(self, count):
        wait_until(lambda: len(self.runs()) >= count, f"{count} runs")

    @cached_property
    def socket(self):
        return self._closing.enter_context(Control(self.server.url))

    def command(self, kind, **fields):
        return command(kind, self.id, **fields)

    def do(self, kind, **fields):
        """Send a command over the socket, and return its final acknowledgement."""
        return self.socket.do(self.command(kind, **fields))

    def apply(self, kind, **fields):
        ack = self.do(kind, **fields)
        assert ack["status"] == "applied", ack
        return ack

    def refuse(self, kind, **fields):
        """Send a command that must be rejected with a reason, and return that error."""
        ack = self.do(kind, **fields)
        assert ack["status"] == "rejected", ack
        assert ack["error"]["code"] and ack["error"]["message"], ack
        return ack["error"]

    def offer(self, kind, **fields):
        """Send a command that must be accepted and wait. Return it, for `socket.final`."""
        sent = self.socket.send(self.command(kind, **fields))
        ack = self.socket.ack(sent)
        assert ack["status"] == "accepted", ack
        return sent

    def _post(self, body, headers, query):
        # httpx's own encoder cannot write a lone surrogate.
        return self.server.http.build_request(
            "POST",
            f"/agents/{self.agent}",
            content=json.dumps(body),
            headers={"Content-Type": "application/json", **(headers or {})},
            params=query,
        )

    def _get_stream(self, path, headers, query):
        build = self.server.http.build_request
        return self._stream(build("GET", self.path + path, headers=headers, params=query))

    def _stream(self, request):
        return self._closing.enter_context(Stream(self.server.http.send(request, stream=True)))


def open_stream(server, method, path, **options):
    request = server.http.build_request(method, path, **options)
    return Stream(server.http.send(request, stream=True))


def get_json(server, path, **query):
    response = server.http.get(path, params=query)
    assert response.status_code == 200, f"HTTP {response.status_code}: {response.text}"
    return response.json()


def pages(server, path, key, **query):
    """Each page of a list, as its items."""
    while True:
        page = get_json(server, path, **query)
        yield page[key]
        if page["nextCursor"] is None:
            return
        query["cursor"] = page["nextCursor"]


def all_pages(server, path, key, **query):
    return [item for page in pages(server, path, key, **query) for item in page]
