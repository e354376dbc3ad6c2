"""The two servers, each on a copy of the project. Runwire is told to take any context."""

import json
import os
import shutil
import signal
import subprocess
from contextlib import contextmanager, suppress

import httpx

from tests.parity import graphs
from tests.support.postgres import temporary_postgres
from tests.support.server import Server, free_port
from tests.support.waiting import wait_until

OFFLINE = {
    "LANGGRAPH_CLI_NO_ANALYTICS": "1",
    "LANGGRAPH_NO_VERSION_CHECK": "true",
    "LANGSMITH_TRACING": "false",
}


def write_project(folder):
    shutil.copy(graphs.__file__, folder)
    named = {name: f"./graphs.py:{name}" for name in graphs.NAMES}
    (folder / "langgraph.json").write_text(json.dumps({"dependencies": ["."], "graphs": named}))


@contextmanager
def runwire(folder):
    write_project(folder)
    any_context = ["--client-context", "*"]
    with temporary_postgres() as database, Server(any_context, database, folder) as server:
        yield f"{server.url}/langgraph"


@contextmanager
def langgraph_dev(folder, program):
    write_project(folder)
    port, log_path = free_port(), folder / "dev.log"
    command = [program, "dev", "--no-browser", "--no-reload", "--allow-blocking"]
    command += ["--n-jobs-per-worker", "50", "--port", str(port)]
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    options = {"cwd": folder, "env": inherited | OFFLINE, "start_new_session": True}

    def is_ready():
        assert process.poll() is None, log_path.read_text()
        try:
            return httpx.get(f"http://127.0.0.1:{port}/ok", trust_env=False).is_success
        except httpx.TransportError:
            return False

    with log_path.open("wb") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log, **options)
    try:
        wait_until(is_ready, "langgraph dev to be ready", seconds=300)
        yield f"http://127.0.0.1:{port}"
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
