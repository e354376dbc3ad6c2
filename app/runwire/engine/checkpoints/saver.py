"""A run's checkpointer. It writes through the log, and stores only what a step changed.

Invariant: a checkpoint or a task's result commits with or after the events that show it, under the
run's fence. Each checkpoint names all of its values, so any one is read without its ancestors.

The format, which stored data relies on: every `body` is MessagePack.

- A checkpoint's is `[checkpoint, metadata, version]`. The first two are as LangGraph defines them,
  with a `Value` in place of each of the `channel_values`. Format 1 has no version.
- A write's is `[task path, task id, position, channel, Value]`. One to `__runwire_call__` is no
  task's: it holds a `FinishedCall`, under the root checkpoint whose step made the call.
- A `Value` is `[kind, head, keys, tail]`. See `runwire.store.pieces` for the last three.
"""

import asyncio
import threading
from collections.abc import AsyncIterator, Coroutine, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

import ormsgpack
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    WRITES_IDX_MAP,
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    DeltaChannelHistory,
)

from runwire.engine.checkpoints.values import Value, Values, keys_of
from runwire.engine.internals.private import NO_WRITES, resume_only_own_call
from runwire.engine.record.log import Log
from runwire.engine.serde import SERDE
from runwire.engine.tools.finished_calls import FinishedCall
from runwire.store import checkpoints, records
from runwire.store.checkpoints import Saved
from runwire.store.database import Database, Row
from runwire_protocol.values import to_json

T = TypeVar("T")

_ANCESTORS_AT_ONCE = 128
_CALL = "__runwire_call__"
ABSORBED = "runwire_absorbed"
"""In a checkpoint's metadata, the task and channel of each write that an edit has taken in."""


class Observer(Protocol):
    """Told of each write as the graph makes it."""

    @property
    def halted(self) -> bool: ...

    def loaded(self, checkpoint_id: str, calls: list[FinishedCall]) -> None: ...

    def task_stored(self, task_id: str, writes: Sequence[tuple[str, Any]]) -> None: ...

    async def step_ending(self, namespace: str) -> None: ...

    async def step_stored(self, namespace: str) -> None: ...

    def can_stand_still(self, namespace: str) -> bool: ...


class _Write(NamedTuple):
    """They sort in the order in which LangGraph applies them."""

    task_path: str
    task_id: str
    position: int
    channel: str
    value: Value


