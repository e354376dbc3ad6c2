"""A checkpointer over a source's rows, which it can also add to a log.

Invariant: each value is stored with the very bytes that the source has, whatever it loads as here.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple, DeltaChannelHistory

from runwire.engine.checkpoints.format import IS_PARTIAL, Write
from runwire.engine.checkpoints.saver import RunSaver
from runwire.engine.checkpoints.values import Cutting
from runwire.engine.graphs import Graph, subgraph_at
from runwire.engine.internals import old_checkpoints, sends
from runwire.engine.internals.namespaces import node_path
from runwire.engine.record.log import Log
from runwire.engine.serde import Typed, as_stored, dump_channel, load, place_of, serde_of
from runwire.errors import Refusal
from runwire.store.database import Queries
from runwire.store.leases import Lease
from runwire.store.source.threads import OldCheckpoint, OldWrite, SourceThread


class OldSaver(RunSaver):
    def __init__(
        self, db: Queries, log: Log, lease: Lease, graph: Graph, thread: SourceThread
    ) -> None:
        super().__init__(db, log, lease, serde_of(graph))
        self._graph = graph
        self.heads = {head.namespace: head for head in thread.heads}
        self._by_id = {(one.namespace, one.id): one for one in self._oldest_first()}
        self._loaded: dict[tuple[str, str], CheckpointTuple] = {}

    def _oldest_first(self) -> Iterator[OldCheckpoint]:
        for head in self.heads.values():
            yield from (*reversed(head.ancestors), head)

    def graph_at(self, namespace: str) -> Graph | None:
        """A node may call several graphs, of which only the first is known."""
        graph = subgraph_at(self._graph, node_path(namespace))
        nodes = old_checkpoints.nodes_in(self.heads[namespace].checkpoint)
        return graph if not namespace or (graph and nodes <= graph.nodes.keys()) else None

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        where = config["configurable"]
        namespace = where["checkpoint_ns"]
        key = namespace, where.get("checkpoint_id") or self.heads[namespace].id
        if key in self._by_id and key not in self._loaded:
            self._loaded[key] = self._tuple_of(self._by_id[key])
        return self._loaded.get(key)

    async def aget_delta_channel_history(
        self, *, config: RunnableConfig, channels: Sequence[str]
    ) -> Mapping[str, DeltaChannelHistory]:
        walk = BaseCheckpointSaver.aget_delta_channel_history
        return await walk(self, config=config, channels=channels)

    def _tuple_of(self, old: OldCheckpoint) -> CheckpointTuple:
        checkpoint = self._checkpoint_of(old)
        checkpoint["channel_values"] = {
            channel: load(self.serde, value) for channel, value in self._values_in(old).items()
        }
        if graph := self.graph_at(old.namespace):
            old_checkpoints.migrate(graph, checkpoint)
        return CheckpointTuple(
            self._config(old.namespace, old.id),
            checkpoint,
            _own_metadata(old),
            self._config(old.namespace, old.parent_id) if old.parent_id else None,
            [(one.task_id, one.channel, self._load_write(one)) for one in _writes_in(old)],
        )

    def _load_write(self, write: OldWrite) -> Any:
        return load(self.serde, as_stored(self.serde, write.value))

    def _checkpoint_of(self, old: OldCheckpoint) -> Any:
        checkpoint = old_checkpoints.with_counted_versions(old.checkpoint)
        if _sends_in_parent(old):
            versions = checkpoint["channel_versions"]
            versions[sends.CHANNEL] = max(versions.values())
        return checkpoint

    def _values_in(self, old: OldCheckpoint) -> dict[str, Typed]:
        plain = dict(old.checkpoint["channel_values"])
        if waiting := _sends_in_parent(old):
            plain[sends.CHANNEL] = [self._load_write(write) for write in waiting]
        values = {key: dump_channel(self.serde, value, key) for key, value in plain.items()}
        return values | {key: as_stored(self.serde, value) for key, value in old.blobs.items()}

    def missing_classes(self) -> set[str]:
        """Name those that the root graph's state has. It must have been loaded."""
        head = self.heads[""]
        stored = [*head.blobs.values(), *(write.value for write in head.writes)]
        return {name for value in stored for name in old_checkpoints.missing_classes(*value)}

    def copy_all(self) -> None:
        """Add every checkpoint to the log. The root graph's newest becomes the thread's."""
        for old in self._oldest_first():
            values = {key: self._cut_as_is(key, one) for key, one in self._values_in(old).items()}
            checkpoint, metadata = self._checkpoint_of(old), _own_metadata(old)
            if old is not self.heads[old.namespace]:
                metadata[IS_PARTIAL] = True
            self._store_checkpoint(old.namespace, old.parent_id, checkpoint, metadata, values)
            for write in _writes_in(old):
                cutting = self._cut_as_is(write.channel, as_stored(self.serde, write.value))
                value = self._write_value(old.namespace, cutting)
                self._store_write(old.namespace, old.id, Write(*write[:-1], value))

    def _cut_as_is(self, channel: str, value: Typed) -> Cutting:
        settings = self._log.limits.settings
        if len(value[1]) > settings.max_value_bytes:
            limit = settings.refusal("max_value_bytes")
            message = f"{limit.message} It is passed by {place_of(channel)}."
            raise Refusal(limit.status, limit.code, message)
        return Cutting.of(value, self._values.stored)


def _own_metadata(old: OldCheckpoint) -> Any:
    return {key: old.metadata[key] for key in old_checkpoints.OWN_METADATA if key in old.metadata}


def _writes_in(old: OldCheckpoint) -> list[OldWrite]:
    """An answer that names no task stays stored once it is used, and would be used again."""
    used = (old_checkpoints.NO_TASK, old_checkpoints.ANSWERS)
    return [write for write in old.writes if (write.task_id, write.channel) != used]


def _sends_in_parent(old: OldCheckpoint) -> list[OldWrite]:
    if not old.ancestors or not old_checkpoints.has_sends_in_parent(old.checkpoint):
        return []
    return [write for write in old.ancestors[0].writes if write.channel == sends.CHANNEL]
