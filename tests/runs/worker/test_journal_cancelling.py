"""A run's helper tasks are cancelled as it ends. None may live on and write."""

import asyncio

import pytest

from runwire.engine.record.limits import Limits
from runwire.engine.record.run import RunRecord
from runwire.runs.worker.journal import Journal
from runwire.runs.worker.run_log import RunLog
from runwire.settings import Settings
from runwire.store.database import Database
from runwire.store.leases import Lease
from runwire_protocol import events
from runwire_protocol.view import View


@pytest.mark.parametrize("turns", range(4))
async def test_a_query_that_is_cancelled_as_a_connection_comes_free_is_cancelled(database, turns):
    db = Database(database, 2, 10)
    async with db.pool, db.pool.connection():
        async with db.pool.connection():
            query = asyncio.create_task(db.fetch("select pg_sleep(0.2)", {}))
            await asyncio.sleep(0.05)
        for _ in range(turns):
            await asyncio.sleep(0)

        query.cancel()
        await asyncio.wait([query])

    assert query.cancelled()


async def test_an_event_after_the_last_batch_takes_no_cursor():
    log = RunLog(
        Journal(None, None),
        Lease("t", "r", 1),
        View(),
        RunRecord(),
        Limits(Settings()),
        pytest.fail,
    )
    log.emit(events.run_started("t", "r"))
    last_batch = await log.seal()

    log.emit(events.waiting([]))

    assert log.view.cursor == last_batch.chunk.last == 1