class RunSaver(BaseCheckpointSaver[int]):
    def __init__(
        self, db: Database, log: Log, thread_id: str, run_id: str, observer: Observer | None = None
    ) -> None:
        super().__init__(serde=SERDE)
        self._db, self._log, self._observer = db, log, observer
        self.thread_id, self._run_id = thread_id, run_id
        self._loop, self._thread = asyncio.get_running_loop(), threading.get_ident()
        self._values = Values(db, log, thread_id)
        self._last: dict[str, tuple[str, dict[str, Value]]] = {}
        """By namespace, the id and values of the checkpoint that was last read or written."""

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        namespace = config["configurable"].get("checkpoint_ns", "")
        saved = await self._find(namespace, config["configurable"].get("checkpoint_id"))
        if saved is None:
            return None
        found = await self._load(namespace, saved)
        resume_only_own_call(config["configurable"], found.metadata.get("parents", {}))
        return found

    async def _find(self, namespace: str, checkpoint_id: str | None) -> Saved | None:
        if not namespace and not (checkpoint_id := checkpoint_id or self._log.progress.checkpoint):
            return None
        await self._log.flush()
        if checkpoint_id:
            return await checkpoints.find(self._db, self.thread_id, namespace, checkpoint_id)
        return await checkpoints.newest(self._db, self.thread_id, namespace)

    async def _load(self, namespace: str, saved: Saved) -> CheckpointTuple:
        checkpoint, metadata, *rest = ormsgpack.unpackb(saved.body)
        records.check_version(rest[0] if rest else 1)
        values, writes = _values_in(checkpoint), _writes_of(saved)
        loaded = await self._values.load(self.serde, [*values.values(), *(w.value for w in writes)])
        checkpoint["channel_values"] = dict(zip(values, loaded, strict=False))
        self._last[namespace] = saved.id, values
        pairs = zip(writes, loaded[len(values) :], strict=True)
        written = [(write.task_id, write.channel, value) for write, value in pairs]
        if self._observer:
            calls = [FinishedCall(*value[:4]) for _, channel, value in written if channel == _CALL]
            self._observer.loaded(saved.id, calls)
        return CheckpointTuple(
            self._config(namespace, saved.id),
            checkpoint,
            metadata,
            self._config(namespace, saved.parent_id) if saved.parent_id else None,
            [write for write in written if write[1] != _CALL],
        )

    def _config(self, namespace: str, checkpoint_id: str) -> RunnableConfig:
        where = {"checkpoint_ns": namespace, "checkpoint_id": checkpoint_id}
        return {"configurable": {"thread_id": self.thread_id, **where}}

    async def alist(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> AsyncIterator[CheckpointTuple]:
        namespace = config["configurable"].get("checkpoint_ns", "") if config else ""
        until, count = before["configurable"]["checkpoint_id"] if before else None, 0
        await self._log.flush()
        while count != limit and (
            saved := await checkpoints.newest(self._db, self.thread_id, namespace, until)
        ):
            until, found = saved.id, await self._load(namespace, saved)
            if (filter or {}).items() <= found.metadata.items():
                count += 1
                yield found

    async def aget_delta_channel_history(
        self, *, config: RunnableConfig, channels: Sequence[str]
    ) -> Mapping[str, DeltaChannelHistory]:
        where = config["configurable"]
        seeds: dict[str, Value] = {}
        writes: list[_Write] = []
        wanted = set(channels)
        async for saved in self._ancestors(where["checkpoint_ns"], where["checkpoint_id"]):
            writes += [write for write in reversed(_writes_of(saved)) if write.channel in wanted]
            values = _values_in(ormsgpack.unpackb(saved.body)[0])
            seeds |= {channel: values[channel] for channel in wanted & values.keys()}
            if not (wanted := wanted - seeds.keys()):
                break
        writes.reverse()
        loaded = await self._values.load(self.serde, [*seeds.values(), *(w.value for w in writes)])
        history: dict[str, DeltaChannelHistory] = {name: {"writes": []} for name in channels}
        for channel, seed in zip(seeds, loaded, strict=False):
            history[channel]["seed"] = seed
        for write, value in zip(writes, loaded[len(seeds) :], strict=True):
            history[write.channel]["writes"].append((write.task_id, write.channel, value))
        return history

    async def _ancestors(self, namespace: str, checkpoint_id: str) -> AsyncIterator[Saved]:
        while page := await checkpoints.ancestors(
            self._db, self.thread_id, namespace, checkpoint_id, _ANCESTORS_AT_ONCE
        ):
            for saved in page:
                yield saved
            checkpoint_id = page[-1].id

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        assert self._observer is not None
        where = config["configurable"]
        namespace, ends_step = where["checkpoint_ns"], metadata.get("source") == "loop"
        if ends_step and not self._observer.halted:
            await self._observer.step_ending(namespace)
        if self._observer.halted:
            raise asyncio.CancelledError
        ours = {**metadata, "runwire_run": self._run_id}
        self.store(namespace, where.get("checkpoint_id"), checkpoint, ours, new_versions)
        if not namespace:
            self._log.progress.entered = True
        is_boundary = ends_step and self._observer.can_stand_still(namespace)
        self._log.progress.boundary = namespace if is_boundary else None
        if ends_step:
            await self._log.flush()
            await self._observer.step_stored(namespace)
        return self._config(namespace, checkpoint["id"])

    async def aput_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        assert self._observer is not None
        if self._observer.halted:
            return
        where = config["configurable"]
        task = {"ns": where["checkpoint_ns"], "checkpoint": where["checkpoint_id"], "task": task_id}
        for index, (channel, written) in enumerate(writes):
            self._write(task, task_path, WRITES_IDX_MAP.get(channel, index), channel, written)
        self._observer.task_stored(task_id, writes)

    def store_call(self, call: FinishedCall) -> None:
        task = {"ns": "", "checkpoint": self._log.progress.checkpoint, "task": call.key}
        self._write(task, "", 0, _CALL, [*call])

    def _write(self, task: Row, path: str, position: int, channel: str, written: Any) -> None:
        value = self._values.dump(self.serde, written)
        body = ormsgpack.packb([path, task["task"], position, channel, [*value]])
        row = {"position": position, "pieces": value.keys.hex(), "data": body}
        self._log.write("writes", task | row)

    def store(
        self,
        namespace: str,
        parent_id: str | None,
        checkpoint: Checkpoint,
        metadata: Mapping[str, Any],
        new_versions: ChannelVersions,
    ) -> None:
        """Add a checkpoint to the log's next commit. A root one becomes the thread's head."""
        last_id, last = self._last.get(namespace, (None, {}))
        same = last.keys() - new_versions.keys() if last_id in (parent_id, checkpoint["id"]) else ()
        values = {
            channel: last[channel] if channel in same else self._values.dump(self.serde, value)
            for channel, value in checkpoint["channel_values"].items()
        }
        self._last[namespace] = checkpoint["id"], values
        body = {**checkpoint, "channel_values": {key: [*value] for key, value in values.items()}}
        counters = metadata.get("counters_since_delta_snapshot", {}).values()
        row = {
            "ns": namespace,
            "id": checkpoint["id"],
            "parent": parent_id,
            "root": metadata.get("parents", {}).get("") if namespace else None,
            "reach": max((steps for _, steps in counters), default=0),
            "pieces": keys_of(values.values()).hex(),
            # The run's config stays out of the metadata: it may hold API keys.
            "data": ormsgpack.packb([body, to_json(metadata), records.VERSION]),
        }
        self._log.write("checkpoints", row)
        if not namespace:
            self._log.progress.checkpoint = checkpoint["id"]

    # A subgraph that a plain function invokes calls these, from that function's thread.

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return self._on_loop(self.aget_tuple(config))

    def get_delta_channel_history(self, **where: Any) -> Mapping[str, DeltaChannelHistory]:
        return self._on_loop(self.aget_delta_channel_history(**where))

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

    def _on_loop(self, call: Coroutine[Any, Any, T]) -> T:
        if threading.get_ident() == self._thread:
            call.close()
            raise RuntimeError("An async node must call a graph with `ainvoke`, not `invoke`.")
        return asyncio.run_coroutine_threadsafe(call, self._loop).result()


def _values_in(checkpoint: Mapping[str, Any]) -> dict[str, Value]:
    return {channel: Value(*value) for channel, value in checkpoint["channel_values"].items()}


def _writes_of(saved: Saved) -> list[_Write]:
    if not saved.writes:
        return []
    rows = map(ormsgpack.unpackb, saved.writes)
    writes = sorted(_Write(row[0], row[1], row[2], row[3], Value(*row[4])) for row in rows)
    absorbed = {tuple(pair) for pair in ormsgpack.unpackb(saved.body)[1].get(ABSORBED, ())}
    # A task with no write at all would run again.
    return [
        write._replace(channel=NO_WRITES) if (write.task_id, write.channel) in absorbed else write
        for write in writes
    ]
