"""What a token and a run cost in CPU, beside the peers."""

import asyncio
from collections.abc import AsyncIterator, Sequence

from bench import contenders
from bench.contenders import Contender, order
from bench.figures import Comparison, report_aim
from bench.stage import Stage

GAP_SECONDS = 0.02
SHORT_AIM = 1.25


async def staggered(contender: Contender, text: str, runs: int, seconds: float) -> list:
    """Start runs evenly over that time, as users would who do not act in step."""

    async def later(index: int) -> object:
        await asyncio.sleep(seconds * index / runs)
        return await contender.talk(text)

    return await asyncio.gather(*map(later, range(runs)))


async def tokens(stage: Stage) -> None:
    """CPU per token, of every server process and Postgres."""
    async with stage.rivals() as field:
        async for comparison in _per_token(stage, field, "CPU per token"):
            report_aim("under half the adapter's", comparison.ratio("adapter") < 0.5)


async def sdk(stage: Stage) -> None:
    """CPU per token for the same call of LangGraph's SDK, with `messages-tuple`."""
    peers, field = stage.options.peers, [stage.make(contenders.RunwireBySdk)]
    if aegra := peers / "aegra" if peers else stage.options.aegra:
        field.append(stage.make(contenders.Aegra, str(aegra)))
    if peers:
        field.append(stage.make(contenders.Dev, str(peers / "dev")))
    async with stage.warmed(field):
        async for comparison in _per_token(stage, field, "CPU per token by LangGraph's SDK"):
            if aegra:
                report_aim("at most a third of Aegra's", comparison.ratio("Aegra") <= 1 / 3)


async def _per_token(
    stage: Stage, field: Sequence[Contender], label: str
) -> AsyncIterator[Comparison]:
    async def unpaced(contender: Contender) -> float:
        return await stage.cpu(contender, contender.talk_often(order(600), 20, 20)) / 12_000 * 1e6

    async def paced(contender: Contender) -> float:
        work = staggered(contender, order(200, GAP_SECONDS), runs=50, seconds=0.51)
        return await stage.cpu(contender, work) / 10_000 * 1e6

    loads = {"20 runs of 600, unpaced": unpaced, "50 runs at 50 a second": paced}
    for load, sample in loads.items():
        samples = await stage.interleave(field, sample, stage.options.rounds)
        yield stage.compare(f"{label}, {load}", "µs", samples)


async def short(stage: Stage) -> None:
    """CPU per run of one token, on a new thread."""
    async with stage.rivals() as field:
        for at_once in (1, 20):

            async def sample(contender: Contender, at_once: int = at_once) -> float:
                # `langgraph dev` looks for work on a timer, and would take minutes.
                runs = 10 if at_once == 1 and contender.name == "langgraph dev" else 100
                work = contender.talk_often(order(), runs, at_once)
                return await stage.cpu(contender, work) / runs * 1000

            samples = await stage.interleave(field, sample, stage.options.rounds)
            comparison = stage.compare(f"CPU per one-token run, {at_once} at a time", "ms", samples)
            is_met = comparison.ratio("limit") <= SHORT_AIM
            report_aim(f"at most {SHORT_AIM} times the limit's", is_met)
