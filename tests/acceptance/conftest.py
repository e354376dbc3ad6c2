from contextlib import ExitStack

import pytest

pytest.register_assert_rewrite("tests.acceptance.terminal")

from tests.acceptance.terminal import GRAPHS, NAMES, Terminal  # noqa: E402


@pytest.fixture(scope="session")
def terminal_server(shared_server):
    """A shared server of the graphs in `terminal_graphs.py`."""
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
