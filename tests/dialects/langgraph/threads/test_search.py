"""Searching and counting threads, through the real SDK."""

import uuid

from tests.dialects.langgraph.threads.talk import started, texts


def test_a_search_filters_sorts_and_pages_only_the_callers_threads(new_client):
    client = new_client()
    started(new_client(), "chat")
    idle = started(client, "chat", metadata={"o": {"x": 1, "list": [1, 2]}, "odd": "\x00%"})
    paused, failed = started(client, "asking"), started(client, "failing")
    unused = client.threads.create(graph_id="chat")["thread_id"]
    assistant_id = client.threads.get(idle)["metadata"]["assistant_id"]

    def ids(**which):
        found = [one["thread_id"] for one in client.threads.search(select=["thread_id"], **which)]
        if which.keys() <= {"metadata", "status", "values"}:
            assert client.threads.count(**which) == len(found)
        return found

    assert ids() == [unused, failed, paused, idle]
    assert ids(limit=2, offset=1) == [failed, paused]
    assert ids(sort_by="created_at", sort_order="asc") == [idle, paused, failed, unused]
    assert ids(sort_by="state_updated_at", limit=1) == [unused]
    assert ids(sort_by="thread_id", sort_order="asc") == sorted(ids())
    assert ids(sort_by="status")[::3] == [paused, failed]
    assert (ids(status="interrupted"), ids(status="error")) == ([paused], [failed])
    assert ids(ids=[idle, "unknown"]) == ids(metadata={"assistant_id": assistant_id}) == [idle]
    assert ids(metadata={"graph_id": "chat"}) == [unused, idle]
    assert ids(metadata={"o": {"x": 1}, "odd": "\x00%"}) == [idle]
    assert ids(metadata={"o": {"list": [1, 2]}}) == [idle]
    assert ids(metadata={"o": {"list": [1]}}) == ids(metadata={"graph_id": "\x00"}) == []
    assert ids(values={"count": 1}) == [paused]
    assert client.threads.search(ids=[paused]) == [client.threads.get(paused)]
    paths = {"last": "values.messages[-1].content", "none": "values.messages[9].id"}
    assert client.threads.search(ids=[idle], select=["status"], extract=paths) == [
        {"status": "idle", "extracted": {"last": "You said: Hi", "none": None}}
    ]


def test_a_thread_of_another_dialect_is_found_by_its_graph(client, nodes, new_chat):
    chat = new_chat("chat", nodes[0], str(uuid.uuid4()))
    chat.say("Hi")
    [found] = client.threads.search(metadata={"graph_id": "chat"}, limit=1)
    assert (found["thread_id"], texts(found["values"])) == (chat.id, ["Hi", "You said: Hi"])
