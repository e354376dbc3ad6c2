"""Pages that hold the AI SDK's own chat, in one Node process."""

import itertools
import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.support.waiting import PATIENCE_SECONDS, wait_until

VERSION = os.environ.get("AI_SDK_VERSION")
"""With AI_PACKAGE, what the pages of an older release say of themselves."""


def outline(message):
    """Each part in a word or two: its text, or its type and state."""
    return [
        part["text"]
        if part["type"] == "text"
        else f"{part['type']} {part.get('state', '')}".strip()
        for part in message["parts"]
        if part["type"] not in ("step-start", "data-state")
    ]


class Page:
    def __init__(self, node, key, chat, **options):
        self._node, self._key, self.chat = node, key, chat
        self.api = f"/ai-sdk/{chat.agent}"
        headers = {"AI-SDK-Version": VERSION} if VERSION else {}
        if token := getattr(chat.server, "token", None):
            headers["Authorization"] = f"Bearer {token}"
        self.headers = headers | options.pop("headers", {})
        url = chat.server.url + self.api
        self.do("open", {"id": chat.id, "api": url, "headers": self.headers, **options})

    def do(self, method, *arguments):
        """Call a method of the chat, and do not wait for it."""
        self._node.stdin.write(f"{json.dumps([self._key, method, arguments])}\n".encode())
        self._node.stdin.flush()
        self.now = json.loads(self._node.stdout.readline())
        assert "failure" not in self.now, self.now["failure"]
        return self

    def until(self, condition):
        try:
            wait_until(lambda: condition(self.do("look")), "the page")
        except (AssertionError, TimeoutError) as error:
            raise AssertionError(f"The page has {self.now | {'posts': None}}") from error
        return self

    def shows(self, *parts):
        return self.until(lambda page: page.messages and outline(page.answer) == list(parts))

    def ends(self):
        return self.until(lambda page: not page.now["isBusy"])

    def rests(self):
        assert self.ends().error is None, self.error
        return self

    def start(self, text, **fields):
        return self.do("sendMessage", {"text": text, **fields})

    def send(self, text, **fields):
        return self.start(text, **fields).rests()

    def load(self):
        return self.do("load")

    def reload(self):
        return self.load().do("resumeStream")

    def decide(self, approved, place=0, **fields):
        asking = [p for p in self.answer["parts"] if p.get("state") == "approval-requested"]
        response = {"id": asking[place]["approval"]["id"], "approved": approved, **fields}
        return self.do("addToolApprovalResponse", response)

    def give(self, kind, **fields):
        call = {"tool": kind, "toolCallId": self.part(f"tool-{kind}")["toolCallId"]}
        return self.do("addToolResult", call | fields)

    def post(self, body):
        """As a retry of the network's, or another client, would."""
        return self.chat.server.http.post(self.api, json={"id": self.chat.id, **body})

    def get(self, path):
        return self.chat.server.http.get(f"{self.api}/{self.chat.id}/{path}", headers=self.headers)

    def stop(self, **query):
        return self.chat.server.http.post(f"{self.api}/{self.chat.id}/stop", params=query).json()

    def part(self, kind):
        return [part for part in self.answer["parts"] if part["type"] == kind][-1]

    def check_loads_the_same(self):
        """But for the state and the cursor, which a load has only in its last message."""
        *earlier, last = self.messages
        for message in earlier:
            message["parts"] = [part for part in message["parts"] if part["type"] != "data-state"]
        loaded = self.get("messages").json()
        for message in (*earlier, last, loaded[-1]):
            message.get("metadata", {}).pop("cursor", None)
        assert loaded == [*earlier, last]

    @property
    def messages(self):
        return self.now["messages"]

    @property
    def answer(self):
        return self.messages[-1]

    @property
    def error(self):
        return self.now.get("error")

    @property
    def outlines(self):
        return [outline(message) for message in self.messages]


@pytest.fixture(scope="session")
def open_page():
    program = ["node", Path(__file__).with_name("pages.mjs")]
    with subprocess.Popen(program, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as node:
        keys = itertools.count()
        yield lambda chat, **options: Page(node, next(keys), chat, **options)
        node.stdin.close()
        node.wait(PATIENCE_SECONDS)
