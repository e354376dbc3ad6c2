"""The servers that are compared. Each has its own database, in one Postgres."""

import asyncio
import json
import os
import re
import socket
import subprocess
import sys
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, ClassVar
from urllib.parse import quote

import httpx
import orjson
import psutil
from psycopg.conninfo import conninfo_to_dict

from bench import wire
from bench.wire import Reply
from tests.support.postgres import create_database
from tests.support.server import ROOT, free_port
from tests.support.waiting import wait_until

TALKER = f"{Path(__file__).parent / 'peers' / 'talker.py'}:graph"
_SOURCES = (".", "app", "protocol", "alembic", "agents")
"""The servers run this checkout's code, also if another is installed."""
_CHUNKS = re.compile(rb'"content": ?"([\d. ]+)"')


def new_id() -> str:
    return str(uuid.uuid4())


def order(tokens: int = 1, gap: float = 0, **more: object) -> str:
    """Give the user's message that has the talker say so many tokens, `gap` seconds apart."""
    return json.dumps({"tokens": tokens, "gap": gap, **more})


def run_input(thread_id: str, text: str) -> dict[str, Any]:
    message = {"id": new_id(), "role": "user", "content": text}
    empty = {"state": {}, "tools": [], "context": [], "forwardedProps": {}}
    return {"threadId": thread_id, "runId": new_id(), "messages": [message], **empty}


async def stream_messages(port: int, prefix: str, thread_id: str, text: str) -> Reply:
    """Send what `runs.stream` of LangGraph's SDK does."""
    body = {
        "assistant_id": "talker",
        "input": {"messages": [{"role": "user", "content": text}]},
        "stream_mode": ["messages-tuple"],
        "if_not_exists": "create",
    }
    return await wire.fetch(port, f"{prefix}/threads/{thread_id}/runs/stream", body, _CHUNKS)


def family(process: psutil.Process) -> list[psutil.Process]:
    return [process, *process.children(recursive=True)] if process.is_running() else []


def cpu_seconds(process: psutil.Process) -> float:
    """Give the CPU time of a process and of all its descendants, living or not."""
    total = 0.0
    for member in family(process):
        with suppress(psutil.NoSuchProcess, OSError):
            ticked = member.cpu_times()
            own = time.clock_gettime(_cpu_clock(member.pid)) if psutil.LINUX else sum(ticked[:2])
            total += own + ticked.children_user + ticked.children_system
    return total


def _cpu_clock(pid: int) -> int:
    """Linux's `clock_getcpuclockid`. It counts nanoseconds, where psutil has ticks of 10 ms."""
    return (~pid << 3) | 2


