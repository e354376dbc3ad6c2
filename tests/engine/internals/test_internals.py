"""What Runwire takes for granted of LangGraph. A failure here after an upgrade names what moved."""

import ast
import inspect
import operator
from pathlib import Path
from typing import Annotated, TypedDict

import pytest
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.tools import tool
from langgraph.channels import DeltaChannel
from langgraph.checkpoint.base import WRITES_IDX_MAP, BaseCheckpointSaver
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_config
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.pregel.protocol import StreamProtocol
from langgraph.runtime import Runtime, get_runtime
from langgraph.types import Command, Send, interrupt

import runwire
from runwire.engine.checkpoints.saver import RunSaver
from runwire.engine.internals import private

THREAD = {"configurable": {"thread_id": "thread"}}


class Notes(TypedDict):
    notes: Annotated[list, operator.add]


def one_node(node, schema=Notes):
    builder = StateGraph(schema).add_node("node", node).add_edge(START, "node")
    return builder.compile(InMemorySaver())


def test_no_other_module_imports_a_private_name():
    importers = {
        path.name
        for path in Path(runwire.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.ImportFrom) and node.module.startswith(("langgraph", "langchain"))
        if any("._" in f"{node.module}.{alias.name}" for alias in node.names)
    }

    assert importers == {"internals.py"}


async def test_a_graph_uses_the_stream_and_the_runtime_in_its_config():
    parts, store = [], object()
    graph = one_node(lambda _: {"notes": [get_runtime().store is store]})
    ours = {
        private.CONFIG_KEY_STREAM: StreamProtocol(parts.append, {"tasks", "values"}),
        private.CONFIG_KEY_RUNTIME: Runtime(store=store),
    }
    graph.checkpointer, graph.store = None, store

    async for _ in graph.astream({"notes": []}, {"configurable": ours}, stream_mode="updates"):
        pass

    planned, ended = [data for _, mode, data in parts if mode == "tasks"]
    assert planned.keys() >= {"id", "name", "input", "triggers"}
    assert ended.keys() >= {"id", "interrupts", "error", "result"} and "input" not in ended
    assert [data for _, mode, data in parts if mode == "values"][-1] == {"notes": [True]}


async def test_a_node_and_a_tool_find_their_place_in_the_config():
    seen = {}

    @tool
    def look() -> str:
        """Note the config."""
        seen.update(get_config())
        return ""

    asked = {"role": "ai", "content": "", "tool_calls": [{"id": "c", "name": "look", "args": {}}]}
    graph = one_node(ToolNode([look]), MessagesState)

    parts = [p async for p in graph.astream({"messages": [asked]}, THREAD, stream_mode="tasks")]

    assert seen["metadata"]["lc_tool_call_id"] == "c"
    assert seen["metadata"]["langgraph_checkpoint_ns"] == f"node:{parts[0]['id']}"


def test_the_default_recursion_limit_is_the_one_that_a_graph_uses():
    def note_limit(_):
        scratchpad = get_config()["configurable"][private.CONFIG_KEY_SCRATCHPAD]
        return {"notes": [scratchpad.stop]}

    limited = THREAD | {"recursion_limit": private.DEFAULT_RECURSION_LIMIT}
    unset, given = (one_node(note_limit).invoke({"notes": []}, c) for c in (THREAD, limited))

    assert unset == given


async def test_the_stream_handler_makes_an_invoked_model_stream():
    tokens = []

    class Listener(private.StreamMessagesHandler):
        def on_llm_new_token(self, token, **_):
            tokens.append(token)

    model = GenericFakeChatModel(messages=iter(["one two"]))

    await model.ainvoke("hello", {"callbacks": [Listener(lambda _: None, subgraphs=True)]})

    assert [token for token in tokens if token] == ["one", " ", "two"]


def test_a_paused_task_writes_only_control_channels():
    graph = one_node(lambda _: {"notes": [interrupt("first"), interrupt("second")]})
    graph.invoke({"notes": []}, THREAD)

    graph.invoke(Command(resume="yes"), THREAD)

    channels = {channel for _, channel, _ in graph.checkpointer.get_tuple(THREAD).pending_writes}
    assert channels == {private.INTERRUPT, private.RESUME}
    assert channels <= set(private.CONTROL_WRITES) & WRITES_IDX_MAP.keys()
    assert "notes" not in private.CONTROL_WRITES


def test_a_send_waits_in_the_tasks_channel_and_runs_as_a_push():
    builder = StateGraph(Notes).add_node("node", lambda _: interrupt("wait"))
    builder.add_conditional_edges(START, lambda _: [Send("node", "argument")])
    graph = builder.compile(InMemorySaver())

    planned, _ = graph.stream({"notes": []}, THREAD, stream_mode="tasks")

    assert private.PUSH in planned["triggers"]
    assert graph.checkpointer.get(THREAD)["channel_values"][private.TASKS] == [
        Send("node", "argument")
    ]


async def test_a_delta_channel_is_restored_from_a_snapshot():
    checkpoint, saver = private.empty_checkpoint(), InMemorySaver()
    stored = saver.serde.dumps_typed(private.DeltaSnapshot(["kept"]))
    checkpoint["channel_values"]["notes"] = saver.serde.loads_typed(stored)
    specs = {"notes": DeltaChannel(operator.add, list)}

    channels, _ = await private.achannels_from_checkpoint(
        specs, checkpoint, saver=saver, config=None
    )

    assert channels["notes"].get() == ["kept"]


def test_an_empty_checkpoint_is_as_a_graph_writes_them():
    graph = one_node(lambda _: {})
    graph.invoke({"notes": []}, THREAD)
    written, empty = graph.checkpointer.get(THREAD), private.empty_checkpoint()

    assert empty["v"] == written["v"]
    assert empty["id"] > written["id"]
    assert written.keys() - empty.keys() <= {"updated_channels"}


@pytest.mark.parametrize(
    "name", ["aget_tuple", "alist", "aget_delta_channel_history", "aput", "aput_writes"]
)
def test_the_saver_overrides_methods_that_langgraph_still_has(name):
    theirs, ours = (inspect.signature(getattr(c, name)) for c in (BaseCheckpointSaver, RunSaver))

    assert list(ours.parameters) == list(theirs.parameters)
