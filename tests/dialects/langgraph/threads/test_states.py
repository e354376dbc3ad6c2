"""A thread's state and history, through the real SDK."""

import ast

import pytest
from langgraph_sdk import get_client, get_sync_client
from langgraph_sdk.errors import APIStatusError

from tests.dialects.langgraph.threads.talk import everything, say, started, texts
from tests.support import docs
from tests.support.graphs import targets
from tests.support.script import call, script
from tests.support.waiting import wait_until


def test_a_thread_with_no_run_has_an_empty_state(client):
    thread_id = client.threads.create()["thread_id"]
    state = client.threads.get_state(thread_id)
    assert (state["values"], state["next"], state["checkpoint"]) == ({}, [], None)
    assert client.threads.get_history(thread_id) == []


def test_history_is_paged_filtered_and_linked(client):
    thread_id = started(client, "chat", metadata={"topic": "a"})
    history = client.threads.get_history(thread_id)
    ids = [state["checkpoint_id"] for state in history]

    def steps(**which):
        return [one["metadata"]["step"] for one in client.threads.get_history(thread_id, **which)]

    assert history[0] == client.threads.get_state(thread_id)
    assert [state["parent_checkpoint_id"] for state in history] == [*ids[1:], None]
    assert texts(history[1]["tasks"][0]["result"]) == ["You said: Hi"]
    assert history[1] == client.threads.get_state(thread_id, checkpoint_id=ids[1])
    assert history[1] == client.threads.get_state(thread_id, history[1]["checkpoint"])
    assert steps() == steps(metadata={"topic": "a", "graph_id": "chat"}) == [2, 1, 0, -1]
    for before in (ids[0], history[0]["checkpoint"], {"configurable": history[0]["checkpoint"]}):
        assert steps(before=before, limit=1) == [1]
    assert steps(metadata={"source": "input"}) == [-1]
    assert steps(checkpoint=history[1]["checkpoint"]) == [1]
    assert client.threads.get_state(thread_id, checkpoint_id="unknown")["values"] == {}
    selected = client.threads.get_state(thread_id, select=["next", "values.messages"])
    assert selected == {"next": [], "values": {"messages": history[0]["values"]["messages"]}}
    with pytest.raises(APIStatusError, match="no field 'odd'"):
        client.threads.get_state(thread_id, select=["odd"])


def test_a_subgraphs_interrupt_is_shown_at_each_level_until_it_is_answered(client):
    thread_id = started(client, "asking")
    state, thread = client.threads.get_state(thread_id), client.threads.get(thread_id)
    [task], [asked] = state["tasks"], state["interrupts"]
    inner = client.threads.get_state(thread_id, subgraphs=True)["tasks"][0]["state"]

    assert (state["next"], asked["value"]) == (["inner"], {"question": "How many?"})
    assert (thread["status"], thread["interrupts"]) == ("interrupted", {task["id"]: [asked]})
    assert (inner["next"], inner["interrupts"]) == (["ask"], [asked])
    assert inner == client.threads.get_state(thread_id, task["checkpoint"])
    assert inner == client.threads.get_history(thread_id, checkpoint=task["checkpoint"])[0]

    client.runs.wait(thread_id, "asking", command={"resume": {asked["id"]: 7}})
    thread = client.threads.get(thread_id)
    assert (thread["status"], thread["interrupts"], thread["values"]["count"]) == ("idle", {}, 7)


def test_a_stopped_turn_has_no_open_interrupt(client, nodes, new_chat):
    chat = new_chat("batched", nodes[0])
    chat.say(script([call("send_mail", to="ann", body="a"), call("send_mail", to="bo", body="b")]))
    [asked] = client.threads.get_state(chat.id)["interrupts"]
    assert len(asked["value"]["action_requests"]) == 2

    chat.apply("stop")
    chat.settled()
    for state in (client.threads.get_state(chat.id), client.threads.get_history(chat.id)[0]):
        assert (state["next"], state["tasks"], state["interrupts"]) == ([], [], [])
    assert client.threads.get(chat.id)["status"] == "idle"


def test_a_breakpoint_asks_nothing(client):
    thread_id = started(client, "before", script(call("send_mail", to="ann", body="a")))
    state, thread = client.threads.get_state(thread_id), client.threads.get(thread_id)
    assert (state["next"], state["interrupts"]) == (["tools"], [])
    assert (thread["status"], thread["interrupts"]) == ("interrupted", {})


@pytest.mark.parametrize(("answer", "goes_on"), [(True, True), (False, False)])
def test_the_step_budget_is_an_interrupt_that_can_be_answered(client, answer, goes_on):
    thread_id = started(client, "circling")
    [asked] = client.threads.get_state(thread_id)["interrupts"]
    assert (asked["value"]["reason"], asked["value"]["steps"]) == ("runwire:budget", 3)

    client.runs.wait(thread_id, "circling", command={"resume": {asked["id"]: answer}})
    thread = client.threads.get(thread_id)
    assert (thread["status"], thread["values"]["laps"] == 5) == ("idle", goes_on)


