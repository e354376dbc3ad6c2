"""How soon tokens arrive, and under how many runs they still do."""

import asyncio
import statistics
import time

from bench.contenders import Contender, order
from bench.cost import GAP_SECONDS, staggered
from bench.figures import p95, report_aim
from bench.stage import Stage

RAMP_SECONDS, HOLD_SECONDS = 2, 2
HELD_MS = 100
FIRST_AIM = 2


async def first(stage: Stage) -> None:
    """From a POST on a new thread to its first token, on an idle server."""

    async def sample(contender: Contender) -> float:
        waits = []
        for _ in range(15):
            await asyncio.sleep(0.03)
            reply = await contender.talk(order())
            waits.append((reply.arrivals[0][0] - reply.sent_at) * 1000)
        return statistics.median(waits)

    async with stage.rivals() as field:
        samples = await stage.interleave(field, sample, stage.options.rounds)
    comparison = stage.compare("POST to first token", "ms", samples)
    report_aim(f"at most {FIRST_AIM} times the limit's", comparison.ratio("limit") <= FIRST_AIM)


async def delay(stage: Stage) -> None:
    """From the model to the client, with five runs at 50 tokens a second."""

    async def sample(contender: Contender) -> float:
        replies = await staggered(contender, order(75, GAP_SECONDS), runs=5, seconds=0.22)
        return p95([delay for reply in replies for delay in reply.delays_ms()])

    async with stage.rivals(platforms=False) as field:
        samples = await stage.interleave(field, sample, stage.options.rounds)
    stage.compare("p95 delay, lightly loaded", "ms", samples)
    report_aim("under 10 ms, log and all", statistics.median(samples["Runwire"]) < 10)


async def capacity(stage: Stage) -> None:
    """How many runs at 50 tokens a second are held with a p95 delay under 100 ms."""
    async with stage.rivals(platforms=False) as field:
        samples = await stage.interleave(field[:2], _most_held, stage.options.searches)
    comparison = stage.compare("Runs held", "runs", samples)
    report_aim("twice the adapter's", comparison.ratio("adapter") >= 2)


async def _most_held(contender: Contender) -> float:
    """Double the runs until they are not held, then close in to a tenth."""
    held, failed = 0, 50
    while await _holds(contender, failed):
        held, failed = failed, failed * 2
    while failed - held > max(held // 10, 1):
        middle = (held + failed) // 2
        held, failed = (middle, failed) if await _holds(contender, middle) else (held, middle)
    return held


async def _holds(contender: Contender, runs: int) -> bool:
    """Only tokens count that were due while all the runs were under way."""
    since = time.time() + RAMP_SECONDS
    text = order(int((RAMP_SECONDS + HOLD_SECONDS) / GAP_SECONDS), GAP_SECONDS)
    replies = await staggered(contender, text, runs, RAMP_SECONDS * 0.99)
    tokens = [token for reply in replies for token in reply.tokens()]
    delays = [at - due for due, at in tokens if since <= due < since + HOLD_SECONDS]
    all_began = max(reply.arrivals[0][0] for reply in replies) < since + HOLD_SECONDS / 4
    return all_began and p95(delays) * 1000 < HELD_MS
