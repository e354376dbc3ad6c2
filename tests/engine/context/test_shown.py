"""A value that is shown from what was shown before looks as if it were converted afresh."""

import copy
import dataclasses
import functools
import operator
from typing import Annotated, Any, TypedDict

import pytest
from hypothesis import example, given
from pydantic import Field

from runwire.engine.context import hints
from runwire.engine.context.hints import may_exclude
from runwire.engine.context.shown import after_writes, as_shown
from runwire_protocol.values import to_json
from tests.protocol.strategies import Model, exactly, json_values, python_values, seeded


class Account(TypedDict):
    name: str
    pin: Annotated[str, Field(exclude=True)]


class Tree(TypedDict):
    children: list["Tree"]


@seeded(300)
@given(python_values | json_values, python_values | json_values)
@example({"done": [1, 0]}, {"done": [True, False]})
@example({"1": "text"}, {1: "text", "b": 2})
@example([1, 2, 3], [1])
def test_what_was_shown_before_makes_no_difference(before, value):
    for earlier in (to_json(before), to_json(value), [to_json(value)], {"a": to_json(before)}):
        for now in (value, [value, before], {"a": value, "b": before}):
            assert exactly(as_shown(now, Any, earlier)) == exactly(to_json(now))


def test_a_change_in_place_is_seen_and_the_rest_is_shared():
    files = {"a": {"lines": ["one"]}, "b": Model(item=["two"]), "c": {"lines": ["three"]}}
    shown = as_shown(files, Any)
    files["c"]["lines"].append("four")

    now = as_shown(files, Any, shown)

    assert now == to_json(files) != shown
    assert now["a"] is shown["a"]
    assert now["b"] is shown["b"]


def extend_groups(groups, more):
    for name, items in more.items():
        groups.setdefault(name, []).extend(items)
    return groups


def update_rows(rows, more):
    rows[0].update(more[0])
    return rows


@pytest.mark.parametrize(
    ("reducer", "value", "write"),
    [
        (lambda old, new: old + new, [{"a": 1}], [{"b": 2}]),
        (lambda old, new: (new + old)[:2], [[1], [2], [3]], [[0]]),
        (lambda old, new: old | new, {"a": [1]}, {"a": [2], 3: "c"}),
        (lambda old, new: new, {"a": [1]}, {"b": [2]}),
        (lambda old, new: old + new, 1, 2),
        (extend_groups, {"a": [1]}, {"a": [2], "b": [3]}),
        (update_rows, [{"a": 1}], [{"a": 2}]),
    ],
)
def test_a_reducer_is_followed(reducer, value, write):
    shown, before = to_json(value), copy.copy(value)
    value = reducer(value, write)

    named = set(write) if isinstance(write, dict) else set()
    assert after_writes(value, Any, shown, before, named) == to_json(value)


def test_an_excluded_field_stays_out_even_if_it_was_once_shown():
    accounts = [{"name": "a", "pin": "1234"}]
    more = [*accounts, {"name": "b", "pin": "5678"}]

    shown = as_shown(accounts, list[Account], to_json(accounts))

    assert shown == [{"name": "a"}]
    assert after_writes(more, list[Account], shown, accounts, set()) == [*shown, {"name": "b"}]


def test_a_hint_is_searched_for_excluded_fields_at_any_depth():
    assert may_exclude(Annotated[dict[str, list[Account | None]], max])
    assert not may_exclude(dict[str, Tree])


def test_classes_that_hold_each_other_are_each_searched_once(monkeypatch):
    widgets = [dataclasses.make_dataclass(f"Widget{n}", ["children"]) for n in range(6)]
    children = list[functools.reduce(operator.or_, widgets)]
    for widget in widgets:
        widget.__annotations__["children"] = children
    searched = []
    monkeypatch.setattr(hints, "excluded_fields", searched.append)

    assert not may_exclude(children)
    assert len(searched) == len(widgets)
