"""An owner's stored memories as a request reaches them, with no run and no seed's items."""

import asyncio
import logging
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from langchain_core.embeddings import Embeddings
from langgraph.store.base import (
    GetOp,
    InvalidNamespaceError,
    ListNamespacesOp,
    MatchCondition,
    PutOp,
    SearchOp,
    validate_op_namespace,
)
from langgraph.store.memory import InMemoryStore

from runwire.engine.agent import Agent
from runwire.engine.isolation.tenant import as_tenant
from runwire.engine.memory.calls import Calls
from runwire.engine.memory.index import Index, index_for
from runwire.engine.memory.places import Namespace, Places
from runwire.engine.memory.rows import Rows
from runwire.engine.memory.seeds import seeds_of
from runwire.engine.store_config import StoreConfig, TtlOptions
from runwire.errors import Refusal
from runwire.store.database import Database
from runwire.store.memories import Place, Stored
from runwire.store.memory_filters import BadFilter
from runwire.store.memory_vectors import Paths
from runwire_protocol.values import Json

logger = logging.getLogger(__name__)

T = TypeVar("T")

EMBEDDING_SECONDS = 25.0
"""Less than clients wait for an answer, so that they hear why there is none."""
MOST_TEXTS = 100


class _RequestCalls(Calls):
    """The model is the project's code, whose errors are not for clients."""

    async def embed_documents(self, model: Embeddings, texts: list[str]) -> list[list[float]]:
        return await _guarded(super().embed_documents(model, texts))

    async def embed_query(self, model: Embeddings, text: str) -> list[float]:
        return await _guarded(super().embed_query(model, text))


async def _guarded(embedding: Awaitable[T]) -> T:
    try:
        async with asyncio.timeout(EMBEDDING_SECONDS):
            with as_tenant():
                return await embedding
    except Exception:
        logger.exception("The embedding model failed, or did not answer in time.")
        message = "The embedding model failed. The server's log has the cause."
        raise Refusal(500, "embedding_failed", message) from None


@dataclass(frozen=True)
class Search:
    namespace: Namespace
    query: str | None
    filter: Json | None
    limit: int
    offset: int = 0
    after: Place | None = None
    """With no query, the place of the last memory before those that are wanted."""


class Direct:
    """It goes by what `agents` agree on: a TTL, shared namespaces, and the only index."""

    def __init__(
        self, db: Database, owner: str | None, agents: Sequence[Agent], sees_shared: bool
    ) -> None:
        configs = [agent.store_config for agent in agents]
        self.config = StoreConfig(
            ttl=_only({each.ttl for each in configs}) or TtlOptions(refresh_on_read=False),
            shared=_only({each.shared for each in configs}) or frozenset(),
        )
        self._indexes = {index.name: index for index in map(_index_of, agents) if index}
        index = _only(set(self._indexes.values()))
        self._rows = Rows(_RequestCalls(db), Places(owner, self.config, sees_shared), index)

    @property
    def has_index(self) -> bool:
        """Tell whether any of the agents has one."""
        return bool(self._indexes)

    async def get(self, namespace: Namespace, key: str, refresh_ttl: bool | None) -> Stored | None:
        return await self._rows.get(GetOp(namespace, key, self._refreshes(refresh_ttl)))

    async def search(self, search: Search) -> list[Stored]:
        """Nothing is refreshed, since the caller may not show all that it is given."""
        if search.query and not self._rows.index:
            if self._indexes:
                message = "The agents have different indexes. Name one of them as `agent`."
                raise Refusal(422, "agent_required", message)
            message = "There is no index to rank memories by. Set `store.index`, or leave `q` out."
            raise Refusal(422, "no_index", message)
        op = SearchOp(search.namespace, search.filter, search.limit, search.offset, search.query)
        try:
            return await self._rows.search(op, search.after)
        except BadFilter as error:
            raise Refusal(422, "invalid_filter", str(error)) from None

    async def refresh(self, rows: Sequence[Stored], refresh_ttl: bool | None) -> None:
        await self._rows.refresh(SearchOp((), refresh_ttl=self._refreshes(refresh_ttl)), rows)

    def _refreshes(self, asked: bool | None) -> bool:
        return self.config.ttl.refresh_on_read if asked is None else asked

    async def count_own(self, most: int) -> int:
        return await self._rows.count_own(most)

    async def namespaces(
        self,
        prefix: Namespace,
        suffix: Namespace,
        depth: int | None,
        limit: int,
        after: Namespace,
        offset: int = 0,
    ) -> list[Namespace]:
        patterns = (MatchCondition("prefix", prefix), MatchCondition("suffix", suffix))
        return await self._rows.namespaces(ListNamespacesOp(patterns, depth, limit, offset), after)

    async def put(
        self, namespace: Namespace, key: str, value: Any, paths: Paths, ttl: float | None
    ) -> None:
        index = self._rows.index
        if index and len(index.texts_of(value, paths)) > MOST_TEXTS:
            message = f"A memory may have at most {MOST_TEXTS} texts to embed."
            raise Refusal(413, "memory_too_large", message)
        await self._rows.put([PutOp(namespace, key, value, paths, ttl)])

    async def delete(self, namespace: Namespace, key: str) -> None:
        await self._rows.put([PutOp(namespace, key, None)])


def check_namespace(namespace: Namespace) -> None:
    try:
        validate_op_namespace(SearchOp(namespace))
    except InvalidNamespaceError:
        message = "A namespace's labels are text, and none is empty or has a dot or a NUL in it."
        raise Refusal(422, "invalid_namespace", message) from None


def has_own_store(agent: Agent) -> bool:
    """Tell whether its graph keeps its memories elsewhere."""
    return not agent.factory and not isinstance(agent.graph.store, InMemoryStore | None)


def _index_of(agent: Agent) -> Index | None:
    seed = next(iter(seeds_of(agent.graph)), None)
    return index_for(seed) or index_for(agent.store_config.index)


def _only(distinct: set[T]) -> T | None:
    return next(iter(distinct)) if len(distinct) == 1 else None
