"""Merging posted state three ways."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runwire_protocol.merge import merge

SEEDED = settings(derandomize=True, deadline=None, max_examples=150, database=None)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(2, 5) | st.sampled_from("abc"),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from("ixy"), inner),
    max_leaves=10,
)


def merged(base, posted, current):
    changes, conflicts = merge({"k": base}, {"k": posted}, {"k": current})
    return changes.get("k", current), conflicts


@SEEDED
@given(VALUES, VALUES)
def test_one_sides_change_is_taken_as_it_is(base, changed):
    for sides in ((changed, base), (base, changed), (changed, changed)):
        assert merged(base, *sides) == (changed, [])


@SEEDED
@given(VALUES, VALUES, VALUES)
def test_any_three_values_merge_and_none_is_altered(base, posted, current):
    before = repr((base, posted, current))

    _, conflicts = merged(base, posted, current)

    assert repr((base, posted, current)) == before
    assert all(conflict["path"].startswith("/k") for conflict in conflicts)


@SEEDED
@given(
    st.sampled_from(["id", "title"]),
    st.lists(st.tuples(st.booleans(), st.sampled_from(["keep", "tick", "drop"])), max_size=6),
    st.tuples(st.integers(0, 2), st.integers(0, 2)),
)
def test_changes_to_different_items_all_hold(key, changes, added):
    def item(name, done=False):
        return {key: str(name), "done": done}

    def after(*sides):
        own = [(n, how if side in sides else "keep") for n, (side, how) in enumerate(changes)]
        items = [item(n, how == "tick") for n, how in own if how != "drop"]
        return items + [item(f"{side}{n}") for side in sides for n in range(added[side])]

    result, conflicts = merged(after(), after(True), after(False))

    assert (sorted(result, key=str), conflicts) == (sorted(after(False, True), key=str), [])


@pytest.mark.parametrize(
    ("base", "posted", "current", "result"),
    [
        (["a", "b"], ["a", "b", "c"], ["b"], ["b", "c"]),
        (["a"], ["a", "b"], ["a", "b", "c"], ["a", "b", "c"]),
        (["a", "b", "c"], ["c", "a", "b"], ["a", "b", "c", "d"], ["c", "a", "b", "d"]),
        ([False, False], [True, False], [False, True], [True, True]),
        ([[0, 0], [0, 0]], [[1, 0], [0, 0]], [[0, 2], [0, 0]], [[1, 2], [0, 0]]),
        ([[0, 0], [0, 0]], [[0, 2], [0, 0], [5]], [[1, 0], [0, 0]], [[1, 2], [0, 0], [5]]),
        ([["a"], []], [["a", "y"], [], ["c"]], [["a", "x"], []], [["a", "x", "y"], [], ["c"]]),
        (["milk", "bread"], ["milk", "jam"], ["milk", "eggs"], ["milk", "eggs", "jam"]),
        (
            [{"title": "a", "done": False}, {"title": "b"}],
            [{"title": "renamed", "done": False}, {"title": "b"}],
            [{"title": "a", "done": True}, {"title": "b"}],
            [{"title": "renamed", "done": True}, {"title": "b"}],
        ),
        (
            [{"status": "doing", "title": "a"}, {"status": "todo", "title": "b"}],
            [{"status": "done", "title": "a"}, {"status": "doing", "title": "b"}],
            [{"status": "doing", "title": "a", "hot": 1}, {"status": "todo", "title": "b"}],
            [{"status": "done", "title": "a", "hot": 1}, {"status": "doing", "title": "b"}],
        ),
        ({"a": 1, "b": 1}, {"b": 1}, {"a": 1, "b": 2}, {"b": 2}),
        (None, {"a": 1}, {"b": 2}, {"a": 1, "b": 2}),
    ],
)
def test_changes_that_do_not_touch_both_hold(base, posted, current, result):
    assert merged(base, posted, current) == (result, [])


@pytest.mark.parametrize(
    ("base", "posted", "current", "result", "conflict"),
    [
        (1, 2, 3, 2, {"path": "/k", "kept": 2, "lost": 3}),
        (0, True, 1, True, {"path": "/k", "kept": True, "lost": 1}),
        ({"a/b": 1}, {}, {"a/b": 2}, {"a/b": 2}, {"path": "/k/a~1b", "kept": 2}),
        (
            [{"id": 1, "n": 1}],
            [{"id": 1, "n": 2}],
            [],
            [{"id": 1, "n": 2}],
            {"path": "/k/0", "kept": {"id": 1, "n": 2}},
        ),
    ],
)
def test_a_conflict_says_what_gave_way(base, posted, current, result, conflict):
    assert merged(base, posted, current) == (result, [conflict])


@pytest.mark.parametrize(("key", "names"), [("title", "abc"), ("sku", (1, 2, 3))])
def test_a_tick_never_moves_to_another_item(key, names):
    first, removed, added = ({key: name, "done": False} for name in names)
    ticked = removed | {"done": True}

    result, conflicts = merged([removed, first], [ticked, first], [first, added])

    assert result == [ticked, first, added]
    assert conflicts == [{"path": "/k/0", "kept": ticked}]


def test_nor_does_it_to_one_that_was_added_in_the_place_of_the_last():
    milk, bread, eggs = ({"title": name, "done": False} for name in ("milk", "bread", "eggs"))
    ticked = bread | {"done": True}

    assert merged([milk, bread], [milk, ticked], [milk, eggs])[0] == [milk, eggs, ticked]


def test_a_key_that_is_not_posted_is_untouched():
    assert merge({"a": 1, "b": 1}, {"a": 2}, {"a": 1, "b": 3}) == ({"a": 2}, [])
