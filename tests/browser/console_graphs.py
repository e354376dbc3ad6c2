"""Graphs that put every kind of block on the console's screen."""

import json
from urllib.parse import unquote

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Send, interrupt

from runwire import Agent, Artifact, report_progress
from tests.browser.console_script import BLOCK
from tests.support.graphs.agents import in_sequence
from tests.support.graphs.model import ScriptedModel, current_probe
from tests.support.graphs.tools import TOOLS

USAGE = {"input_tokens": 30, "output_tokens": 12, "total_tokens": 42}


class BlockModel(ScriptedModel):
    """Also sends the content blocks that `console_script` writes as words, and counts usage."""

    async def _astream(self, *arguments, **options):
        async for chunk in super()._astream(*arguments, **options):
            if chunk.text.startswith(BLOCK):
                block = json.loads(unquote(chunk.text.removeprefix(BLOCK)))
                chunk.message = AIMessageChunk([block])
            yield ChatGenerationChunk(message=chunk.message)
        yield ChatGenerationChunk(message=AIMessageChunk("", usage_metadata=USAGE))


def giving(name):
    @tool(name)
    async def give(data: object, gate: str | None = None) -> str:
        """Return the data, once the gate is open if one is named."""
        if gate:
            report_progress("Halfway there", 0.5)
            await current_probe().hold(gate)
        return data if isinstance(data, str) else json.dumps(data)

    return give


@tool
async def delegate(job: str) -> str:
    """Have another agent do the job."""
    await create_agent(BlockModel(), name="helper").ainvoke({"messages": [("user", job)]})
    return "Delegated."


@tool
async def wire(question: object, schema: object = None) -> str:
    """Pay on any answer that is true to Python, as in LangGraph's tutorial."""
    answer = interrupt(question, **({"response_schema": schema} if schema else {}))
    current_probe().record("answer", answer)
    if answer:
        current_probe().record("tool", ["wire", {}])
    return "Wired." if answer else "Not wired."


@tool
async def charge() -> str:
    """Ask about a price that rises each time that it is looked up."""
    probe = current_probe()
    probe.record("node", "price")
    price = 10 * len(probe.values("node"))
    interrupt({"question": "Charge the card?", "price": price})
    probe.record("tool", ["charge", {"price": price}])
    return "Charged."


@tool
async def flaky() -> str:
    """Raise the first time."""
    probe = current_probe()
    probe.record("node", "flaky")
    if probe.values("node").count("flaky") == 1:
        raise RuntimeError("Not yet.")
    return "It worked."


KINDS = ("card", "table", "chart")

rich = Agent(
    create_agent(
        BlockModel(),
        [*TOOLS, delegate, wire, charge, flaky, giving("search"), *map(giving, KINDS)],
        middleware=[HumanInTheLoopMiddleware({"send_mail": True})],
    ),
    labels={"lookup": "Looking it up"},
    artifacts={kind: Artifact(kind) for kind in KINDS},
    approval_seconds=3600,
)


async def wire_in_node(state):
    if interrupt("Wire $5,000?"):
        current_probe().record("tool", ["wire", {}])


tutorial = in_sequence(MessagesState, wire=wire_in_node)
thrifty = Agent(create_agent(BlockModel(), TOOLS), step_budget=4)


async def branch(piece):
    return {"messages": [await BlockModel().ainvoke(piece)]}


def split(state):
    return [Send("branch", piece) for piece in state["messages"][-1].text.split("|")]


lanes = StateGraph(MessagesState).add_node(branch).add_conditional_edges(START, split, ["branch"])
