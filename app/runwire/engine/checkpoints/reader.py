"""A checkpointer that only reads a thread's checkpoints, and so needs no run."""

import asyncio
import threading
from collections.abc import AsyncIterator, Coroutine, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple, DeltaChannelHistory
from langgraph.checkpoint.serde.base import SerializerProtocol

from runwire.engine.checkpoints.format import FINISHED_CALL, Write, unpack
from runwire.engine.checkpoints.values import Loaded, Value, Values
from runwire.engine.internals.checkpoints import resume_only_own_call
from runwire.engine.internals.namespaces import outlasts_its_call
from runwire.engine.record.position import Position
from runwire.engine.serde import SERDE
from runwire.engine.tools.finished_calls import FinishedCall
from runwire.store import checkpoints
from runwire.store.checkpoints import Saved
from runwire.store.database import Queries

T = TypeVar("T")
_ANCESTORS_AT_ONCE = 128


class LoadedCheckpoint(NamedTuple):
    """What a checkpoint holds besides what LangGraph is given."""

    namespace: str
    id: str
    values: dict[str, Value]
    held: dict[str, Loaded]
    """What each of those was loaded as."""
    finished_calls: list[FinishedCall]


class CheckpointReader(BaseCheckpointSaver[int]):
    def __init__(
        self, db: Queries, thread_id: str, position: Position, serde: SerializerProtocol = SERDE
    ) -> None:
        """`position` says which of the root graph's checkpoints is the current branch's newest."""
        super().__init__(serde=serde)
        self._db, self.thread_id, self._position = db, thread_id, position
        self._loop, self._thread = asyncio.get_running_loop(), threading.get_ident()
        self._values = Values(db, thread_id)

    async def _before_read(self) -> None:
        """A subclass that writes waits here until its writes can be read."""

    def _note_loaded(self, loaded: LoadedCheckpoint) -> None:
        """A subclass that writes remembers here what it goes on from."""

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        namespace = config["configurable"].get("checkpoint_ns", "")
        saved = await self._find(namespace, config["configurable"].get("checkpoint_id"))
        if saved is None:
            return None
        found = await self._load(namespace, saved)
        resume_only_own_call(config, found.metadata)
        return found

    async def _find(self, namespace: str, checkpoint_id: str | None) -> Saved | None:
        if not namespace:
            checkpoint_id = checkpoint_id or self._position.checkpoint_id
            if checkpoint_id is None:
                return None
        await self._before_read()
        if checkpoint_id:
            return await checkpoints.find(self._db, self.thread_id, namespace, checkpoint_id)
        return await self._newest_on_branch(namespace)

    async def _newest_on_branch(self, namespace: str) -> Saved | None:
        saved = await checkpoints.newest(self._db, self.thread_id, namespace)
        # Any other subgraph's namespace has its task's id, and so belongs to one branch.
        if outlasts_its_call(namespace):
            while saved and (first_id := self._position.abandoned_from(saved.id)):
                saved = await checkpoints.newest(self._db, self.thread_id, namespace, first_id)
        return saved

    async def _load(self, namespace: str, saved: Saved) -> CheckpointTuple:
        checkpoint, metadata, values, writes = unpack(saved)
        held, written = await self._load_values(values, writes)
        checkpoint["channel_values"] = {channel: one.value for channel, one in held.items()}
        calls = [FinishedCall(*call[:4]) for _, key, call in written if key == FINISHED_CALL]
        self._note_loaded(LoadedCheckpoint(namespace, saved.id, values, held, calls))
        return CheckpointTuple(
            self._config(namespace, saved.id),
            checkpoint,
            metadata,
            self._config(namespace, saved.parent_id) if saved.parent_id else None,
            [write for write in written if write[1] != FINISHED_CALL],
        )

    async def _load_values(
        self, values: Mapping[str, Value], writes: Sequence[Write]
    ) -> tuple[dict[str, Loaded], Sequence[tuple[str, str, Any]]]:
        """Load channels' values and tasks' writes in one query."""
        wanted = [*values.values(), *(write.value for write in writes)]
        loaded = iter(await self._values.load(self.serde, wanted))
        by_channel = {channel: next(loaded) for channel in values}
        return by_channel, [(one.task_id, one.channel, next(loaded).value) for one in writes]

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
        where = config["configurable"] if config else {}
        namespace = where.get("checkpoint_ns", "")
        before_id = before["configurable"]["checkpoint_id"] if before else None
        await self._before_read()
        count = 0
        async for saved in self.newest_first(namespace, where.get("checkpoint_id"), before_id):
            if count == limit:
                return
            found = await self._load(namespace, saved)
            if (filter or {}).items() <= found.metadata.items():
                count += 1
                yield found

    async def newest_first(
        self, namespace: str, only_id: str | None, before_id: str | None
    ) -> AsyncIterator[Saved]:
        if only_id:
            saved = await self._find(namespace, only_id)
            if saved and (before_id is None or saved.id < before_id):
                yield saved
            return
        while saved := await checkpoints.newest(self._db, self.thread_id, namespace, before_id):
            yield saved
            before_id = saved.id

    async def aget_delta_channel_history(
        self, *, config: RunnableConfig, channels: Sequence[str]
    ) -> Mapping[str, DeltaChannelHistory]:
        """Walk back to each channel's last whole value, its seed, and give the writes since."""
        where = config["configurable"]
        seeds: dict[str, Value] = {}
        newest_first: list[Write] = []
        unseeded = set(channels)
        async for saved in self._ancestors(where["checkpoint_ns"], where["checkpoint_id"]):
            _, _, values, writes = unpack(saved)
            newest_first += [write for write in reversed(writes) if write.channel in unseeded]
            seeds |= {channel: values[channel] for channel in unseeded & values.keys()}
            unseeded -= seeds.keys()
            if not unseeded:
                break
        loaded_seeds, written = await self._load_values(seeds, newest_first[::-1])
        history: dict[str, DeltaChannelHistory] = {name: {"writes": []} for name in channels}
        for channel, seed in loaded_seeds.items():
            history[channel]["seed"] = seed.value
        for task_id, channel, value in written:
            history[channel]["writes"].append((task_id, channel, value))
        return history

    async def _ancestors(self, namespace: str, checkpoint_id: str) -> AsyncIterator[Saved]:
        while page := await checkpoints.ancestors(
            self._db, self.thread_id, namespace, checkpoint_id, _ANCESTORS_AT_ONCE
        ):
            for saved in page:
                yield saved
            checkpoint_id = page[-1].id

    # A subgraph that a plain function invokes calls these, from that function's thread.

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return self._on_loop(self.aget_tuple(config))

    def list(self, config: RunnableConfig | None, **which: Any) -> Iterator[CheckpointTuple]:
        async def listed() -> Sequence[CheckpointTuple]:
            return [found async for found in self.alist(config, **which)]

        return iter(self._on_loop(listed()))

    def get_delta_channel_history(self, **where: Any) -> Mapping[str, DeltaChannelHistory]:
        return self._on_loop(self.aget_delta_channel_history(**where))

    def _on_loop(self, call: Coroutine[Any, Any, T]) -> T:
        if threading.get_ident() == self._thread:
            call.close()
            raise RuntimeError("An async node must call a graph with `ainvoke`, not `invoke`.")
        return asyncio.run_coroutine_threadsafe(call, self._loop).result()
