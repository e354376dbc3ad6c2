"""The graphs that a peer serves, on LangGraph's own Postgres checkpointer."""

import pkgutil
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from psycopg.rows import dict_row
from psycopg_pool import AsyncConnectionPool

from runwire.cli.serve.node import tune_collector


def load(targets: Sequence[str], saver: AsyncPostgresSaver | None) -> dict[str, Any]:
    """Give the talker and each `name=module:variable`, by name."""
    graphs = {}
    for target in ("talker=bench.peers.talker:graph", *targets):
        name, _, place = target.partition("=")
        graphs[name] = pkgutil.resolve_name(place).copy({"checkpointer": saver})
    tune_collector()  # As `runwire serve` does, though it is no part of the adapter.
    return graphs


@asynccontextmanager
async def checkpointed(conninfo: str, targets: Sequence[str]) -> AsyncIterator[dict[str, Any]]:
    options = {"autocommit": True, "prepare_threshold": 0, "row_factory": dict_row}
    async with AsyncConnectionPool(conninfo, min_size=2, max_size=10, kwargs=options) as pool:
        saver = AsyncPostgresSaver(pool)
        await saver.setup()
        yield load(targets, saver)
