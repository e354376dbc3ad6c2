"""The talker on LangGraph's own Postgres checkpointer."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from psycopg.rows import dict_row
from psycopg_pool import AsyncConnectionPool

from bench.peers.talker import builder
from runwire.cli.serve.node import tune_collector


@asynccontextmanager
async def checkpointed(conninfo: str) -> AsyncIterator[Any]:
    options = {"autocommit": True, "prepare_threshold": 0, "row_factory": dict_row}
    async with AsyncConnectionPool(conninfo, min_size=2, max_size=10, kwargs=options) as pool:
        saver = AsyncPostgresSaver(pool)
        await saver.setup()
        graph = builder.compile(saver)
        tune_collector()  # As `runwire serve` does, though it is no part of the adapter.
        yield graph
