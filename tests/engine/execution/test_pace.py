"""A task that sends events faster than the log commits them is slowed, and no other is."""

import asyncio
from collections import Counter
from types import SimpleNamespace

import pytest

from runwire.engine.execution.pace import Pace
from runwire.engine.isolation import tenant


@pytest.mark.parametrize(("backlog_bytes", "expected"), [(2**20, 10), (2**30, 1)])
async def test_a_task_waits_only_if_the_log_is_far_behind(monkeypatch, backlog_bytes, expected):
    monkeypatch.setattr(tenant, "PAUSE_SECONDS", 3600)
    pace, turns = Pace(SimpleNamespace(backlog_bytes=backlog_bytes)), Counter()

    async def work(sends):
        for _ in range(10):
            turns[sends] += 1
            if sends:
                pace.keep("event")
            await asyncio.sleep(0)

    with tenant.as_tenant():
        sender, other = asyncio.create_task(work(True)), asyncio.create_task(work(False))
    await other
    sender.cancel()
    await asyncio.wait([sender])

    assert turns == {True: expected, False: 10}
