"""Runwire looks into a compiled graph for its subgraphs, tools, schemas and breakpoints."""

import copy
from dataclasses import dataclass
from typing import TypedDict

import pytest
from langchain.agents import create_agent
from langgraph.channels import BinaryOperatorAggregate, LastValue
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint
from langgraph.graph import START, StateGraph
from langgraph.runtime import get_runtime
from langgraph.store.memory import InMemoryStore

from runwire.engine.internals import structure
from tests.engine.internals.graphs import (
    THREAD,
    Notes,
    building,
    double,
    model_calling,
    nothing,
    one_node,
    subgraph,
)


class Question(TypedDict):
    question: str


class Answer(TypedDict):
    answer: str


class Private(TypedDict):
    scratch: str


class Whole(Question, Answer, Notes):
    pass


@dataclass
class Context:
    name: str


def test_a_subgraph_that_is_a_node_is_told_from_one_that_a_node_calls():
    """A graph may stop for an edit only in the first kind, since code around it would repeat."""
    inner = subgraph(nothing)
    direct, called = one_node(inner), one_node(lambda _: inner.invoke({"notes": []}))

    assert structure.code_of(direct, "node") is structure.subgraph_of(direct, "node") is inner
    assert structure.code_of(called, "node") is not structure.subgraph_of(called, "node") is inner
    assert structure.code_of(direct, "gone") is structure.subgraph_of(direct, "gone") is None


def test_an_agent_declares_its_tools():
    """Their labels, their artifacts and the schema of `editedArgs` come from there."""
    agent = create_agent(model_calling(), [double])

    assert list(structure.declared_tools(agent)) == [("double", double)]
    assert list(structure.declared_tools(object())) == []


def test_a_graph_s_schemas_say_which_keys_come_in_and_go_out():
    """Clients see only the output's keys, and post only the input's."""
    builder = StateGraph(Whole, input_schema=Question, output_schema=Answer)
    graph = builder.add_node(nothing, input_schema=Private).add_edge(START, "nothing").compile()

    schemas = structure.schemas_of(graph)

    assert (schemas.state, schemas.input_keys) == (Whole, ["question"])
    assert set(schemas.every) == {Whole, Question, Answer, Private}
    assert list(structure.output_keys(graph)) == ["answer"]


def test_each_key_of_the_state_is_a_channel_whose_kind_shows_a_reducer():
    """With no reducer for `messages`, a turn's input must bring the whole history."""
    channels = one_node(nothing, Whole).channels

    assert isinstance(channels["question"], LastValue)
    assert isinstance(channels["notes"], BinaryOperatorAggregate)


def test_an_entrypoint_has_a_result_and_no_state():
    """Its tasks get no lanes, and it cannot be edited."""
    functional = entrypoint()(nothing)

    assert structure.is_functional(functional) and not structure.is_functional(one_node(nothing))
    assert structure.output_keys(functional) == ()
    assert structure.is_sole_output(functional, "__end__")
    assert structure.schemas_of(functional) == (None, [], [])
    assert structure.added_nodes(functional) == {}


def test_a_graph_of_one_node_runs_it_as_its_own_graph_would():
    """Suggestions are made so, and no other node may run."""
    seen = []

    def chosen(state, config):
        seen.append((state, get_runtime().context, config["configurable"]["tone"]))

    builder = StateGraph(Whole, Context).add_node("first", lambda _: seen.append("first"))
    builder.add_node(chosen, input_schema=Question).add_edge(START, "first")
    graph = builder.add_edge("first", "chosen").compile().with_config(configurable={"tone": "dry"})
    nodes = structure.added_nodes(graph)

    alone = structure.with_only_node(graph, "chosen", "alone", nodes["chosen"])
    alone.invoke({"question": "Why?", "answer": "So."}, context={"name": "Ada"})

    assert list(nodes) == ["first", "chosen"]
    assert seen == [({"question": "Why?"}, Context("Ada"), "dry")]


@pytest.mark.parametrize("nodes", [["node"], "*"])
@pytest.mark.parametrize("when", ["before", "after"])
def test_breakpoints_are_found_where_the_graph_pauses(when, nodes):
    """A worker that takes over would otherwise run past one, with nobody's approval."""
    builder = building(nothing).add_node("next", nothing).add_edge("node", "next")
    graph = builder.compile(InMemorySaver(), **{f"interrupt_{when}": nodes})
    is_before = when == "before"

    graph.invoke({"notes": []}, THREAD)

    assert graph.get_state(THREAD).next == ("node" if is_before else "next",)
    assert structure.has_breakpoints(graph) and not structure.has_breakpoints(builder.compile())
    assert structure.has_breakpoints_before(graph) == is_before
    assert structure.pauses_before(graph, ["node"]) == is_before
    assert structure.pauses_after(graph, ["node"]) != is_before
    assert not structure.pauses_before(graph, [START]) and not structure.pauses_after(
        graph, [START]
    )


def test_a_copy_of_a_graph_takes_a_checkpointer_and_a_store_and_passes_them_down():
    """Each run gives its own to a copy of the one graph that all users share."""
    store, saver = InMemoryStore(), InMemorySaver()
    shared = building(subgraph(lambda _: {"notes": [get_runtime().store is store]})).compile()
    own = copy.copy(shared)
    own.checkpointer, own.store = saver, store

    assert own.invoke({"notes": []}, THREAD) == {"notes": [True]}
    assert len({saved.config["configurable"]["checkpoint_ns"] for saved in saver.list(None)}) == 2
    assert shared.checkpointer is shared.store is None
