"""Two long-lived processes, one for each side. Runwire's hooks never reach the oracle's."""

import gc
import importlib
import multiprocessing
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

from tests.differential.compare import differences
from tests.support.postgres import create_database


@dataclass
class Result:
    differences: list[tuple[str, str]]
    happened: Counter
    log: list[str]

    @property
    def kind(self):
        return self.differences[0][0] if self.differences else None

    def __str__(self):
        return "\n".join(f"[{kind}] {text}" for kind, text in self.differences[:1])


def _run(side, *args):
    return importlib.import_module(f"tests.differential.{side}").run(*args)


class Bench:
    def __init__(self, postgres, judge):
        self._conninfo, self._judge = create_database(postgres), judge
        context = multiprocessing.get_context("spawn")
        self._sides = {
            side: ProcessPoolExecutor(1, context, gc.set_threshold, (100_000,))
            for side in ("bare", "served")
        }

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._sides.values():
            process.shutdown(cancel_futures=True)

    def check(self, spec):
        bare = self._on("bare", spec)
        served = self._on("served", self._conninfo, spec, [turn.points for turn in bare])
        if any(turn.error for turn in bare) and len(served.turns) == len(bare):
            bare = self._on("bare", spec, [turn.history for turn in served.turns])
        happened = served.happened + Counter(
            f"failure ({t.error.partition('(')[0]})" for t in bare if t.error
        )
        return Result(list(differences(spec, bare, served, self._judge)), happened, served.log)

    def _on(self, side, *args):
        return self._sides[side].submit(_run, side, *args).result()
