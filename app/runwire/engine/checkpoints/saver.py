"""A run's checkpointer. It writes through the log, and stores only what a step changed.

Invariant: a checkpoint or a task's result commits with or after the events that show it, under the
run's fence. No write waits for its commit: it only joins the log's next one.
"""

import asyncio
import contextlib
from collections.abc import Container, Mapping, Sequence
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    WRITES_IDX_MAP,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
)
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.types import Interrupt

from runwire.engine.checkpoints.format import (
    FINISHED_CALL,
    STORED_BY_RUN,
    STREAMED_VALUES,
    Write,
    pack_checkpoint,
    pack_write,
)
from runwire.engine.checkpoints.histories import StoredHistory, is_history
from runwire.engine.checkpoints.reader import CheckpointReader, LoadedCheckpoint
from runwire.engine.checkpoints.values import Cutting, Value, keys_of
from runwire.engine.internals.checkpoints import ancestors_needed, is_result, root_checkpoint_id
from runwire.engine.internals.namespaces import graph_namespace_of
from runwire.engine.internals.unstored import without_error_text
from runwire.engine.record.log import Log
from runwire.engine.serde import TooLarge, Unstorable, dump, dump_channel
from runwire.engine.tools.finished_calls import FinishedCall
from runwire.store.database import Queries
from runwire.store.leases import Lease
from runwire.store.parts import CheckpointRow, WriteRow
from runwire_protocol.values import to_json


