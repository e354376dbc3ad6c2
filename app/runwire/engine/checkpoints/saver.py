"""A run's checkpointer. It writes through the log, and stores only what a step changed.

Invariant: a checkpoint or a task's result commits with or after the events that show it, under the
run's fence. No write waits for its commit: it only joins the log's next one.
"""

import contextlib
from collections.abc import Mapping, Sequence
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
    Write,
    pack_checkpoint,
    pack_write,
)
from runwire.engine.checkpoints.reader import CheckpointReader, LoadedCheckpoint
from runwire.engine.checkpoints.values import Value, keys_of
from runwire.engine.internals.checkpoints import ancestors_needed, is_result, root_checkpoint_id
from runwire.engine.internals.namespaces import graph_namespace_of
from runwire.engine.record.log import Log
from runwire.engine.serde import TooLarge, Typed, Unstorable, dump, dump_channel
from runwire.engine.tools.finished_calls import FinishedCall
from runwire.store.database import Database
from runwire.store.leases import Lease
from runwire.store.parts import CheckpointRow, WriteRow
from runwire_protocol.values import to_json


class RunSaver(CheckpointReader):
    def __init__(self, db: Database, log: Log, lease: Lease, serde: SerializerProtocol) -> None:
        super().__init__(db, lease.thread_id, log.record.position, serde)
        self._log, self._run_id = log, lease.run_id
        self._last: dict[str, tuple[str, dict[str, Value]]] = {}
        """By namespace, the id and values of the checkpoint that was last read or written."""

    async def _before_read(self) -> None:
        await self._log.flush()

    def _note_loaded(self, loaded: LoadedCheckpoint) -> None:
        self._last[loaded.namespace] = loaded.id, loaded.values

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        where = config["configurable"]
        namespace, parent_id = where["checkpoint_ns"], where.get("checkpoint_id")
        # The run's config stays out of the metadata: it may hold API keys.
        signed = {**metadata, STORED_BY_RUN: self._run_id}
        self.store(namespace, parent_id, checkpoint, signed, new_versions)
        return self._config(namespace, checkpoint["id"])

    def store(
        self,
        namespace: str,
        parent_id: str | None,
        checkpoint: Checkpoint,
        metadata: Mapping[str, Any],
        new_versions: ChannelVersions,
    ) -> None:
        """Add a checkpoint to the log's next commit. A root one becomes the thread's newest."""
        last_id, last_values = self._last.get(namespace, (None, {}))
        follows_last = last_id in (parent_id, checkpoint["id"])
        values = {}
        for channel, value in checkpoint["channel_values"].items():
            if follows_last and channel in last_values and channel not in new_versions:
                values[channel] = last_values[channel]
            else:
                values[channel] = self._dump(namespace, channel, value)
        self._last[namespace] = checkpoint["id"], values
        row = CheckpointRow(
            ns=namespace,
            id=checkpoint["id"],
            parent=parent_id,
            root=root_checkpoint_id(metadata) if namespace else None,
            reach=ancestors_needed(metadata),
            pieces=keys_of(values.values()).hex(),
            data=pack_checkpoint(checkpoint, metadata, values),
        )
        self._log.write(row)
        self._position.end_step(namespace)
        if not namespace:
            self._position.move_to(checkpoint["id"])

    async def aput_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        where = config["configurable"]
        # All or none, since a task with any stored write counts as finished.
        namespace = where["checkpoint_ns"]
        dumped = [(key, self._dump_write(namespace, key, value)) for key, value in writes]
        for index, (channel, value) in enumerate(dumped):
            write = Write(task_path, task_id, WRITES_IDX_MAP.get(channel, index), channel, value)
            self._store_write(namespace, where["checkpoint_id"], write)

    def store_call(self, call: FinishedCall) -> None:
        # Its node may not keep the output. The call is then repeated with it, as in LangGraph.
        with contextlib.suppress(Unstorable):
            encoded = dump(self.serde, [*call], "a tool's result")
            value = self._write_value(graph_namespace_of(call.task), encoded)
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
        )
        self._log.write(row)

    def _dump(self, namespace: str, channel: str, value: Any) -> Value:
        return self._write_value(namespace, dump_channel(self.serde, value, channel))

    def _write_value(self, namespace: str, encoded: Typed) -> Value:
        value, new = self._values.cut(encoded)
        size = sum(map(len, [value.head, value.keys, value.tail, *new.values()]))
        stored = self._position.count_stored(namespace, size)
        if not self._log.limits.allow("max_step_bytes", stored):
            raise TooLarge(stored, "one step")
        self._values.write(new, self._log)
        return value

    def _dump_write(self, namespace: str, channel: str, value: Any) -> Value:
        try:
            return self._dump(namespace, channel, value)
        except Unstorable as error:
            if is_result(channel) or isinstance(error, TooLarge):
                raise
            return self._dump(namespace, channel, _as_shown(value))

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
