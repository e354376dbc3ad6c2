"""Reading and changing the checkpoints of a graph that stands still.

A change goes into the checkpoint in place, under the same id. The tasks that it has scheduled, and
their interrupts and finished results, all derive from that id and so stay as they are.
`aupdate_state` would route again and drop them, and pending writes can break a thread for good.
"""

import contextlib
import copy
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Final

from langgraph.channels import BaseChannel, DeltaChannel
from langgraph.checkpoint.base import ChannelVersions, Checkpoint, CheckpointTuple, copy_checkpoint

from runwire.engine.checkpoints.format import ABSORBED
from runwire.engine.checkpoints.live import LiveValues
from runwire.engine.checkpoints.saver import RunSaver
from runwire.engine.graphs import Graph
from runwire.engine.internals.checkpoints import (
    delta_snapshot,
    empty_checkpoint,
    is_result,
    metadata_of_fork,
    metadata_of_replay,
    metadata_of_update,
    restore_channels,
    with_new_id,
)
from runwire.engine.internals.triggers import schedules_nodes
from runwire.engine.internals.updates import without_delta_counters
from runwire.engine.serde import dump, dump_channel

ABSENT: Final = object()


@dataclass
class Level:
    """The newest checkpoint of the root graph, or of a subgraph that is under way."""

    saver: RunSaver
    graph: Graph | None
    namespace: str
    saved: CheckpointTuple | None
    channels: Mapping[str, BaseChannel[Any, Any, Any]]
    values: dict[str, Any]

    @property
    def parent_id(self) -> str | None:
        config = self.saved.parent_config if self.saved else None
        return config["configurable"].get("checkpoint_id") if config else None

    def assign(self, changes: Mapping[str, Any], absorbs: bool = False) -> None:
        """Set values in place, past their reducers. `ABSENT` clears one.

        With `absorbs` they hold what this step's finished tasks wrote, which is not applied again.
        """
        if self.saved is None:
            self.restart(changes)
            return
        metadata: dict[str, Any] = {**self.saved.metadata}
        taken = [[task, key] for task, key, _ in self._finished_writes() if key in changes]
        if absorbs and taken:
            metadata[ABSORBED] = [*self._absorbed(), *taken]
        self._store(self.saved.checkpoint, self.parent_id, metadata, changes)

    def has_task_results(self) -> bool:
        writes = self.saved.pending_writes if self.saved else None
        return any(is_result(channel) for _, channel, _ in writes or ())

    def written_keys(self) -> set[str]:
        """Give the keys to which this step's finished tasks have written."""
        return {write[1] for write in (*self._finished_writes(), *self._absorbed())}

    def values_after_writes(self, keys: Collection[str] | None = None) -> dict[str, Any]:
        """Give the values that the tasks which finished in this step would have set."""
        writes = defaultdict(list)
        for _, key, value in self._finished_writes():
            if keys is None or key in keys:
                writes[key].append(value)
        changes = {}
        for key, updates in writes.items():
            # These writes may be the very thing that failed the run, even by an exit.
            with contextlib.suppress(BaseException):
                channel = self.channels[key].copy()
                if keys and key in self.values:  # A reducer may change its arguments.
                    channel = channel.from_checkpoint(copy.deepcopy(self.values[key]))
                channel.update(updates)
                dump_channel(self.saver.serde, channel.get(), key)
                changes[key] = channel.get()
        return changes

    def value_after(self, key: str, updates: Sequence[Any]) -> Any:
        """Give what a channel would store after these writes. It stays as it is."""
        channel, is_delta = self.channels[key].copy(), self._is_delta(key)
        if key in self.values:  # A reducer may change its arguments.
            held = self.values[key] if is_delta else channel.checkpoint()
            channel = channel.from_checkpoint(copy.deepcopy(held))
        channel.update(updates)
        return channel.get() if is_delta else channel.checkpoint()

    def check_storable(self, values: Mapping[str, Any]) -> None:
        for key, value in values.items():
            dump_channel(self.saver.serde, value, key)

    def size_of(self, value: Any) -> int:
        """Give how many bytes a value would be stored as."""
        return len(dump(self.saver.serde, value, "the state")[1])

    def _finished_writes(self) -> list[tuple[str, str, Any]]:
        """Give the task, key and value of each write to the state that is yet to be applied."""
        writes = self.saved.pending_writes if self.saved else None
        return [
            (task_id, key, value)
            for task_id, key, value in writes or ()
            if key in self.channels and not self._schedules(key)
        ]

    def _absorbed(self) -> list[list[str]]:
        metadata: Mapping[str, Any] = self.saved.metadata if self.saved else {}
        return list(metadata.get(ABSORBED, ()))

    def restart(self, changes: Mapping[str, Any]) -> None:
        """Follow this checkpoint with one that has its state, these changes and nothing to do."""
        old = self.saved.checkpoint if self.saved else empty_checkpoint()
        checkpoint = empty_checkpoint()
        for name in ("channel_values", "channel_versions"):
            checkpoint[name] = {k: v for k, v in old[name].items() if not self._schedules(k)}
        metadata = metadata_of_update(self.saved.metadata if self.saved else None)
        parent_id = old["id"] if self.saved else None
        self._store(checkpoint, parent_id, metadata, self._deltas() | dict(changes))

    def fork(self, namespace: str, parents: Mapping[str, str]) -> str:
        """Copy this checkpoint, so that its tasks run anew. Give the copy's id."""
        assert self.saved is not None
        old = self.saved.checkpoint
        checkpoint, metadata = with_new_id(old), metadata_of_fork(self.saved.metadata, parents)
        parent_id = old["id"] if namespace == self.namespace else None
        self.namespace = namespace
        self._store(checkpoint, parent_id, metadata, self._deltas())
        return checkpoint["id"]

    def whole_checkpoint(self) -> Checkpoint:
        """Give a copy that can be read without its ancestors."""
        assert self.saved is not None
        checkpoint = copy_checkpoint(self.saved.checkpoint)
        for key, value in self._deltas().items():
            checkpoint["channel_values"][key] = delta_snapshot(value)
        return checkpoint

    def store_whole(self, undeclared: Mapping[str, Any]) -> None:
        """Store a checkpoint that was made apart from the thread, as one of this run's."""
        assert self.saved is not None
        checkpoint = self.whole_checkpoint()
        checkpoint["channel_values"] |= undeclared
        metadata = self.saver.signed(without_delta_counters(self.saved.metadata))
        every = dict.fromkeys(checkpoint["channel_values"], 0)
        self.saver.store(self.namespace, self.parent_id, checkpoint, metadata, {**every})

    def replay(self) -> None:
        """Become a copy that follows this checkpoint, as LangGraph does for a replay."""
        assert self.saved is not None
        metadata: Any = self.saver.signed(metadata_of_replay(self.saved.metadata))
        checkpoint = with_new_id(self.whole_checkpoint())
        self.saved = CheckpointTuple(self.saved.config, checkpoint, metadata, self.saved.config)
        self.store_whole({})

    def _deltas(self) -> dict[str, Any]:
        """A delta channel is rebuilt from its ancestors' writes, which are not all ours to keep."""
        return {key: value for key, value in self.values.items() if self._is_delta(key)}

    def _schedules(self, channel: str) -> bool:
        return schedules_nodes(self.graph, channel)

    def _is_delta(self, key: str) -> bool:
        return isinstance(self.channels.get(key), DeltaChannel)

    def _store(
        self,
        checkpoint: Checkpoint,
        parent_id: str | None,
        metadata: Mapping[str, Any],
        changes: Mapping[str, Any],
    ) -> None:
        versions: Any = checkpoint["channel_versions"]
        version = self.saver.get_next_version(max(versions.values(), default=None), None)
        for key, value in changes.items():
            versions[key] = version
            if self._is_delta(key):
                self.values[key] = self.channels[key].typ() if value is ABSENT else value
                checkpoint["channel_values"][key] = delta_snapshot(self.values[key])
            elif value is ABSENT:
                checkpoint["channel_values"].pop(key, None)
                self.values.pop(key, None)
            else:
                checkpoint["channel_values"][key] = self.values[key] = value
        new_versions: ChannelVersions = dict.fromkeys(changes, version)
        self.saver.store(self.namespace, parent_id, checkpoint, metadata, new_versions)


async def load_level(
    saver: RunSaver,
    live: LiveValues,
    graph: Graph | None,
    namespace: str = "",
    checkpoint_id: str | None = None,
) -> Level:
    """Load a level. Without its graph, only the values that a checkpoint holds whole are known."""
    where = {"checkpoint_ns": namespace, "checkpoint_id": checkpoint_id}
    saved = await saver.aget_tuple({"configurable": where})
    checkpoint = saved.checkpoint if saved else empty_checkpoint()
    live.put_into(namespace, checkpoint)
    if graph is None:
        return Level(saver, None, namespace, saved, {}, dict(checkpoint["channel_values"]))
    channels = await restore_channels(graph, checkpoint, saver, saved.config if saved else None)
    values = {key: channel.get() for key, channel in channels.items() if channel.is_available()}
    return Level(saver, graph, namespace, saved, channels, values)
