"""Results as tables in Markdown."""

import math
import statistics
from collections.abc import Sequence

from bench.figures import p95
from bench.shapes.trial import Result


def figure(value: float | None) -> str:
    """Give two or three digits that count, and nothing for what was not measured."""
    if value is None:
        return ""
    decimals = 2 if value <= 0 else min(max(1 - math.floor(math.log10(value / 2)), 0), 3)
    return f"{value:,.{decimals}f}"


def cell(result: Result, value: float | None) -> str:
    return (result.failure or "") if value is None else figure(value)


def delay_cell(result: Result) -> str:
    if not result.delays_ms:
        return result.failure or ""
    return f"{figure(p95(result.delays_ms))} ({figure(max(result.delays_ms))})"


def cpu_ratio(ours: Result, theirs: Result | None) -> float | None:
    """Give the median of the ratios in the rounds that both took."""
    pairs = zip(ours.cpu_seconds, theirs.cpu_seconds if theirs else (), strict=False)
    ratios = [a / b for a, b in pairs]
    return statistics.median(ratios) if ratios else None


def print_table(title: str, head: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    lines = [f"| {' | '.join(row)} |" for row in (head, *rows)]
    lines.insert(1, "|---" * len(head) + "|")
    print(f"\n{title}\n", *lines, sep="\n", flush=True)
