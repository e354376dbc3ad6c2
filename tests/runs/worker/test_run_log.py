"""One run's end of the journal."""

import asyncio
import contextlib
from types import SimpleNamespace

import pytest

from runwire.engine.record.limits import Limits
from runwire.engine.record.run import RunRecord
from runwire.runs.worker.journal import Journal
from runwire.runs.worker.run_log import RunLog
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


@pytest.mark.parametrize("is_flushed", [False, True])
async def test_an_opening_is_held_until_a_flush_or_for_a_moment(is_flushed, monkeypatch):
    monkeypatch.setattr("runwire.runs.worker.rest.monotonic", lambda: 1.0)
    handed_in = asyncio.Event()
    journal = SimpleNamespace(add=lambda _: handed_in.set())
    log = RunLog(
        journal, Lease("thread", "run", 1), View(), RunRecord(), Limits(Settings()), lambda: None
    )

    log.hold_first_batch()
    log.emit(events.run_started("thread", "run"))

    assert not handed_in.is_set()
    if is_flushed:
        with contextlib.closing(log.flush()) as flushing:
            flushing.send(None)
        assert handed_in.is_set()
    await asyncio.wait_for(handed_in.wait(), 10)
