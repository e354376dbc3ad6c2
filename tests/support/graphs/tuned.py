"""Graphs whose runs show what an assistant or a cron has given them."""

import operator
from dataclasses import dataclass
from typing import Annotated

from langgraph.config import get_config
from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime
from typing_extensions import TypedDict

from runwire import Agent


@dataclass
class Context:
    tone: str = "dry"
    length: int = 1
    api_key: str = "the project's own key"


class Notes(TypedDict, total=False):
    topic: str
    seen: Annotated[list[dict], operator.add]


def see(state, runtime: Runtime[Context]):
    config = get_config()
    given = {"tone": runtime.context.tone, "length": runtime.context.length}
    ids = {"assistant": runtime.server_info.assistant_id}
    ids["cron"] = config["configurable"].get("cron_id")
    return {"seen": [{**given, **ids, "tags": config.get("tags"), "topic": state.get("topic")}]}


def build():
    return StateGraph(Notes, Context).add_node(see).add_edge(START, "see").compile()


def embed(texts):
    return [[text.count("tea") + 0.01, text.count("jam") + 0.01] for text in texts]


def shaped(config):
    name = config["configurable"].get("tone", "plain")
    return StateGraph(Notes).add_node(name, lambda state: {}).add_edge(START, name)


free = Agent(build(), description="Takes any context.", client_context=True)
toned = Agent(build(), client_context=["tone", "api_key"])
closed = Agent(build(), client_context=False)
made = Agent(shaped, client_context=["tone"])
indexed = Agent(build(), store={"index": {"embed": embed, "dims": 2, "fields": ["text"]}})
