"""Runwire stores, edits and deletes checkpoints itself, so it must know what they mean."""

import inspect
from typing import Annotated, TypedDict

import pytest
from langgraph.channels import DeltaChannel
from langgraph.checkpoint.base import WRITES_IDX_MAP, BaseCheckpointSaver
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, Send, interrupt

from runwire.engine.checkpoints.saver import RunSaver
from runwire.engine.internals import checkpoints
from tests.engine.internals.graphs import THREAD, Notes, building, nothing, one_node, subgraph


def extend(notes, writes):
    return [*notes, *(note for write in writes for note in write)]


class Deltas(TypedDict):
    notes: Annotated[list, DeltaChannel(extend, list, snapshot_frequency=4)]


def root_history(graph):
    """Oldest first."""
    return list(
        graph.checkpointer.list({"configurable": {"thread_id": "thread", "checkpoint_ns": ""}})
    )[::-1]


def put(saver, parent, checkpoint, metadata):
    saver.put(parent, checkpoint, metadata, checkpoint["channel_versions"])


@pytest.mark.parametrize("turns", range(1, 6))
def test_a_delta_channel_is_whole_with_only_the_ancestors_that_are_said_to_be_needed(turns):
    """Retention deletes the others. Were it told too few, a thread would lose its state."""
    graph = one_node(lambda state: {"notes": [len(state["notes"])]}, Deltas)
    for _ in range(turns):
        whole = graph.invoke({"notes": ["asked"]}, THREAD)
    history = root_history(graph)

    needed = checkpoints.ancestors_needed(history[-1].metadata)
    for saved in history[: -needed - 1]:
        del graph.checkpointer.storage["thread"][""][saved.checkpoint["id"]]

    assert graph.get_state(THREAD).values == whole
    assert needed <= 6


def test_a_checkpoint_counts_the_steps_since_a_delta_channels_snapshot_under_this_name():
    """Under another, `ancestors_needed` would give 0, and retention delete what is needed."""
    graph = one_node(lambda state: {"notes": ["answered"]}, Deltas)
    graph.invoke({"notes": ["asked"]}, THREAD)

    assert "counters_since_delta_snapshot" in root_history(graph)[-1].metadata


def test_a_checkpoint_with_no_delta_channel_needs_no_ancestor():
    graph = one_node(nothing)
    graph.invoke({"notes": []}, THREAD)

    assert [checkpoints.ancestors_needed(saved.metadata) for saved in root_history(graph)] == [
        0
    ] * 3


async def test_a_delta_channel_is_restored_from_a_snapshot():
    """An edit stores the channel's new value so."""
    checkpoint, saver = checkpoints.empty_checkpoint(), InMemorySaver()
    stored = saver.serde.loads_typed(saver.serde.dumps_typed(checkpoints.delta_snapshot(["kept"])))
    checkpoint["channel_values"]["notes"] = stored

    channels = await checkpoints.restore_channels(
        one_node(nothing, Deltas), checkpoint, saver, None
    )

    assert channels["notes"].get() == ["kept"]
    assert checkpoints.is_delta_snapshot(stored) and stored.value == ["kept"]


async def test_restored_channels_have_the_state_and_apply_its_reducers():
    """An edit works out by them what the step's finished tasks would have made of the state."""
    graph = one_node(lambda _: {"notes": [1]}, Deltas)
    graph.invoke({"notes": []}, THREAD)
    saved = graph.checkpointer.get_tuple(THREAD)

    channels = await checkpoints.restore_channels(
        graph, saved.checkpoint, graph.checkpointer, saved.config
    )
    twin = channels["notes"].copy()
    twin.update([[2]])

    assert (channels["notes"].get(), twin.get(), twin.typ()) == ([1], [1, 2], [])


def test_only_the_checkpoints_after_steps_end_one():
    """Events are flushed there, and steering and edits wait for one."""
    graph = one_node(nothing)
    graph.invoke({"notes": []}, THREAD)
    graph.update_state(THREAD, {"notes": [1]})

    ends = [checkpoints.ends_step(saved.metadata) for saved in root_history(graph)]

    assert ends == [False, True, True, False]


def test_a_subgraph_s_checkpoints_name_the_root_s():
    """Retention keeps them for as long as it keeps that one."""
    graph = one_node(subgraph(subgraph(nothing)))
    graph.invoke({"notes": []}, THREAD)

    inner = [s for s in graph.checkpointer.list(None) if s.config["configurable"]["checkpoint_ns"]]

    _, before_node, _ = root_history(graph)
    named = {checkpoints.root_checkpoint_id(saved.metadata) for saved in inner}
    assert named == {before_node.checkpoint["id"]}


def test_an_empty_checkpoint_is_as_a_graph_writes_them():
    """A repair follows a thread's last checkpoint with one."""
    graph = one_node(lambda _: {})
    graph.invoke({"notes": []}, THREAD)
    written, empty = graph.checkpointer.get(THREAD), checkpoints.empty_checkpoint()

    assert empty["v"] == written["v"]
    assert empty["id"] > written["id"]
    assert written.keys() - empty.keys() <= {"updated_channels"}