def test_a_failed_step_is_next_and_its_retry_leaves_no_branch(client):
    thread_id = started(client, "failing")
    thread, state = client.threads.get(thread_id), client.threads.get_state(thread_id)
    assert (thread["status"], thread["error"]["error"]) == ("error", "agent_error")
    assert (state["next"], state["tasks"][0]["error"]) == (["work"], "ValueError()")

    client.runs.wait(thread_id, "failing", input=None)
    history = client.threads.get_history(thread_id)
    assert [state["metadata"]["source"] for state in history] == ["loop", "loop", "input"]
    assert client.threads.get(thread_id)["status"] == "idle"


def test_history_has_every_branch_and_the_state_is_the_current_ones(client, nodes, new_chat):
    chat = new_chat("chat", nodes[0])
    chat.say("one")
    fork = client.threads.get_state(chat.id)["checkpoint_id"]
    say(client, chat.id, "chat", "two")
    chat.apply("rewind", messageId=chat.view()["messages"][2]["id"], content="three")
    chat.settled()

    history = client.threads.get_history(chat.id, limit=100)
    assert texts(client.threads.get_state(chat.id)["values"])[2:] == ["three", "You said: three"]
    assert [state["parent_checkpoint_id"] for state in history].count(fork) == 2

    chat.apply("switch_branch", branchId=1)
    chat.settled()
    assert texts(client.threads.get(chat.id)["values"])[2:] == ["two", "You said: two"]


def test_an_entrypoint_has_its_result_as_values(client):
    thread_id = client.threads.create()["thread_id"]
    client.runs.wait(thread_id, "doubling", input={"number": 2})
    assert client.threads.get_state(thread_id)["values"] == {"doubled": 4}
    assert client.threads.get(thread_id)["values"] == {"doubled": 4}
    assert len(client.threads.get_history(thread_id)) == 2


def test_a_factorys_graph_is_read_on_a_node_that_runs_none(new_client):
    client = new_client()
    thread_id = started(client, "made")
    assert texts(client.threads.get_state(thread_id)["values"]) == ["Hi", "Run: True"]


def test_the_questions_of_one_tasks_tools_come_one_at_a_time(client):
    thread_id, asked = started(client, "asking_twice"), []
    for answer in ("yes", "no"):
        [question] = client.threads.get_state(thread_id)["interrupts"]
        asked.append(f"{question['value']}: {answer}")
        client.runs.wait(thread_id, "asking_twice", command={"resume": answer})

    assert texts(client.threads.get(thread_id)["values"])[2:] == sorted(asked)


def test_a_state_that_its_own_schema_refuses_can_be_read(client):
    thread_id = client.threads.create()["thread_id"]
    client.runs.wait(thread_id, "invalid", input={"count": 1}, raise_error=False)
    assert client.threads.get(thread_id)["status"] == "error"
    assert client.threads.get_state(thread_id)["values"] == {"count": "many"}
    assert {"count": 1} in [state["values"] for state in client.threads.get_history(thread_id)]


def test_a_state_has_its_runs_metadata_and_none_of_its_context(client):
    saved = client.assistants.create("chat", config={"configurable": {"key": "PRIVATE"}})
    thread_id = started(client, "chat", graph_id="other")
    config = {"configurable": {"other_key": "PRIVATE"}}
    say(client, thread_id, saved["assistant_id"], "Hi", metadata={"turn": 2}, config=config)

    assert len(client.threads.get_history(thread_id, metadata={"turn": 2})) == 4
    assert "PRIVATE" not in str(everything(client, thread_id))
    named = {"graph_id": "chat", "assistant_id": saved["assistant_id"]}
    assert [thread["metadata"] for thread in client.threads.search(metadata=named)] == [named]
    say(client, thread_id, "chat", "Hi")
    assert client.threads.count(metadata=named) == 0


@pytest.mark.thorough
def test_what_retention_has_kept_is_read(serve):
    server = serve(targets("chat"))
    with get_sync_client(url=f"{server.url}/langgraph", api_key=None) as client:
        thread_id = started(client, "chat")
        newest = client.threads.get_state(thread_id)
        unused = client.threads.create()
        serve(targets("chat"), retention_days=1e-9)

        wait_until(lambda: len(client.threads.get_history(thread_id)) < 4, "the sweep")
        [kept] = client.threads.get_history(thread_id)
        assert (kept["checkpoint"], kept["values"]) == (newest["checkpoint"], newest["values"])
        assert client.threads.get(unused["thread_id"]) == unused


async def test_the_example_of_the_docs(nodes):
    section = docs.read("langgraph-sdk.md").partition("\n## Threads and state\n")[2]
    code = section.partition("```python\n")[2].partition("```")[0].replace('"support"', '"chat"')
    async with get_client(url=f"{nodes[0].url}/langgraph", api_key=None) as client:
        await eval(
            compile(code, "docs", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), {"client": client}
        )
