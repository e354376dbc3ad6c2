"""Drawing comparisons: one panel each, with medians as bars and ranges as lines."""

import math
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure

from bench.figures import Comparison

OURS, THEIRS = "#2563eb", "#a3acb9"


def draw(comparisons: Sequence[Comparison], path: Path) -> None:
    rows = math.ceil(len(comparisons) / 2)
    # Text stays text, and the same figures give the same file.
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "bench", "font.size": 9}):
        figure = Figure(figsize=(10, 1.7 * rows), layout="constrained")
        for index, comparison in enumerate(comparisons, 1):
            _panel(figure.add_subplot(rows, 2, index), comparison)
        path.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)


def _panel(axes: Any, comparison: Comparison) -> None:
    for name, values in comparison.samples.items():
        if not values:
            axes.bar_label(axes.barh(name, 0), [comparison.failures[name]], padding=4)
            continue
        median = statistics.median(values)
        spread = [[median - min(values)], [max(values) - median]]
        bar = axes.barh(name, median, xerr=spread, color=OURS if name == "Runwire" else THEIRS)
        decimals = 2 if median < 2 else 1 if median < 100 else 0
        axes.bar_label(bar, [f"{median:,.{decimals}f} {comparison.unit}"], padding=4)
    axes.set_title(comparison.label, loc="left", fontsize=10)
    axes.invert_yaxis()
    axes.margins(x=0.2)
    axes.set_xticks([])
    axes.spines[["top", "right", "bottom"]].set_visible(False)
