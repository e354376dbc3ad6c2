"""The pause between a run's commits."""

import asyncio

import pytest

from runwire.runs.worker.rest import FEW_LANES, Rest


async def test_a_run_that_has_not_just_committed_does_not_wait():
    handed_in = asyncio.Event()

    Rest(handed_in.set).hand_in_after()

    assert handed_in.is_set()


@pytest.mark.parametrize(("lanes", "is_cut_short"), [(FEW_LANES, True), (FEW_LANES + 1, False)])
async def test_only_a_wide_run_rests_on_while_somebody_waits(monkeypatch, lanes, is_cut_short):
    monkeypatch.setattr("runwire.runs.worker.rest.monotonic", lambda: 1.0)
    handed_in = asyncio.Event()
    rest = Rest(handed_in.set)
    rest.begin(lanes)

    rest.hand_in_after()
    assert not handed_in.is_set()
    rest.cut_short()

    assert handed_in.is_set() == is_cut_short
    await asyncio.wait_for(handed_in.wait(), 10)
