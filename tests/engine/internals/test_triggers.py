"""A stop clears what a checkpoint would run next, and a deploy may take those nodes away."""

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Send

from runwire.engine.internals import triggers
from tests.engine.internals.graphs import THREAD, Notes, nothing


def edge(builder):
    builder.add_edge("first", "last")


def send(builder):
    builder.add_conditional_edges("first", lambda _: [Send("last", {})])


def join(builder):
    builder.add_node("second", nothing).add_edge(START, "second")
    builder.add_edge(["first", "second"], "last")


def first_only():
    return StateGraph(Notes).add_node("first", lambda _: {"notes": [1]}).add_edge(START, "first")


@pytest.fixture(params=[edge, send, join])
def connect(request):
    return request.param


@pytest.fixture(params=[False, True], ids=["plain", "deferred"])
def paused(request, connect):
    """A graph that is about to run its node `last`."""
    builder = first_only().add_node("last", nothing, defer=request.param)
    connect(builder)
    graph = builder.compile(InMemorySaver(), interrupt_before=["last"])
    graph.invoke({"notes": []}, THREAD)
    assert graph.get_state(THREAD).next == ("last",)
    return graph


def missing_in(graph, older):
    stored = older.checkpointer.get(THREAD)["channel_values"].items()
    return set(triggers.missing_nodes(stored, graph.nodes, graph.channels))


@pytest.mark.parametrize("is_graph_known", [True, False])
def test_a_checkpoint_without_its_triggers_keeps_its_state_and_runs_nothing(paused, is_graph_known):
    """A trigger that was left would start its node in the next turn."""
    saved, known = paused.checkpointer.get_tuple(THREAD), paused if is_graph_known else None
    values = saved.checkpoint["channel_values"]
    kept = {key: v for key, v in values.items() if not triggers.schedules_nodes(known, key)}
    checkpoint = saved.checkpoint | {"channel_values": kept}

    paused.checkpointer.put(
        saved.parent_config, checkpoint, saved.metadata, checkpoint["channel_versions"]
    )

    assert kept == {"notes": [1]}
    assert paused.get_state(THREAD).next == ()


def test_a_graph_knows_the_trigger_of_its_input(paused):
    """It has no telling name, and input that was left there would be taken in again."""
    assert triggers.schedules_nodes(paused, START)


def test_a_node_that_is_due_and_gone_is_found(paused):
    """LangGraph would pass over it, and the run would end as a success."""
    newer = first_only().add_node("second", nothing).compile()

    assert missing_in(newer, paused) == {"last"}
    assert missing_in(paused, paused) == set()


def test_a_join_that_nothing_has_reached_is_due_to_run_nothing(paused):
    """A deploy that removes it must not fail the threads that have passed it."""
    paused.invoke(None, THREAD)

    assert missing_in(first_only().compile(), paused) == set()
