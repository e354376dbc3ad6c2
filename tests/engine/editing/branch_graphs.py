"""Steps in which one branch finishes, and the other then fails or pauses."""

import operator
from typing import Annotated

from langgraph.channels import DeltaChannel
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Send, interrupt

from tests.support.graphs.agents import State, in_sequence
from tests.support.graphs.model import current_probe
from tests.support.graphs.repeats import act, mail
from tests.support.waiting import wait_until


def extend(items, batches):
    return [*items, *(item for batch in batches for item in batch)]


class InPlace(MessagesState, total=False):
    notes: Annotated[list[str], operator.iadd]
    plan: str


class Delta(MessagesState, total=False):
    notes: Annotated[list[str], DeltaChannel(extend)]
    plan: str


def charge(state):
    act("charge")
    return {"notes": ["charged"], "plan": "paid"}


def mail_after_charge(state):
    wait_until(lambda: "charge" in current_probe().values("did"), "the charge")
    return mail(state)


async def ask(state):
    interrupt("Mail?")
    return {"notes": ["mailed"]}


def side_by_side(other, schema=State, sends=False):
    """No edge leaves `charge`, so it writes nothing but state."""
    builder = StateGraph(schema).add_node(charge).add_node("mail", other)
    route = [Send("charge", {}), Send("mail", {})] if sends else ["charge", "mail"]
    return builder.add_conditional_edges(START, lambda _: route).compile()


async def ask_after_charge(state):
    await current_probe().hold("ask")
    return await ask(state)


async def file_late(state):
    await current_probe().hold("file")
    return {"notes": ["filed"]}


pausing_between = (
    StateGraph(State)
    .add_node(charge)
    .add_node(ask_after_charge)
    .add_node(file_late)
    .add_conditional_edges(
        START, lambda _: [Send(node, {}) for node in ("charge", "ask_after_charge", "file_late")]
    )
    .compile()
)


def merge_rows(rows, more):
    by_id = {row["id"]: row for row in rows}
    for row in more:
        by_id.setdefault(row["id"], {}).update(row)
    return [*by_id.values()]


class Rows(MessagesState, total=False):
    rows: Annotated[list[dict], merge_rows]


async def add_row(state):
    return {"rows": [{"id": "a", "status": "open"}]}


async def close_row(state):
    await current_probe().hold("close")
    return {"rows": [{"id": "a", "status": "closed"}, {"id": "b"}]}


merging_rows = (
    StateGraph(Rows)
    .add_node(add_row)
    .add_node(close_row)
    .add_node(ask)
    .add_conditional_edges(
        START, lambda _: [Send(node, {}) for node in ("add_row", "close_row", "ask")]
    )
    .compile()
)
failing = side_by_side(mail_after_charge)
failing_in_place = side_by_side(mail_after_charge, InPlace)
failing_delta = side_by_side(mail_after_charge, Delta)
failing_sent = side_by_side(mail_after_charge, sends=True)
pausing = side_by_side(ask)
pausing_sent = side_by_side(ask, sends=True)
pausing_delta = side_by_side(ask, Delta, sends=True)
pausing_inside = in_sequence(State, inner=pausing_sent)
