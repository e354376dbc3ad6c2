"""Reading a filter of metadata, from a client or from one of a project's handlers."""

from typing import Any

from runwire.errors import Refusal
from runwire.store.metadata import Condition
from runwire_protocol.values import canonical

MOST_CONDITIONS = 100


def conditions_in(wanted: Any) -> list[Condition]:
    """Read a filter in LangGraph's form. A key has a value, `{"$eq": ...}` or `{"$contains": ...}`.

    `$contains` takes one item of a list, or a list of items that must all be there.
    """
    if not isinstance(wanted, dict):
        raise _invalid("A filter of metadata must be a JSON object.")
    conditions = [one for key, test in wanted.items() for one in _conditions_on(key, test)]
    if len(conditions) > MOST_CONDITIONS:
        raise _invalid(f"A filter of metadata may compare at most {MOST_CONDITIONS} values.")
    return conditions


def _conditions_on(key: str, test: Any) -> list[Condition]:
    if not isinstance(test, dict) or not any(name.startswith("$") for name in test):
        return [Condition(key, test)]
    match list(test.items()):
        case [("$eq", value)]:
            return [Condition(key, value)]
        case [("$contains", [])]:
            raise _invalid("`$contains` needs at least one value.")
        case [("$contains", value)]:
            items = value if isinstance(value, list) else [value]
            return [Condition(key, item, is_member=True) for item in items]
    raise _invalid("A key of a filter takes one operator: `$eq` or `$contains`.")


def contains(found: Any, wanted: Any) -> bool:
    """Tell what Postgres's `@>` would, by which LangGraph's searches go."""
    if isinstance(wanted, dict):
        has_keys = isinstance(found, dict) and wanted.keys() <= found.keys()
        return has_keys and all(contains(found[key], part) for key, part in wanted.items())
    if isinstance(wanted, list) and isinstance(found, list):
        return all(any(contains(item, part) for item in found) for part in wanted)
    return canonical(found) == canonical(wanted)


def _invalid(message: str) -> Refusal:
    return Refusal(422, "invalid_filter", message)
