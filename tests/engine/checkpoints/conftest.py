import pytest

from tests.engine.checkpoints.remembering import TARGETS


@pytest.fixture(scope="session")
def remembering_server(shared_server):
    with shared_server(TARGETS, "remembering") as server:
        yield server


@pytest.fixture
def remembering(new_chat, remembering_server):
    return lambda agent: new_chat(agent, remembering_server)
