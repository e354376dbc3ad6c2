"""Starting and stopping Runwire, from the command line and from Python."""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack
from importlib.metadata import version

import httpx
import pytest

from runwire.store.private.home import Home
from tests.support.commands import Command
from tests.support.launch import (
    GRAPH_FILE,
    SERVE,
    Launched,
    Served,
    environment,
    get,
    post_turn,
    say,
)
from tests.support.thorough import thorough
from tests.support.waiting import wait_until

pytestmark = pytest.mark.server

FACTORIES = """
from contextlib import asynccontextmanager

from agent import builder, graph
from runwire import Agent

def plain():
    return builder

async def with_config(config):
    return graph

@asynccontextmanager
async def managed(config):
    yield graph

wrapped = Agent(plain, description="Wrapped.")
"""

WAITING = """
import asyncio, os
from pathlib import Path

from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph

Path(f"{os.getpid()}.pid").touch()

async def wait(state):
    Path("entered").touch()
    while not Path("go").exists():
        await asyncio.sleep(0.01)
    return {"messages": [AIMessage("done")]}

graph = StateGraph(MessagesState).add_node(wait).add_edge(START, "wait")
"""

HOSTS = """
from fastapi import FastAPI

from agent import graph
from runwire import Runwire

alone = Runwire(graphs={"agent": graph})

with_lifespan = FastAPI(lifespan=alone.lifespan)
with_lifespan.mount("/ai", alone)

without_lifespan = FastAPI()
without_lifespan.mount("/ai", alone)
"""


@pytest.fixture
def folder(tmp_path):
    files = {"agent": GRAPH_FILE, "factories": FACTORIES, "waiting": WAITING, "hosts": HOSTS}
    for name, source in (files | {"broken": "\nimport no_such_module"}).items():
        (tmp_path / f"{name}.py").write_text(source)
    return tmp_path


def refusal(folder, *arguments, **settings):
    """The one line with which the server declines to start."""
    done = Command(folder, "serve", "--port", 0, *arguments, **settings).finish()
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1), done.stderr
    return done.stderr


def postgres_is_running(folder):
    return Home(folder / ".runwire" / "postgres").is_running()


def serving_pids(folder):
    return {int(file.stem) for file in folder.glob("*.pid")}


def is_listening(url):
    address = httpx.URL(url)
    with socket.socket() as probe:
        return probe.connect_ex((address.host, address.port)) == 0


def is_draining(url):
    try:
        return httpx.get(f"{url}/readyz").status_code != 200
    except httpx.TransportError:
        return False


@pytest.mark.parametrize(
    ("arguments", "settings", "expected"),
    [
        (["agent.py"], {}, "file.py:variable"),
        (["agent.py:grpah"], {}, "Use one of: builder, graph"),
        (["broken.py:graph"], {}, "broken.py, line 2: ModuleNotFoundError"),
        (["broken.py:graph", "--workers", "2"], {}, "broken.py, line 2: ModuleNotFoundError"),
        (["--config", "nowhere.json"], {}, "nowhere.json"),
        (["--host", "0.0.0.0"], {}, "--no-auth"),
        ([], {"lease_seconds": "soon"}, "RUNWIRE_LEASE_SECONDS"),
        ([], {"data_dir": "agent.py"}, "RUNWIRE_DATA_DIR"),
        ([], {"database_url": "sqlite:///runs.db"}, "RUNWIRE_DATABASE_URL"),
    ],
)
def test_bad_input_ends_with_one_line(folder, arguments, settings, expected):
    assert expected in refusal(folder, *arguments, **settings)


def test_a_taken_port_ends_with_one_line(folder):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        assert f"Port {port} on 127.0.0.1 is in use" in refusal(folder, "--port", port)


def test_an_unreachable_database_ends_with_one_line_that_hides_the_password(folder):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"postgresql://me:hunter2@127.0.0.1:{closed.getsockname()[1]}/runs"
        line = refusal(folder, "agent.py:graph", database_url=url)
    assert "RUNWIRE_DATABASE_URL" in line
    assert "hunter2" not in line


