from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.conftest import SERVERS
from tests.security.users import OPERATOR, SECRET, Host, new_user
from tests.support.graphs import targets
from tests.support.postgres import create_database
from tests.support.server import Server

GRAPHS = Path(__file__).with_name("graphs.py")


@pytest.fixture(scope="session")
def secured(postgres, tmp_path_factory, pytestconfig):
    """A server that checks tokens, with the policy in `graphs.py`."""
    arguments = targets("chat", "batched", "two_approvers")
    arguments += [f"{GRAPHS}:{name}" for name in ("personal", "tailored", "keyed")]
    arguments += ["--policy", f"{GRAPHS}:policy", "--access-log", "--log-level", "debug"]
    folder = tmp_path_factory.mktemp("secured")
    settings = {"jwt_secret": SECRET, "operators": OPERATOR}
    with Server(arguments, create_database(postgres), folder, **settings) as server:
        pytestconfig.stash[SERVERS].append(server)
        yield server


@pytest.fixture(scope="session")
def host(postgres, tmp_path_factory):
    """The app in `host.py`, which has a login of its own."""
    folder = tmp_path_factory.mktemp("host")
    with Host("tests.security.host:app", "/ai", create_database(postgres), folder) as host:
        yield host


@pytest.fixture
def sign_in(request):
    """Make new users, of the `secured` server unless another is given."""
    with ExitStack() as stack:

        def make(server=None, **claims):
            server = server or request.getfixturevalue("secured")
            return stack.enter_context(new_user(server, **claims))

        yield make
