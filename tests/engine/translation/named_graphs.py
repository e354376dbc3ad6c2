"""Graphs that give their messages a name and metadata, beside fields that are private."""

from langchain.agents import create_agent
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.graph import MessagesState

from runwire import Agent
from tests.support.graphs.agents import in_sequence, model
from tests.support.graphs.model import current_probe
from tests.support.script import SECRET

METADATA = {"source": "handbook"}
FIELDS = {
    "additional_kwargs": {"metadata": METADATA | {"runwire": SECRET}, "trace": SECRET},
    "response_metadata": {"metadata": {"account": SECRET}},
}


async def sign(state):
    reply = await model.ainvoke(state["messages"])
    return {"messages": [reply.model_copy(update={"name": "writer", **FIELDS})]}


async def sign_and_shout(state):
    (reply,) = (await sign(state))["messages"]
    return {"messages": [reply.model_copy(update={"content": reply.text.upper()})]}


async def answer_whole(state):
    asked = state["messages"][-1]
    current_probe().record("asked", [asked.name, asked.additional_kwargs])
    call = {"id": f"for-{asked.id}", "name": "lookup", "args": {}}
    return {
        "messages": [
            AIMessage("", tool_calls=[call], **FIELDS),
            ToolMessage("Found.", tool_call_id=call["id"], **FIELDS),
            AIMessage("Hello.", name="writer", metadata=METADATA),
        ]
    }


streamed = in_sequence(MessagesState, model=sign)
rewritten = in_sequence(MessagesState, model=sign_and_shout)
nested = in_sequence(MessagesState, team=streamed)
held = Agent(streamed, hold=True)
whole = in_sequence(MessagesState, model=answer_whole)
held_whole = Agent(whole, hold=True)
named = create_agent(model, name="writer")
