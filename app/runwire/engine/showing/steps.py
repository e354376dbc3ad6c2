"""Reading, from the rows of a run's steps, what its graph streamed. Nothing here is screened."""

from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.channels import DeltaChannel
from langgraph.checkpoint.base import DeltaChannelHistory
from langgraph.types import Interrupt

from runwire.engine.checkpoints.format import (
    FINISHED_CALL,
    STREAMED_VALUES,
    Unpacked,
    Write,
    unpack,
    unpack_write,
)
from runwire.engine.checkpoints.reader import CheckpointReader
from runwire.engine.graphs import Graph, subgraph_at
from runwire.engine.internals import outputs
from runwire.engine.internals.checkpoints import (
    delta_snapshot,
    ends_step,
    is_delta_snapshot,
    is_result,
)
from runwire.engine.internals.namespaces import node_path
from runwire.engine.internals.outputs import Keys
from runwire.engine.internals.triggers import schedules_nodes
from runwire.engine.record.position import Position
from runwire.engine.serde import serde_of
from runwire.store import checkpoints
from runwire.store.checkpoints import Saved
from runwire.store.database import Queries
from runwire.store.steps import Stored


@dataclass
class StoredCheckpoint:
    row: Stored

    @cached_property
    def unpacked(self) -> Unpacked:
        return unpack(Saved(self.row.checkpoint_id, self.row.parent_id, self.row.body, []))

    def has_news(self, keys: Keys) -> bool:
        """Tell whether a step has made it, and has changed what the graph streams."""
        checkpoint, metadata, *_ = self.unpacked
        return ends_step(metadata) and outputs.has_changed(checkpoint, keys)


@dataclass
class StoredTask:
    """What a task has written at one time."""

    row: Stored
    writes: list[Write]

    @property
    def has_finished(self) -> bool:
        return outputs.outcome_of([write.channel for write in self.writes]) == "finished"

    @property
    def has_asked(self) -> bool:
        outcome = outputs.outcome_of([write.channel for write in self.writes])
        return outcome == "asked" and not outputs.is_call(self.writes[0].task_path)

    @property
    def is_command(self) -> bool:
        return self.row.task_id == outputs.COMMANDS_TASK

    @property
    def is_values(self) -> bool:
        """It is no task, but the values of a subgraph that has no checkpoints."""
        return self.writes[0].channel == STREAMED_VALUES

    @property
    def is_call(self) -> bool:
        return bool(self.writes_to(outputs.RETURNED))

    @property
    def state_keys(self) -> list[str]:
        channels = [write.channel for write in self.writes]
        return [key for key in channels if is_result(key) and not schedules_nodes(None, key)]

    def writes_to(self, keys: Keys) -> list[Write]:
        wanted = outputs.listed(keys)
        return [write for write in self.writes if write.channel in wanted]


def grouped(rows: Iterable[Stored]) -> list[StoredCheckpoint | StoredTask]:
    """Make one thing of each task's writes, which must follow each other."""
    found: list[StoredCheckpoint | StoredTask] = []
    for _, group in groupby(rows, lambda row: row[:4]):
        first, *others = group
        if first.task_id is None:
            found.append(StoredCheckpoint(first))
            continue
        writes = sorted(unpack_write(row.body) for row in (first, *others))
        if writes[0].channel != FINISHED_CALL:
            found.append(StoredTask(first, writes))
    return found


class StepReader(CheckpointReader):
    """A delta channel goes on from the value that was read last, so only new writes are read."""

    def __init__(self, db: Queries, thread_id: str, graph: Graph) -> None:
        super().__init__(db, thread_id, Position(), serde_of(graph))
        self._graph = graph
        self._last: dict[str, tuple[str, dict[str, Any]]] = {}
        """By namespace, that checkpoint's id and the values of its delta channels."""
        self._has_reached_last = False

    async def values(self, at: StoredCheckpoint, keys: Keys, tasks: Sequence[StoredTask]) -> Any:
        """Give a checkpoint's values, with what these tasks of its step have written."""
        namespace, (checkpoint, _, stored, _) = at.row.namespace, at.unpacked
        wanted = {key: stored[key] for key in outputs.listed(keys) if key in stored}
        writes = sorted(write for task in tasks for write in task.writes_to(keys))
        held, written = await self._load_values(wanted, writes)
        checkpoint["channel_values"] = {key: one.value for key, one in held.items()}
        # A subgraph that only a tool knows is read with the root's channels, as `get_state` does.
        graphs = filter(None, (subgraph_at(self._graph, node_path(namespace)), self._graph))
        config = self._config(namespace, at.row.checkpoint_id)
        channels = await outputs.restore(graphs, keys, checkpoint, self, config)
        for is_command in (True, False):
            updates: dict[str, list[Any]] = {}
            for task_id, key, value in written:
                if (task_id == outputs.COMMANDS_TASK) == is_command:
                    updates.setdefault(key, []).append(value)
            for key, given in updates.items():
                channels[key].update(given)
        values = {key: _plain(one.get()) for key, one in channels.items() if one.is_available()}
        deltas = {key: values[key] for key in values if isinstance(channels[key], DeltaChannel)}
        self._last.pop(namespace, None)
        if deltas and not written:
            self._last[namespace] = at.row.checkpoint_id, deltas
        return values.get(keys) if isinstance(keys, str) else values

    async def unsaved_values(self, task: StoredTask) -> Any:
        _, [(*_, values)] = await self._load_values({}, task.writes)
        return values

    async def updates(self, task: StoredTask, keys: Keys) -> list[Any]:
        keys = outputs.RETURNED if task.is_call else keys
        _, written = await self._load_values({}, task.writes_to(keys))
        return outputs.updates_in([write[1:] for write in written], keys)

    async def interrupts(self, task: StoredTask) -> list[Interrupt]:
        _, written = await self._load_values({}, task.writes_to(outputs.ASKED))
        return [one for *_, asked in written for one in _as_list(asked)]

    async def aget_delta_channel_history(
        self, *, config: RunnableConfig, channels: Sequence[str]
    ) -> Mapping[str, DeltaChannelHistory]:
        where = config["configurable"]
        last_id, known = self._last.get(where["checkpoint_ns"], ("", {}))
        if last_id >= where["checkpoint_id"] or not known.keys() >= set(channels):
            self._last.pop(where["checkpoint_ns"], None)
        self._has_reached_last = False
        history = await super().aget_delta_channel_history(config=config, channels=channels)
        for channel in channels if self._has_reached_last else ():
            history[channel].setdefault("seed", delta_snapshot(known[channel]))
        return history

    async def _ancestors(self, namespace: str, checkpoint_id: str) -> AsyncIterator[Saved]:
        if namespace not in self._last:
            async for saved in super()._ancestors(namespace, checkpoint_id):
                yield saved
            return
        while not self._has_reached_last:
            page = await checkpoints.ancestors(
                self._db, self.thread_id, namespace, checkpoint_id, 1
            )
            if not page:
                return
            checkpoint_id = page[0].id
            self._has_reached_last = checkpoint_id == self._last[namespace][0]
            yield page[0]


def _plain(value: Any) -> Any:
    return value.value if is_delta_snapshot(value) else value


def _as_list(value: Any) -> Sequence[Any]:
    return value if isinstance(value, list | tuple) else [value]
