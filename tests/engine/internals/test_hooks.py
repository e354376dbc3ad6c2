"""The wrapped places of LangGraph and LangChain are still where a run needs them."""

import asyncio
from functools import partial

import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage
from langgraph.cache.memory import InMemoryCache
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphDrained
from langgraph.func import entrypoint, task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.runtime import RunControl
from langgraph.store.memory import InMemoryStore
from langgraph.types import CachePolicy, Command, interrupt

from runwire.engine.internals import hooks
from runwire.engine.internals.hooks import failures, steps
from runwire.engine.tools.finished_calls import FinishedCalls
from tests.engine.internals.graphs import (
    CALL,
    THREAD,
    Notes,
    building,
    call,
    double,
    nothing,
    one_node,
    subgraph,
)

hooks.install()

either_way = pytest.mark.parametrize("way", ["async", "sync"])


class Listener:
    def __init__(self, answer=None):
        self.answer, self.asked, self.steps, self.stored = answer, [], [], []
        self.places, self.missing = [], set()
        self.finished_calls = FinishedCalls(
            self.stored.append, partial(asyncio.to_thread, self.stored.append)
        )

    def answer_index(self, asking):
        self.asked.append(asking)
        if self.answer is None:
            return None
        asking.answers.append(self.answer)
        return len(asking.answers) - 1

    def model_input(self, model, messages):
        return None

    def sound_reply(self, reply):
        return reply

    def before_step(self, step):
        self.steps.append("before")
        self.missing.update(step.missing_nodes())

    def step_began(self, step):
        self.steps.append(step.nodes)
        self.places.append((step.namespace, step.checkpoint_id))

    def no_try_follows(self, task_id):
        pass

    def task_cached(self, config, writes):
        self.stored.append((config["metadata"]["langgraph_node"], writes))

    @property
    def config(self):
        return {"configurable": {"thread_id": "thread", hooks.CONFIG_KEY: self}}


def ask(state):
    return {"messages": [interrupt("Well?", response_schema=str)]}


def test_a_listener_hears_a_question_with_its_validator_and_chooses_the_answer():
    """So an approval reaches only the question that was shown."""
    listener = Listener("yes")

    result = one_node(ask, MessagesState).invoke({"messages": []}, listener.config)

    (asking,) = listener.asked
    assert (asking.question, asking.validator.json_schema()) == ("Well?", {"type": "string"})
    assert asking.schema is str
    assert result["messages"][-1].text == "yes"


def test_an_index_past_the_answers_pauses_although_there_is_an_answer():
    """That is how an answer is kept from a question that has changed."""

    class Withholding(Listener):
        def answer_index(self, asking):
            super().answer_index(asking)
            return len(asking.answers)

    graph = one_node(ask, MessagesState)

    result = graph.invoke({"messages": []}, Withholding("yes").config)

    assert result["__interrupt__"][0].value == "Well?"


def test_the_questions_of_one_try_at_a_task_share_an_attempt():
    """A question's place among its asker's is counted for each attempt."""
    listener, graph = Listener(), one_node(lambda _: {"notes": [interrupt(1), interrupt(2)]})

    graph.invoke({"notes": []}, listener.config)
    graph.invoke(Command(resume="yes"), listener.config)

    first, again, second = (asking.attempt for asking in listener.asked)
    assert first is not again is second


def test_a_graph_with_no_listener_asks_as_ever():
    graph = one_node(ask, MessagesState)

    assert graph.invoke({"messages": []}, THREAD)["__interrupt__"][0].value == "Well?"
    assert graph.invoke(Command(resume="yes"), THREAD)["messages"][-1].text == "yes"


@either_way
async def test_a_listener_hears_each_step_and_each_call_of_a_tool_node(way):
    """The budget counts the steps, and a finished call is stored so that it is not made again."""
    listener = Listener()
    asked = {"messages": [AIMessage("", tool_calls=[CALL])]}

    await call(one_node(ToolNode([double]), MessagesState), way, asked, listener.config)

    assert listener.steps == ["before", ["__start__"], "before", ["node"], "before"]
    assert [call.output.text for call in listener.stored] == ["4"]


def test_a_step_names_the_checkpoint_at_which_it_starts():
    """A reply is regenerated from there, in a subgraph too."""
    listener, graph = Listener(), one_node(subgraph(nothing))

    graph.invoke({"notes": []}, listener.config)

    stored = [saved.config["configurable"] for saved in graph.checkpointer.list(None)]
    assert {*listener.places} < {(one["checkpoint_ns"], one["checkpoint_id"]) for one in stored}
    assert len({*listener.places}) == 4


def test_a_drain_that_is_asked_for_before_a_step_stops_that_step():
    """That is how a run pauses at the end of its budget."""
    control = RunControl()

    class Draining(Listener):
        def before_step(self, step):
            if self.steps:
                control.request_drain()

    listener = Draining()

    with pytest.raises(GraphDrained):
        one_node(nothing).invoke({"notes": []}, listener.config, control=control)

    assert listener.steps == [[START]]


def test_a_step_tells_of_a_node_that_is_due_and_gone():
    """The run fails with `node_missing`, where LangGraph would report success."""
    listener, saver = Listener(), InMemorySaver()
    building(nothing).compile(saver, interrupt_before=["node"]).invoke({"notes": []}, THREAD)

    building(nothing, name="renamed").compile(saver).invoke(None, listener.config)

    assert listener.missing == {"node"}


