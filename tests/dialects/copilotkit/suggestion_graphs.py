"""Graphs whose first node opens a ticket, and the ways to get suggestions from them."""

from langchain.agents import create_agent

from runwire import Agent
from tests.support.graphs.agents import State, answer, answer_blocking, chat, in_sequence, model
from tests.support.graphs.model import current_probe
from tests.support.graphs.tools import TOOLS


def open_ticket(state):
    current_probe().record("ticket", state["messages"][-1].text)


ticketing = in_sequence(State, ticket=open_ticket, model=answer, blocking=answer_blocking)
by_node = Agent(ticketing, suggest_with="model")
by_blocking_node = Agent(ticketing, suggest_with="blocking")
by_model = Agent(ticketing, suggest_with=model)
created = create_agent(model, TOOLS)
guarded = Agent(chat, read_only=["plan"], hidden=["secret"], suggest_with="model")
