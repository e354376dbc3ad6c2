"""Servers started as a user starts them: any command line, in a folder of their own."""

import os
import re
import subprocess
import sys
import uuid
from pathlib import Path

import httpx

from tests.support.forks import Forked
from tests.support.sse import Stream
from tests.support.waiting import PATIENCE_SECONDS, wait_until

SERVE = [sys.executable, "-m", "runwire", "serve", "--port", "0"]

GRAPH_FILE = """
import os
from dataclasses import dataclass

from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph


@dataclass
class Tally:
    turns: int


class State(MessagesState):
    tally: Tally


def answer(state):
    tally = Tally(state["tally"].turns + 1 if "tally" in state else 1)
    text = f"{os.environ.get('GREETING', 'turn')} {tally.turns}"
    return {"messages": [AIMessage(text)], "tally": tally}


builder = StateGraph(State).add_node(answer).add_edge(START, "answer")
graph = builder.compile()
"""


def environment(**variables):
    """Ours, without what would point a server at a database or at this checkout."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("RUNWIRE_", "PYTHON"))}
    return kept | variables


class Launched:
    def __init__(self, command, folder, **variables):
        self._log = Path(folder) / f"{uuid.uuid4().hex}.log"
        self.process = self._start(command, folder, environment(**variables))

    def _start(self, command, folder, variables):
        with self._log.open("wb") as log:
            return subprocess.Popen(
                command,
                cwd=folder,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        try:
            self.stop()
        finally:
            self.process.kill()
            print(self.output)

    @property
    def output(self):
        return self._log.read_text()

    @property
    def url(self):
        """Waits for the line in which Runwire, or plain uvicorn, gives its address."""
        return wait_until(self._find_url, "the server to be ready", seconds=120)

    def stop(self):
        self.process.terminate()
        return self.process.wait(PATIENCE_SECONDS)

    def _find_url(self):
        assert self.process.poll() is None, self.output
        found = re.search(r"(?:Runwire is ready at|Uvicorn running on) (\S+)\s", self.output)
        return found and found[1]


class Served(Launched):
    """`runwire serve` with these arguments, forked to spare it the imports."""

    def _start(self, arguments, folder, variables):
        return Forked(["serve", "--port", 0, *arguments], folder, variables, self._log, os.setsid)


def get(url):
    return httpx.get(url, timeout=PATIENCE_SECONDS, trust_env=False).raise_for_status().json()


def post_turn(url, agent, thread_id, text="hello"):
    message = {"id": uuid.uuid4().hex, "role": "user", "content": text}
    body = {"threadId": thread_id, "runId": uuid.uuid4().hex, "messages": [message]}
    return httpx.stream(
        "POST", f"{url}/agents/{agent}", json=body, timeout=PATIENCE_SECONDS, trust_env=False
    )


def say(url, agent, thread_id):
    """Run one turn to its end, and give what the agent said."""
    with post_turn(url, agent, thread_id) as response:
        events = [frame.event for frame in Stream(response).finish()]
    assert events[-1]["type"] == "RUN_FINISHED", events[-1]
    return "".join(e["delta"] for e in events if e["type"] == "TEXT_MESSAGE_CONTENT")
