"""An agent whose one tool call returns as many bytes of text as are ordered."""

from langchain.agents import create_agent
from langchain_core.messages import BaseMessage
from langchain_core.tools import tool

from bench.peers.graphs.model import Reply, Scripted, saying, size_ordered
from bench.peers.graphs.text import prose


@tool
async def export(length: int) -> str:
    """Give all the records."""
    return prose(length)


def script(messages: list[BaseMessage]) -> Reply:
    if messages[-1].type == "tool":
        return saying(len(messages[-1].content))
    return Reply(calls=[("export", {"length": size_ordered(messages[-1])})])


graph = create_agent(Scripted(script=script), [export])
