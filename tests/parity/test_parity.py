"""The comparison itself. `make sdk-parity` runs the script."""

import uuid

import pytest

from tests.parity.compare import Comparison
from tests.parity.deliberate import DELIBERATE
from tests.support import docs

A, B, C, D = (str(uuid.uuid4()) for _ in range(4))


@pytest.mark.parametrize(
    ("theirs", "ours", "paths"),
    [
        ([A, B, f"node:{A}"], [C, D, f"node:{C}"], []),
        ([A, B, A], [C, D, D], ["/2"]),
        ([A, B], [C, C], ["/1"]),
        ({A: 1, "id": A}, {C: 1, "id": D}, ["/id"]),
        ("2027-01-02T03:04:05.678+00:00", "2027-02-03T04:05:06Z", []),
        ("2027-01-02T03:04:05Z", None, [""]),
        ({"a": None}, {"b": None}, ["/a", "/b"]),
        ([1], [True], ["/0"]),
        ([1], [1, 1], [""]),
    ],
)
def test_only_times_and_ids_that_pair_up_may_differ(theirs, ours, paths):
    assert [found.path for found in Comparison().differences("", theirs, ours)] == paths


def test_each_deliberate_difference_has_its_row_in_the_docs():
    table = docs.read("langgraph-sdk.md").partition("## What differs")[2]

    assert [each.row for each in DELIBERATE if each.row not in table] == []
