"""A model call streams to clients only if something waits for it."""

import asyncio

import pytest
from langchain_core.runnables import RunnableLambda

from runwire.engine.execution.awaited import is_awaited


async def ask():
    return is_awaited()


async def ask_in_a_task():
    return await asyncio.create_task(ask())


async def in_group(work):
    async with asyncio.TaskGroup() as group:
        task = group.create_task(work)
    return task.result()


async def gathered(work):
    return (await asyncio.gather(work))[0]


async def in_thread(work):
    return await asyncio.to_thread(asyncio.run, work) and await asyncio.to_thread(is_awaited)


async def through_events(work):
    async def run(_):
        return await work

    events = [event async for event in RunnableLambda(run).astream_events(None)]
    return events[-1]["data"]["output"]


@pytest.mark.parametrize(
    "wait", [asyncio.create_task, asyncio.shield, in_group, gathered, in_thread, through_events]
)
async def test_every_way_of_waiting_counts(wait):
    assert await wait(ask_in_a_task())


@pytest.mark.parametrize("work", [ask, ask_in_a_task])
@pytest.mark.parametrize("is_kept_in_a_set", [False, True])
async def test_a_task_that_is_left_running_is_not_awaited(work, is_kept_in_a_set):
    task = asyncio.create_task(work())
    if is_kept_in_a_set:
        task.add_done_callback({task}.discard)

    while not task.done():
        await asyncio.sleep(0)

    assert task.result() is False
