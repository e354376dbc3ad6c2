"""A wide step's tasks start a few at a time."""

import asyncio

from runwire.engine.isolation.starts import AT_ONCE, Starts


def test_all_start_in_order_and_others_get_turns_between():
    started, seen = [], set()

    async def start(starts, number):
        await starts.wait_for_turn()
        started.append(number)

    async def main():
        starts = Starts(asyncio.get_running_loop())
        tasks = [asyncio.create_task(start(starts, number)) for number in range(3 * AT_ONCE)]
        await asyncio.sleep(0)
        tasks[AT_ONCE].cancel()
        while not tasks[-1].done():
            seen.add(len(started))
            await asyncio.sleep(0)

    asyncio.run(main())

    assert started == [number for number in range(3 * AT_ONCE) if number != AT_ONCE]
    assert seen == {AT_ONCE, 2 * AT_ONCE}
