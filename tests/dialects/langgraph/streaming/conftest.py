import pytest
from langgraph_sdk import get_sync_client

from tests.conftest import SERVERS
from tests.dialects.langgraph.streaming.reading import TARGETS, Thread
from tests.support.cluster import Cluster
from tests.support.postgres import create_database


@pytest.fixture(scope="package")
def nodes(postgres, tmp_path_factory, pytestconfig):
    with Cluster(create_database(postgres), tmp_path_factory.mktemp("streams"), TARGETS) as nodes:
        pytestconfig.stash[SERVERS] += nodes.nodes
        yield nodes
        for node in nodes.nodes:
            pytestconfig.stash[SERVERS].remove(node)


@pytest.fixture
def thread_of(nodes):
    """Make threads whose client is far from the worker."""
    made = []
    with get_sync_client(url=f"{nodes.api.url}/langgraph", api_key=None) as client:

        def make(agent):
            made.append(Thread(client, agent, nodes.api.folder))
            return made[-1]

        yield make
        for thread in made:
            thread.probe.open()
