import uuid
from contextlib import ExitStack

import pytest
from langgraph_sdk import get_sync_client

from tests.support.probe import Probe
from tests.support.users import bearer, token_for
from tests.support.waiting import PATIENCE_SECONDS


class SdkThread:
    """One thread of one agent, through the real SDK."""

    def __init__(self, client, server, agent, thread_id=None):
        self.client, self.runs, self.agent = client, client.runs, agent
        self.id = thread_id or client.threads.create()["thread_id"]
        self.probe = Probe(server.folder, self.id)

    def wait(self, *messages, **options):
        return self.runs.wait(self.id, self.agent, **_with_input(messages, options))

    def create(self, *messages, **options):
        return self.runs.create(self.id, self.agent, **_with_input(messages, options))["run_id"]

    def resume(self, value, **options):
        return self.wait(command={"resume": value}, **options)

    def join(self, run_id):
        return self.runs.join(self.id, run_id)

    def statuses(self):
        """The oldest run's comes first."""
        return [run["status"] for run in self.runs.list(self.id, limit=100)][::-1]

    def values(self):
        return self.client.threads.get_state(self.id)["values"]


def _with_input(messages, options):
    return {"input": {"messages": list(messages)}, **options} if messages else options


def human(content, **fields):
    return {"type": "human", "content": content, "id": uuid.uuid4().hex, **fields}


def texts(values):
    return [message["content"] for message in values.get("messages", ())]


@pytest.fixture
def sdk_thread(request):
    """Make threads on the cluster. With a `user`, they are on the server that has sign-in."""
    with ExitStack() as stack:

        def make(agent="chat", server=None, user=None, thread_id=None, **claims):
            if server is None:
                server = request.getfixturevalue("secured" if user else "cluster")
                server = getattr(server, "api", server)
            client = get_sync_client(
                url=f"{server.url}/langgraph",
                api_key=None,
                headers=user and bearer(token_for(user, **claims)),
                timeout=PATIENCE_SECONDS,
            )
            return SdkThread(stack.enter_context(client), server, agent, thread_id)

        yield make
