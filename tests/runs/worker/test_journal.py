"""One run's end of the journal."""

import asyncio

import pytest

from runwire.engine.record.limits import Limits
from runwire.engine.record.run import RunRecord
from runwire.runs.worker.journal import Journal, RunLog
from runwire.settings import Settings
from runwire.store.leases import Lease
from runwire_protocol import events
from runwire_protocol.view import View


@pytest.mark.parametrize("is_waiting_already", [False, True])
async def test_a_wait_for_a_commit_that_will_never_come_is_broken_off(is_waiting_already):
    """A subgraph in a plain node waits from a thread, which nothing else would ever free."""
    log = RunLog(
        Journal(None, None),
        Lease("thread", "run", 1),
        View(),
        RunRecord(),
        Limits(Settings()),
        lambda: None,
    )
    log.emit(events.run_started("thread", "run"))
    waiting = asyncio.create_task(log.flush())
    if is_waiting_already:
        await asyncio.sleep(0)

    log.close()

    await asyncio.wait([waiting], timeout=10)
    assert waiting.cancelled()