class RunSaver(CheckpointReader):
    def __init__(self, db: Queries, log: Log, lease: Lease, serde: SerializerProtocol) -> None:
        super().__init__(db, lease.thread_id, log.record.position, serde)
        self._log, self._run_id = log, lease.run_id
        self._last: dict[str, tuple[str, dict[str, Value]]] = {}
        """By namespace, the id and values of the checkpoint that was last read or written."""
        self._histories: dict[tuple[str, str], StoredHistory] = {}
        """By namespace and channel."""
        self._in_order = asyncio.Lock()
        """A large value takes a while to cut, and what LangGraph gives next may depend on it."""

    async def _before_read(self) -> None:
        # An opening that is held has no rows to read. Any other must pass the fence here, since a
        # run with no input starts a node next.
        if not self._log.is_holding:
            await self._log.flush()

    def _note_loaded(self, loaded: LoadedCheckpoint) -> None:
        self._last[loaded.namespace] = loaded.id, loaded.values

    def _history(self, namespace: str, channel: str) -> StoredHistory:
        if (namespace, channel) not in self._histories:
            history = StoredHistory(self.serde, channel, self._values.stored)
            self._histories[namespace, channel] = history
        return self._histories[namespace, channel]

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        where = config["configurable"]
        namespace, parent_id = where["checkpoint_ns"], where.get("checkpoint_id")
        values = self._values_of(namespace, parent_id, checkpoint, new_versions)
        signed = self.signed(metadata)
        async with self._in_order:
            for value in values.values():
                if isinstance(value, Cutting):
                    await value.in_slices()
            await self._before_checkpoint(namespace, metadata, new_versions)
            self._store_checkpoint(namespace, parent_id, checkpoint, signed, values)
        return self._config(namespace, checkpoint["id"])

    def signed(self, metadata: Mapping[str, Any]) -> dict[str, Any]:
        """The run's config stays out of the metadata: it may hold API keys."""
        return {**metadata, STORED_BY_RUN: self._run_id}

    async def _before_checkpoint(
        self, namespace: str, metadata: CheckpointMetadata, new_versions: ChannelVersions
    ) -> None:
        """What a subclass logs after its last `await` here commits with the checkpoint."""

    def store(
        self,
        namespace: str,
        parent_id: str | None,
        checkpoint: Checkpoint,
        metadata: Mapping[str, Any],
        new_versions: ChannelVersions,
    ) -> None:
        """Add a checkpoint to the log's next commit. A root one becomes the thread's newest."""
        values = self._values_of(namespace, parent_id, checkpoint, new_versions)
        self._store_checkpoint(namespace, parent_id, checkpoint, metadata, values)

    def _values_of(
        self, namespace: str, parent_id: str | None, checkpoint: Checkpoint, changed: Container[str]
    ) -> dict[str, Value | Cutting]:
        last_id, last_values = self._last.get(namespace, (None, {}))
        follows_last = last_id in (parent_id, checkpoint["id"])
        values: dict[str, Value | Cutting] = {}
        for channel, value in checkpoint["channel_values"].items():
            if follows_last and channel in last_values and channel not in changed:
                values[channel] = last_values[channel]
            elif is_history(value):
                values[channel] = self._history(namespace, channel).cut(value)
            else:
                values[channel] = self._cut(channel, value)
        return values

    def _store_checkpoint(
        self,
        namespace: str,
        parent_id: str | None,
        checkpoint: Checkpoint,
        metadata: Mapping[str, Any],
        given: Mapping[str, Value | Cutting],
    ) -> None:
        values = {
            channel: self._write_value(namespace, value) if isinstance(value, Cutting) else value
            for channel, value in given.items()
        }
        self._last[namespace] = checkpoint["id"], values
        row = CheckpointRow(
            ns=namespace,
            id=checkpoint["id"],
            parent=parent_id,
            root=root_checkpoint_id(metadata) if namespace else None,
            reach=ancestors_needed(metadata),
            pieces=keys_of(values.values()).hex(),
            data=pack_checkpoint(checkpoint, metadata, values),
            cursor=self._log.view.cursor,
        )
        self._log.write(row)
        self._position.end_step(namespace)
        if not namespace:
            self._position.move_to(checkpoint["id"])
            self._histories = {key: one for key, one in self._histories.items() if not key[0]}

    async def aput_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        # All are encoded at once: the graph goes on, and a reducer may change one in place.
        cuttings = [self._cut_write(*write) for write in without_error_text(writes)]
        async with self._in_order:
            for cutting in cuttings:
                await cutting.in_slices()
            self._store_writes(config, writes, task_id, task_path, cuttings)

    def _store_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str,
        cuttings: Sequence[Cutting],
    ) -> None:
        where = config["configurable"]
        namespace = where["checkpoint_ns"]
        # All or none, since a task with any stored write counts as finished.
        values = [self._write_value(namespace, cutting) for cutting in cuttings]
        for index, ((channel, _), value) in enumerate(zip(writes, values, strict=True)):
            write = Write(task_path, task_id, WRITES_IDX_MAP.get(channel, index), channel, value)
            self._store_write(namespace, where["checkpoint_id"], write)

    def store_shown(
        self, namespace: str, checkpoint_id: str, task_id: str, writes: Sequence[tuple[str, Any]]
    ) -> None:
        """Store the JSON of writes that only clients will read, unless that is too large."""
        with contextlib.suppress(Unstorable):
            cuttings = [self._cut(channel, _as_shown(value)) for channel, value in writes]
            values = [self._write_value(namespace, cutting) for cutting in cuttings]
            for index, ((channel, _), value) in enumerate(zip(writes, values, strict=True)):
                write = Write("", task_id, WRITES_IDX_MAP.get(channel, index), channel, value)
                self._store_write(namespace, checkpoint_id, write)
        self._position.end_step(namespace)

    def cut_call(self, call: FinishedCall) -> Cutting | None:
        """Any thread may ask."""
        # Its node may not keep the output. The call is then repeated with it, as in LangGraph.
        with contextlib.suppress(Unstorable):
            return Cutting.of(dump(self.serde, [*call], "a tool's result"), self._values.stored)
        return None

    def store_call(self, call: FinishedCall, cutting: Cutting) -> None:
        with contextlib.suppress(TooLarge):
            value = self._write_value(graph_namespace_of(call.task), cutting)
            write = Write("", call.key, 0, FINISHED_CALL, value)
            self._store_write("", self._position.checkpoint_id, write)

    def _store_write(self, namespace: str, checkpoint_id: str | None, write: Write) -> None:
        row = WriteRow(
            ns=namespace,
            checkpoint=checkpoint_id,
            task=write.task_id,
            position=write.position,
            pieces=write.value.keys.hex(),
            data=pack_write(write),
            cursor=self._log.view.cursor,
            node="" if write.channel == STREAMED_VALUES else self._node_of(write.task_id),
        )
        self._log.write(row)

    def _node_of(self, task_id: str) -> str | None:
        """A subclass that runs the graph knows its tasks."""
        return None

    def _cut(self, channel: str, value: Any) -> Cutting:
        return Cutting.of(dump_channel(self.serde, value, channel), self._values.stored)

    def _write_value(self, namespace: str, cutting: Cutting) -> Value:
        value = cutting.finish()
        size = len(value.head) + len(value.keys) + len(value.tail) + cutting.count_new_bytes()
        stored = self._position.count_stored(namespace, size)
        if not self._log.limits.allow("max_step_bytes", stored):
            raise TooLarge(stored, "one step")
        cutting.write(self._log)
        return value

    def _cut_write(self, channel: str, value: Any) -> Cutting:
        try:
            return self._cut(channel, value)
        except Unstorable as error:
            if is_result(channel) or isinstance(error, TooLarge):
                raise
            return self._cut(channel, _as_shown(value))

    # A subgraph that a plain function invokes calls these, from that function's thread.

    def put(self, *args: Any, **kwargs: Any) -> RunnableConfig:
        return self._on_loop(self.aput(*args, **kwargs))

    def put_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        self._on_loop(self.aput_writes(config, writes, task_id, task_path))


def _as_shown(value: Any) -> Any:
    """A question or an error never goes back to the graph, so its JSON is enough."""
    if isinstance(value, Interrupt):
        return Interrupt(to_json(value.value), value.id, response_schema=value.response_schema)
    return [*map(_as_shown, value)] if isinstance(value, list | tuple) else to_json(value)
