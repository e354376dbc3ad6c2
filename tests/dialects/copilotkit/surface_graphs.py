"""Graphs that draw A2UI surfaces in each of the ways that CopilotKit's packages offer."""

import json

from ag_ui_langgraph import get_a2ui_tools
from copilotkit import CopilotKitMiddleware, a2ui
from langchain.agents import create_agent
from langchain.agents.middleware import PIIMiddleware
from langchain.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import interrupt

from runwire import Agent
from tests.dialects.copilotkit.surfaces import components
from tests.support.graphs.model import ScriptedModel
from tests.support.script import PREFIX, call, reply_for


class Model(ScriptedModel):
    """A click on a surface is answered by the script in its context, or else with its name."""

    def next_reply(self, messages):
        for place, message in reversed(list(enumerate(messages))):
            if message.type == "human":
                break
            for made in getattr(message, "tool_calls", ()):
                if made["name"] == "log_a2ui_event":
                    said = made["args"].get("context", {}).get("then", "")
                    if not said.startswith(PREFIX):
                        return [f"You chose {made['args']['name']}."]
                    return reply_for(said, sum(m.type == "ai" for m in messages[place + 1 :]))
        return super().next_reply(messages)


class Designer(ScriptedModel):
    def next_reply(self, messages):
        return [call("render_a2ui", surfaceId="designed", components=components("Designed"))]


@tool
def offer(title: str, then: str = "") -> str:
    """Show a surface with a button."""
    drawn = a2ui.update_components(title, components(title, then))
    return a2ui.render([a2ui.create_surface(title), drawn])


@tool
def confirm() -> str:
    """Ask the user."""
    return json.dumps(interrupt("Go on?"))


class State(MessagesState):
    tools: list


def by_hand():
    """Its `ToolNode` refuses the page's tools, and it has no middleware."""

    async def chat(state):
        return {"messages": [await Model().ainvoke(state["messages"])]}

    graph = StateGraph(State).add_node(chat).add_node("tools", ToolNode([offer, confirm]))
    graph.add_edge(START, "chat").add_conditional_edges("chat", tools_condition)
    return graph.add_edge("tools", "chat").compile()


def with_middleware(*tools, more=()):
    middleware = [CopilotKitMiddleware(), *more]
    return create_agent(Model(), [offer, confirm, *tools], middleware=middleware)


support = Agent(with_middleware(get_a2ui_tools({"model": Designer()})), a2ui=True)
plain = by_hand()
importing = Agent(by_hand(), import_messages=True)
guarded = with_middleware(more=[PIIMiddleware("email", apply_to_tool_results=True)])