class Contender:
    name: ClassVar[str]
    process: psutil.Popen

    def __init__(self, conninfo: str, folder: Path, *arguments: str) -> None:
        self.database, self.port = create_database(conninfo), free_port()
        self.folder, self.arguments = folder / str(self.port), arguments
        self.folder.mkdir()
        self.bytes_sent = 0

    def command(self) -> tuple[list[str], dict[str, str]]:
        """Give the command line and its environment variables."""
        module = f"bench.peers.{self.name}"
        return [sys.executable, "-m", module, self.database, str(self.port), *self.arguments], {}

    def launch(self) -> None:
        command, variables = self.command()
        ours = {key: os.environ[key] for key in ("PATH", "HOME")}
        ours["PYTHONPATH"] = os.pathsep.join(str(ROOT / folder) for folder in _SOURCES)
        with (self.folder / "log").open("wb") as log:
            self.process = psutil.Popen(
                command,
                cwd=self.folder,
                env=ours | variables,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def is_listening(self) -> bool:
        if self.process.poll() is not None:
            raise RuntimeError(f"{self.name} exited:\n{(self.folder / 'log').read_text()}")
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def last_words(self) -> str:
        return (self.folder / "log").read_text()[-1000:]

    def close(self) -> None:
        for member in family(self.process) if self.process.poll() is None else ():
            with suppress(psutil.NoSuchProcess):
                member.kill()
        self.process.wait()

    async def talk(self, text: str, thread_id: str | None = None) -> Reply:
        """Take a turn, and check that all of its tokens arrived."""
        try:
            reply = await self._talk(thread_id or new_id(), text)
        except ConnectionError:
            self.is_listening()  # If it has exited, this raises with its log.
            raise
        wanted = json.loads(text)["tokens"]
        if (count := sum(len(said.split()) for _, said in reply.arrivals)) != wanted:
            raise RuntimeError(f"{self.name} delivered {count} tokens of {wanted}.")
        return reply

    async def listen_to(self, text: str) -> Reply:
        """Take a turn whose number of tokens is not known."""
        return await self._talk(new_id(), text)

    async def talk_often(self, text: str, runs: int, at_once: int) -> None:
        async def in_turn() -> None:
            for _ in range(runs // at_once):
                await self.talk(text)

        await asyncio.gather(*[in_turn() for _ in range(at_once)])

    async def _talk(self, thread_id: str, text: str) -> Reply:
        # Only the newest message is posted. The adapter ignores the query.
        path = "/agents/talker?catch_up=false"
        return await wire.fetch(self.port, path, run_input(thread_id, text))


class Runwire(Contender):
    name = "Runwire"

    def command(self) -> tuple[list[str], dict[str, str]]:
        served = [f"talker={TALKER}", "--port", str(self.port), *self.arguments]
        settings = {"RUNWIRE_DATABASE_URL": self.database, "RUNWIRE_MAX_RUNS": "2000"}
        return [sys.executable, "-m", "runwire", "serve", *served], settings

    def is_listening(self) -> bool:
        """It listens before it has migrated, and answers after."""
        url = f"http://127.0.0.1:{self.port}/readyz"
        return super().is_listening() and httpx.get(url, timeout=120, trust_env=False).is_success


class RunwireBySdk(Runwire):
    async def _talk(self, thread_id: str, text: str) -> Reply:
        return await stream_messages(self.port, "/langgraph", thread_id, text)


class Adapter(Contender):
    name = "adapter"


class Limit(Contender):
    name = "limit"

    async def _talk(self, thread_id: str, text: str) -> Reply:
        return await self.order(agent="talker", thread_id=thread_id, content=text)

    async def order(self, **order: object) -> Reply:
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
        reply = Reply()
        writer.write(orjson.dumps(order, option=orjson.OPT_APPEND_NEWLINE))
        summary = await reader.read()
        writer.close()
        if not summary:
            raise RuntimeError(f"The run raised:\n{self.last_words()}")
        reply.ending = orjson.loads(summary)
        reply.arrivals = reply.ending["arrivals"]
        return reply


class Unsaved(Limit):
    name = "unsaved"


class _Platform(Contender):
    """A server of LangGraph's platform API. Its one argument is its virtual environment."""

    def program(self, name: str) -> str:
        config = {"dependencies": ["."], "graphs": {"talker": TALKER}}
        (self.folder / "langgraph.json").write_text(json.dumps(config))
        return str(Path(self.arguments[0], "bin", name).absolute())

    async def _talk(self, thread_id: str, text: str) -> Reply:
        return await stream_messages(self.port, "", thread_id, text)


class Aegra(_Platform):
    name = "Aegra"

    def command(self) -> tuple[list[str], dict[str, str]]:
        at = {key: quote(str(value)) for key, value in conninfo_to_dict(self.database).items()}
        settings = {
            "DATABASE_URL": f"postgresql://{at['user']}@/{at['dbname']}?host={at['host']}",
            "AEGRA_CONFIG": "langgraph.json",
            "LOG_LEVEL": "WARNING",
            "SQLALCHEMY_POOL_SIZE": "10",
            "SQLALCHEMY_MAX_OVERFLOW": "50",
            "LANGGRAPH_MAX_POOL_SIZE": "10",
        }
        served = ["aegra_api.main:app", "--port", str(self.port), "--no-access-log"]
        return [self.program("uvicorn"), *served], settings


class Dev(_Platform):
    name = "langgraph dev"

    def command(self) -> tuple[list[str], dict[str, str]]:
        options = ["--no-browser", "--no-reload", "--allow-blocking", "--n-jobs-per-worker", "100"]
        options += ["--server-log-level", "warning", "--port", str(self.port)]
        quiet = {"LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "true"}
        return [self.program("langgraph"), "dev", *options], quiet | {"LOG_LEVEL": "WARNING"}


@contextmanager
def running(contenders: Sequence[Contender]) -> Iterator[Sequence[Contender]]:
    with ExitStack() as stack:
        for contender in contenders:
            contender.launch()
            stack.callback(contender.close)
        for contender in contenders:
            wait_until(contender.is_listening, f"{contender.name} to listen", seconds=120)
        yield contenders


@contextmanager
def alone(contender: Contender, among: Sequence[Contender]) -> Iterator[None]:
    """Freeze the others, whose polling would count against this one."""
    others = [
        member for other in among if other is not contender for member in family(other.process)
    ]
    for member in others:
        member.suspend()
    try:
        yield
    finally:
        for member in others:
            member.resume()
