"""Namespaces say which task a token, a question or an effect belongs to, and in which subgraph."""

from langgraph.config import get_config
from langgraph.runtime import get_runtime

from runwire.engine.internals import namespaces
from tests.engine.internals.graphs import THREAD, one_node, subgraph


class Places(list):
    def note(self, _):
        self.append((get_config()["metadata"], get_runtime().execution_info.task_id))
        return {}


def test_a_task_s_metadata_names_it_and_the_tasks_around_it():
    """Lanes, answers and the step budget go by these. `once` stores a hash of the namespace."""
    places = Places()
    inner = subgraph(places.note)
    graph = one_node(lambda state: places.note(state) | inner.invoke(state))

    graph.invoke({"notes": []}, THREAD)

    (outer, outer_id), (nested, nested_id) = places
    namespace = namespaces.task_namespace_in(nested)
    assert namespace == f"node:{outer_id}|inner:{nested_id}"
    assert [namespaces.task_id_in(outer), namespaces.task_id_in(nested)] == [outer_id, nested_id]
    assert namespaces.root_task_in(nested) == namespaces.task_namespace_in(outer)
    assert namespaces.graph_namespace_of(namespace) == namespaces.task_namespace_in(outer)
    assert namespaces.graph_namespace_of(namespaces.task_namespace_in(outer)) == ""


def test_a_stream_and_a_checkpointer_mean_the_same_by_a_namespace():
    """A step's end is matched to its tasks by it, and a task to the one that runs its graph."""
    graph = one_node(subgraph(Places().note))

    parts = list(graph.stream({"notes": []}, THREAD, stream_mode="tasks", subgraphs=True))

    (_, outer), (inside, _), *_ = parts
    stored = {c.config["configurable"]["checkpoint_ns"] for c in graph.checkpointer.list(None)}
    assert stored == {"", namespaces.join(inside)}
    assert [namespaces.parse_part(part) for part in inside] == [("node", outer["id"])]


def test_a_second_subgraph_adds_a_number_and_one_with_memory_drops_the_task_id():
    """Edits and breakpoints find a checkpoint's graph by the nodes in its namespace."""
    plain, remembering = subgraph(Places().note), subgraph(Places().note, checkpointer=True)
    twice = one_node(lambda state: plain.invoke(state) | plain.invoke(state))
    with_memory = one_node(remembering)
    found = []

    for graph in (twice, with_memory):
        graph.invoke({"notes": []}, THREAD)
        stored = {c.config["configurable"]["checkpoint_ns"] for c in graph.checkpointer.list(None)}
        found += sorted(stored - {""})

    first, second, remembered = found
    assert (second, remembered) == (f"{first}|1", "node")
    assert [namespaces.node_path(namespace) for namespace in found] == [["node"]] * 3
    task_id = twice.get_state(list(twice.get_state_history(THREAD))[1].config).tasks[0].id
    assert [namespaces.last_task_id(namespace) for namespace in found] == [task_id, task_id, ""]
    # Retention keeps such a subgraph's checkpoints, and a rewind takes it back.
    assert [namespace for namespace in found if namespaces.outlasts_its_call(namespace)] == ["node"]
