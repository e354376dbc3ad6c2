"""Graphs whose tools and models give more than belongs in an event."""

import base64

from langchain.agents import create_agent
from langchain.agents.middleware import PIIMiddleware, before_model
from langchain.tools import tool
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from runwire import redact
from tests.support.files import noise
from tests.support.graphs.agents import answer, model
from tests.support.graphs.tools import TOOLS


@tool
async def read(size: int, end: str = "") -> str:
    """Return so many characters, and then `end`."""
    return ("é✓" + "abcdefgh") * (size // 10) + end


@tool(return_direct=True)
async def report(size: int) -> str:
    """Answer with so many characters."""
    return "a" * size + " the end"


@tool
async def screenshot(size: int) -> list[dict]:
    """Return an image."""
    data = base64.b64encode(noise(size)).decode()
    return [{"type": "image", "base64": data, "mime_type": "image/png"}]


@before_model
def forget_when_told(state, runtime):
    if state["messages"][-1].text == "forget it":
        return {"messages": [redact(one, "[gone]") for one in state["messages"][:3:2]]}
    return None


async def paint(state):
    data = base64.b64encode(noise(int(state["messages"][-1].text))).decode()
    image = AIMessage([{"type": "image", "base64": data, "mime_type": "image/png"}])
    painting = GenericFakeChatModel(messages=iter([image]), disable_streaming=True)
    return {"messages": [await painting.ainvoke(state["messages"])]}


def tool_loop():
    builder = StateGraph(MessagesState).add_node("model", answer).add_edge(START, "model")
    builder.add_node("tools", ToolNode([read, screenshot, *TOOLS])).add_edge("tools", "model")
    return builder.add_conditional_edges("model", tools_condition).compile()


chat = tool_loop()
nested = StateGraph(MessagesState).add_node("inner", tool_loop()).add_edge(START, "inner").compile()
painter = StateGraph(MessagesState).add_node(paint).add_edge(START, "paint").compile()
guarded = create_agent(
    model,
    [read, report],
    middleware=[
        *(
            PIIMiddleware(name, detector=word, apply_to_input=False, apply_to_tool_results=True)
            for name, word in [("secret", "hunter2"), ("city", "Atlantis")]
        ),
        forget_when_told,
    ],
)