@either_way
async def test_an_observer_learns_the_store_of_every_graph_that_runs(way, monkeypatch):
    """A subagent's own `InMemoryStore` would otherwise be shared by all users."""
    monkeypatch.setattr(steps, "_observers", [])
    seen, outer, own = set(), InMemoryStore(), InMemoryStore()
    hooks.observe_steps(lambda step: seen.add((step.given_store, step.compiled_store)))
    graph = building(subgraph(nothing, store=own)).compile(store=outer)

    await call(graph, way, {"notes": []}, {})

    assert seen == {(outer, outer), (outer, own)}


@either_way
async def test_a_subgraph_with_no_checkpointer_runs_under_sync_durability(way):
    """Every run has that durability."""
    inner = subgraph(lambda _: {"notes": [1]}, checkpointer=False)
    graph, config = one_node(inner), Listener().config

    if way == "async":
        result = await graph.ainvoke({"notes": []}, config, durability="sync")
    else:
        result = graph.invoke({"notes": []}, config, durability="sync")

    assert result == {"notes": [1]}


class Race:
    """One piece of work fails at once. The other needs many more turns of the event loop."""

    def __init__(self):
        self.failed, self.finished = asyncio.Event(), False

    async def fail(self, _=None):
        self.failed.set()
        raise ConnectionError

    async def finish(self, _=None):
        await self.failed.wait()
        for _ in range(200):
            await asyncio.sleep(0)
        self.finished = True


@pytest.mark.parametrize("is_in_run", [True, False])
async def test_in_a_run_a_node_that_fails_lets_the_other_nodes_of_its_step_finish(is_in_run):
    """A retry would otherwise make their side effects again."""
    race = Race()
    builder = StateGraph(Notes).add_node(race.fail).add_node(race.finish)
    graph = builder.add_edge(START, "fail").add_edge(START, "finish").compile()

    with pytest.raises(ConnectionError):
        await graph.ainvoke({"notes": []}, Listener().config if is_in_run else {})

    assert race.finished == is_in_run


async def test_a_task_that_fails_waits_for_the_other_tasks_and_not_for_its_caller(monkeypatch):
    """Its caller is waiting for it, so each failure would take the whole of its patience."""
    race, waited_for, wait = Race(), [], asyncio.wait

    def noting(futures, **options):
        if options == {"timeout": failures.FAILURE_PATIENCE_SECONDS}:
            waited_for.append(len(futures))
        return wait(futures, **options)

    @task
    async def work(which):
        await getattr(race, which)()

    @entrypoint()
    async def both(_):
        await asyncio.gather(work("finish"), work("fail"))

    monkeypatch.setattr(asyncio, "wait", noting)

    with pytest.raises(ConnectionError):
        await both.ainvoke("input", Listener().config)

    assert race.finished and waited_for == [1]


async def test_an_error_handler_does_not_wait_for_the_other_tasks():
    handled = asyncio.Event()

    async def fail(_):
        raise ConnectionError

    async def handle(_):
        handled.set()

    async def wait(_):
        await handled.wait()

    builder = building(fail, error_handler=handle).add_node(wait).add_edge(START, "wait")

    async with asyncio.timeout(failures.FAILURE_PATIENCE_SECONDS - 1):
        await builder.compile().ainvoke({"notes": []}, Listener().config)

    assert handled.is_set()


@either_way
async def test_a_listener_chooses_where_a_node_looks_up_state(way):
    """So a node can read its thread, though its own graph object has no checkpointer."""
    saved, listener = one_node(nothing), Listener()
    saved.invoke({"notes": ["saved"]}, THREAD)
    listener.state_reader = lambda graph, config, usual: saved.checkpointer

    def read(_):
        newest = next(graph.get_state_history(THREAD))
        return {"notes": graph.get_state(THREAD).values["notes"] + newest.values["notes"]}

    graph = building(read).compile()

    assert await call(graph, way, {"notes": []}, listener.config) == {"notes": ["saved"] * 2}


def test_a_subgraph_can_be_made_to_ignore_a_drain():
    """So a graph that a node has left running outlasts a steer."""
    control, listener = RunControl(), Listener()
    listener.before_step = lambda step: step.namespace and step.ignore_drains()
    inner = building(lambda _: control.request_drain()).add_node("last", lambda _: {"notes": [1]})
    graph = one_node(inner.add_edge("node", "last").compile())

    assert graph.invoke({"notes": []}, listener.config, control=control) == {"notes": [1]}


class Skipping(BaseCallbackHandler):
    run_inline = True

    def on_tool_start(self, *_, **__):
        raise hooks.SkipCall("No.")


@either_way
async def test_a_callback_can_skip_a_tool(way):
    """That is how a tool that was denied is kept from running."""
    result = await call(double, way, CALL, {"callbacks": [Skipping()]})

    assert (result.text, result.status, result.tool_call_id) == ("No.", "error", "call")


@either_way
async def test_a_skipped_tool_that_serves_no_call_gives_a_text_that_is_false(way):
    result = await call(double, way, CALL["args"], {"callbacks": [Skipping()]})

    assert result == "No." and not result


@either_way
async def test_a_listener_hears_of_a_cached_task_and_its_writes(way):
    """Nothing else tells of it in time, so its answer would not be shown."""
    builder = building(lambda _: {"notes": ["made"]}, cache_policy=CachePolicy())
    graph, listener = builder.compile(cache=InMemoryCache()), Listener()

    for _ in range(2):
        await call(graph, way, {"notes": []}, listener.config)

    assert listener.stored == [("node", [("notes", ["made"])])]
