"""The options of the rows `shapes`, `tenfold`, `beside` and `profile`."""

import argparse
from collections.abc import Iterable
from dataclasses import replace

from bench.figures import count
from bench.shapes.catalogue import SHAPES, Shape


def add_options(group: argparse._ArgumentGroup) -> None:
    add = group.add_argument
    add(
        "--shape",
        type=_named_shape,
        action="append",
        metavar="NAME[=SIZE]",
        help=f"only this shape, as in result=200; may be repeated: {', '.join(SHAPES)}",
    )
    add("--scale", type=_factor, default=1, help="multiply every size by this")
    add("--bound", type=count, default=90, help="the seconds that a contender has for one round")
    add("--no-adapter", action="store_true", help="leave the adapter out")
    add("--no-limit", action="store_true", help="leave the limit out")
    add("--no-neighbour", action="store_true", help="leave out the pass with a chat beside")
    add("--of", choices=("Runwire", "limit", "adapter"), default="Runwire", help="whom to profile")
    add("--profiler", metavar="COMMAND", help="what `profile` runs meanwhile, with {pid} in it")


def _named_shape(text: str) -> tuple[str, int | None]:
    name, _, size = text.partition("=")
    if name not in SHAPES:
        raise argparse.ArgumentTypeError(f"choose from {', '.join(SHAPES)}")
    return name, count(size) if size else None


def _factor(text: str) -> float:
    if not 0 < (value := float(text)) < float("inf"):
        raise argparse.ArgumentTypeError("it must be more than 0")
    return value


def choose(options: argparse.Namespace, among: Iterable[Shape]) -> list[Shape]:
    """Give those of a row's shapes that the options pick, at the sizes that they give."""
    shapes = {shape.name: shape for shape in among}
    picked = options.shape or [(name, None) for name in shapes]
    return [
        _scaled(shapes[name].sized(size or shapes[name].size), options.scale)
        for name, size in picked
        if name in shapes
    ]


def _scaled(shape: Shape, scale: float) -> Shape:
    """Attachments keep their number, and change their size."""
    if "{megabytes}" in shape.label:
        return replace(shape, unit_bytes=max(round(shape.unit_bytes * scale), 1))
    return shape.sized(shape.size * scale)
