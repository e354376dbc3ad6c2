"""A deepagents task: plan, write and read some files, have two sub-agents review them, and edit."""

import json

from deepagents import create_deep_agent
from langchain.agents.middleware import TodoListMiddleware
from langchain_core.messages import BaseMessage

from bench.peers.graphs.model import Call, Reply, Scripted, saying, size_ordered
from bench.peers.graphs.text import prose

TODOS = ("Draft the chapters", "Have them reviewed", "Correct them")
TITLE = "DRAFT CHAPTER"


def _tick_off(done: int) -> Call:
    statuses = ["completed"] * done + ["in_progress"] + ["pending"] * len(TODOS)
    todos = [{"content": todo, "status": statuses[n]} for n, todo in enumerate(TODOS)]
    return "write_todos", {"todos": todos}


def _write(path: str) -> Call:
    return "write_file", {"file_path": path, "content": f"{TITLE}\n{prose(2000)}"}


def _read(path: str) -> Call:
    return "read_file", {"file_path": path}


def _plan(chapters: int) -> list[list[Call]]:
    paths = [f"/chapter_{number}.md" for number in range(chapters)]
    reviews = [
        {"subagent_type": "reviewer", "description": json.dumps({"name": name, "paths": paths})}
        for name in ("facts", "style")
    ]
    correction = {"old_string": TITLE, "new_string": "CHAPTER"}
    return [
        [_tick_off(0)],
        *([_write(path)] for path in paths),
        [_tick_off(1)],
        [("task", review) for review in reviews],
        [_read("/facts.md"), _read("/style.md")],
        [_tick_off(2)],
        *([("edit_file", {"file_path": path, **correction})] for path in paths),
        [_tick_off(3)],
    ]


def _follow(plan: list[list[Call]], messages: list[BaseMessage]) -> Reply:
    """Make the plan's next calls. The proof is the count of files read, by sub-agents too."""
    if (step := sum(message.type == "ai" for message in messages)) < len(plan):
        return Reply(calls=plan[step])
    results = [message for message in messages if message.type == "tool"]
    if any(result.status == "error" for result in results):
        return saying(0)
    reviews = [int(result.text.split("#")[-1]) for result in results if result.name == "task"]
    return saying(sum(reviews) + sum(TITLE in result.text for result in results))


def _asked(messages: list[BaseMessage]) -> BaseMessage:
    return next(message for message in messages if message.type == "human")


def write_book(messages: list[BaseMessage]) -> Reply:
    return _follow(_plan(size_ordered(_asked(messages))), messages)


def review_book(messages: list[BaseMessage]) -> Reply:
    task = json.loads(_asked(messages).text)
    reads = [_read(path) for path in task["paths"]]
    return _follow([[("ls", {"path": "/"})], reads, [_write(f"/{task['name']}.md")]], messages)


reviewer = {
    "name": "reviewer",
    "description": "Reviews chapters.",
    "system_prompt": "Read the chapters, and write down what is wrong.",
    "model": Scripted(script=review_book),
}
graph = create_deep_agent(
    Scripted(script=write_book), subagents=[reviewer], middleware=[TodoListMiddleware()]
)
