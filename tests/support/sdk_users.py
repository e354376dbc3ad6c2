"""LangGraph's SDK on the servers of `graphs/tuned.py`. Import the fixtures that a module needs."""

import json
import uuid
from contextlib import ExitStack, contextmanager

import httpx
import pytest
from langgraph_sdk import get_sync_client

OWN = dict.fromkeys(["threads", "assistants", "crons", "store"])
"""The verdicts by which each user reaches only their own."""


@contextmanager
def refused(status, code):
    with pytest.raises(httpx.HTTPStatusError) as raised:
        yield
    response = raised.value.response
    assert (response.status_code, response.json()["code"]) == (status, code), response.text


@pytest.fixture(scope="module")
def sdk(tuned):
    with get_sync_client(url=f"{tuned.url}/langgraph") as client:
        yield client


@pytest.fixture
def tag():
    """Metadata that nothing else on a shared server has."""
    return {"test": uuid.uuid4().hex}


@pytest.fixture
def teammate(tuned_teams):
    """Make the clients of new users, by default all of one new team."""
    team = uuid.uuid4().hex
    with ExitStack() as stack:

        def make(**fields):
            name = uuid.uuid4().hex
            user = {"identity": name, "team": team, "plan": "free", **fields}
            (tuned_teams.folder / f"{name}.user").write_text(json.dumps(user))
            url, headers = f"{tuned_teams.url}/langgraph", {"Authorization": f"Bearer {name}"}
            return stack.enter_context(get_sync_client(url=url, headers=headers))

        yield make
