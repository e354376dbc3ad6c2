"""A run's frames are what LangGraph itself streams, but for ids and for where tokens are cut."""

import asyncio
import copy
import json
import re

import pytest
from langchain_core.messages import AIMessageChunk
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from pydantic import BaseModel

from tests.dialects.langgraph.streaming import graphs
from tests.dialects.langgraph.streaming.reading import MODES, saying
from tests.support.script import call, chunk, script, thought

_ID = re.compile(r"(lc_run--|lc_)?[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}")
_METADATA = ("langgraph_", "checkpoint_ns", "ls_", "lc_agent_name", "tags", "part")
USAGE = {"input_tokens": 1, "output_tokens": 2, "total_tokens": 3}
HI, YES = saying("Hi there"), Command(resume="yes")
THINKING = [
    thought("Let me "),
    thought("see."),
    chunk([{"type": "text", "text": "Yes.", "index": 1}], usage_metadata=USAGE),
]
ASKING = [call("consult", question="Why?"), call("ponder", question="How?")]
CALLING = [["Looking.", call("look", key="a")], *ASKING, "Found."]
FLAT = {
    "plain": [HI, HI],
    "chat": [
        saying(script(THINKING)),
        saying(script([chunk(additional_kwargs={"reasoning_content": "Hm."}), 'A "\n\u2028é'])),
    ],
    "whole": [HI],
    "working": [HI],
    "parallel": [HI, YES, YES],
    "twice": [HI, None],
    "narrow": [HI],
    "typed": [{"count": 1}],
    "cached": [{"count": 1}, {"count": 1, "label": None}, {"count": 1, "label": None}],
    "growing": [{"notes": ["first"]}, {"count": 6}],
    "fanning": [HI],
    "stopping": [HI, None],
}
DEEP = {
    "tools": [saying(script(*CALLING))],
    "nested": [HI, YES],
    "unsaved": [HI],
    "remembering": [HI, HI],
    "growing_inside": [{"notes": ["first"]}],
    "functional": [{"count": 2}, YES],
}


def as_json(value):
    def plain(other):
        if isinstance(other, BaseModel):
            return other.model_dump()
        return {key: getattr(other, key) for key in ("value", "id", "response_schema")}

    return json.loads(json.dumps(value, default=plain))


async def bare_runs(name, inputs, subgraphs):
    graph, runs = copy.copy(getattr(graphs, name)), []
    graph.checkpointer = InMemorySaver()
    modes = [mode.removesuffix("-tuple") for mode in MODES]
    for given in copy.deepcopy(inputs):
        config = {"configurable": {"thread_id": "bare"}}
        # LangGraph's server streams only the keys of the output.
        asked = {"stream_mode": modes, "output_keys": graph.output_channels}
        parts = graph.astream(given, config, subgraphs=subgraphs, **asked)
        runs.append([])
        async for *namespace, mode, data in parts:
            runs[-1].append(("|".join([mode, *(namespace[0] if namespace else ())]), as_json(data)))
    return runs


def comparable(parts):
    """Join each reply's chunks, and number the ids as they come."""
    joined, numbers = [], {}
    for event, given in parts:
        data = given
        if event.startswith("messages"):
            message, metadata = data
            data = [message, {k: v for k, v in metadata.items() if k.startswith(_METADATA)}]
            if message["type"] == "AIMessageChunk":
                data[0] = AIMessageChunk(**message | {"tool_calls": [], "invalid_tool_calls": []})
                if joined and joined[-1][0] == event and isinstance(joined[-1][1][0], BaseModel):
                    data[0] = joined.pop()[1][0] + data[0]
                for number, piece in enumerate(data[0].tool_call_chunks):
                    piece["index"] = number if data[0].chunk_position else piece["index"]
        joined.append((event, data))
    text = json.dumps(as_json(joined), sort_keys=True)
    return json.loads(_ID.sub(lambda m: f"#{numbers.setdefault(m[0], len(numbers))}", text))


@pytest.mark.parametrize(
    ("name", "subgraphs"),
    [*((name, False) for name in FLAT | DEEP), *((name, True) for name in DEEP)],
)
def test_it_streams_what_langgraph_does(thread_of, monkeypatch, tmp_path, name, subgraphs):
    monkeypatch.chdir(tmp_path)
    thread, inputs = thread_of(name), (FLAT | DEEP)[name]
    for given, expected in zip(
        inputs, asyncio.run(bare_runs(name, inputs, subgraphs)), strict=True
    ):
        asked = {"command": {"resume": "yes"}} if given is YES else {"given": given}
        first, *parts = thread.run(**asked, stream_subgraphs=subgraphs)

        assert (first.event, first.data["attempt"]) == ("metadata", 1)
        assert comparable(part[:2] for part in parts) == comparable(expected)
        assert list(thread.join(first.data["run_id"])) == [first, *parts]
