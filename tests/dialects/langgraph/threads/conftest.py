"""One database with two nodes: one with no sign-in that runs the graphs, and one with sign-in."""

import uuid
from contextlib import ExitStack
from pathlib import Path

import pytest
from langgraph_sdk import get_sync_client

from tests.dialects.langgraph.threads.talk import GUARDED
from tests.support.users import bearer, token_for

NAMES = (
    *(*GUARDED, "masking_later", "asking", "trusting", "chat", "batched", "before", "claiming"),
    *("held", "prompting", "failing", "circling", "doubling", "made", "invalid", "asking_twice"),
)


@pytest.fixture(scope="session")
def nodes(shared_pair):
    targets = [f"{name}={Path(__file__).with_name('graphs.py')}:{name}" for name in NAMES]
    with shared_pair(targets, "threads") as both:
        yield both


@pytest.fixture
def client(nodes):
    with get_sync_client(url=f"{nodes[0].url}/langgraph", api_key=None) as client:
        yield client


@pytest.fixture
def new_client(nodes):
    """Make the clients of new users. They go through the node that runs no graph."""
    with ExitStack() as stack:

        def make():
            headers = bearer(token_for(uuid.uuid4().hex))
            url = f"{nodes[1].url}/langgraph"
            return stack.enter_context(get_sync_client(url=url, api_key=None, headers=headers))

        yield make
