"""An owner's part of LangGraph's Postgres store: the namespaces that start with their label."""

import asyncio
import base64
import contextlib
import json
import threading
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import psycopg
from langgraph.store.base import ListNamespacesOp, MatchCondition, Op, PutOp, SearchOp
from langgraph.store.memory import InMemoryStore
from langgraph.store.postgres import PostgresStore
from psycopg.rows import DictRow

from runwire.engine.internals.stores import ENTER_SCHEMA, StoreInSchema
from runwire.engine.serde import SERDE, check_size, dump, load
from runwire.store.any_thread import Blocking
from runwire.store.database import Database
from runwire_protocol.values import digest

_SERIALIZED = "__runwire_serialized__"


class Rows:
    """Each operation names a section, a suffix of the label. Items are in the section `""`."""

    def __init__(self, db: Database, owner: str | None) -> None:
        self._db = db
        # A user's id is hashed, since it may have a dot in it and a label may not.
        self._root = "shared" if owner is None else f"user-{digest(owner)}"
        self._loop, self._thread = asyncio.get_running_loop(), threading.get_ident()

    async def arun(self, ops: Sequence[tuple[str, Op]]) -> list[Any]:
        scoped = self._scoped(ops)
        results = await self._db.run(lambda own: StoreInSchema(own.connection).abatch(scoped))
        return [_unscoped(result) for result in results]

    def run(self, ops: Sequence[tuple[str, Op]]) -> list[Any]:
        if threading.get_ident() != self._thread:
            return asyncio.run_coroutine_threadsafe(self.arun(ops), self._loop).result()
        # An async node has called a blocking method such as `store.get`. The pool needs the loop
        # that the node is blocking, so this takes a connection of its own.
        with contextlib.closing(Blocking(self._db)) as blocking:
            results = blocking.run(lambda own: _run_blocking(own, self._scoped(ops)))
        return [_unscoped(result) for result in results]

    def _scoped(self, ops: Sequence[tuple[str, Op]]) -> list[Op]:
        return [_under(self._root + section, op) for section, op in ops]


def _run_blocking(connection: psycopg.Connection[DictRow], ops: Sequence[Op]) -> list[Any]:
    try:
        with connection.transaction():
            # A write that the blocked loop has yet to commit would be waited for without end.
            connection.execute(f"set local lock_timeout = '5s'; {ENTER_SCHEMA}")
            return PostgresStore(connection).batch(ops)
    except psycopg.errors.LockNotAvailable as error:
        raise TimeoutError("The store is locked. In an async node, await its methods.") from error


class ScratchRows:
    """Rows that are kept in memory, and thrown away with this object."""

    def __init__(self) -> None:
        self._sections: dict[str, InMemoryStore] = defaultdict(InMemoryStore)

    async def arun(self, ops: Sequence[tuple[str, Op]]) -> list[Any]:
        return self.run(ops)

    def run(self, ops: Sequence[tuple[str, Op]]) -> list[Any]:
        return [self._sections[section].batch([op])[0] for section, op in ops]


def _under(root: str, op: Op) -> Op:
    if isinstance(op, SearchOp):
        return op._replace(namespace_prefix=(root, *op.namespace_prefix))
    if isinstance(op, PutOp) and op.value is not None:
        op = op._replace(value=_storable(op.key, op.value))
    if not isinstance(op, ListNamespacesOp):
        return op._replace(namespace=(root, *op.namespace))
    conditions = [MatchCondition("prefix", (root,))]
    for kind, path in op.match_conditions or ():
        conditions.append(MatchCondition(kind, (root, *path) if kind == "prefix" else path))
    depth = None if op.max_depth is None else op.max_depth + 1
    return op._replace(match_conditions=tuple(conditions), max_depth=depth)


def _storable(key: str, value: Mapping[str, Any]) -> Mapping[str, Any]:
    """Serialize a value that jsonb refuses, such as one that holds a date, NaN or NUL."""
    try:
        text = json.dumps(dict(value), allow_nan=False, ensure_ascii=False).encode()
        check_size(len(text), f"the memory {key!r}")
        if _SERIALIZED not in value and rb"\u0000" not in text:
            return value
    except (TypeError, ValueError):
        pass
    kind, data = dump(SERDE, dict(value), f"the memory {key!r}")
    return {_SERIALIZED: [kind, base64.b64encode(data).decode()]}


def _unscoped(result: Any) -> Any:
    if isinstance(result, list):
        return [_unscoped(item) for item in result]
    if isinstance(result, tuple):
        return result[1:]
    if result is not None:
        result.namespace = result.namespace[1:]
        if _SERIALIZED in result.value:
            kind, data = result.value[_SERIALIZED]
            result.value = load(SERDE, (kind, base64.b64decode(data)))
    return result
