"""Long-term memory: LangGraph's Postgres store, with each owner's namespaces kept apart."""

import asyncio
import threading
from collections.abc import Iterable
from typing import Any

from langgraph.store.base import (
    BaseStore,
    ListNamespacesOp,
    MatchCondition,
    Op,
    Result,
    SearchOp,
)
from langgraph.store.memory import InMemoryStore
from langgraph.store.postgres.aio import AsyncPostgresStore

from runwire.engine.agent import Graph
from runwire.errors import RunwireError
from runwire.store.database import Database
from runwire_protocol.values import digest

STORE_MIGRATIONS = AsyncPostgresStore.MIGRATIONS


def store_for(graph: Graph, db: Database, owner: str | None) -> BaseStore:
    """A graph keeps a store of its own, unless that is only an empty one in memory."""
    own = graph.store
    is_blank = isinstance(own, InMemoryStore) and not (own.index_config or own.list_namespaces())
    return Memory(db, owner) if own is None or is_blank else own


class Memory(BaseStore):
    """Every namespace is stored under a first label that stands for its owner."""

    supports_ttl = False

    def __init__(self, db: Database, owner: str | None) -> None:
        self._db = db
        # A label may hold no dot, and an id may.
        self._root = ("shared" if owner is None else f"user-{digest(owner)}",)
        self._loop, self._thread = asyncio.get_running_loop(), threading.get_ident()

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        if threading.get_ident() == self._thread:
            raise RunwireError("Async code must use the store's async methods, such as `aget`.")
        return asyncio.run_coroutine_threadsafe(self.abatch(ops), self._loop).result()

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        store, scoped = AsyncPostgresStore(self._db.pool), [self._scoped(op) for op in ops]
        return [_unscoped(result) for result in await self._db.retry(lambda: store.abatch(scoped))]

    def _scoped(self, op: Op) -> Op:
        if isinstance(op, SearchOp):
            return op._replace(namespace_prefix=self._root + op.namespace_prefix)
        if not isinstance(op, ListNamespacesOp):
            return op._replace(namespace=self._root + op.namespace)
        conditions = [
            MatchCondition(kind, (*self._root, *path) if kind == "prefix" else path)
            for kind, path in (MatchCondition("prefix", ()), *(op.match_conditions or ()))
        ]
        depth = None if op.max_depth is None else op.max_depth + 1
        return op._replace(match_conditions=tuple(conditions), max_depth=depth)


def _unscoped(result: Any) -> Any:
    if isinstance(result, list):
        return [_unscoped(item) for item in result]
    if isinstance(result, tuple):
        return result[1:]
    if result is not None:
        result.namespace = result.namespace[1:]
    return result
