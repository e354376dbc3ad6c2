"""A thread through the real SDK, and the same calls on LangGraph itself."""

import copy

import httpx
import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, Send

from tests.support.events import texts


def said(text, **fields):
    return {"messages": [{"role": "user", "content": text, **fields}]}


def refused(call, *args, **fields):
    """Give the status and the code."""
    with pytest.raises(httpx.HTTPStatusError) as raised:
        call(*args, **fields)
    return raised.value.response.status_code, raised.value.response.json()["code"]


def contents(values):
    return [one["content"] if isinstance(one, dict) else one.content for one in values["messages"]]


class Thread:
    def __init__(self, client, chat):
        self.client, self.chat, self.id = client, chat, chat.id

    def run(self, given=None, at=None, **fields):
        return self.client.runs.wait(
            self.id, self.chat.agent, input=given, checkpoint=at and at["checkpoint"], **fields
        )

    def start(self, given=None, at=None, **fields):
        return self.client.runs.create(
            self.id, self.chat.agent, input=given, checkpoint=at and at["checkpoint"], **fields
        )

    def update(self, values, at=None, as_node=None):
        checkpoint = at and at["checkpoint"]
        return self.client.threads.update_state(
            self.id, values, as_node=as_node, checkpoint=checkpoint
        )

    def state(self):
        return self.client.threads.get_state(self.id, subgraphs=True)

    def inner(self):
        return self.state()["tasks"][0]["state"]

    def history(self):
        """Oldest first."""
        return self.client.threads.get_history(self.id, limit=100)[::-1]

    def before(self, node, which=0):
        return [state for state in self.history() if node in state["next"]][which]

    def transcript(self):
        return texts(self.chat.view()["messages"])

    def branches(self):
        listed = self.chat.get("/branches")["branches"]
        return [texts(self.chat.get(f"/branches/{one['id']}")["messages"]) for one in listed]


class Bare(Thread):
    def __init__(self, graph):
        self._graph = copy.copy(graph)
        self._graph.checkpointer = InMemorySaver()

    def _config(self, at=None):
        return {"configurable": {"thread_id": "t", **(at["checkpoint"] if at else {})}}

    def run(self, given=None, at=None, command=None, **fields):
        if command:
            goto = command.get("goto", [])
            targets = [one if isinstance(one, str) else Send(*one.values()) for one in goto]
            given = Command(**command | {"goto": targets})
        self._graph.invoke(given, self._config(at), durability="sync", **fields)

    def update(self, values, at=None, as_node=None):
        config = self._graph.update_state(self._config(at), values, as_node)
        return {"checkpoint": config["configurable"]}

    def state(self):
        return _as_json(self._graph.get_state(self._config()))

    def inner(self):
        return _as_json(self._graph.get_state(self._config(), subgraphs=True).tasks[0].state)

    def history(self):
        return [*map(_as_json, self._graph.get_state_history(self._config()))][::-1]


def _as_json(snapshot):
    parent = snapshot.parent_config
    return snapshot._asdict() | {
        "checkpoint": snapshot.config["configurable"],
        "parent_checkpoint": parent and parent["configurable"],
    }


def gist(state):
    values = state["values"]
    if isinstance(values, dict) and "messages" in values:
        values = values | {"messages": contents(values)}
    return values, [*state["next"]]


def tree(thread):
    """Give each checkpoint's source, step, parent, state and next nodes."""
    history = thread.history()
    places = {state["checkpoint"]["checkpoint_id"]: n for n, state in enumerate(history)}
    return [
        (
            state["metadata"]["source"],
            state["metadata"]["step"],
            places.get((state["parent_checkpoint"] or {}).get("checkpoint_id")),
            *gist(state),
        )
        for state in history
    ]
