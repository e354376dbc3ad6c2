"""Each test has a database and nodes of its own, so that it knows which worker holds its run."""

from contextlib import ExitStack

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict

from tests.conftest import SERVERS
from tests.faults.nodes import Node


@pytest.fixture
def database(postgres, database):
    """Dropped afterwards, as Postgres would otherwise flush them all to disk when it stops."""
    yield database
    with psycopg.connect(postgres, autocommit=True) as connection:
        connection.execute(f"drop database {conninfo_to_dict(database)['dbname']} with (force)")


@pytest.fixture
def start(database, tmp_path, pytestconfig):
    """Start a node. Pass `ready=False` for one that may die before it is ready."""
    with ExitStack() as stack:

        def start(role="worker", ready=True, url=database, **options):
            node = Node(url, tmp_path, role, **options)
            pytestconfig.stash[SERVERS].append(node)
            stack.callback(pytestconfig.stash[SERVERS].remove, node)
            stack.callback(node.http.close)
            node.launch()
            stack.callback(node.kill)
            if ready:
                node.wait_ready()
            return node

        yield start


@pytest.fixture
def api(start):
    return start("api")


@pytest.fixture
def chat_with(api, new_chat):
    """Make a thread on a node that runs no graph, and so outlives the workers."""
    return lambda agent="chat": new_chat(agent, api)


@pytest.fixture
def chat(chat_with):
    return chat_with()
