"""What an import prints: its progress to stderr, and its lists and totals to stdout."""

import sys
import time
from functools import partial
from typing import Self, get_args

from runwire.runs.importing.report import Outcome, Part, Report

SOME_LEFT_OUT = 3
_SECONDS_APART = 2
_ONE_OF = {
    "threads": "Thread",
    "memories": "Memory",
    "schedules": "Schedule",
    "assistants": "Assistant",
}
_OTHER_OUTCOMES: list[Outcome] = [one for one in get_args(Outcome) if one != "taken"]


class Progress:
    """It prints the totals as it is left, also after an error."""

    def __init__(self, done: str, is_dry: bool) -> None:
        self._done = f"would be {done}" if is_dry else done
        self._is_dry = is_dry
        self._reports: dict[str, Report] = {}
        self._next_at = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for part, report in self._reports.items():
            counts = report.counts
            others = [f", {counts[one]:,} {one}" for one in _OTHER_OUTCOMES if counts[one]]
            print(f"{part.capitalize()}: {counts['taken']:,} {self._done}{''.join(others)}.")
        if self._is_dry and self._reports:
            print("This was a dry run, and nothing was written.")

    def start(self, part: Part) -> Report:
        self._next_at = 0
        report = Report(partial(_say, _ONE_OF[part]), partial(self._show, part))
        return self._reports.setdefault(part, report)

    def _show(self, part: str, report: Report) -> None:
        done = report.counts.total()
        if time.monotonic() >= self._next_at or done == report.total:
            self._next_at = time.monotonic() + _SECONDS_APART
            total = max(done, report.total)
            print(f"{done:,} of {total:,} {part}", file=sys.stderr, flush=True)

    @property
    def has_taken_any(self) -> bool:
        return not self._is_dry and any(one.counts["taken"] for one in self._reports.values())

    @property
    def exit_status(self) -> int:
        return SOME_LEFT_OUT if any(one.counts["left out"] for one in self._reports.values()) else 0


def _say(kind: str, name: str, text: str) -> None:
    """It is one line, whatever an id or an error has in it."""
    line = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    print(f"{kind} {name!r} {line}", flush=True)
