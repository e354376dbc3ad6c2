"""Long-term memory: LangGraph's Postgres store, with each owner's namespaces kept apart.

An `InMemoryStore` that a graph was compiled with is a *seed*: it gives the index, and the items
that everyone starts with. A node may use that object by its name, so its class is changed to one
that *redirects* each operation inside a run to the memory of the run's owner.

Invariant: no run writes to a seed. Once it has served a signed-in owner it is *sealed*, and nothing
else writes to it either, since what comes from outside a run may still be one owner's.
"""

import contextlib
import functools
import gc
import weakref
from collections.abc import Awaitable, Callable, Iterable
from contextvars import ContextVar
from typing import ParamSpec, TypeVar

from langgraph.config import get_store
from langgraph.pregel import Pregel
from langgraph.store.base import BaseStore, Op, PutOp, Result
from langgraph.store.memory import InMemoryStore

from runwire.engine.graphs import Graph, with_subgraphs
from runwire.engine.internals import hooks
from runwire.engine.internals.stores import embedder_of, index_of
from runwire.engine.memory.overlay import Overlay
from runwire.engine.memory.rows import Rows, ScratchRows
from runwire.errors import RunwireError
from runwire.store.any_thread import finish
from runwire.store.database import Database

P = ParamSpec("P")
T = TypeVar("T")

NO_OWNER = (
    "The graph's InMemoryStore was written to from outside any run, so every user would get the "
    "item. In a node, use `asyncio.to_thread`, which keeps the run's context, in place of "
    "`run_in_executor` or a thread of your own. Seed the store before the server starts."
)

_sealed: weakref.WeakValueDictionary[int, InMemoryStore] = weakref.WeakValueDictionary()
"""The stores that have served a signed-in owner, by `id`."""


_running: ContextVar["Memory | None"] = ContextVar("runwire_memory", default=None)
"""The memory of the run that this code is part of. LangGraph's `get_store()` does not always give
that, since a node may run a graph with another store, or with a new config."""


def store_for(graph: Graph, db: Database, owner: str | None) -> BaseStore:
    """Give the store that a run passes to its graph: the graph's own, unless that is in memory.

    Subgraphs share the root's store, as in LangGraph. If it has none, the first of theirs counts.
    """
    if graph.store is not None and not isinstance(graph.store, InMemoryStore):
        return graph.store
    is_signed_in = owner is not None
    return Memory(Rows(db, owner), _take_over(graph, is_signed_in), is_signed_in)


def memory_for(db: Database, owner: str | None) -> "Memory":
    """Give what stands behind every in-memory store in a run, whatever store its root has."""
    return Memory(Rows(db, owner), None, is_signed_in=owner is not None)


def scratch_for(graph: object, is_signed_in: bool) -> BaseStore:
    """Give this task a store that has the graph's seeded items, and keeps nothing put in it."""
    memory = Memory(ScratchRows(), _take_over(graph, is_signed_in), is_signed_in)
    memory.enter()
    return memory


def redirect_compiled_stores() -> None:
    """Redirect the seed of every graph in the process.

    A node may use a subagent's store by name before that subagent has ever run.
    """
    for each in gc.get_objects():
        if Pregel in type(each).__mro__:  # `isinstance` would wake a lazy proxy.
            _redirect(getattr(each, "store", None), is_signed_in=False)


def _running_memory(given: BaseStore | None) -> "Memory | None":
    """Give the memory of the run that this code is part of, if any. `given` is LangGraph's."""
    return given if isinstance(given, Memory) else _running.get()


def _adopt_store(step: hooks.Step) -> None:
    """Redirect the seed of each graph that runs inside a run, even if a node has just made it."""
    if memory := _running_memory(step.given_store):
        memory.adopt(step.compiled_store)


hooks.observe_steps(_adopt_store)


def _take_over(graph: object, is_signed_in: bool) -> InMemoryStore | None:
    """Redirect the in-memory stores of a graph and its subgraphs, and give the first."""
    if not isinstance(graph, Pregel):
        return None
    stores = [getattr(each, "store", None) for each in with_subgraphs(graph)]
    seeds = [store for store in stores if isinstance(store, InMemoryStore)]
    for seed in seeds:
        _redirect(seed, is_signed_in)
    return seeds[0] if seeds else None


def _redirect(store: object, is_signed_in: bool) -> None:
    if not isinstance(store, InMemoryStore):
        return
    if not isinstance(store, _Redirected):
        store.__class__ = _redirected(type(store))
    if is_signed_in:
        _sealed[id(store)] = store


class Memory(BaseStore):
    """One owner's store."""

    supports_ttl = False

    def __init__(
        self, rows: Rows | ScratchRows, seed: InMemoryStore | None, is_signed_in: bool
    ) -> None:
        self._rows, self._seed, self._is_signed_in = rows, seed, is_signed_in
        self.index_config = index_of(seed) if seed is not None else None
        self.embeddings = embedder_of(seed) if seed is not None else None

    def enter(self) -> None:
        """Be the memory of the current task, and of all that it starts."""
        _running.set(self)

    def adopt(self, store: object) -> None:
        """Take over the store of a graph that runs as part of this owner's run."""
        _redirect(store, self._is_signed_in)

    def with_seed(self, seed: InMemoryStore) -> "Memory":
        self.adopt(seed)
        return Memory(self._rows, seed, self._is_signed_in)

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        if self._seed is None:
            return await self._rows.arun([("", op) for op in ops])
        overlay = Overlay(
            self._seed,
            self._rows.arun,
            lambda model, texts: model.aembed_documents(texts),
            lambda model, text: model.aembed_query(text),
        )
        return await overlay.run(list(ops))

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """Embed in the caller's thread: the loop may have none to spare, or run in this one."""
        if self._seed is None:
            return self._rows.run([("", op) for op in ops])
        overlay = Overlay(
            self._seed,
            _blocking(self._rows.run),
            _blocking(lambda model, texts: model.embed_documents(texts)),
            _blocking(lambda model, text: model.embed_query(text)),
        )
        return finish(overlay.run(list(ops)))


def _blocking(function: Callable[P, T]) -> Callable[P, Awaitable[T]]:
    async def call(*args: P.args, **kwargs: P.kwargs) -> T:
        return function(*args, **kwargs)

    return call


class _Redirected(InMemoryStore):
    """Inside a run it is the owner's memory, for nodes that use the graph's store by its name."""

    __slots__ = ()

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        memory = self._memory_for(ops := list(ops))
        return memory.batch(ops) if memory else super().batch(ops)

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        memory = self._memory_for(ops := list(ops))
        return await (memory.abatch(ops) if memory else super().abatch(ops))

    def _memory_for(self, ops: list[Op]) -> Memory | None:
        if running := _running_memory(_given_store()):
            return running.with_seed(self)
        if id(self) not in _sealed:
            return None
        if any(isinstance(op, PutOp) for op in ops):
            raise RunwireError(NO_OWNER)
        # The store itself would hand out its own values, which a reader could change in place.
        return Memory(ScratchRows(), self, is_signed_in=False)


@functools.cache
def _redirected(kind: type[InMemoryStore]) -> type[InMemoryStore]:
    """Give a class that passes for `kind`. What a subclass adds still runs, ahead of ours."""
    bases = (_Redirected,) if kind is InMemoryStore else (kind, _Redirected)
    return type(kind.__name__, bases, {"__slots__": (), "__module__": kind.__module__})


def _given_store() -> BaseStore | None:
    with contextlib.suppress(RuntimeError, KeyError):
        return get_store()
    return None
