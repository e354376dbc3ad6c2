"""One load of the recorded database for all tests. Each thread is changed by one test only."""

from contextlib import ExitStack
from dataclasses import dataclass

import pytest

from tests.conftest import SERVERS
from tests.support.chat import Chat
from tests.support.postgres import create_database, create_role
from tests.support.server import Server
from tests.upgrade import RELEASE, TARGETS
from tests.upgrade.recording import load_answers, load_database, read_routes
from tests.upgrade.scenarios import JWT_SECRET


@dataclass
class Upgraded:
    api: Server
    signed_in: Server
    old: dict
    """What the old release answered about each thread, and under `did` what its graph had done."""
    new: dict
    """What this one answered, before it had a worker."""


@pytest.fixture(scope="module")
def upgraded(postgres, tmp_path_factory, pytestconfig):
    database = create_role(
        create_database(postgres),
        "grant create on database {database} to {role}",
        "grant create on schema public to {role}",
    )
    folder = tmp_path_factory.mktemp("upgrade")
    load_database(RELEASE, database, store_schema="public")
    old, new = load_answers(RELEASE), {}
    (folder / "repaired").touch()
    with ExitStack() as stack:

        def start(role, **settings):
            server = Server(TARGETS, database, folder, role, **settings)
            pytestconfig.stash[SERVERS].append(server)
            stack.callback(pytestconfig.stash[SERVERS].remove, server)
            return stack.enter_context(server)

        api = start("api")
        for thread_id in old:
            with Chat(api, thread_id=thread_id) as chat:  # Closing it opens its gates.
                new[thread_id] = read_routes(chat)
        start("worker", lease_seconds=4)  # A young Postgres puts takeovers off for one lease.
        yield Upgraded(api, start("api", jwt_secret=JWT_SECRET), old, new)


@pytest.fixture
def thread(upgraded, new_chat):
    """Open a recorded thread by its id."""
    return lambda name: new_chat(upgraded.old[name]["view"]["agent"], upgraded.api, name)
