from pathlib import Path

import pytest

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
