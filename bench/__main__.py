"""Measure real Runwire servers. With no name, run every row but `profile` and those of faults."""

import argparse
import inspect
import resource
import sys
import tempfile
from pathlib import Path

import uvloop

from bench import (
    cost,
    growth,
    inbox,
    latency,
    neighbours,
    paused,
    readers,
    recovery,
    sizing,
    stop,
    workers,
)
from bench.figures import Comparison, count, describe_machine
from bench.plot import draw
from bench.shapes import costs, profile, tenfold
from bench.shapes.options import add_options as add_shape_options
from bench.stage import Stage
from tests.chaos.site import Postgres

ROWS = {
    "tokens": cost.tokens,
    "sdk": cost.sdk,
    "short": cost.short,
    "first": latency.first,
    "shapes": costs.shapes,
    "tenfold": tenfold.tenfold,
    "beside": costs.beside,
    "capacity": latency.capacity,
    "delay": latency.delay,
    "watchers": readers.watchers,
    "idle": readers.idle,
    "stuck": readers.stuck,
    "turns": growth.turns,
    "storage": growth.storage,
    "scale": growth.scale,
    "inbox": inbox.measure,
    "workers": workers.measure,
    "sizing": sizing.measure,
    "stop": stop.measure,
    "paused": paused.measure,
    "recovery": recovery.measure,
    "neighbours": neighbours.measure,
    "profile": profile.profile,
}
ONLY_BY_NAME = ("recovery", "neighbours", "profile")


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="name", help=", ".join(ROWS))
    add("--rounds", type=count, default=3, help="how often to sample each contender")
    add("--searches", type=count, default=1, help="how often to search for the capacity")
    add("--peers", type=Path, help="a folder with the virtual environments `aegra` and `dev`")
    add("--aegra", type=Path, help="Aegra's virtual environment, for the row `sdk` alone")
    add("--plot", type=Path, default=Path("build/bench.svg"), help="where to draw comparisons")
    for bench in (stop, paused, recovery):
        bench.add_options(parser.add_argument_group(bench.__name__.removeprefix("bench.")))
    add_shape_options(parser.add_argument_group("shapes, tenfold, beside and profile"))
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in ROWS]:
        parser.error(f"There is no row {unknown[0]!r}. Choose from {', '.join(ROWS)}.")
    return options


def measure(name: str, options: argparse.Namespace) -> list[Comparison]:
    row = ROWS[name]
    with tempfile.TemporaryDirectory() as folder, Postgres(folder) as postgres:
        about = row.__doc__ or sys.modules[row.__module__].__doc__
        print(f"\n{name}: {about}\n{describe_machine(postgres.conninfo)}", flush=True)
        stage = Stage(postgres, Path(folder), options)
        if inspect.iscoroutine(work := row(stage)):
            uvloop.run(work)
    return stage.comparisons


def main() -> None:
    options = read_options()
    # Thousands of connections, here and in the servers that inherit this.
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 20_000), most))
    names = options.names or [name for name in ROWS if name not in ONLY_BY_NAME]
    if comparisons := [comparison for name in names for comparison in measure(name, options)]:
        draw(comparisons, options.plot)
        print(f"\nThe plot is in {options.plot}.")


if __name__ == "__main__":
    main()
