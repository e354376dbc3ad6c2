"""A thread's metadata under a project's handlers.

Invariant: no client gets round a filter by way of metadata. A key that a handler has stamped is
changed only by a handler, and a change must leave the thread within the caller's own filters.
"""

from collections.abc import Sequence

from runwire.errors import Refusal
from runwire.runs.control.metadata import merge
from runwire.runs.control.requests import RunRequest
from runwire.runs.services.deeds import Deed
from runwire.runs.services.lock import Change
from runwire.runs.services.node import Node
from runwire.runs.services.permits import Permit, as_id
from runwire.store import metadata
from runwire.store.metadata import Condition
from runwire_protocol.values import Json


async def creation_for(node: Node, request: RunRequest, run: Deed) -> Deed:
    """Ask about the thread that `run` would create, which gets that run's stamps too."""
    creation = Deed("create", {"if_exists": "do_nothing"}, request.thread_metadata | run.stamps)
    creation.permits = [await creation.ask(node, thread_id=as_id(request.thread_id))]
    creation.stamped |= run.stamped
    return creation


async def give_first_metadata(change: Change, creation: Deed) -> None:
    await merge(change, creation.metadata, creation.keeps_nulls)
    if change.node.handlers and change.node.user:
        _check_passes(change, _conditions_of(*change.permits, *creation.permits))
        await metadata.set_stamped(change.db, change.thread.id, creation.stamped)


async def change_metadata(change: Change, update: Deed) -> None:
    if not update.metadata:
        return
    fixed, before = await metadata.stamped(change.db, change.thread.id), change.thread.metadata
    update.check_keeps({key: before.get(key) for key in fixed})
    await merge(change, update.metadata, update.keeps_nulls)
    _check_passes(change, [c for c in _conditions_of(*change.permits) if c.key in update.metadata])
    if change.thread.is_stamped and update.stamps.keys() - fixed:
        await metadata.set_stamped(change.db, change.thread.id, fixed.union(update.stamps))


async def name_assistant(change: Change, assistant_id: str | None) -> None:
    """Have the metadata name a run's saved assistant. With none named, it is the agent's own."""
    if assistant_id is None:  # Its dialect has no assistants.
        return
    agent, stored = change.thread.agent, change.thread.metadata
    changes: Json = {"graph_id": agent} if stored.get("graph_id", agent) != agent else {}
    if (saved_id := None if assistant_id == agent else assistant_id) != stored.get("assistant_id"):
        changes["assistant_id"] = saved_id
    if changes and change.has_right:
        fixed = await metadata.stamped(change.db, change.thread.id)
        fixed |= {condition.key for condition in _conditions_of(*change.permits)}
        await merge(change, {key: value for key, value in changes.items() if key not in fixed})


def _conditions_of(*permits: Permit) -> list[Condition]:
    return [condition for permit in permits for condition in permit.conditions or ()]


def _check_passes(change: Change, conditions: Sequence[Condition]) -> None:
    stored = change.thread.metadata
    if not all(condition.holds_for(stored) for condition in conditions):
        message = "With that metadata, the thread would not pass a filter of the project's `auth`."
        raise Refusal(403, "forbidden", message)
