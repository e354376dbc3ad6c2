"""A quick share of `make differential`, and the specs that it has found."""

import pytest

from tests.differential.bench import Bench
from tests.differential.found import FOUND
from tests.differential.shrink import shrink
from tests.differential.specs import generate

SEED, QUICK_SHARE = 1, 32


@pytest.fixture(scope="module")
def bench(postgres, judge):
    with Bench(postgres, judge) as bench:
        yield bench


def test_generated_graphs_do_what_they_do_on_langgraph(bench):
    results = [(spec, bench.check(spec)) for spec in generate(QUICK_SHARE, SEED)]

    different = [f"--spec {str(spec)!r}\n{result}" for spec, result in results if result.kind]
    assert not different, "\n\n".join(different)
    happened = {name for _, result in results for name in result.happened}
    assert happened >= {"edit", "hand_over", "kill", "crash", "reconnect", "reload", "pause"}


@pytest.mark.parametrize("name", FOUND)
def test_what_was_found_stays_mended(bench, name):
    result = bench.check(FOUND[name])

    assert not result.differences, str(result)


def test_a_spec_shrinks_to_what_its_difference_needs():
    needed = {"kind": "node", "does": ["reply", "trim"], "cached": True}
    spec = {"steps": [{"kind": "loop", "steps": [{"kind": "agent"}, needed]}], "turns": [{}]}

    small = shrink(spec, lambda smaller: "trim" in str(smaller))

    assert small == {"steps": [{"kind": "node", "does": ["trim"]}]}
