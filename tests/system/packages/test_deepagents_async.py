"""The async subagents of `deepagents`, which it runs through LangGraph's SDK."""

import json
import uuid

import pytest
from langgraph_sdk import get_sync_client

from tests.support.probe import Probe
from tests.support.script import call, echo, gate, script
from tests.support.users import bearer, token_for
from tests.support.waiting import wait_until

SLOW = script([gate("working"), "Found it."])


class Talk:
    """A thread of `lead`, and the one task that it starts."""

    def __init__(self, server, has_url):
        self._server = server
        at = {"url": f"{server.url}/langgraph", "headers": bearer(token_for(uuid.uuid4().hex))}
        self.sdk = get_sync_client(**at)
        self.id = self.sdk.threads.create()["thread_id"]
        if has_url:
            Probe(server.folder, self.id).record("remote", at)

    def use(self, tool, **arguments):
        """Have the model call a tool, and give the result."""
        message = {"role": "user", "content": script(call(tool, **arguments))}
        messages = self.sdk.runs.wait(self.id, "lead", input={"messages": [message]})["messages"]
        return [message for message in messages if message["type"] == "tool"][-1]["content"]

    def start(self, description):
        said = self.use("start_async_task", description=description, subagent_type="helper")
        assert said.startswith("Launched"), said
        self.task_id = said.split()[-1]
        self.probe = Probe(self._server.folder, self.task_id)
        self.probe.reached("working")

    def task_rests(self):
        wait_until(lambda: self.sdk.threads.get(self.task_id)["status"] != "busy", "the task")
        # The lead's next turn is told of that, and its model then follows no script.
        self.sdk.runs.wait(self.id, "lead", input={"messages": "Any news?"})


@pytest.fixture(params=["with a url", "in process"])
def talk(request, remote_server):
    return Talk(remote_server, has_url=request.param == "with a url")


def test_a_task_is_started_listed_and_checked(talk):
    talk.start(SLOW)
    assert "running" in talk.use("list_async_tasks")

    talk.probe.open("working")
    talk.task_rests()

    checked = json.loads(talk.use("check_async_task", task_id=None))
    assert (checked["status"], checked["result"]) == ("success", "Found it.")
    found = talk.sdk.threads.search(metadata={"parent_thread_id": talk.id})
    assert [thread["thread_id"] for thread in found] == [talk.task_id]


@pytest.mark.thorough
def test_an_update_takes_the_place_of_the_tasks_run(talk):
    talk.start(SLOW)

    talk.use("update_async_task", task_id=None, message="Look elsewhere")
    talk.task_rests()

    checked = json.loads(talk.use("check_async_task", task_id=None))
    assert checked["result"] == echo("Look elsewhere")
    assert talk.probe.values("cancelled") == ["working"]


@pytest.mark.thorough
def test_a_task_is_cancelled(talk):
    talk.start(SLOW)

    assert "Cancelled" in talk.use("cancel_async_task", task_id=None)

    wait_until(lambda: talk.probe.values("cancelled"), "the model to be cancelled")


def test_a_task_in_process_wakes_its_parent(remote_server):
    talk = Talk(remote_server, has_url=False)
    talk.start(SLOW)

    talk.probe.open("working")

    wait_until(lambda: len(talk.sdk.runs.list(talk.id)) == 2, "the parent's next run")
    values = talk.sdk.runs.join(talk.id, talk.sdk.runs.list(talk.id)[0]["run_id"])
    assert "Found it." in values["messages"][-1]["content"]
    assert values["async_tasks"][talk.task_id]["status"] == "success"
    assert [message["type"] for message in values["messages"][-3:]] == ["ai", "human", "ai"]


def test_a_client_cannot_name_anothers_thread_as_the_parent(remote_server):
    ann, bob = Talk(remote_server, has_url=False), Talk(remote_server, has_url=False)

    def parent_seen(parent_id):
        thread_id = ann.sdk.threads.create(metadata={"parent_thread_id": parent_id})["thread_id"]
        config = {"configurable": {"deepagents_parent": {"thread_id": bob.id}}}
        return ann.sdk.runs.wait(thread_id, "child", input={}, config=config)["parents"]

    assert parent_seen(ann.id) == [ann.id, None]
    assert parent_seen(bob.id) == parent_seen("\0") == [None, None]
