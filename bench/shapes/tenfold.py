"""How the cost of a shape grows with its size."""

from dataclasses import replace

from bench.contenders import Limit, Runwire, Unsaved
from bench.figures import report_aim
from bench.shapes.catalogue import MB, SHAPES, Shape
from bench.shapes.options import choose
from bench.shapes.tables import cell, print_table
from bench.shapes.trial import Result, Trial
from bench.stage import Stage

AIM = 12
LEAST_MEMORY_MB = 1
"""A smaller peak counts as this much, since it may fit in what the idle process has free."""

SMALL = (
    SHAPES["fanout"],
    SHAPES["router"],
    SHAPES["map"],
    replace(SHAPES["attach"], size=3, unit_bytes=MB),
    replace(SHAPES["attached"], unit_bytes=MB),
    SHAPES["approvals"].sized(30),
    SHAPES["loop"].sized(150),  # Ten times this is within Runwire's default step budget.
)


async def tenfold(stage: Stage) -> None:
    """Ten times the branches, turns, files, approvals and steps, each on a fresh process."""
    options, rows = stage.options, []
    for shape in choose(options, SMALL):
        larger, is_of_steps = shape.sized(10 * shape.size), shape.name == "loop"
        peers = [Unsaved] if is_of_steps else [] if options.no_limit else [Limit]
        print(f"  {shape.name}: {shape.title}, then {larger.size:,}", flush=True)
        small, large = [
            await Trial(stage, sized, [Runwire, *peers]).run(options.rounds, neighbour=False)
            for sized in (shape, larger)
        ]
        ours = {what: Growth(small, large, Runwire.name, what) for what in _MEASURES}
        theirs = [Growth(small, large, peer.name, "cpu") for peer in peers]
        if is_of_steps:
            _report_steps(ours["cpu"], theirs[0])
        else:
            for what, growth in ours.items():
                aim = f"{_MEASURES[what]} at most {AIM} times ({growth})"
                report_aim(aim, growth.times is not None and growth.times <= AIM)
        rows.append([_title(shape, larger), *map(str, ours.values()), "".join(map(str, theirs))])
    head = ["Shape", *_MEASURES.values(), "The limit's CPU (for steps, with no checkpointer)"]
    title = f"Runwire at ten times the size. A peak under {LEAST_MEMORY_MB} MB counts as that much."
    print_table(title, head, rows)


_MEASURES = {"cpu": "CPU in s", "logged": "Log in MB", "memory": "Memory in MB"}


class Growth:
    def __init__(
        self, small: dict[str, Result], large: dict[str, Result], name: str, measure: str
    ) -> None:
        results = small[name], large[name]
        before, after = values = [getattr(result, measure) for result in results]
        self._text = " to ".join(map(cell, results, values))
        self.times = None
        if None not in values:
            self.times = after / (max(before, LEAST_MEMORY_MB) if measure == "memory" else before)

    def __str__(self) -> str:
        return self._text if self.times is None else f"{self.times:.1f} times: {self._text}"


def _report_steps(ours: Growth, theirs: Growth) -> None:
    is_met = None not in (ours.times, theirs.times) and ours.times <= theirs.times
    report_aim(f"CPU ({ours}) no steeper than with no checkpointer ({theirs})", is_met)


def _title(small: Shape, large: Shape) -> str:
    return large.title.replace(f"{large.size:,}", f"{small.size:,} and {large.size:,}", 1)
