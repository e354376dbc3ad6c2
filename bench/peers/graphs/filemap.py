"""A project's files in the state, of which each step changes a few."""

import operator
from typing import Annotated, Any

from langgraph.graph import START, MessagesState, StateGraph

from bench.peers.graphs.model import reporter, size_ordered
from bench.peers.graphs.text import prose

STEPS, CHANGES, FILE_LENGTH = 20, 3, 1000
EDIT = "# Edited.\n"


class Project(MessagesState):
    files: Annotated[dict[str, str], operator.or_]
    step: int


def path_of(number: int) -> str:
    return f"src/module_{number}.py"


async def check_out(state: Project) -> dict[str, Any]:
    numbers = range(size_ordered(state["messages"][-1]))
    return {"files": {path_of(number): prose(FILE_LENGTH) for number in numbers}, "step": 0}


async def edit(state: Project) -> dict[str, Any]:
    files, step = state["files"], state["step"]
    paths = [path_of((step * CHANGES + change) % len(files)) for change in range(CHANGES)]
    return {"files": {path: files[path] + EDIT for path in paths}, "step": step + 1}


def choose(state: Project) -> str:
    return "edit" if state["step"] < STEPS else "sum_up"


async def sum_up(state: Project) -> dict[str, Any]:
    """The proof is the count of files and of edits."""
    files = state["files"].values()
    edits = sum(len(text) - FILE_LENGTH for text in files) // len(EDIT)
    return {"messages": [await reporter.ainvoke(str(len(files) + edits))]}


builder = StateGraph(Project).add_sequence([check_out, edit]).add_node(sum_up)
builder.add_edge(START, "check_out").add_conditional_edges("edit", choose, ["edit", "sum_up"])
graph = builder.compile()
