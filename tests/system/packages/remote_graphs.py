"""Graphs that use other graphs through LangGraph's SDK."""

from pathlib import Path

from deepagents import create_deep_agent
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.pregel.remote import RemoteGraph
from langgraph_sdk import get_client

from tests.support.graphs.model import ScriptedModel
from tests.support.probe import Probe


class Lead(ScriptedModel):
    """It puts the id of the newest task into its calls."""

    def next_reply(self, messages):
        launched = [m.text for m in messages if m.text.startswith("Launched async subagent")]
        reply = super().next_reply(messages)
        for part in reply:
            if isinstance(part, dict) and "task_id" in part.get("arguments", ()):
                part["arguments"]["task_id"] = launched[-1].split()[-1]
        return reply


def lead(config):
    """A test may have noted the subagent's `url` and `headers` for the thread."""
    noted = Probe(Path.cwd(), config["configurable"]["thread_id"]).values("remote")
    remote = noted[0] if noted else {}
    helper = {"name": "helper", "description": "Helps.", "graph_id": "helper", **remote}
    return create_deep_agent(Lead(), subagents=[helper])


helper = create_deep_agent(ScriptedModel())


async def consult(state: MessagesState, config):
    remote = RemoteGraph("helper", client=get_client())
    config = config | {"configurable": config["configurable"] | {"thread_id": None}}
    return await remote.ainvoke(state, config)


consulting = StateGraph(MessagesState).add_node(consult).add_edge(START, "consult").compile()


class Child(MessagesState):
    parents: list


def find_parent(state, config):
    named = config["configurable"].get("deepagents_parent")
    return {"parents": [config["metadata"].get("parent_thread_id"), named]}


child = StateGraph(Child).add_node(find_parent).add_edge(START, "find_parent").compile()
