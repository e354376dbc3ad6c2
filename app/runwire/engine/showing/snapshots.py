"""A thread's states as its graph has them, with no run. No node is called, and nothing written."""

import copy
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from typing import Any, TypeAlias

from langchain_core.runnables import RunnableConfig
from langgraph.errors import InvalidUpdateError
from langgraph.types import StateSnapshot
from pydantic import ValidationError

from runwire.engine.checkpoints.format import IS_PARTIAL, is_repair, unpack
from runwire.engine.checkpoints.reader import CheckpointReader
from runwire.engine.graphs import Graph, subgraph_at
from runwire.engine.internals.checkpoints import ancestors_needed, restore_channels
from runwire.engine.internals.namespaces import node_path
from runwire.engine.internals.structure import shown_values
from runwire.engine.record.position import Position
from runwire.engine.serde import serde_of
from runwire.store import checkpoints, retention
from runwire.store.database import Queries
from runwire_protocol.values import Json

Snapshot: TypeAlias = StateSnapshot


class Snapshots:
    def __init__(self, db: Queries, thread_id: str, position: Position, graph: Graph) -> None:
        self._db, self._thread_id, self._position = db, thread_id, position
        self.reader = CheckpointReader(db, thread_id, position, serde_of(graph))
        self._graph = copy.copy(graph)
        self._graph.checkpointer = self.reader

    def _config(self, namespace: str, checkpoint_id: str | None) -> RunnableConfig:
        where = {"thread_id": self._thread_id, "checkpoint_ns": namespace}
        return {"configurable": where | ({"checkpoint_id": checkpoint_id} if checkpoint_id else {})}

    async def values(self, namespace: str = "", checkpoint_id: str | None = None) -> Any:
        """Give a checkpoint's values alone, or `None` if there is no such checkpoint."""
        saved = await self.reader.aget_tuple(self._config(namespace, checkpoint_id))
        if saved is None:
            return None
        # As in LangGraph, a subgraph that only a tool knows is read with the root's channels.
        graph = subgraph_at(self._graph, node_path(namespace)) or self._graph
        channels = await restore_channels(graph, saved.checkpoint, self.reader, saved.config)
        return shown_values(graph, channels)

    async def get(
        self, namespace: str = "", checkpoint_id: str | None = None, subgraphs: bool = False
    ) -> Snapshot:
        """With no id it is the newest, which has what its finished tasks have written."""
        config = self._config(namespace, checkpoint_id)
        try:
            return await self._graph.aget_state(config, subgraphs=subgraphs)
        except (ValidationError, InvalidUpdateError):
            # The step that follows fails for the same reason, and its thread must stay readable.
            if (saved := await self.reader.aget_tuple(config)) is None:
                raise
        values = await self.values(namespace, saved.checkpoint["id"])
        made_at = saved.checkpoint["ts"]
        return Snapshot(
            values, (), saved.config, saved.metadata, made_at, saved.parent_config, (), ()
        )

    async def history(
        self,
        namespace: str,
        only_id: str | None,
        before: str | None,
        is_wanted: Callable[[Json], Awaitable[bool]],
    ) -> AsyncGenerator[Snapshot, None]:
        """Yield those of every branch whose metadata `is_wanted`, the newest first."""
        stored_as = namespace
        if namespace:  # A subgraph that keeps its state has no task's id in its namespace.
            stored_as = (await self.get(namespace)).config["configurable"]["checkpoint_ns"]
        async for saved in self.reader.newest_first(stored_as, only_id, before):
            metadata = unpack(saved).metadata
            if await is_wanted(metadata) and await self._is_listed(stored_as, saved.id, metadata):
                yield await self.get(namespace, saved.id)

    async def _is_listed(self, namespace: str, checkpoint_id: str, metadata: Json) -> bool:
        if not namespace and checkpoint_id == self._position.checkpoint_id:
            return True
        if is_repair(metadata) and await self._was_retried(checkpoint_id):
            return False
        return await self.is_whole(namespace, checkpoint_id, metadata)

    async def is_whole(
        self, namespace: str, checkpoint_id: str, metadata: Mapping[str, Any]
    ) -> bool:
        """Imports and retention keep some checkpoints only for the sake of later ones."""
        if metadata.get(IS_PARTIAL):
            return False
        needed = ancestors_needed(metadata)
        if not needed or checkpoint_id == self._position.checkpoint_id:
            return True
        return await checkpoints.has_ancestors(
            self._db, self._thread_id, namespace, checkpoint_id, needed
        )

    async def _was_retried(self, repair_id: str) -> bool:
        """A retry goes on from before the repair, which would then look like a branch."""
        if not await checkpoints.is_dead_end(self._db, self._thread_id, repair_id):
            return False
        return repair_id not in (await retention.starting_points(self._db, self._thread_id)).roots
