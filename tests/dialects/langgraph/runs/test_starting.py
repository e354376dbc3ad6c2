"""Starting runs through the real SDK."""

from langgraph_sdk import get_sync_client


def test_a_run_is_made_and_joined(cluster):
    with get_sync_client(url=f"{cluster.api.url}/langgraph") as client:
        run = client.runs.create(None, "chat", input={"messages": "Hi", "context": {}})
        result = client.runs.join(run["thread_id"], run["run_id"])
        assert [message["content"] for message in result["messages"]] == ["Hi", "You said: Hi"]
        assert client.runs.get(run["thread_id"], run["run_id"])["status"] == "success"
