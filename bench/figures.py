"""Printing figures with their spread, and the machine that gave them."""

import argparse
import math
import os
import platform
import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import psycopg


def count(text: str) -> int:
    """An option's value, of which there must be at least one."""
    if (value := int(text)) < 1:
        raise argparse.ArgumentTypeError("it must be 1 or more")
    return value


def p95(values: Sequence[float]) -> float:
    return sorted(values)[math.ceil(0.95 * len(values)) - 1]


@dataclass(frozen=True)
class Comparison:
    label: str
    unit: str
    samples: dict[str, list[float]]
    """By contender, one figure from each round."""
    failures: dict[str, str] = field(default_factory=dict)
    """Why a contender has no figure."""

    def ratios(self, other: str, name: str = "Runwire") -> list[float]:
        return [a / b for a, b in zip(self.samples[name], self.samples[other], strict=True)]

    def ratio(self, other: str) -> float:
        """Give Runwire's figure over another's: the median of the rounds."""
        return statistics.median(self.ratios(other))

    def report(self) -> None:
        print(f"  {self.label}, at load {os.getloadavg()[0]:.1f}: median (range) of the rounds")
        for name, values in self.samples.items():
            ratio = "" if name == "Runwire" else f"Runwire's is {spread(self.ratios(name))} times"
            print(f"    {name:<14} {f'{spread(values)} {self.unit}':<32} {ratio}", flush=True)


def spread(values: Sequence[float]) -> str:
    digits = 2 if max(values) < 10 else 1 if max(values) < 100 else 0
    low, middle, high = (f"{f(values):.{digits}f}" for f in (min, statistics.median, max))
    return f"{middle} ({low} to {high})"


def report(label: str, values: Sequence[float], unit: str) -> None:
    ranked = sorted(values)
    figures = {
        "median": statistics.median(ranked),
        "p95": p95(ranked),
        "min": ranked[0],
        "max": ranked[-1],
    }
    columns = "  ".join(f"{name} {value:7.2f}" for name, value in figures.items())
    print(f"  {label:<44} {columns}  {unit}, n={len(ranked)}", flush=True)


def report_aim(aim: str, met: bool) -> None:
    print(f"  Aim: {aim}: {'met' if met else 'MISSED'}", flush=True)


def describe_machine(conninfo: str) -> str:
    with psycopg.connect(conninfo) as connection:
        postgres = connection.info.parameter_status("server_version")
    gibibytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"  {os.cpu_count()} cores of {_processor()}, {gibibytes:.0f} GiB, {platform.system()}, "
        f"load {os.getloadavg()[0]:.1f}, Python {platform.python_version()}, Postgres {postgres}"
    )


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return named[1] if named else platform.machine()
