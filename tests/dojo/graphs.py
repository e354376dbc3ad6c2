"""Graphs written for ag-ui-langgraph and CopilotKit. None of them knows of Runwire."""

import operator
from typing import Annotated

from ag_ui_langgraph import StateItem, StateStreamingMiddleware
from copilotkit import CopilotKitMiddleware, CopilotKitState
from copilotkit.langgraph import copilotkit_customize_config, copilotkit_emit_state
from langchain.agents import AgentState, create_agent
from langchain.tools import ToolRuntime, tool
from langchain_core.callbacks import adispatch_custom_event
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Command, interrupt

from tests.dojo.model import DojoModel

model = DojoModel()


def in_a_row(schema, *nodes):
    builder = StateGraph(schema).add_sequence(nodes)
    return builder.add_edge(START, nodes[0].__name__).compile()


@tool
def get_weather(city: str) -> dict:
    """Get a city's weather."""
    return {"city": city, "celsius": 21}


chat = create_agent(
    model, [get_weather], system_prompt="Be brief.", middleware=[CopilotKitMiddleware()]
)


class PageState(MessagesState):
    tools: list


async def offer_page_tools(state):
    return {"messages": await model.bind_tools(state["tools"]).ainvoke(state["messages"])}


page_tools = in_a_row(PageState, offer_page_tools)


async def offer_actions(state):
    actions = state["copilotkit"]["actions"]
    return {"messages": await model.bind_tools(actions).ainvoke(state["messages"])}


actions = in_a_row(CopilotKitState, offer_actions)


class StepsState(MessagesState):
    steps: list


async def propose(state):
    return {"messages": await model.ainvoke(state["messages"]), "steps": ["wash", "chop", "fry"]}


def ask(state):
    return {"steps": interrupt({"steps": state["steps"]})["keep"]}


async def report(state):
    return {"messages": await model.ainvoke([HumanMessage(" and ".join(state["steps"]))])}


choose_steps = in_a_row(StepsState, propose, ask, report)


async def work(state, config):
    """Shows its progress before it returns, in both packages' ways."""
    await adispatch_custom_event("manually_emit_state", {"steps": ["wash"]}, config=config)
    await copilotkit_emit_state(config, {"steps": ["wash", "chop"]})
    return {"steps": ["wash", "chop", "fry"]}


show_steps = in_a_row(StepsState, work, report)


class DocumentState(AgentState):
    document: str


@tool
def write_document(text: str, runtime: ToolRuntime) -> Command:
    """Replace the document."""
    result = ToolMessage("Written.", name="write_document", tool_call_id=runtime.tool_call_id)
    return Command(update={"document": text, "messages": [result]})


writer = create_agent(
    model,
    [write_document],
    state_schema=DocumentState,
    middleware=[
        CopilotKitMiddleware(),
        StateStreamingMiddleware(StateItem("document", "write_document", "text")),
    ],
)


class RecipeState(MessagesState):
    recipe: dict
    changes: Annotated[list, operator.add]


async def improve(state):
    recipe = state["recipe"]
    improved = recipe | {"ingredients": [*recipe["ingredients"], "salt"]}
    reply = await model.ainvoke([HumanMessage(", ".join(improved["ingredients"]))])
    return {"messages": reply, "recipe": improved, "changes": ["salt"]}


recipe = in_a_row(RecipeState, improve)


class TripState(MessagesState):
    itinerary: Annotated[dict, operator.or_]


def specialist(topic, options):
    async def offer(state):
        return {"messages": await model.ainvoke([HumanMessage(f"pick a {topic}")])}

    def choose(state):
        choice = interrupt({"message": f"Which {topic}?", "options": options})
        return {"itinerary": {topic: choice}, "messages": AIMessage(f"{choice} it is.")}

    return in_a_row(TripState, offer, choose)


async def supervise(state, config):
    missing = [topic for topic in ("flight", "hotel") if topic not in state["itinerary"]]
    quiet = {"metadata": {"emit-messages": False}}
    quiet = copilotkit_customize_config(config | quiet, emit_messages=False)
    await model.ainvoke([SystemMessage("Route."), HumanMessage("routing")], quiet)
    return Command(goto=missing[0] if missing else END)


trip = (
    StateGraph(TripState)
    .add_node(supervise)
    .add_node("flight", specialist("flight", ["KLM", "TAP"]))
    .add_node("hotel", specialist("hotel", ["Ritz", "Ibis"]))
    .add_edge(START, "supervise")
    .add_edge("flight", "supervise")
    .add_edge("hotel", "supervise")
    .compile()
)
