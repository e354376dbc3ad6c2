"""Semantic search as `InMemoryStore` does it, on vectors that can be stored as JSON."""

import base64
import math
import operator
import struct
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypeAlias

from langchain_core.embeddings import Embeddings
from langgraph.store.base import IndexConfig, SearchItem, SearchOp, get_text_at_path

from runwire.engine.fingerprint import fingerprint, full_name

Paths: TypeAlias = Literal[False] | list[str] | None
"""An item's own `index=`: nothing, these fields, or the store's."""


class Index:
    """A vector is stored under a hash of its text and its model, so a stale one is never used."""

    def __init__(self, config: IndexConfig) -> None:
        self._fields = config.get("fields") or ["$"]
        embed = config.get("embed")
        names = [getattr(embed, name, None) for name in ("model", "model_name", "model_id")]
        source = full_name(type(embed)) if isinstance(embed, Embeddings) else embed
        self._model = [source, config.get("dims"), [n for n in names if isinstance(n, str)]]

    def texts_of(self, value: Mapping[str, Any], paths: Paths) -> dict[str, str]:
        """Give the texts to embed for a value, each under its vector's name."""
        fields = self._fields if paths is None else paths or ()
        texts = [text for field in fields for text in get_text_at_path(value, field)]
        return {fingerprint([self._model, text]): text for text in texts}


class KnownQuery(Embeddings):
    """Lets an `InMemoryStore` score its items against a query that is embedded already."""

    def __init__(self, vector: list[float]) -> None:
        self._vector = vector

    def embed_query(self, text: str) -> list[float]:
        return self._vector

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        raise NotImplementedError


def pack(vector: Sequence[float]) -> str:
    return base64.b64encode(struct.pack(f"<{len(vector)}d", *vector)).decode()


def best_score(query: Sequence[float], packed: Iterable[str]) -> float | None:
    return max((_cosine(query, base64.b64decode(each)) for each in packed), default=None)


def _cosine(query: Sequence[float], data: bytes) -> float:
    vector = struct.unpack(f"<{len(data) // 8}d", data)
    lengths = math.hypot(*query) * math.hypot(*vector)
    return float(sum(map(operator.mul, query, vector)) / lengths) if lengths else 0.0


def page_of_ranked(items: Sequence[SearchItem], op: SearchOp) -> list[SearchItem]:
    """Give the best first. Items with no vector fill what is left of the page."""
    scored = [item for item in items if item.score is not None]
    # Rounded, since equal vectors must tie whether this module or LangGraph scored them.
    scored.sort(key=lambda item: round(item.score or 0, 12), reverse=True)
    unscored = [item for item in items if item.score is None]
    return [*scored[op.offset : op.offset + op.limit], *unscored][: op.limit]
