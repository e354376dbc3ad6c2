from pathlib import Path

import pytest

from tests.conftest import SERVERS
from tests.support.postgres import create_database
from tests.support.server import Server
from tests.support.users import SECRET

GRAPHS = Path(__file__).with_name("graphs.py")
NAMES = (
    *("deep", "deep_summarising", "swarm"),
    *("last_message", "full_history", "no_handoff_messages", "side_by_side"),
)


@pytest.fixture(scope="session")
def packages(shared_server):
    with shared_server([f"{name}={GRAPHS}:{name}" for name in NAMES], "packages") as server:
        yield server


@pytest.fixture
def talk(new_chat, packages):
    return lambda agent: new_chat(agent, packages)


@pytest.fixture(scope="session")
def remote_server(postgres, tmp_path_factory, pytestconfig):
    """It checks tokens, and its graphs are called through LangGraph's SDK."""
    served = {
        "tests.system.packages.remote_graphs": ("lead", "helper", "consulting", "child"),
        "tests.parity.graphs": ("chat", "plain", "asking", "failing"),
    }
    targets = [f"{name}={module}:{name}" for module, names in served.items() for name in names]
    folder = tmp_path_factory.mktemp("remote")
    with Server(targets, create_database(postgres), folder, jwt_secret=SECRET) as server:
        pytestconfig.stash[SERVERS].append(server)
        yield server
