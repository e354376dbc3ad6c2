"""What LangGraph streams as `values` and `updates`, given channels and a task's writes."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypeAlias

from langchain_core.runnables import RunnableConfig
from langgraph._internal._constants import ERROR, INTERRUPT, NULL_TASK_ID, PUSH, RETURN
from langgraph.channels import BaseChannel, LastValue
from langgraph.checkpoint.base import BaseCheckpointSaver, Checkpoint
from langgraph.pregel import _checkpoint

from runwire.engine.internals.checkpoints import is_result
from runwire.engine.internals.structure import Graph

Keys: TypeAlias = str | Sequence[str]
"""The channels that a graph streams, or the one whose value stands alone."""
Channels: TypeAlias = Mapping[str, BaseChannel[Any, Any, Any]]

ASKED = INTERRUPT
RETURNED = RETURN
COMMANDS_TASK = NULL_TASK_ID
"""The task id of what a `Command` has written that was given as input."""
CACHED = {"__metadata__": {"cached": True}}


def listed(keys: Keys) -> Sequence[str]:
    return [keys] if isinstance(keys, str) else keys


def keys_of(graph: Graph) -> str | list[str]:
    """Give those that LangGraph's server streams of a root graph: its output's, and no others."""
    keys = graph.output_channels
    return keys if isinstance(keys, str) else list(keys)


def outcome_of(channels: Sequence[str]) -> Literal["asked", "finished"] | None:
    """Tell how a task stands, by the channels that it has written to at one time."""
    if INTERRUPT in channels:
        return "asked"
    return "finished" if ERROR not in channels and any(map(is_result, channels)) else None


def is_call(task_path: str) -> bool:
    """Tell the path of a `@task`'s call, whose pause only its caller streams."""
    return task_path.startswith(f"~{PUSH}, ~")


def has_changed(checkpoint: Checkpoint, keys: Keys) -> bool:
    """Tell whether the step that has made a checkpoint wrote to any of these."""
    return not set(listed(keys)).isdisjoint(checkpoint.get("updated_channels") or ())


async def restore(
    graphs: Iterable[Graph],
    keys: Keys,
    checkpoint: Checkpoint,
    saver: BaseCheckpointSaver[Any],
    config: RunnableConfig,
) -> Channels:
    """Give these channels at a checkpoint. Each is of the first of the graphs that has its key."""
    known = {key: one for graph in reversed([*graphs]) for key, one in graph.channels.items()}
    specs = {key: known.get(key) or LastValue(Any) for key in listed(keys)}
    channels, _ = await _checkpoint.achannels_from_checkpoint(
        specs, checkpoint, saver=saver, config=config
    )
    return channels


def updates_in(writes: Sequence[tuple[str, Any]], keys: Keys) -> list[Any]:
    """Give what a task's writes are streamed as. One that writes a key twice has one for each."""
    if isinstance(keys, str):
        return [value for _, value in writes]
    if len(dict(writes)) < len(writes):
        return [{key: value} for key, value in writes]
    return [dict(writes)] if writes else []
