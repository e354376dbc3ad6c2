"""Run generated graphs on bare LangGraph and on Runwire, and shrink those that differ."""

import argparse
import ast
import random
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from queue import Queue

from tests.differential.bench import Bench
from tests.differential.shrink import shrink
from tests.differential.specs import features, generate
from tests.support.judge import Judge
from tests.support.postgres import temporary_postgres


def read_options():
    parser = argparse.ArgumentParser(prog="python -m tests.differential", description=__doc__)
    add = parser.add_argument
    add("--count", type=int, default=2000, help="how many graphs")
    add("--seed", type=int, default=random.randrange(10**6))
    add("--jobs", type=int, default=2, help="graphs at once, each in processes of its own")
    add("--shrink", type=int, default=3, help="shrink this many of the specs that differ")
    add("--spec", type=ast.literal_eval, action="append", help="run this spec, as it was printed")
    add("--without", nargs="+", default=[], help="leave out graphs that have these features")
    add("--only", nargs="+", default=[], help="run only graphs that have all of these")
    add("--log", action="store_true", help="also print the errors that the server logged")
    return parser.parse_args()


def is_wanted(has, options):
    return has.issuperset(options.only) and has.isdisjoint(options.without)


class Search:
    def __init__(self, benches, options):
        self._options, self._idle = options, Queue()
        for bench in benches:
            self._idle.put(bench)

    def check(self, spec):
        bench = self._idle.get()
        try:
            return bench.check(spec)
        finally:
            self._idle.put(bench)

    def report(self, spec, result):
        print(f"\n--spec {str(spec)!r}\n{result}", flush=True)
        if self._options.log:
            print(*result.log, sep="\n")

    def shrink(self, spec, result):
        def still_differs(smaller):
            nonlocal result
            if differs := (tried := self.check(smaller)).kind == result.kind:
                result = tried
            return differs

        return shrink(spec, still_differs), result


def tally(title, counts):
    print(f"\n{title}: " + ", ".join(f"{name} {n}" for name, n in sorted(counts.items())))


def main(options, search, pool):
    began, different, happened = time.monotonic(), [], Counter()
    specs = options.spec or generate(options.count, options.seed)
    specs = [spec for spec in specs if is_wanted(set(features(spec)), options)]
    print(f"Seed {options.seed}, {len(specs)} graphs.", flush=True)
    for spec, result in zip(specs, pool.map(search.check, specs), strict=True):
        happened += result.happened
        if result.differences:
            different.append((spec, result))
            search.report(spec, result)
    tally("Graphs with", Counter(name for spec in specs for name in set(features(spec))))
    tally("Happened", happened)
    seconds = time.monotonic() - began
    print(f"\n{len(different)} of {len(specs)} graphs differ, in {seconds:.0f} s.", flush=True)
    smallest = sorted(different, key=lambda pair: len(str(pair[0])))[: options.shrink]
    for spec, result in pool.map(lambda pair: search.shrink(*pair), smallest):
        print("\nShrunk:", end="")
        search.report(spec, result)
    return bool(different)


if __name__ == "__main__":
    with ExitStack() as stack:
        options = read_options()
        postgres, judge = stack.enter_context(temporary_postgres()), stack.enter_context(Judge())
        benches = [stack.enter_context(Bench(postgres, judge)) for _ in range(options.jobs)]
        pool = ThreadPoolExecutor(options.jobs)
        stack.callback(pool.shutdown, cancel_futures=True)
        sys.exit(main(options, Search(benches, options), pool))
