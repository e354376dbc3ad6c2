"""What long-term memory needs of LangGraph's stores, beyond the `BaseStore` interface."""

import copy
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from langchain_core.embeddings import Embeddings
from langgraph.store.base import IndexConfig
from langgraph.store.memory import InMemoryStore
from langgraph.store.postgres.aio import AsyncPostgresStore
from psycopg import AsyncCursor
from psycopg.rows import DictRow

STORE_MIGRATIONS: Sequence[str] = AsyncPostgresStore.MIGRATIONS
"""The SQL that the Postgres store's `setup()` would run. `runwire.store.migrate` runs it instead,
and records each step in the table where `setup()` looks."""

ENTER_SCHEMA = "select set_config('search_path', 'runwire, pg_temp', true)"
"""The Postgres store's SQL names no schema. This gives it ours, until the transaction ends."""


class StoreInSchema(AsyncPostgresStore):
    """A batch is one pipeline, and so one transaction, which this starts with `ENTER_SCHEMA`.

    A transaction of our own round the batch would hold its locks until the event loop had sent the
    commit, and a node that blocks the loop with `store.put` may be waiting for them.
    """

    @asynccontextmanager
    async def _cursor(self, *, pipeline: bool = False) -> AsyncIterator[AsyncCursor[DictRow]]:
        async with super()._cursor(pipeline=True) as cursor:
            await cursor.connection.execute(ENTER_SCHEMA)
            yield cursor


def index_of(store: InMemoryStore) -> IndexConfig | None:
    """Give the `index` that a store was made with."""
    return store.index_config


def embedder_of(store: InMemoryStore) -> Embeddings | None:
    """Give the index's `embed` as a model, whether it was given as one, a function or a name."""
    return store.embeddings


def with_embedder(store: InMemoryStore, embedder: Embeddings) -> InMemoryStore:
    """Give a store that shares this one's items and vectors, and embeds with another model."""
    twin = copy.copy(store)
    twin.embeddings = embedder
    return twin
