"""The deployment's figures: totals for Prometheus, and recent minutes for the console."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate
from typing import TypeAlias

from prometheus_client import Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily

from runwire.runs import shapes
from runwire.runs.services import meter
from runwire.runs.services.meter import Counter, Histogram
from runwire.runs.services.node import Node
from runwire.store import metrics
from runwire.store.metrics import Series
from runwire_protocol import responses

Amounts: TypeAlias = Mapping[Series, float]

_GAUGES = {
    "queued_runs": "Runs that no worker has leased yet.",
    "running_runs": "Runs that a worker has leased.",
    "open_approvals": "Interrupts that wait for an answer.",
    "pending_webhooks": "Webhooks that wait to be delivered.",
}
# These start at 0, since Prometheus sees no increase in a series that first appears at 1.
_KNOWN: Amounts = {
    **{(meter.RESUMES.name, (x,)): 0 for x in ("resumed", "pruned", "invalid", "failed")},
    **{(meter.TAKEOVERS.name, (x,)): 0 for x in ("lost", "handed_over")},
}


async def exposition(node: Node) -> bytes:
    await node.meter.flush()
    totals = {**_KNOWN, **await metrics.totals(node.db)}
    return generate_latest(_Scrape(totals, await metrics.gauges(node.db)))


@dataclass(frozen=True)
class _Scrape:
    totals: Amounts
    gauges: metrics.Gauges

    def collect(self) -> Iterator[Metric]:
        for histogram in meter.HISTOGRAMS:
            bounds = (le for _, (le,) in histogram.buckets)
            yield HistogramMetricFamily(
                f"runwire_{histogram.name}",
                histogram.help,
                list(zip(bounds, _cumulative(self.totals, histogram), strict=True)),
                self.totals.get(histogram.sum, 0),
            )
        for counter in meter.COUNTERS:
            family = CounterMetricFamily(
                f"runwire_{counter.name}", counter.help, labels=counter.labels
            )
            for (name, labels), value in sorted(self.totals.items()):
                if name == counter.name:
                    family.add_metric(labels, value)
            yield family
        for name, value in self.gauges._asdict().items():
            yield GaugeMetricFamily(f"runwire_{name}", _GAUGES[name], value)


async def history(node: Node, minutes: int) -> responses.Stats:
    await node.meter.flush()
    recent = await metrics.recent(node.db, minutes)
    gauges = await metrics.gauges(node.db)
    total: defaultdict[Series, float] = defaultdict(float)
    for minute in recent:
        for series, amount in minute.amounts.items():
            total[series] += amount
    return {
        "now": {
            "queuedRuns": gauges.queued_runs,
            "runningRuns": gauges.running_runs,
            "openApprovals": gauges.open_approvals,
            "pendingWebhooks": gauges.pending_webhooks,
        },
        "total": _period(total),
        "minutes": [{"start": shapes.timestamp(m.start), **_period(m.amounts)} for m in recent],
    }


def _period(amounts: Amounts) -> responses.Period:
    resumes = _sum(amounts, meter.RESUMES)
    resumed = _sum(amounts, meter.RESUMES, "resumed")
    return {
        "firstByte": _timing(amounts, meter.FIRST_BYTE),
        "firstEvent": _timing(amounts, meter.FIRST_EVENT),
        "eventGap": _timing(amounts, meter.EVENT_GAP),
        "approvalWait": _timing(amounts, meter.APPROVAL_WAIT),
        "resumes": {"count": resumes, "successRate": resumed / resumes if resumes else None},
        "runs": _sum(amounts, meter.RUNS),
        "failedRuns": _sum(amounts, meter.RUNS, "failed"),
        "takeovers": _sum(amounts, meter.TAKEOVERS),
        "inputTokens": _sum(amounts, meter.TOKENS, "input"),
        "outputTokens": _sum(amounts, meter.TOKENS, "output"),
    }


def _sum(amounts: Amounts, counter: Counter, last_label: str | None = None) -> int:
    """Add up a counter's series, or only those whose last label has that value."""
    total = 0.0
    for (name, labels), amount in amounts.items():
        if name == counter.name and last_label in (None, labels[-1]):
            total += amount
    return round(total)


def _cumulative(amounts: Amounts, histogram: Histogram) -> list[float]:
    return list(accumulate(amounts.get(bucket, 0) for bucket in histogram.buckets))


def _timing(amounts: Amounts, histogram: Histogram) -> responses.Timing:
    counts = _cumulative(amounts, histogram)
    p50, p95 = (quantile(share, histogram.bounds, counts) for share in (0.5, 0.95))
    return {"count": round(counts[-1]), "p50": p50, "p95": p95}


def quantile(share: float, bounds: tuple[float, ...], cumulative: list[float]) -> float | None:
    """Interpolate within a bucket, as Prometheus does. `cumulative` ends with the total."""
    rank = share * cumulative[-1]
    if not rank:
        return None
    low, below = 0.0, 0.0
    for high, count in zip(bounds, cumulative, strict=False):
        if count >= rank:
            return round(low + (high - low) * (rank - below) / (count - below), 6)
        low, below = high, count
    return low
