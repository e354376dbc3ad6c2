"""Making, changing and deleting threads, and what a thread with no agent can do."""

import json
import uuid
from pathlib import Path

import pytest
from langgraph_sdk import get_sync_client
from langgraph_sdk.errors import APIStatusError, ConflictError, NotFoundError

from tests.dialects.langgraph.threads.talk import started
from tests.support import graphs
from tests.support.checks import check_problem
from tests.support.waiting import wait_until


def test_a_thread_is_made_once(client):
    metadata = {"a": None, "odd": "\x00%_'"}
    made = client.threads.create(thread_id=str(uuid.uuid4()), metadata=metadata, graph_id="chat")
    thread_id = made["thread_id"]

    assert made == client.threads.get(thread_id)
    assert (made["status"], made["values"]) == ("idle", None)
    assert made["metadata"] == metadata | {"graph_id": "chat"}
    assert client.threads.create(thread_id=thread_id, if_exists="do_nothing") == made
    with pytest.raises(ConflictError):
        client.threads.create(thread_id=thread_id)


def test_a_thread_is_updated_and_deleted(client):
    thread_id, other_id = (
        started(client, "chat", metadata={"a": 1, "b": 2}),
        started(client, "chat"),
    )
    before, after = (
        client.threads.get(thread_id),
        client.threads.update(thread_id, metadata={"b": 3}),
    )

    assert after["metadata"] == before["metadata"] | {"a": 1, "b": 3, "graph_id": "chat"}
    assert after["updated_at"] > before["updated_at"]
    assert client.threads.update(thread_id, metadata={}, return_minimal=True) is None
    client.threads.delete(thread_id)
    assert client.threads.prune([thread_id, other_id]) == {"pruned_count": 1}
    with pytest.raises(NotFoundError):
        client.threads.get_state(other_id)


def test_anothers_id_cannot_be_taken(new_client):
    thread_id, other = new_client().threads.create()["thread_id"], new_client()
    for if_exists in ("raise", "do_nothing"):
        with pytest.raises(NotFoundError):
            other.threads.create(thread_id=thread_id, if_exists=if_exists)
    with pytest.raises(NotFoundError):
        other.runs.create(thread_id, "chat", input={"messages": "Hi"})


@pytest.mark.parametrize(
    "ask",
    [
        lambda threads: threads.copy("t"),
        lambda threads: threads.prune(["t"], strategy="keep_latest"),
        lambda threads: threads.create(ttl={"ttl": 1, "strategy": "keep_latest"}),
        lambda threads: threads.search(select=["context"]),
        lambda threads: threads.get("t", include=["runs"]),
    ],
)
def test_what_is_not_served_says_so(client, ask):
    with pytest.raises(APIStatusError, match="does not serve"):
        ask(client.threads)


def test_a_thread_has_no_agent_until_its_first_run_in_any_dialect(client, nodes, new_chat):
    chat = new_chat("chat", nodes[0], client.threads.create()["thread_id"])
    assert (chat.get()["agent"], chat.get()["messages"], chat.runs()) == ("", [], [])
    for path in ("/messages", "/branches"):
        chat.get(path)
    said = {"message": {"id": "m", "content": "Hi"}}
    for kind, fields in {"steer": said, "follow_up": said, "edit_state": {"patch": []}}.items():
        assert chat.do(kind, **fields)["error"]["code"] == "no_agent"
    others = {
        "retry": {},
        "stop": {},
        "rewind": {"messageId": "m"},
        "switch_branch": {"branchId": 1},
    }
    for kind, fields in others.items():
        assert chat.do(kind, **fields)["status"] != "accepted"
    refused = nodes[0].http.post("/agents/chat/runs", json={"threadId": chat.id, "input": 5})
    check_problem(refused, 422)
    assert (chat.get()["agent"], chat.runs()) == ("", [])

    chat.say("Hi")
    assert client.threads.get(chat.id)["metadata"]["graph_id"] == chat.get()["agent"] == "chat"
    with pytest.raises(ConflictError):
        client.runs.create(chat.id, "batched", input={"messages": "Hi"})


@pytest.mark.thorough
def test_a_thread_goes_when_its_own_time_is_over(serve, tmp_path):
    config = tmp_path / "langgraph.json"
    target = f"{Path(graphs.__file__).with_name('agents.py')}:chat"
    sweeps = {"ttl": {"sweep_interval_minutes": 0.002}}
    config.write_text(json.dumps({"graphs": {"chat": target}, "checkpointer": sweeps}))
    server = serve(["--config", str(config)])
    with get_sync_client(url=f"{server.url}/langgraph", api_key=None) as client:
        lasting = [client.threads.create(ttl=ttl)["thread_id"] for ttl in (None, 60)]
        client.threads.create(ttl=0.001)
        client.threads.update(started(client, "chat"), metadata={}, ttl=0.001)

        wait_until(lambda: client.threads.count() == 2, "two threads to go")
        assert {thread["thread_id"] for thread in client.threads.search()} == set(lasting)
        assert client.threads.get(lasting[1], include=["ttl"])["ttl"]["ttl_minutes"] == 60
