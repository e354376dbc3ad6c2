"""Steps, lanes, state and pauses are all shown from the parts of a graph's stream."""

import pytest
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_store, get_stream_writer
from langgraph.func import entrypoint, task
from langgraph.graph import START, StateGraph
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, Overwrite, Send, interrupt

from runwire.engine.internals import streams
from runwire.engine.internals.streams import EndedTask, PlannedTask, StepValues
from tests.engine.internals.graphs import (
    CALL,
    HELLO,
    THREAD,
    Notes,
    building,
    double,
    model_calling,
    nothing,
    one_node,
    subgraph,
)


class Heard:
    def __init__(self):
        self.parts, self.written, self.updates, self.store = [], [], [], InMemoryStore()

    async def run(self, graph, given):
        ours = streams.listening_entries(self.parts.append, self.written.append, self.store)
        config = {"configurable": THREAD["configurable"] | ours}
        graph.store = self.store
        async for update in graph.astream(given, config, stream_mode="updates", durability="sync"):
            self.updates.append(update)
        return self

    def of(self, kind):
        return [part for part in self.parts if isinstance(part, kind)]


async def test_a_graph_uses_the_stream_and_the_runtime_in_its_config():
    """The tap hears of tasks, of the state and of `report_progress` in no other way."""
    heard = Heard()

    def node(_):
        get_stream_writer()("written")
        return {"notes": [get_store() is heard.store]}

    await heard.run(one_node(node), {"notes": []})

    (planned,) = heard.of(PlannedTask)
    assert heard.parts == [
        StepValues("", {"notes": []}),
        PlannedTask(planned.id, "node", "", [], is_sent=False, is_tool_call=False),
        EndedTask(planned.id, failed=False, interrupts=[], writes=[("notes", [True])]),
        StepValues("", {"notes": [True]}),
    ]
    assert heard.written == ["written"]


async def test_a_step_s_end_and_state_are_heard_before_its_checkpoint_is_stored():
    """That is what lets a step's events commit with its checkpoint."""
    heard, before_put = Heard(), []

    class Saver(InMemorySaver):
        async def aput(self, *args):
            before_put[:] = heard.parts
            return await super().aput(*args)

    await heard.run(building(lambda _: {"notes": [1]}).compile(Saver()), {"notes": []})

    assert before_put == heard.parts


async def test_a_subgraph_s_parts_name_the_task_that_runs_it():
    """A lane is made for it under that task."""
    heard = await Heard().run(one_node(subgraph(nothing)), {"notes": []})

    outer, inner = heard.of(PlannedTask)
    assert (inner.node, inner.callers) == ("inner", [("node", outer.id)])
    assert inner.namespace in {part.namespace for part in heard.of(StepValues)} - {""}


async def test_a_send_is_told_from_a_tool_call():
    """Each `Send` gets a lane, but an agent's tool calls stay in the conversation."""
    builder = StateGraph(Notes).add_node("node", nothing)
    builder.add_conditional_edges(START, lambda _: [Send("node", "argument")])
    agent = create_agent(model_calling(CALL), [double], checkpointer=InMemorySaver())

    sent = await Heard().run(builder.compile(InMemorySaver()), {"notes": []})
    called = await Heard().run(agent, HELLO)

    planned = [*sent.of(PlannedTask), *called.of(PlannedTask)]
    assert [(one.node, one.is_sent, one.is_tool_call) for one in planned] == [
        ("node", True, False),
        ("model", False, False),
        ("tools", True, True),
        ("model", False, False),
    ]


async def test_a_failed_task_says_so():
    """Its lane ends with an error, and what it streamed is not kept."""
    heard = Heard()

    with pytest.raises(ZeroDivisionError):
        await heard.run(one_node(lambda _: 1 / 0), {"notes": []})

    assert [ended.failed for ended in heard.of(EndedTask)] == [True]


async def test_a_pause_is_told_by_its_task_and_by_an_update():
    """The run's interrupts are made of the first. The second says which of them are pending."""
    graph = one_node(lambda _: interrupt("Well?", response_schema={"type": "string"}))

    heard = await Heard().run(graph, {"notes": []})

    (ended,), (asked,) = heard.of(EndedTask), graph.get_state(THREAD).interrupts
    assert (ended.failed, ended.interrupts) == (False, [asked])
    assert asked.response_schema == {"type": "string"}
    assert [streams.pause_in(update) for update in heard.updates] == [(asked,)]


async def test_a_breakpoint_is_a_pause_with_no_interrupt():
    """Otherwise the run would end as a success."""
    graph = building(nothing).add_node("next", nothing).add_edge("node", "next")

    heard = await Heard().run(
        graph.compile(InMemorySaver(), interrupt_before=["next"]), {"notes": []}
    )

    assert [streams.pause_in(update) for update in heard.updates] == [None, ()]


async def test_several_writes_to_one_channel_are_folded_into_one_value():
    """Tools that return a `Command` write their results so, and each must be shown."""
    graph = one_node(lambda _: [Command(update={"notes": [n]}) for n in (1, 2)])

    heard = await Heard().run(graph, {"notes": []})

    ((_, value),) = heard.of(EndedTask)[0].writes
    assert streams.folded_writes(value) == [[1], [2]]
    assert streams.folded_writes({"role": "user"}) is None


async def test_a_task_and_an_entrypoint_write_what_they_return():
    """The messages of the functional API are found there."""

    @task
    async def inner():
        return "from the task"

    @entrypoint(InMemorySaver())
    async def outer(_):
        await inner()
        return "from the entrypoint"

    heard = await Heard().run(outer, "input")

    writes = [write for ended in heard.of(EndedTask) for write in ended.writes]
    results = [value for channel, value in writes if streams.is_whole_value(channel)]
    assert results == ["from the task", "from the entrypoint"]


async def test_a_state_that_is_a_plain_dict_is_written_whole():
    graph = StateGraph(dict).add_node("node", lambda _: {"a": 1}).add_edge(START, "node")

    (ended,) = (await Heard().run(graph.compile(InMemorySaver()), {"b": 1})).of(EndedTask)

    assert [value for key, value in ended.writes if streams.is_whole_value(key)] == [{"a": 1}]


def test_an_overwrite_has_two_spellings():
    """The messages in either enter the conversation."""
    for write in (Overwrite([1]), {"__overwrite__": [1]}):
        graph = one_node(lambda _, write=write: {"notes": write})
        assert graph.invoke({"notes": [0]}, THREAD) == {"notes": [1]}
        assert streams.overwritten(write) == [[1]]
    assert streams.overwritten({"role": "user"}) is None
