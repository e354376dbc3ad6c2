"""What is measured, and how a process adds its share to the deployment's figures.

Measuring touches only memory. The sums go to Postgres once a second, so that any node can answer
for all of them, and a process that is killed loses at most that second.
"""

import asyncio
import contextlib
import time
import uuid
from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass, field

from runwire.errors import Refusal
from runwire.store import metrics
from runwire.store.database import Database
from runwire.store.metrics import Series

HISTORY_MINUTES = 180
_FLUSH_SECONDS = 1
_LONGEST_FLUSH_SECONDS = 3
"""A commit waits for a synchronous standby for as long as that is away."""
_FORGET_SECONDS = 600


@dataclass(frozen=True)
class Counter:
    name: str
    help: str
    labels: tuple[str, ...] = ()


@dataclass
class Histogram:
    """It is stored as one series for each bucket, labelled with its upper bound, and a sum."""

    name: str
    help: str
    bounds: tuple[float, ...]
    buckets: list[Series] = field(init=False)
    sum: Series = field(init=False)

    def __post_init__(self) -> None:
        self.buckets = [(self.name, (le,)) for le in (*map(str, map(float, self.bounds)), "+Inf")]
        self.sum = (self.name, ("sum",))


_STREAM_BOUNDS = (
    *(0.001, 0.0025, 0.005, 0.01, 0.02, 0.035, 0.05, 0.075, 0.1, 0.15, 0.25, 0.35, 0.5, 0.75),
    *(1, 1.5, 2.5, 3.5, 5, 7.5, 10, 20, 30, 60, 120, 300),
)
_HUMAN_BOUNDS = (1, 2.5, 5, 10, 30, 60, 120, 300, 900, 1800, 3600, 4 * 3600, 86400, 7 * 86400)

FIRST_BYTE = Histogram(
    "first_byte_seconds", "From a request for events to the start of its answer.", _STREAM_BOUNDS
)
FIRST_EVENT = Histogram(
    "first_meaningful_event_seconds",
    "From a run's acceptance until its first text, reasoning, tool call or artifact is committed.",
    _STREAM_BOUNDS,
)
EVENT_GAP = Histogram(
    "event_gap_seconds", "Between two writes of a run's events to one reader.", _STREAM_BOUNDS
)
APPROVAL_WAIT = Histogram(
    "approval_wait_seconds", "From an interrupt to its answer or expiry.", _HUMAN_BOUNDS
)
RESUMES = Counter("resumes", "Requests to go on from a cursor.", ("outcome",))
RUNS = Counter("runs", "Runs that a worker brought to an end.", ("agent", "kind", "status"))
TAKEOVERS = Counter("takeovers", "Runs that went on under another worker.", ("reason",))
TOKENS = Counter("tokens", "Model usage of ended runs.", ("agent", "provider", "model", "type"))

HISTOGRAMS = (FIRST_BYTE, FIRST_EVENT, EVENT_GAP, APPROVAL_WAIT)
COUNTERS = (RESUMES, RUNS, TAKEOVERS, TOKENS)


class Tally:
    """Measurements that are not stored yet."""

    def __init__(self) -> None:
        self.amounts: defaultdict[Series, float] = defaultdict(float)

    def count(self, counter: Counter, *labels: str, amount: float = 1) -> None:
        self.amounts[counter.name, labels] += amount

    def observe(self, histogram: Histogram, seconds: float) -> None:
        self.amounts[histogram.buckets[bisect_left(histogram.bounds, seconds)]] += 1
        self.amounts[histogram.sum] += seconds

    def merge(self, other: "Tally") -> None:
        for series, amount in other.amounts.items():
            self.amounts[series] += amount


class Meter(Tally):
    """The tally of a process."""

    def __init__(self, db: Database) -> None:
        super().__init__()
        self._db, self._id = db.with_patience(1), uuid.uuid4()
        self._batch = 0
        self._unconfirmed: dict[Series, float] = {}
        self._flushing = asyncio.Lock()

    async def run(self) -> None:
        forgot_at = -float("inf")
        while True:
            await asyncio.sleep(_FLUSH_SECONDS)
            await self._flush()
            if time.monotonic() - forgot_at > _FORGET_SECONDS:
                forgot_at = time.monotonic()
                with contextlib.suppress(Refusal, *self._db.overloads):
                    await metrics.forget(self._db, HISTORY_MINUTES)

    async def flush(self) -> None:
        """Store what has been measured, or keep it for later if the database is away."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_LONGEST_FLUSH_SECONDS):
                await self._flush()

    async def _flush(self) -> None:
        async with self._flushing:
            with contextlib.suppress(Refusal, *self._db.overloads):
                # A batch that may have arrived goes again as it was, under the same number.
                await self._send()
                self._unconfirmed, self.amounts = self.amounts, defaultdict(float)
                self._batch += 1
                await self._send()

    async def _send(self) -> None:
        if self._unconfirmed:
            await metrics.add(self._db, self._id, self._batch, self._unconfirmed)
            self._unconfirmed = {}
