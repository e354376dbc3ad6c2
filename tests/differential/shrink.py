"""Making a spec small, by leaving out whatever its difference does not need.

It works on the spec itself, so it also shrinks one that is pasted in, and the search for other
differences can go on meanwhile.
"""

import time

NEEDED = {"kind", "do", "at", "sync"}
"""Without these a spec is no spec, or an async node may end up in a graph that blocks."""


def shrink(spec, still_differs, seconds=120):
    """Give a spec that still differs, and has no part to spare unless time has run out."""
    position, has_shrunk, deadline = 0, False, time.monotonic() + seconds
    while time.monotonic() < deadline:
        candidates = list(smaller(spec))
        if position >= len(candidates):
            if not has_shrunk:
                return spec
            position, has_shrunk = 0, False
        elif still_differs(candidates[position]):
            spec, has_shrunk = candidates[position], True
        else:
            position += 1
    return spec


def smaller(value):
    """Yield each value that has one part less, those that lack a large part first."""
    if isinstance(value, list):
        for index, item in enumerate(value):
            before, after = value[:index], value[index + 1 :]
            yield before + after
            yield from ([*before, *steps, *after] for steps in _steps_inside(item))
        for index, item in enumerate(value):
            yield from ([*value[:index], less, *value[index + 1 :]] for less in smaller(item))
    elif isinstance(value, dict):
        for key in sorted(value.keys() - NEEDED):
            yield {other: item for other, item in value.items() if other != key}
        for key, item in value.items():
            yield from ({**value, key: less} for less in smaller(item))


def _steps_inside(item):
    if not isinstance(item, dict):
        return []
    return [item["steps"]] if "steps" in item else item.get("branches", [])
