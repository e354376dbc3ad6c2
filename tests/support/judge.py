"""Tabs of the stock `@ag-ui/client`, held by the Node program in `tests/judge`."""

import base64
import itertools
import json
import subprocess
import threading
import time
import uuid
from concurrent.futures import Future
from pathlib import Path
from urllib.parse import quote, urlencode

from tests.support.events import matches, streamed_text
from tests.support.waiting import PATIENCE_SECONDS

PROGRAM = Path(__file__).parents[1] / "judge"


def user(content, message_id=None):
    return {"id": message_id or uuid.uuid4().hex, "role": "user", "content": content}


class Judge:
    def __init__(self):
        if not (PROGRAM / "node_modules").is_dir():
            raise RuntimeError(f"The stock client is not installed. Run `npm ci` in {PROGRAM}.")
        self._process = subprocess.Popen(
            ["node", PROGRAM / "main.js"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self._numbers = itertools.count()
        self._replies = {}
        self._writing = threading.Lock()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.stdin.close()
        self._process.wait(PATIENCE_SECONDS)
        self._reader.join()
        self._process.stdout.close()

    def tab(self, url, agent, thread_id):
        key = next(self._numbers)
        self.ask(key, "create", threadId=thread_id)
        return Tab(self, key, url, agent, thread_id)

    def ask(self, tab, op, seconds=PATIENCE_SECONDS, **args):
        number = next(self._numbers)
        reply = self._replies[number] = Future()
        given = {name: value for name, value in args.items() if value is not None}
        line = json.dumps({"id": number, "tab": tab, "op": op, "args": given})
        with self._writing:
            self._process.stdin.write(f"{line}\n".encode())
            self._process.stdin.flush()
        answer = reply.result(seconds)
        assert "failure" not in answer, answer["failure"]
        return answer["result"]

    def _read(self):
        for line in self._process.stdout:
            answer = json.loads(line)
            self._replies.pop(answer["id"]).set_result(answer)


class Tab:
    """One `HttpAgent`. `events` and `error` are those of its latest call."""

    def __init__(self, judge, key, url, agent, thread_id):
        self.url = url
        self.events = []
        self.error = None
        self.run_id = None
        self._judge = judge
        self._key = key
        self._agent = agent
        self._thread_id = thread_id
        self._busy = False

    def start(self, text=None, *, resume=None, run_id=None, abort_after=None, **query):
        """Call `runAgent` and go on. With no text and no `resume`, this is the client's retry.

        `tools`, `context` and `forwarded_props` go into the input, and other options into the URL.
        """
        page = {key: query.pop(key, None) for key in ("tools", "context")}
        page["forwardedProps"] = query.pop("forwarded_props", None)
        self.run_id = run_id or uuid.uuid4().hex
        return self._begin(
            "run",
            url=f"{self.url}/agents/{self._agent}?{urlencode(query)}",
            message=None if text is None else user(text),
            resume=resume,
            runId=self.run_id,
            abortAfter=abort_after,
            **page,
        )

    def send(self, text=None, **options):
        return self.start(text, **options).finish()

    def resume(self, *payloads):
        """Answer the open interrupts, in order."""
        pairs = zip(self.interrupts, payloads, strict=True)
        entries = [{"interruptId": i["id"], "status": "resolved", "payload": p} for i, p in pairs]
        return self.send(resume=entries)

    def attach(self, follow=False):
        """Start reading the thread's feed, as a page does when it loads."""
        path = f"/threads/{quote(self._thread_id, safe='')}/events"
        return self._begin("open", url=f"{self.url}{path}?follow={str(follow).lower()}")

    def load(self):
        return self.attach().finish()

    def replay(self, frames):
        data = b"".join(frame.raw for frame in frames)
        return self._begin("replay", base64=base64.b64encode(data).decode()).finish()

    def set(self, messages=None, state=None):
        self._judge.ask(self._key, "set", messages=messages, state=state)
        return self

    def abort(self):
        self._judge.ask(self._key, "abort")
        return self.wait_end()

    def until(self, kind, **fields):
        """Wait until this call has had such an event, and return the first."""

        def find():
            return next((event for event in self.events if matches(event, kind, **fields)), None)

        return self._wait(find, kind)

    def until_text(self, text):
        self._wait(lambda: text in streamed_text(self.events), repr(text))
        return self

    def wait_end(self):
        """Wait until the call resolves or rejects."""
        self._wait(lambda: not self._busy, "the end of the call")
        return self

    def finish(self):
        """Wait for the call, which the client must accept with no warning."""
        self.wait_end()
        assert self.error is None, f"The client refused the stream: {self.error}"
        assert not (warnings := self.warnings), f"The client warned: {warnings}"
        return self

    def report(self):
        return self._judge.ask(self._key, "report")

    @property
    def messages(self):
        return self.report()["messages"]

    @property
    def state(self):
        return self.report()["state"]

    @property
    def interrupts(self):
        return self.report()["interrupts"]

    @property
    def warnings(self):
        """Every console line of the tab's life."""
        return self.report()["warnings"]

    def close(self):
        self._judge.ask(self._key, "close")

    def _begin(self, op, **args):
        self._judge.ask(self._key, op, **args)
        self.events, self.error, self._busy = [], None, True
        return self

    def _wait(self, condition, what):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (value := condition()):
            assert self._busy, f"The call ended before {what}: {self.error or self.events[-5:]}"
            try:
                left = deadline - time.monotonic()
                news = self._judge.ask(self._key, "poll", left, seen=len(self.events))
            except TimeoutError:
                raise TimeoutError(f"Gave up waiting for {what}: {self.events[-5:]}") from None
            self.events += news["events"]
            self._busy, self.error = news["busy"], news["error"]
        return value
