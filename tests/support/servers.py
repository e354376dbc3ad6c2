"""Servers that the tests of several packages share, each of one file in `graphs/`."""

import json
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.conftest import SERVERS
from tests.support.graphs import FEATURES, JOBS, REPEATS, targets
from tests.support.postgres import create_database
from tests.support.server import ROOT, Server
from tests.support.terminal import GRAPHS, NAMES, Terminal
from tests.support.users import OPERATOR, SECRET, Host, new_user

POLICY = f"{Path(__file__).parent / 'graphs' / 'secured.py'}:policy"


@pytest.fixture(scope="session")
def features(shared_server):
    """A shared server of the graphs in `graphs/features.py`."""
    with shared_server(targets(*FEATURES, file="features.py"), "features") as server:
        yield server


@pytest.fixture
def featuring(new_chat, features):
    return lambda agent: new_chat(agent, features)


@pytest.fixture(scope="session")
def repeats(shared_server):
    """A shared server of the graphs in `graphs/repeats.py`, which have side effects."""
    with shared_server(targets(*REPEATS, file="repeats.py"), "repeats") as server:
        yield server


@pytest.fixture
def repeating(new_chat, repeats):
    return lambda agent: new_chat(agent, repeats)


@pytest.fixture(scope="session")
def job_server(shared_server):
    """A shared server of the graphs in `graphs/jobs.py`."""
    with shared_server(targets(*JOBS, file="jobs.py"), "jobs") as server:
        yield server


@pytest.fixture(scope="session")
def terminal_server(shared_server):
    """A shared server of the graphs in `graphs/terminal.py`."""
    with shared_server([f"{GRAPHS}:{name}" for name in NAMES], "terminal") as server:
        yield server


@pytest.fixture
def talk_to(new_chat, terminal_server):
    return lambda agent: new_chat(agent, terminal_server)


@pytest.fixture
def terminal(tmp_path):
    with ExitStack() as stack:

        def start(chat, url=None):
            arguments = [chat.agent, "--url", url or chat.server.url, "--thread", chat.id]
            opened = Terminal(arguments, tmp_path / "screen")
            stack.callback(opened.close)
            return opened

        yield start


@pytest.fixture(scope="session")
def secured(postgres, tmp_path_factory, pytestconfig):
    """A server that checks tokens, with the policy in `graphs/secured.py`."""
    arguments = targets("chat", "batched", "two_approvers")
    arguments += targets("personal", "tailored", "keyed", file="secured.py")
    arguments += ["--policy", POLICY, "--access-log", "--log-level", "debug"]
    folder = tmp_path_factory.mktemp("secured")
    settings = {"jwt_secret": SECRET, "operators": OPERATOR}
    with Server(arguments, create_database(postgres), folder, **settings) as server:
        pytestconfig.stash[SERVERS].append(server)
        yield server


@pytest.fixture(scope="session")
def host(postgres, tmp_path_factory):
    """The app in `tests/api/auth/host.py`, which has a login of its own."""
    folder = tmp_path_factory.mktemp("host")
    with Host("tests.api.auth.host:app", "/ai", create_database(postgres), folder) as host:
        yield host


@pytest.fixture
def sign_in(request):
    """Make new users, of the `secured` server unless another is given."""
    with ExitStack() as stack:

        def make(server=None, **claims):
            server = server or request.getfixturevalue("secured")
            return stack.enter_context(new_user(server, **claims))

        yield make


@pytest.fixture(scope="session")
def tuned(shared_server):
    """A shared server of the graphs in `graphs/tuned.py`, with no sign-in."""
    names = ["free", "toned", "closed", "made"]
    with shared_server(targets(*names, file="tuned.py"), "tuned") as server:
        yield server


@pytest.fixture(scope="session")
def tuned_teams(postgres, tmp_path_factory, pytestconfig):
    """The same graphs, behind the `auth` in `tests/runs/services/teams.py`."""
    folder, graphs = tmp_path_factory.mktemp("tuned_teams"), Path(POLICY).with_name("tuned.py")
    config = {
        "graphs": {name: f"{graphs}:{name}" for name in ("free", "toned", "indexed")},
        "auth": {"path": f"{ROOT}/tests/runs/services/teams.py:auth"},
    }
    (folder / "langgraph.json").write_text(json.dumps(config))
    limits = {"max_user_assistants": 3, "max_assistant_versions": 4}
    with Server([], create_database(postgres), folder, **limits) as server:
        pytestconfig.stash[SERVERS].append(server)
        yield server
