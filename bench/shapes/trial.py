"""One shape on fresh processes of several contenders, which take turns."""

import asyncio
import statistics
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field

from bench.contenders import Contender, order, running
from bench.shapes import gauges
from bench.shapes.catalogue import MB, Shape, Work
from bench.shapes.neighbour import delays_beside
from bench.stage import Stage

ENOUGH_CPU_SECONDS = 5
"""A contender that has used this much takes no further round."""


@dataclass
class Result:
    """Memory and bytes are in MB, and are those of the first round."""

    cpu_seconds: list[float] = field(default_factory=list)
    memory: float | None = None
    logged: float | None = None
    stored: float | None = None
    sent: float | None = None
    delays_ms: list[float] = field(default_factory=list)
    failure: str | None = None

    @property
    def cpu(self) -> float | None:
        return statistics.median(self.cpu_seconds) if self.cpu_seconds else None


class Trial:
    def __init__(self, stage: Stage, shape: Shape, kinds: Sequence[type[Contender]]) -> None:
        self.stage, self.shape = stage, shape
        self.field = [stage.make(kind, shape.target) for kind in kinds]
        self.results = {contender.name: Result() for contender in self.field}
        self._work: dict[Contender, Work] = {}
        self._idle_bytes: dict[Contender, int] = {}

    async def run(self, rounds: int, neighbour: bool) -> dict[str, Result]:
        """The chat has a pass of its own, so that its CPU does not count."""
        with running(self.field):
            await self._each(self._prepare, 1)
            await self._each(self._measure_cost, rounds)
            await self._each(self._measure_delay, 1 if neighbour else 0)
        return self.results

    async def _each(self, act: Callable[[Contender, Result], Awaitable[None]], rounds: int) -> None:
        """A contender that fails is ended, and its result says why."""
        bound = self.stage.options.bound

        async def attempt(contender: Contender) -> None:
            result = self.results[contender.name]
            if result.failure:
                return
            try:
                async with asyncio.timeout(bound):
                    await act(contender, result)
            except TimeoutError:
                result.failure = f"over {bound} s"
            except (RuntimeError, OSError) as error:
                result.failure = "failed"
                print(f"    {contender.name} failed: {error}\n{contender.last_words()}", flush=True)
            if result.failure:
                contender.close()

        await self.stage.interleave(self.field, attempt, rounds)

    async def _prepare(self, contender: Contender, result: Result) -> None:
        """Idle memory is read first, so what a process keeps from preparing counts against it."""
        await warm_up(contender, self.shape)
        gauges.reset_peak(contender)
        self._idle_bytes[contender] = gauges.peak_bytes(contender)
        self._work[contender] = await self.shape.prepare(contender, self.shape)

    async def _measure_cost(self, contender: Contender, result: Result) -> None:
        if not result.cpu_seconds:
            await self._measure_first(contender, result)
        elif sum(result.cpu_seconds) < ENOUGH_CPU_SECONDS:
            result.cpu_seconds.append(await self.stage.cpu(contender, self._work[contender]()))

    async def _measure_first(self, contender: Contender, result: Result) -> None:
        before = (*gauges.count_bytes(contender), contender.bytes_sent)
        gauges.reset_peak(contender)
        result.cpu_seconds.append(await self.stage.cpu(contender, self._work[contender]()))
        result.memory = max(gauges.peak_bytes(contender) - self._idle_bytes[contender], 0) / MB
        after = (*gauges.count_bytes(contender), contender.bytes_sent)
        grown = [(now - then) / MB for then, now in zip(before, after, strict=True)]
        result.logged, result.stored, result.sent = grown

    async def _measure_delay(self, contender: Contender, result: Result) -> None:
        result.delays_ms = await delays_beside(contender, self._work[contender])


async def warm_up(contender: Contender, shape: Shape) -> None:
    """Have it import, connect and prepare statements, which no later run must do again."""
    await contender.talk_often(order(5), runs=10, at_once=5)
    work = await shape.prepare(contender, shape.for_warming())
    for _ in range(3):
        await work()
