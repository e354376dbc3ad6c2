"""What long-term memory needs of LangGraph's stores, beyond the `BaseStore` interface."""

import copy
from collections.abc import Sequence

from langchain_core.embeddings import Embeddings
from langgraph.store.base import IndexConfig
from langgraph.store.memory import InMemoryStore
from langgraph.store.postgres.aio import AsyncPostgresStore

STORE_MIGRATIONS: Sequence[str] = AsyncPostgresStore.MIGRATIONS
"""The SQL that the Postgres store's `setup()` would run. `runwire.store.migrate` runs it instead,
and records each step in the table where `setup()` looks."""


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
