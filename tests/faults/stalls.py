"""Make runs stand still after a chosen write to the saver, which is committed.

Killing the worker then is a crash at that write. Each thread chooses its own, so one kill tries
all the writes of a turn.
"""

import asyncio
from collections import Counter
from pathlib import Path

from runwire.engine.execution.steps import StepSaver
from tests.support.probe import Probe


def stall_after(chat, writes):
    chat.probe.record("stall_after", writes)


def has_stalled(chat):
    return bool(chat.probe.values("stalled"))


def install():
    counts, stalled = Counter(), set()

    def stalling(write):
        async def counted(saver, *args):
            if saver.thread_id in stalled:
                await asyncio.Future()
            stored = await write(saver, *args)
            probe = Probe(Path.cwd(), saver.thread_id)
            if chosen := probe.values("stall_after"):
                counts[saver.thread_id] += 1
                if [counts[saver.thread_id]] == chosen:
                    stalled.add(saver.thread_id)
                    await saver._log.flush()
                    probe.record("stalled", write.__name__)
                    await asyncio.Future()
            return stored

        return counted

    StepSaver.aput, StepSaver.aput_writes = (
        stalling(StepSaver.aput),
        stalling(StepSaver.aput_writes),
    )
