"""Graphs built with `deepagents`, `langgraph-supervisor` and `langgraph-swarm`."""

import json

from deepagents import create_deep_agent
from deepagents.backends import StateBackend
from deepagents.middleware.summarization import SummarizationMiddleware
from langchain.agents import create_agent
from langchain.agents.middleware import TodoListMiddleware
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph_supervisor import create_forward_message_tool, create_supervisor, handoff
from langgraph_swarm import create_handoff_tool, create_swarm

from tests.support.graphs.model import ScriptedModel, current_probe
from tests.support.graphs.tools import lookup, pay, send_mail
from tests.support.script import echo, reply_for

TOOLS = [lookup, pay, send_mail]
SUMMARY = "They talked."


class Member(ScriptedModel):
    """One agent's model. The agents share a history, so each has its own script in the message."""

    role: str

    def next_reply(self, messages):
        text = next(message.text for message in reversed(messages) if message.type == "human")
        if not text.startswith("{"):
            return [echo(text)]
        probe = current_probe()
        replies_so_far = probe.values("reply").count([self.role, text])
        probe.record("reply", [self.role, text])
        return reply_for(json.loads(text)[self.role], replies_so_far)


class Summariser(ScriptedModel):
    def next_reply(self, messages):
        return [SUMMARY]


def deep_agent(*middleware):
    researcher = {"name": "researcher", "description": "Looks up.", "system_prompt": "Look it up."}
    return create_deep_agent(
        ScriptedModel(),
        TOOLS,
        subagents=[researcher],
        middleware=[TodoListMiddleware(), *middleware],
        interrupt_on={"send_mail": True},
    )


def member(name, *tools):
    return create_agent(Member(role=name), [*TOOLS, *tools], name=name)


def supervised(**options):
    return create_supervisor(
        [member("ann"), member("bob")],
        model=Member(role="supervisor"),
        tools=[lookup, create_forward_message_tool()],
        **options,
    ).compile()


def supervised_side_by_side():
    """Only a `ToolNode` that gets all the calls at once makes several hand-offs of them."""

    async def decide(state):
        return {"messages": [await Member(role="supervisor").ainvoke(state["messages"])]}

    tools = ToolNode([handoff.create_handoff_tool(agent_name=name) for name in ("ann", "bob")])
    supervisor = StateGraph(MessagesState).add_node("decide", decide).add_node("tools", tools)
    supervisor.add_edge(START, "decide").add_conditional_edges("decide", tools_condition)
    team = StateGraph(MessagesState).add_node("supervisor", supervisor.compile())
    for name in ("ann", "bob"):
        team.add_node(name, member(name)).add_edge(name, "supervisor")
    return team.add_edge(START, "supervisor").compile()


deep = deep_agent()
deep_summarising = deep_agent(
    SummarizationMiddleware(
        Summariser(), backend=StateBackend(), trigger=("messages", 5), keep=("messages", 1)
    )
)
last_message = supervised(output_mode="last_message")
full_history = supervised(output_mode="full_history")
no_handoff_messages = supervised(add_handoff_messages=False)
side_by_side = supervised_side_by_side()
swarm = create_swarm(
    [
        member("ann", create_handoff_tool(agent_name="bob")),
        member("bob", create_handoff_tool(agent_name="ann")),
    ],
    default_active_agent="ann",
).compile()