def test_the_command_starts_without_importing_the_server():
    command = [sys.executable, "-X", "importtime", "-m", "runwire", "--version"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout == f"runwire {version('runwire')}\n"
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert not imported & {"fastapi", "langgraph", "psycopg", "uvicorn"}


def test_ctrl_c_during_the_first_imports_prints_nothing(tmp_path):
    (tmp_path / "typer.py").write_text("import signal; signal.raise_signal(signal.SIGINT)")

    done = subprocess.run(SERVE, cwd=tmp_path, env=environment(), capture_output=True, check=False)

    assert (done.returncode, done.stderr) == (130, b"")


def test_with_nothing_named_it_serves_the_demos_and_its_tip_works(folder):
    with Launched(SERVE, folder) as server:
        names = {agent["name"] for agent in get(f"{server.url}/agents")["agents"]}
        assert names == {"support", "planner", "researcher"}
        assert f"runwire chat --url {server.url}" in server.output
        [curl] = [line for line in server.output.splitlines() if "curl" in line]
        assert b"RUN_FINISHED" in subprocess.check_output(curl, shell=True)
        assert postgres_is_running(folder)
        assert server.stop() == 0
        assert not postgres_is_running(folder)
        assert "POST" not in server.output


def test_langgraph_json_gives_the_graphs_their_env_and_the_settings(folder, database):
    graphs = {"greeter": {"path": "./agent.py:graph", "description": "Greets."}}
    (folder / "langgraph.json").write_text(json.dumps({"graphs": graphs, "env": ".env"}))
    (folder / ".env").write_text(f'GREETING=hello\nRUNWIRE_DATABASE_URL="{database}"\n')
    with Served([], folder) as server:
        [agent] = get(f"{server.url}/agents")["agents"]
        assert (agent["name"], agent["description"]) == ("greeter", "Greets.")
        assert say(server.url, "greeter", "t") == "hello 1"
    assert not (folder / ".runwire").exists()


def test_builders_and_factories_keep_state_between_turns(folder, database):
    names = ["builder", "plain", "with_config", "managed", "wrapped"]
    targets = [f"{name}=factories:{name}" for name in names]
    with Served(targets, folder, RUNWIRE_DATABASE_URL=database) as server:
        for name in names:
            assert [say(server.url, name, name) for _ in range(2)] == ["turn 1", "turn 2"]


def test_nodes_that_start_at_once_on_an_empty_database_all_serve(folder, database):
    with ExitStack() as stack:
        api, worker, both = (
            stack.enter_context(
                Served(["agent.py:graph", "--role", role], folder, RUNWIRE_DATABASE_URL=database)
            )
            for role in ("api", "worker", "all")
        )
        assert httpx.get(f"{worker.url}/agents").status_code == 404
        assert say(both.url, "agent", "t") == "turn 1"
        assert both.stop() == 0
        assert say(api.url, "agent", "t") == "turn 2"


@pytest.mark.parametrize(("workers", "number"), [("1", signal.SIGINT), ("2", signal.SIGTERM)])
def test_a_signal_lets_a_run_finish_and_then_stops_everything(folder, workers, number):
    with Served(["waiting.py:graph", "--workers", workers], folder) as server:
        url = server.url
        assert len(serving_pids(folder)) == int(workers)
        with post_turn(url, "waiting", "t"):
            wait_until((folder / "entered").exists, "the run to start")
        os.killpg(server.process.pid, number)
        wait_until(lambda: is_draining(url), "the drain to begin")
        (folder / "go").touch()
        assert server.process.wait() == 0
        assert not postgres_is_running(folder)
        assert not is_listening(url)
        assert server.output.count("Runwire is ready") == 1
        assert "ERROR" not in server.output
        assert "Traceback" not in server.output
    with Served(["waiting.py:graph", "--role", "api"], folder) as reader:
        [run] = get(f"{reader.url}/threads/t/runs")["runs"]
        assert (run["status"], run["attempts"]) == ("succeeded", 1)


@pytest.mark.thorough
def test_a_dead_worker_is_replaced_and_a_dead_parent_leaves_nothing(folder):
    (folder / "go").touch()
    with Served(["waiting.py:graph", "--workers", "2"], folder) as server:
        url = server.url
        os.kill(min(serving_pids(folder)), signal.SIGKILL)
        wait_until(lambda: len(serving_pids(folder)) == 3, "a new process", seconds=90)
        assert say(url, "waiting", "t") == "done"
        server.process.kill()
        wait_until(lambda: not is_listening(url), "the port to be free")
        wait_until(lambda: not postgres_is_running(folder), "Postgres to stop")


@pytest.mark.parametrize(
    ("app", "prefix"),
    [thorough("alone", ""), thorough("with_lifespan", "/ai"), ("without_lifespan", "/ai")],
)
def test_runwire_is_an_asgi_app_that_cleans_up_after_itself(folder, app, prefix):
    command = [sys.executable, "-m", "uvicorn", f"hosts:{app}", "--port", "0"]
    with Launched(command, folder) as server:
        url = server.url + prefix
        assert say(url, "agent", "t") == "turn 1"
        with httpx.stream("GET", f"{url}/threads/t/events") as feed:
            assert feed.status_code == 200
            server.stop()
        wait_until(lambda: not postgres_is_running(folder), "Postgres to stop")
        assert "Traceback" not in server.output
