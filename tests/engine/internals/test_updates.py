"""What a client's commands, updates and breakpoints rely on."""

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Send

from runwire.engine.internals import sends, updates

CONFIG = {"configurable": {"thread_id": "t"}}


def in_line(**options):
    nodes = [(name, lambda state: state) for name in "abc"]
    builder = StateGraph(dict).add_sequence(nodes).add_edge(START, "a")
    return builder.compile(InMemorySaver(), **options)


def test_a_goto_writes_to_a_nodes_trigger_or_to_the_sends():
    (trigger, _), sent = updates.writes_to_go_to(["b", Send("c", {})])

    assert in_line().trigger_to_nodes[trigger] == ["b"]
    assert sent == (sends.CHANNEL, Send("c", {}))


def test_an_update_is_made_as_the_node_that_ran_last():
    graph = in_line(interrupt_before=["c"])
    graph.invoke({}, CONFIG)

    assert updates.last_node(graph, graph.checkpointer.get(CONFIG)) == "b"


def test_a_copy_pauses_at_more_nodes_and_the_graph_stays_as_it_is():
    graph = in_line(interrupt_before=["c"])
    pausing, due = updates.with_breakpoints(graph, [], ["a"]), []

    for given in ({}, None):
        pausing.invoke(given, CONFIG)
        due += pausing.get_state(CONFIG).next

    assert due == ["b", "c"]
    assert not graph.interrupt_after_nodes
