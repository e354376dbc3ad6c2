"""Merging a client's change of state into the state that stands when a worker applies it."""

from runwire.engine.record.log import Log
from runwire_protocol import events, patch
from runwire_protocol.merge import StateEdit, differing_keys, merge


def merge_into_view(run_log: Log, edit: StateEdit) -> StateEdit:
    """Give a client's edit as one of the state that now stands, and log what gives way to it."""
    now = run_log.view.state
    changes, conflicts = merge(edit.get("base", now), edit["state"], now)
    if "base_if_stale" in edit:
        cautious, _ = merge(edit["base_if_stale"], edit["state"], now)
        conflicts += [
            {"path": patch.pointer("", key), "kept": changes[key], "lost": now[key]}
            for key in differing_keys(changes, now | cautious) & now.keys()
        ]
    if conflicts:
        run_log.emit(events.custom(events.CONFLICT, {"conflicts": conflicts}))
    return {"base": {key: now[key] for key in changes if key in now}, "state": changes}
