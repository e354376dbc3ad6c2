"""Graphs that ask and fail in the ways that a client has to cope with.

What they read from outside is in the probe's records, where a test can change it.
"""

import json
import uuid
from typing import Any, Literal

from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt
from pydantic import BaseModel

from runwire import Agent
from tests.support.graphs.agents import in_sequence
from tests.support.graphs.model import current_probe


class State(MessagesState, total=False):
    todo: list[dict[str, Any]]
    trip: dict[str, Any]


class Limited(BaseModel):
    approved: bool
    limit: int


SCHEMAS = {"boolean": bool, "text": str, "limited": Limited, "words": Literal["yes", "no"]}


def _act(what, detail=None):
    current_probe().record("act", [what, detail])
    return {"messages": [AIMessage(f"Did {what}.")]}


def ask_as_told(state):
    """The message is JSON: the `question`, and perhaps the name of a `schema`."""
    told = json.loads(state["messages"][-1].text)
    schema = {"response_schema": SCHEMAS[told["schema"]]} if "schema" in told else {}
    answer = interrupt(told["question"], **schema)
    answer = answer.model_dump() if isinstance(answer, BaseModel) else answer
    current_probe().record("answer", answer)
    return _act("pay") if answer else {}


def charge_the_price(state):
    price = current_probe().values("price")[-1]
    if interrupt({"question": "Charge this?", "price": price}):
        return _act("charge", price)
    return {}


def ask_with_a_nonce(state):
    return _act("pay") if interrupt({"question": "Pay?", "nonce": uuid.uuid4().hex}) else {}


def charge(state):
    return _act("charge")


def mail(state):
    if not current_probe().values("mended"):
        raise ConnectionError
    return _act("mail")


def go_round(state):
    current_probe().record("act", ["round", None])


asking = in_sequence(State, ask=ask_as_told)
declared = Agent(asking, answers={"approve": "go", "deny": ""})
pricing = in_sequence(State, charge=charge_the_price)
restless = in_sequence(State, ask=ask_with_a_nonce)
flaky = in_sequence(State, charge=charge, mail=mail)
keeping = in_sequence(State, keep=lambda state: _act("keep"))
looping = Agent(
    StateGraph(State)
    .add_node(go_round)
    .add_edge(START, "go_round")
    .add_edge("go_round", "go_round"),
    step_budget=3,
)
renamed = in_sequence(State, other=ask_as_told)
