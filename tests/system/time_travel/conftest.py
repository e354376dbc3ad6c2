"""One database with two nodes: one with no sign-in that runs the graphs, and one with sign-in."""

import uuid
from contextlib import ExitStack
from pathlib import Path

import pytest
from langgraph_sdk import get_sync_client

from tests.support.users import bearer, token_for
from tests.system.time_travel.graphs import BARE
from tests.system.time_travel.threads import Thread

NAMES = (
    *(*BARE, "summing", "paying", "failing", "keyed", "routed", "two_at_breakpoint", "masking"),
    *("chat", "batched", "nested_batched", "before", "two_approvers", "naming", "beside"),
    *("reviewing", "handing_on"),
)
TARGETS = [f"{name}={Path(__file__).with_name('graphs.py')}:{name}" for name in NAMES]


@pytest.fixture(scope="session")
def fork_nodes(shared_pair):
    with shared_pair(TARGETS, "forks") as both:
        yield both


@pytest.fixture
def new_thread(request, new_chat):
    with ExitStack() as stack:

        def make(agent, signed_in=False, server=None):
            server = server or request.getfixturevalue("fork_nodes")[signed_in]
            headers = bearer(token_for(uuid.uuid4().hex)) if signed_in else None
            client = get_sync_client(url=f"{server.url}/langgraph", api_key=None, headers=headers)
            made = stack.enter_context(client).threads.create(metadata={"graph_id": agent})
            return Thread(client, new_chat(agent, server, made["thread_id"]))

        yield make
