"""A graph's `InMemoryStore` as one owner sees it: their rows in Postgres, laid over its items.

Invariant: the graph's store is only read, and none of its values is handed out uncopied.
"""

import copy
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from langchain_core.embeddings import Embeddings
from langgraph.store.base import (
    GetOp,
    Item,
    ListNamespacesOp,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
)
from langgraph.store.memory import InMemoryStore

from runwire.engine.internals.stores import embedder_of, index_of, with_embedder
from runwire.engine.memory.index import Index, KnownQuery, best_score, pack, page_of_ranked

Address: TypeAlias = tuple[tuple[str, ...], str]

_ALL = 2**31
"""A `limit` that leaves nothing out."""

# The sections of an owner's rows. An item has the same namespace and key in each.
_ITEMS = ""
_MARKS = "-marks"
"""What an item's value cannot say: that it has its own `index=`, or that a seeded one is gone."""
_VECTORS = "-vectors"


@dataclass(frozen=True)
class Overlay:
    seed: InMemoryStore
    rows: Callable[[Sequence[tuple[str, Op]]], Awaitable[list[Any]]]
    embed_documents: Callable[[Embeddings, list[str]], Awaitable[list[list[float]]]]
    embed_query: Callable[[Embeddings, str], Awaitable[list[float]]]

    async def run(self, ops: Sequence[Op]) -> list[Result]:
        """As in LangGraph's stores, a batch's reads do not see its writes."""
        results = [await self._read(op) for op in ops]
        if puts := {(op.namespace, op.key): op for op in ops if isinstance(op, PutOp)}:
            await self._put(list(puts.values()))
        return results

    async def _read(self, op: Op) -> Result:
        match op:
            case GetOp():
                own, mark = await self.rows([(_ITEMS, op), (_MARKS, op)])
                if own is None and not _hides(mark):
                    return copy.deepcopy(self._seeded(op))
                item: Item | None = own
                return item
            case SearchOp():
                return copy.deepcopy(await self._search(op))
            case ListNamespacesOp():
                return await self._list_namespaces(op)
        return None

    def _seeded(self, op: GetOp | PutOp) -> Item | None:
        # Getting from an unknown namespace would add it to the store.
        if op.namespace not in _ask(self.seed, ListNamespacesOp(limit=_ALL)):
            return None
        item: Item | None = _ask(self.seed, GetOp(op.namespace, op.key))
        return item

    async def _put(self, puts: list[PutOp]) -> None:
        texts = [self._texts_of(op.value, op.index) for op in puts]
        vectors = await self._embed(texts)
        writes: list[tuple[str, Op]] = []
        for op, names in zip(puts, texts, strict=True):
            mark: dict[str, Any] | None = None
            if op.value is None and self._seeded(op):
                mark = {"deleted": True}
            elif op.value is not None and op.index is not None:
                mark = {"index": op.index}
            own_vectors = {name: vectors[name] for name in names}
            writes += [
                (_ITEMS, op),
                (_MARKS, PutOp(op.namespace, op.key, mark)),
                (_VECTORS, PutOp(op.namespace, op.key, own_vectors or None)),
            ]
        await self.rows(writes)

    async def _search(self, op: SearchOp) -> list[SearchItem]:
        everything = SearchOp(op.namespace_prefix, limit=_ALL)
        own, marks = await self.rows([(_ITEMS, everything), (_MARKS, everything)])
        items = _matching(self._visible(everything, own, marks), op)
        embedder = embedder_of(self.seed)
        if not (items and op.query and embedder):
            return items[op.offset : op.offset + op.limit]
        query = await self.embed_query(embedder, op.query)
        # The seed scores its own items. The owner's are scored here, and take their place.
        scorer = with_embedder(self.seed, KnownQuery(query))
        seeded = _ask(scorer, op._replace(limit=_ALL, offset=0))
        scores = {_address(item): item.score for item in seeded}
        found = _by_address(items)
        own = [item for item in own if _address(item) in found]
        for address, vectors in (await self._vectors_of(own, marks, everything)).items():
            scores[address] = best_score(query, vectors)
        for item in items:
            item.score = scores.get(_address(item))
        return page_of_ranked(items, op)

    def _visible(self, op: SearchOp, own: list[SearchItem], marks: list[Item]) -> list[SearchItem]:
        """Give the items in the order in which they were first stored."""
        items: dict[Address, SearchItem] = _by_address(_ask(self.seed, op))
        for mark in filter(_hides, marks):
            items.pop(_address(mark), None)
        items |= _by_address(sorted(own, key=lambda item: (item.created_at, item.key)))
        return list(items.values())

    async def _vectors_of(
        self, items: list[SearchItem], marks: list[Item], everything: SearchOp
    ) -> dict[Address, list[str]]:
        """Embed and store what is missing, as for items that are older than the index."""
        (rows,) = await self.rows([(_VECTORS, everything)])
        stored = {_address(row): row.value for row in rows}
        paths = {_address(mark): mark.value.get("index") for mark in marks}
        texts = {
            address: self._texts_of(item.value, paths.get(address))
            for address, item in _by_address(items).items()
        }
        lacking = {
            address: names
            for address, names in texts.items()
            if names.keys() - stored.get(address, {}).keys()
        }
        if lacking:
            made = await self._embed(lacking.values())
            for address, names in lacking.items():
                stored[address] = stored.get(address, {}) | {name: made[name] for name in names}
            await self.rows([(_VECTORS, PutOp(*address, stored[address])) for address in lacking])
        return {
            address: [stored[address][name] for name in names] for address, names in texts.items()
        }

    def _texts_of(self, value: Any, paths: Any) -> dict[str, str]:
        index = index_of(self.seed)
        if value is None or not index:
            return {}
        return Index(index).texts_of(value, paths)

    async def _embed(self, texts: Iterable[dict[str, str]]) -> dict[str, str]:
        named = {name: text for each in texts for name, text in each.items()}
        embedder = embedder_of(self.seed)
        if not (named and embedder):
            return {}
        vectors = await self.embed_documents(embedder, list(named.values()))
        return dict(zip(named, map(pack, vectors), strict=True))

    async def _list_namespaces(self, op: ListNamespacesOp) -> list[tuple[str, ...]]:
        everything = SearchOp((), limit=_ALL)
        own, marks = await self.rows([(_ITEMS, ListNamespacesOp(limit=_ALL)), (_MARKS, everything)])
        seeded = [item.namespace for item in self._visible(everything, [], marks)]
        scratch = InMemoryStore()
        scratch.batch([PutOp(namespace, "", {}) for namespace in {*own, *seeded}])
        namespaces: list[tuple[str, ...]] = _ask(scratch, op)
        return namespaces


def _matching(items: list[SearchItem], op: SearchOp) -> list[SearchItem]:
    """Have LangGraph apply the filter and group by namespace, so that both are its own."""
    scratch, by_address = InMemoryStore(), _by_address(items)
    scratch.batch([PutOp(item.namespace, item.key, item.value) for item in items])
    return [by_address[_address(item)] for item in _ask(scratch, SearchOp((), op.filter, _ALL))]


def _ask(store: InMemoryStore, op: Op) -> Any:
    """Read the store's own items, whatever a subclass would do."""
    return InMemoryStore.batch(store, [op])[0]


def _hides(mark: Item | None) -> bool:
    return mark is not None and "deleted" in mark.value


def _address(item: Item) -> Address:
    return item.namespace, item.key


def _by_address(items: Iterable[SearchItem]) -> dict[Address, SearchItem]:
    return {_address(item): item for item in items}
