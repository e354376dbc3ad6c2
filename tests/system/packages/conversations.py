"""Writing scripts for several agents, and reading what came of them."""

import asyncio
import contextlib
import copy
import json
import re
import tempfile
import warnings
from importlib import import_module

from langgraph.checkpoint.memory import InMemorySaver

from tests.support.checks import check_agreement
from tests.support.events import marks, outcome, select, tool_calls
from tests.support.judge import user
from tests.support.probe import Probe
from tests.support.script import call

GATE = "gate"
LOOKUP = call("lookup", key="a")
SLOW_LOOKUP = call("lookup", key="b", gate=GATE)
PAY = call("pay", to="eve", amount=1)

_CHANCE = re.compile(r"\d{4}-\d\d-\d\dT[\d:.+]+Z?|[0-9a-f]{8,}(-[0-9a-f]{4,})*")
"""Times and random ids."""


def cast(**scripts):
    """A user's message with a script for each agent."""
    return json.dumps(scripts)


def story(chat):
    """The transcript, a line for each message. One in a lane starts with the lane's name."""
    started = select([frame.event for frame in chat.log()], "SUBAGENT_STARTED")
    lanes = {event["subagentRunId"]: f"{event['name']}: " for event in started}
    return [lanes.get(m.get("subagentRunId"), "") + _line(m) for m in chat.view()["messages"]]


def _line(message):
    text = message.get("content") or ""
    if message["role"] == "user":
        return "USER" if text.startswith(("{", "script ")) else f"USER {text}"
    if message["role"] == "tool":
        status = marks(message).get("status", "succeeded")
        return f"-> {text}" if status == "succeeded" else f"-> {status}"
    return " ".join([text, *(f"{name}()" for name, _ in tool_calls([message]))]).strip()


def approve(chat, text):
    """Take a turn that pauses once, and approve it. Give the name of the tool that waited."""
    tab = chat.tab().send(text)
    check_agreement(chat, tab)
    (interrupt,) = tab.interrupts
    calls = {c["id"]: c["function"]["name"] for m in tab.messages for c in m.get("toolCalls", [])}
    assert calls[interrupt["toolCallId"]] not in dict(chat.probe.tools)
    chat.apply("approve", interruptId=interrupt["id"])
    chat.settled()
    return calls[interrupt["toolCallId"]]


def stop(chat, text):
    """Take a turn, and stop it at `GATE`."""
    tab = chat.tab().start(text)
    chat.probe.reached(GATE)
    chat.apply("stop")
    assert outcome(tab.finish().events) == "cancelled"
    check_agreement(chat, tab)


def steer(chat, text, message):
    """Take a turn, and steer it at `GATE`. The steer must enter that same run."""
    tab = chat.tab().start(text)
    chat.probe.reached(GATE)
    chat.offer("steer", message={"id": "steer", "content": message})
    chat.probe.open(GATE)
    assert outcome(tab.finish().events) == "success"
    assert len(chat.runs()) == 1
    check_agreement(chat, tab)


def converse_as_langgraph_does(chat, *turns):
    """Take these turns here and on bare LangGraph. Models, tools and state must fare the same."""
    tab, states = chat.tab(), []
    for text in turns:
        assert outcome(tab.send(text).events) == "success", tab.events[-1]
        states.append(tab.state)
    check_agreement(chat, tab)

    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        bare_states = asyncio.run(_converse_bare(chat.agent, chat.id, turns))
        assert _steady(_work(chat.probe)) == _steady(_work(Probe(folder, chat.id)))
    assert _steady(states) == _steady(bare_states)
    return tab


async def _converse_bare(agent, thread_id, turns):
    # The import is slow, so it is not made as tests are collected.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        graph = copy.copy(getattr(import_module("tests.system.packages.graphs"), agent))
    graph.checkpointer = InMemorySaver()
    config = {"configurable": {"thread_id": thread_id}}
    results = [await graph.ainvoke({"messages": [user(text)]}, config) for text in turns]
    return [{key: value for key, value in one.items() if key != "messages"} for one in results]


def _work(probe):
    """Sorted, since agents that run side by side have no order."""
    inputs = [[(m["role"], m["content"], tool_calls([m])) for m in given] for given in probe.inputs]
    return sorted(inputs, key=lambda given: str(_steady(given))), sorted(probe.tools, key=str)


def _steady(value):
    return json.loads(_CHANCE.sub("*", json.dumps(value)))
