"""A client's edit of the state, made in the checkpoints of a graph that may be in mid-step.

Two things make that more than an assignment. A subgraph that is under way has its own copy of each
shared key, which it will return, so every level must get the edit. And a task that has finished in
this step has writes that no checkpoint holds yet. Clients have been shown those, so the edit is
made on top of them, and they are then absorbed, lest their reducer apply them a second time.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeAlias

from runwire.engine.checkpoints.levels import ABSENT, Level
from runwire.engine.context.state import StateRules
from runwire.engine.editing.standing import StandingGraph
from runwire.errors import Refusal
from runwire_protocol import patch
from runwire_protocol.merge import StateEdit, differing_keys, merge
from runwire_protocol.values import Json

Changes: TypeAlias = dict[str, Any]
"""New values as the graph holds them, by key. `ABSENT` stands for a key that is removed."""


async def merge_state(graph: StandingGraph, edit: StateEdit) -> bool:
    """Make the edit, and tell whether anything changed."""
    levels = await graph.levels()
    return _assign(graph, levels, _merged_by_level(graph.rules, levels, edit), edit)


async def patch_state(graph: StandingGraph, operations: list[Json]) -> bool:
    """Apply a JSON Patch, or refuse it whole. Tell whether anything changed."""
    rules, levels = graph.rules, await graph.levels()
    written = _written_keys(levels)
    as_shown = rules.shown(levels[0].values) | _only(graph.log.view.state, written)
    held = levels[0].values | _after_writes(levels)
    patched = _patched(rules, held, operations, _only(as_shown, written))
    edit: StateEdit = {
        "base": _only(as_shown, patched),
        "state": rules.shown(_present(patched)),
        "removed": [key for key, value in patched.items() if value is ABSENT],
    }

    # A key that a finished task wrote to is merged. The others take the patch as it is.
    merged = _merged_by_level(rules, levels, edit | {"state": _only(edit["state"], written)})
    for level, changes in zip(levels, merged, strict=True):
        own = _patched_copy(rules, level, operations, patched) if level.namespace else patched
        changes.update(_only(own, own.keys() - written))
    return _assign(graph, levels, merged, edit)


def _after_writes(levels: list[Level]) -> dict[str, Any]:
    """Give each key that a finished task wrote to, as the innermost such level will have it."""
    values: dict[str, Any] = {}
    for level in levels:
        values |= level.values_after_writes(level.written_keys())
    return values


def _patched(
    rules: StateRules, held: dict[str, Any], operations: list[Json], ahead: Json
) -> Changes:
    """`ahead` has the keys that clients were shown before any checkpoint had them."""
    old = rules.traced(held)
    old |= _only(ahead, differing_keys(ahead, old))
    try:
        new = patch.apply(old, operations)
    except patch.PatchError as error:
        raise Refusal(422, "invalid_patch", str(error)) from None
    differing = differing_keys(new, old)
    changed = [key for key in old | new if key in differing or key not in new]
    for key in changed:
        if key not in rules.editable:
            code = "read_only" if key in rules.visible else "unknown_key"
            raise Refusal(422, code, f"Clients cannot change the state key {key[:80]!r}.")
    return {key: rules.convert(key, new[key], held) if key in new else ABSENT for key in changed}


def _patched_copy(
    rules: StateRules, subgraph: Level, operations: list[Json], of_root: Changes
) -> Changes:
    """Patch a subgraph's own values. If the patch does not fit them, they become the root's."""
    try:
        return _patched(rules, subgraph.values, operations, {})
    except Refusal:
        return of_root


def _merged_by_level(rules: StateRules, levels: list[Level], edit: StateEdit) -> list[Changes]:
    return [_merged(rules, level, levels[depth + 1 :], edit) for depth, level in enumerate(levels)]


def _merged(rules: StateRules, level: Level, inner: list[Level], edit: StateEdit) -> Changes:
    """Merge the edit into one level's values, as they are with its finished tasks' writes."""
    held = level.values | level.values_after_writes(edit["state"])
    now = rules.shown(held)
    base, written = edit.get("base", now), level.written_keys()
    written_only_inside = _written_keys(inner) - written
    left_to_subgraph = {
        key
        for key in written_only_inside & edit["state"].keys()
        if _comes_with_subgraph(now.get(key), base.get(key), edit["state"][key])
    }
    wanted = _only(edit["state"], edit["state"].keys() - left_to_subgraph)
    merged, _ = merge(base, wanted, now)
    # A key with writes is assigned even if the merge leaves it as it is, since they are absorbed.
    values = _only(now, written & wanted.keys()) | merged
    changes = {key: rules.convert(key, value, held) for key, value in values.items()}
    return changes | dict.fromkeys(edit.get("removed", ()), ABSENT)


def _comes_with_subgraph(own: Any, shown: Any, edited: Any) -> bool:
    """Tell whether an edit keeps all of a graph's `own` value, and changes only a subgraph's part.

    The subgraph then returns the edit with that part, and a reducer would add it a second time.
    """
    if patch.same(own, shown):
        return False
    with_own, _ = merge({}, {"": edited}, {"": own})
    return patch.same(with_own.get("", own), edited)


def _assign(
    graph: StandingGraph, levels: list[Level], changes: list[Changes], edit: StateEdit
) -> bool:
    root, root_changes = levels[0], changes[0]
    graph.rules.check(_present(root.values | root_changes), set(root_changes))
    keys_before = set(root.values)
    for level, own in zip(levels, changes, strict=True):
        # A `Send` gives its subgraph only some keys, and an edit must not bring it the others.
        not_given = keys_before - level.values.keys() - level.written_keys()
        if shared := _only(own, level.channels.keys() - not_given):
            level.assign(shared, absorbs=True)

    # What clients were shown ahead of the root's checkpoint stays, unless it is absorbed now.
    ahead = _only(graph.log.view.state, _written_keys(levels) - {*edit.get("removed", ())})
    ahead |= _only(edit["state"], _written_keys(levels[1:]))
    stored = graph.saved_state.after(root.values, written=root_changes)
    absorbed = _only(stored, root.written_keys() & root_changes.keys())
    graph.transcript.show_state(stored | ahead | absorbed)
    graph.log.record.ways_back.note_edit(edit)
    return any(changes)


def _written_keys(levels: Sequence[Level]) -> set[str]:
    return {key for level in levels for key in level.written_keys()}


def _only(values: Mapping[str, Any], keys: Collection[str]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if key in keys}


def _present(values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not ABSENT}
