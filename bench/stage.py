"""What every row of the bench is given, and how it sets contenders side by side."""

import argparse
import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import psutil
import psycopg

from bench import contenders
from bench.contenders import Contender, cpu_seconds, order
from bench.figures import Comparison
from tests.chaos.site import Postgres

T = TypeVar("T")
QUIET_SECONDS = 0.05
IDLE_REPORT_SECONDS = 11
"""A session that has gone idle reports its last counts to Postgres's statistics after 10 s."""


def query(conninfo: str, sql: str, *params: object) -> Any:
    """Give the first value of the first row."""
    with psycopg.connect(conninfo) as connection:
        return connection.execute(sql, params or None).fetchall()[0][0]


@dataclass
class Stage:
    postgres: Postgres
    folder: Path
    options: argparse.Namespace
    comparisons: list[Comparison] = field(default_factory=list)

    def __post_init__(self) -> None:
        with psycopg.connect(self.postgres.conninfo) as connection:
            self.postmaster = psutil.Process(connection.info.backend_pid).parent()

    def make(self, kind: type[Contender], *arguments: str) -> Contender:
        return kind(self.postgres.conninfo, self.folder, *arguments)

    @asynccontextmanager
    async def rivals(self, platforms: bool = True) -> AsyncIterator[Sequence[Contender]]:
        """Start Runwire, the adapter, the limit and any further peers, and warm them up."""
        field = [self.make(k) for k in (contenders.Runwire, contenders.Adapter, contenders.Limit)]
        if platforms and (peers := self.options.peers):
            field.append(self.make(contenders.Aegra, str(peers / "aegra")))
            field.append(self.make(contenders.Dev, str(peers / "dev")))
        async with self.warmed(field):
            yield field

    @asynccontextmanager
    async def warmed(self, field: Sequence[Contender]) -> AsyncIterator[None]:
        with contenders.running(field):
            for contender in field:
                await contender.talk(order())
                await contender.talk_often(order(5), runs=60, at_once=20)
            yield

    async def interleave(
        self, field: Sequence[Contender], sample: Callable[[Contender], Awaitable[T]], rounds: int
    ) -> dict[str, list[T]]:
        """Sample each contender once in each round. They take turns to go first."""
        samples: dict[str, list[T]] = {contender.name: [] for contender in field}
        for turn in range(rounds):
            for contender in [*field[turn % len(field) :], *field[: turn % len(field)]]:
                with contenders.alone(contender, field):
                    samples[contender.name].append(await sample(contender))
        return samples

    async def cpu(self, contender: Contender, work: Awaitable[object]) -> float:
        """Give the CPU seconds that `work` takes of the contender's processes and of Postgres."""
        before = await self._cpu_once_quiet(contender)
        await work
        return await self._cpu_once_quiet(contender) - before

    async def _cpu_once_quiet(self, contender: Contender) -> float:
        """A server may tidy up after its reply. Wait for that, for up to two seconds."""
        used = cpu_seconds(contender.process) + cpu_seconds(self.postmaster)
        for _ in range(round(2 / QUIET_SECONDS)):
            await asyncio.sleep(QUIET_SECONDS)
            earlier, used = used, cpu_seconds(contender.process) + cpu_seconds(self.postmaster)
            if used - earlier < QUIET_SECONDS / 10:
                break
        return used

    def compare(self, label: str, unit: str, samples: dict[str, list[float]]) -> Comparison:
        self.comparisons.append(comparison := Comparison(label, unit, samples))
        comparison.report()
        return comparison
