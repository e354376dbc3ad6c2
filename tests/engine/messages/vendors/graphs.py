"""The same agent on each vendor's model, all of which reach the mock at `VENDORS_URL`."""

import os

from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langchain_core.tools import tool
from langchain_google_genai import ChatGoogleGenerativeAI
from langchain_openai import ChatOpenAI
from langgraph.func import entrypoint
from langgraph.graph import MessagesState

from tests.engine.messages.vendors import anthropic_wire, gemini_wire, openai_wire
from tests.support.graphs.agents import in_sequence
from tests.support.graphs.model import current_probe

URL = os.environ["VENDORS_URL"]
COMMON = {"api_key": "unused", "max_retries": 0}


@tool
def get_weather(city: str) -> str:
    """Get a city's weather."""
    return f"Sunny in {city}, says https://weather.example/today"


def _agent(model):
    return create_agent(model, [get_weather])


def _openai(**options):
    return _agent(ChatOpenAI(model=openai_wire.MODEL, base_url=f"{URL}/v1", **COMMON, **options))


completions = _openai(stream_usage=True)
responses = _openai(use_responses_api=True, store=False, include=["reasoning.encrypted_content"])
claude = ChatAnthropic(model=anthropic_wire.MODEL, base_url=URL, **COMMON)
anthropic = _agent(claude)
gemini = _agent(ChatGoogleGenerativeAI(model=gemini_wire.MODEL, base_url=URL, **COMMON))


def charge_and_answer(state):
    current_probe().record("charged", None)
    if state["messages"][-1].text == "Fail.":
        raise ConnectionError("The till is away.")
    first, *rest = claude.stream(state["messages"])
    return {"messages": [sum(rest, first)]}


by_hand = in_sequence(MessagesState, inner=in_sequence(MessagesState, model=charge_and_answer))


@entrypoint()
async def functional(messages: list):
    current_probe().record("charged", None)
    return await claude.ainvoke(messages)
