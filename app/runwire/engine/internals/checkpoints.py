"""What a checkpoint, its metadata and its tasks' writes mean to LangGraph."""

from collections.abc import Mapping
from typing import Any, TypeAlias, TypeGuard

from langchain_core.runnables import RunnableConfig
from langgraph._internal._constants import (
    CONFIG_KEY_CHECKPOINT_MAP,
    CONFIG_KEY_RESUMING,
    NO_WRITES,
)
from langgraph.channels import BaseChannel
from langgraph.checkpoint.base import BaseCheckpointSaver, Checkpoint
from langgraph.checkpoint.serde.types import _DeltaSnapshot
from langgraph.pregel import _checkpoint
from langgraph.pregel._task_status import CONTROL_WRITES

from runwire.engine.internals.structure import Graph

Metadata: TypeAlias = Mapping[str, Any]

EMPTY_RESULT = NO_WRITES
"""The channel of a write that changes nothing, and only shows that its task has finished."""


def is_result(channel: str) -> bool:
    """Tell a finished task's write from one that records a pause, an answer or an error."""
    return channel not in CONTROL_WRITES


def empty_checkpoint() -> Checkpoint:
    """Give a checkpoint with no values, whose id sorts after all earlier ones."""
    # The public function of this name writes an older version of the format.
    return _checkpoint.empty_checkpoint()


def with_new_id(checkpoint: Checkpoint) -> Checkpoint:
    """Copy a checkpoint. Its tasks' ids derive from its own, so the copy's tasks run anew."""
    fresh = empty_checkpoint()
    return {**checkpoint, "id": fresh["id"], "ts": fresh["ts"]}


def delta_snapshot(value: object) -> object:
    """Give the form in which a checkpoint has the whole value of a `DeltaChannel`.

    Such a channel is otherwise rebuilt from the writes of earlier checkpoints.
    """
    return _DeltaSnapshot(value)


def is_delta_snapshot(stored: object) -> TypeGuard[_DeltaSnapshot]:
    """Tell whether a checkpoint's value has that form. If so, the channel's is its `value`."""
    return isinstance(stored, _DeltaSnapshot)


async def restore_channels(
    graph: Graph,
    checkpoint: Checkpoint,
    saver: BaseCheckpointSaver[Any],
    config: RunnableConfig | None,
) -> Mapping[str, BaseChannel[Any, Any, Any]]:
    """Give a graph's channels as they were at the checkpoint that `config` names."""
    channels, _ = await _checkpoint.achannels_from_checkpoint(
        graph.channels, checkpoint, saver=saver, config=config
    )
    return channels


def empty_channels(graph: Graph) -> Mapping[str, BaseChannel[Any, Any, Any]]:
    """Give a graph's channels as a new thread has them."""
    return _checkpoint.channels_from_checkpoint(graph.channels, empty_checkpoint())[0]


def ends_step(metadata: Metadata) -> bool:
    """Tell the checkpoint after a step from one that only takes in input or an update."""
    return metadata.get("source") == "loop"


def own_metadata(metadata: Metadata) -> dict[str, Any]:
    """Give what says where a checkpoint is, without what a run's config has added."""
    return {key: metadata[key] for key in ("source", "step", "parents") if key in metadata}


def is_update(metadata: Metadata) -> bool:
    return metadata.get("source") == "update"


def root_checkpoint_id(metadata: Metadata) -> str | None:
    """Give the root graph's checkpoint in whose step a subgraph made this one."""
    return _parents(metadata).get("")


def ancestors_needed(metadata: Metadata) -> int:
    """Tell how many earlier checkpoints it takes to rebuild this one's delta channels.

    Retention deletes those that are further back.
    """
    counters = metadata.get("counters_since_delta_snapshot", {})
    return max((steps for _updates, steps in counters.values()), default=0)


def metadata_of_update(previous: Metadata | None) -> Metadata:
    """Give the metadata of a root checkpoint that an edit makes. A thread's first is step -1."""
    step = -1 if previous is None else previous.get("step", -2) + 1
    return {"source": "update", "step": step, "parents": {}}


def metadata_of_fork(original: Metadata, parents: Mapping[str, str]) -> Metadata:
    """`parents` has the checkpoint id of each graph around the copy's, by its namespace."""
    return {"source": "fork", "step": original["step"], "parents": {**parents}}


def metadata_of_replay(original: Metadata) -> Metadata:
    """That of the copy with which LangGraph begins a run from an earlier checkpoint."""
    return {"source": "fork", "step": original["step"] + 1, "parents": {}}


def resume_only_own_call(config: RunnableConfig, found: Metadata) -> None:
    """Have a subgraph take its input, if the checkpoint found for it is an earlier call's.

    A graph that resumes tells the subgraphs of its first step to resume too. One compiled with
    `checkpointer=True` would take its last call's end for this one's, and do nothing. `config` is
    the one that the subgraph gave its checkpointer, and reads again afterwards.
    """
    configurable = config["configurable"]
    if configurable.get(CONFIG_KEY_RESUMING):
        current = configurable.get(CONFIG_KEY_CHECKPOINT_MAP, {})
        if not {*_parents(found).values()} <= {*current.values()}:
            configurable[CONFIG_KEY_RESUMING] = False


def _parents(metadata: Metadata) -> Mapping[str, str]:
    parents: Mapping[str, str] = metadata.get("parents", {})
    return parents
