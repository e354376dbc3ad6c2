"""A graph whose checkpoint cannot be repaired."""

from typing import Annotated

from langgraph.channels import LastValue
from langgraph.graph import START, MessagesState, StateGraph

from tests.support.graphs.agents import answer


class Unrestorable(LastValue):
    def from_checkpoint(self, checkpoint):
        if checkpoint == "written":
            raise OSError("It cannot be restored.")
        return super().from_checkpoint(checkpoint)


class State(MessagesState, total=False):
    note: Annotated[str, Unrestorable(str)]


async def write(state):
    return {"note": "written"}


unrepairable = StateGraph(State).add_sequence([write, answer]).add_edge(START, "write")
