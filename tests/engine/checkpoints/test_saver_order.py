"""A large value takes several turns of the event loop to store. Nothing overtakes it meanwhile."""

import asyncio
from types import SimpleNamespace

import pytest
from langgraph.checkpoint.base import empty_checkpoint

from runwire.engine.checkpoints.saver import RunSaver
from runwire.engine.record.limits import Limits
from runwire.engine.record.run import RunRecord
from runwire.engine.serde import SERDE
from runwire.runs.worker.run_log import RunLog
from runwire.settings import Settings
from runwire.store.parts import CheckpointRow, WriteRow
from runwire.store.pieces import SLICE_BYTES
from runwire_protocol.view import View

LARGE = "x" * 3 * SLICE_BYTES
WHERE = {"configurable": {"checkpoint_ns": "", "checkpoint_id": "first"}}


@pytest.fixture
async def log():
    journal, lease = SimpleNamespace(add=id), SimpleNamespace(thread_id="thread", run_id="run")
    return RunLog(journal, lease, View(), RunRecord(), Limits(Settings()), pytest.fail)


@pytest.fixture
async def saver(log):
    return RunSaver(None, log, log.lease, SERDE)


async def test_results_and_checkpoints_are_stored_in_the_order_given(log, saver):
    """A `@task` that follows another, or a large input, may have used it."""
    checkpoint = empty_checkpoint() | {"id": "first", "channel_values": {"input": LARGE * 2}}

    await asyncio.gather(
        saver.aput(WHERE, checkpoint, {}, {"input": 1}),
        saver.aput_writes(WHERE, [("result", LARGE)], "large"),
        saver.aput_writes(WHERE, [("result", "")], "small"),
    )

    rows = [row for row in log.take().rows if isinstance(row, CheckpointRow | WriteRow)]
    assert [getattr(row, "task", "input") for row in rows] == ["input", "large", "small"]


async def test_a_result_is_stored_before_a_reducer_can_change_it(log, saver):
    notes = ["its own"]

    async def reduce():
        notes.append("another's")

    await asyncio.gather(
        saver.aput_writes(WHERE, [("text", LARGE), ("notes", notes)], "task"), reduce()
    )

    assert b"another's" not in log.take().rows[-1].data