def test_the_metadata_of_an_update_is_as_langgraph_makes_it():
    """A graph numbers its next steps from it."""
    graph = one_node(nothing)
    graph.invoke({"notes": []}, THREAD)
    graph.update_state(THREAD, {"notes": [1]})

    first, *_, previous, updated = (saved.metadata for saved in root_history(graph))

    assert checkpoints.metadata_of_update(previous) == updated
    assert checkpoints.metadata_of_update(None)["step"] == first["step"]


def test_the_tasks_of_a_fork_run_anew():
    """A reply is regenerated from a fork of the checkpoint before it."""
    runs = []
    graph = one_node(lambda _: runs.append("ran"))
    graph.invoke({"notes": []}, THREAD)
    _, before_node, _ = root_history(graph)
    metadata = checkpoints.metadata_of_fork(before_node.metadata, {})

    put(
        graph.checkpointer,
        before_node.config,
        checkpoints.with_new_id(before_node.checkpoint),
        metadata,
    )
    (task,) = graph.get_state(THREAD).tasks
    graph.invoke(None, THREAD)

    assert runs == ["ran", "ran"]
    assert task.id not in {task_id for task_id, _, _ in before_node.pending_writes}


def test_a_paused_task_writes_no_result():
    """What a task has streamed is kept only once it has one."""
    graph = one_node(lambda _: {"notes": [interrupt("first"), interrupt("second")]})
    graph.invoke({"notes": []}, THREAD)

    graph.invoke(Command(resume="yes"), THREAD)

    channels = {channel for _, channel, _ in graph.checkpointer.get_tuple(THREAD).pending_writes}
    assert len(channels) == 2 and channels <= WRITES_IDX_MAP.keys()
    assert not any(map(checkpoints.is_result, channels))
    assert checkpoints.is_result("notes")


def test_a_failed_task_writes_no_result():
    graph = one_node(lambda _: 1 / 0)

    with pytest.raises(ZeroDivisionError):
        graph.invoke({"notes": []}, THREAD)

    channels = [channel for _, channel, _ in graph.checkpointer.get_tuple(THREAD).pending_writes]
    assert channels and not any(map(checkpoints.is_result, channels))


def test_a_task_with_an_empty_result_does_not_run_again():
    """An edit that has taken in a finished task's write leaves this in its place."""
    graph = one_node(lambda _: {"notes": [interrupt("Well?")]})
    graph.invoke({"notes": []}, THREAD)
    state = graph.get_state(THREAD)

    graph.checkpointer.put_writes(
        state.config, [(checkpoints.EMPTY_RESULT, [1])], state.tasks[0].id
    )

    assert graph.invoke(None, THREAD) == {"notes": []}
    assert checkpoints.is_result(checkpoints.EMPTY_RESULT)


class CheckingSaver(InMemorySaver):
    def get_tuple(self, config):
        if found := super().get_tuple(config):
            checkpoints.resume_only_own_call(config, found.metadata)
        return found


def test_a_subgraph_with_memory_takes_its_input_when_the_graph_around_it_resumes():
    """After steering, an edit or a hand-over, it would otherwise do nothing."""
    runs = []
    inner = subgraph(lambda _: runs.append("ran"), checkpointer=True)
    graph = building(inner).compile(CheckingSaver(), interrupt_before=["node"])

    for _ in range(2):
        graph.invoke({"notes": []}, THREAD)
        graph.invoke(None, THREAD)

    assert runs == ["ran", "ran"]


def test_a_subgraph_with_memory_still_resumes_its_own_call():
    """Otherwise an answer would make it repeat the nodes before its question."""
    runs = []
    builder = StateGraph(Notes).add_node("act", lambda _: runs.append("ran"))
    builder.add_node("ask", lambda _: {"notes": [interrupt("Well?")]})
    inner = builder.add_edge(START, "act").add_edge("act", "ask").compile(checkpointer=True)
    graph = building(inner).compile(CheckingSaver())

    graph.invoke({"notes": []}, THREAD)

    assert graph.invoke(Command(resume="yes"), THREAD) == {"notes": ["yes"]}
    assert runs == ["ran"]


@pytest.mark.parametrize(
    "name", ["aget_tuple", "alist", "aget_delta_channel_history", "aput", "aput_writes"]
)
def test_the_saver_overrides_methods_that_langgraph_still_has(name):
    theirs, ours = (inspect.signature(getattr(c, name)) for c in (BaseCheckpointSaver, RunSaver))

    assert list(ours.parameters) == list(theirs.parameters)


def test_a_step_s_writes_are_applied_in_the_order_of_their_tasks_paths():
    """Stored writes are sorted so, to rebuild a delta channel as the graph had it."""
    writes = []

    class Saver(InMemorySaver):
        def put_writes(self, config, written, task_id, task_path=""):
            writes.extend((task_path, *value) for channel, value in written if channel == "notes")
            super().put_writes(config, written, task_id, task_path)

    builder = StateGraph(Notes).add_node("edge", lambda _: {"notes": ["edge"]})
    builder.add_node("sent", lambda note: {"notes": [note]}).add_edge(START, "edge")
    builder.add_conditional_edges(START, lambda _: [Send("sent", note) for note in range(12)])

    notes = builder.compile(Saver()).invoke({"notes": ["input"]}, THREAD)["notes"]

    assert [note for _, note in sorted(writes) if note != "input"] == notes[1:]
