"""What a node finds when it asks its graph for the thread's state or history.

Invariant: it finds the run's own thread and no other, and only what is committed. So it waits for
no commit, and may ask from any thread or event loop, even after the run.
"""

import copy
import logging
from collections.abc import AsyncIterator, Coroutine
from typing import Any, Self, TypeVar

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.checkpoint.serde.base import SerializerProtocol

from runwire.engine.checkpoints.reader import CheckpointReader
from runwire.engine.record.position import Position
from runwire.errors import RunwireError
from runwire.store.any_thread import AnyThread
from runwire.store.database import Database

T = TypeVar("T")
logger = logging.getLogger(__name__)


class OwnState(CheckpointReader):
    def __init__(
        self, db: Database, thread_id: str, position: Position, serde: SerializerProtocol
    ) -> None:
        self._queries = AnyThread(db)
        super().__init__(self._queries, thread_id, copy.copy(position), serde)
        self._is_in_background = False

    def for_call(self, is_in_background: bool) -> Self:
        """Give a reader for one call of one of the graph's methods."""
        reader = copy.copy(self)
        reader._is_in_background = is_in_background
        return reader

    def note_committed(self, root_checkpoint_id: str) -> None:
        self._position.move_to(root_checkpoint_id)

    def is_named_in(self, config: RunnableConfig | None) -> bool:
        return str((config or {}).get("configurable", {}).get("thread_id")) == self.thread_id

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return await super().aget_tuple(config) if self.is_named_in(config) else None

    async def alist(
        self, config: RunnableConfig | None, **which: Any
    ) -> AsyncIterator[CheckpointTuple]:
        if self.is_named_in(config):
            async for found in super().alist(config, **which):
                yield found

    def _on_loop(self, call: Coroutine[Any, Any, T]) -> T:
        return self._queries.run_blocking(call)

    def put(self, config: RunnableConfig, *_: Any, **__: Any) -> RunnableConfig:
        """In LangGraph too, the step's own checkpoint supersedes one that its node has made."""
        if self._is_in_background:
            raise RunwireError("Only a run changes its thread. Send it the command `edit_state`.")
        logger.warning("A node's `update_state` has no effect. Return the update from the node.")
        return config

    async def aput(self, config: RunnableConfig, *_: Any, **__: Any) -> RunnableConfig:
        return self.put(config)

    def put_writes(self, *_: Any, **__: Any) -> None:
        """They belong to a checkpoint that `put` does not store."""

    async def aput_writes(self, *_: Any, **__: Any) -> None:
        """The same."""
