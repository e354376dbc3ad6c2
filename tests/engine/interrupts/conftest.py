"""One server has every graph of this package. Another, with sign-in, has a few."""

import pytest
from langgraph.graph import StateGraph
from langgraph.pregel import Pregel

from runwire import Agent
from tests.conftest import SERVERS
from tests.engine.interrupts import situations, ways
from tests.support.postgres import create_database
from tests.support.server import Server
from tests.support.users import OPERATOR, SECRET


def targets_in(module):
    return [
        f"{name}={module.__name__}:{name}"
        for name, value in vars(module).items()
        if isinstance(value, Agent | Pregel | StateGraph) or name.startswith(("moved_", "due_"))
    ]


def shared(arguments, postgres, folder, config, **settings):
    with Server(arguments, create_database(postgres), folder, **settings) as server:
        config.stash[SERVERS].append(server)
        yield server


@pytest.fixture(scope="session")
def deciding(postgres, tmp_path_factory, pytestconfig):
    targets, folder = targets_in(ways) + targets_in(situations), tmp_path_factory.mktemp("deciding")
    # Overdue interrupts are looked for at each poll.
    yield from shared(targets, postgres, folder, pytestconfig, poll_seconds=0.1)


@pytest.fixture(scope="session")
def signed(postgres, tmp_path_factory, pytestconfig):
    arguments = [f"{situations.__name__}:two_batched", f"{ways.__name__}:inbox_node"]
    arguments += [f"{situations.__name__}:two_looping"]
    arguments += ["--policy", f"{situations.__name__}:policy"]
    settings = {"jwt_secret": SECRET, "operators": OPERATOR}
    yield from shared(
        arguments, postgres, tmp_path_factory.mktemp("signed"), pytestconfig, **settings
    )


@pytest.fixture
def thread(new_chat, deciding):
    return lambda agent: new_chat(agent, deciding)
