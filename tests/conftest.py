"""Fixtures for tests that use a real Postgres, real servers and the stock client."""

import gc
import signal
from contextlib import ExitStack, contextmanager

import pytest

pytest.register_assert_rewrite("tests.support")

from tests.support.chat import Chat  # noqa: E402
from tests.support.cluster import Cluster  # noqa: E402
from tests.support.graphs import TARGETS  # noqa: E402
from tests.support.judge import Judge  # noqa: E402
from tests.support.postgres import create_database, temporary_postgres  # noqa: E402
from tests.support.proxy import CuttingProxy  # noqa: E402
from tests.support.server import Server  # noqa: E402
from tests.support.users import SECRET  # noqa: E402

pytest_plugins = ["tests.support.servers"]

SERVERS = pytest.StashKey[list[Server]]()
SLOWEST_FILES = {"test_install.py", "test_webhooks.py", "test_chaos.py"}
# Each fixture that starts a database or a process depends on one of these.
SERVER_FIXTURES = {"postgres", "judge", "sign_in"}


def pytest_configure(config):
    config.stash[SERVERS] = []
    config.addinivalue_line("markers", "server: needs a database or another process")
    # A shell's background job ignores Ctrl-C, and the tests' processes would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    gc.set_threshold(100_000)  # Searching the many imported objects for garbage takes long.


def pytest_collection_modifyitems(items):
    for item in items:
        if SERVER_FIXTURES.intersection(item.fixturenames):
            item.add_marker("server")
    # The slowest tests go first, so that no core waits for them at the end.
    items.sort(key=lambda item: item.path.name not in SLOWEST_FILES)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """Show what the servers logged during a test that failed."""
    report = yield
    for server in item.config.stash[SERVERS]:
        if server.process and (log := server.new_log()) and report.failed:
            report.sections.append((server.log_path.name, log[-8000:]))
    return report


@pytest.fixture(scope="session")
def postgres():
    """The conninfo of this test process's own Postgres."""
    with temporary_postgres() as conninfo:
        yield conninfo


@pytest.fixture
def database(postgres):
    """The conninfo of an empty database."""
    return create_database(postgres)


@pytest.fixture(scope="session")
def judge():
    with Judge() as judge:
        yield judge


@pytest.fixture(scope="session")
def cluster(postgres, tmp_path_factory, pytestconfig):
    """Shared, since a server takes seconds to start. A test that ends a node needs `serve`."""
    folder = tmp_path_factory.mktemp("cluster")
    with Cluster(create_database(postgres), folder, heartbeat_seconds=0.5) as cluster:
        pytestconfig.stash[SERVERS] += cluster.nodes
        yield cluster


@pytest.fixture(scope="session")
def shared_server(postgres, tmp_path_factory, pytestconfig):
    """Serve graphs on a database of their own, for a fixture that outlasts one test."""

    @contextmanager
    def serving(graphs, name):
        with Server(graphs, create_database(postgres), tmp_path_factory.mktemp(name)) as server:
            pytestconfig.stash[SERVERS].append(server)
            yield server
            pytestconfig.stash[SERVERS].remove(server)

    return serving


@pytest.fixture(scope="session")
def shared_pair(postgres, tmp_path_factory, pytestconfig):
    """The same with two nodes: one with no sign-in that runs the graphs, and one with sign-in."""

    @contextmanager
    def serving(graphs, name):
        place = graphs, create_database(postgres), tmp_path_factory.mktemp(name)
        with Server(*place) as open_node, Server(*place, "api", jwt_secret=SECRET) as secured:
            pytestconfig.stash[SERVERS] += [open_node, secured]
            yield open_node, secured

    return serving


@pytest.fixture
def serve(database, tmp_path, pytestconfig):
    """Start servers of the test's own, all on its `database`."""
    with ExitStack() as stack:

        def start(targets=TARGETS, role="all", **settings):
            server = Server(targets, database, tmp_path, role, **settings)
            pytestconfig.stash[SERVERS].append(server)
            stack.callback(pytestconfig.stash[SERVERS].remove, server)
            return stack.enter_context(server)

        yield start


@pytest.fixture
def new_chat(request, judge):
    """Make fresh threads, through the shared cluster's API node unless a server is given."""
    with ExitStack() as stack:

        def make(agent="chat", server=None, thread_id=None):
            server = server or request.getfixturevalue("cluster").api
            return stack.enter_context(Chat(server, agent, judge, thread_id))

        yield make


@pytest.fixture
def chat(new_chat):
    return new_chat()


@pytest.fixture
def proxy(cluster):
    with CuttingProxy(cluster.api.port) as proxy:
        yield proxy
