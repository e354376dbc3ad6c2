"""An agent that calls a tool again and again. A model call and its tool are two steps."""

from langchain.agents import create_agent
from langchain_core.messages import BaseMessage
from langchain_core.tools import tool

from bench.peers.graphs.model import Reply, Scripted, saying, size_ordered
from bench.peers.graphs.text import prose

RESULT_LENGTH = 500


@tool
async def search(query: str, page: int) -> str:
    """Give a page of search results."""
    return prose(RESULT_LENGTH)


def script(messages: list[BaseMessage]) -> Reply:
    if (page := len(messages) // 2) < size_ordered(messages[0]) // 2:
        return Reply(calls=[("search", {"query": "late orders", "page": page})])
    return saying(sum(len(m.text) == RESULT_LENGTH for m in messages if m.type == "tool"))


graph = create_agent(Scripted(script=script), [search])
