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


def _conditions_of(*permits: Permit) -> list[Condition]:
    return [condition for permit in permits for condition in permit.conditions or ()]


def _check_passes(change: Change, conditions: Sequence[Condition]) -> None:
    stored = change.thread.metadata
    if not all(condition.holds_for(stored) for condition in conditions):
        message = "With that metadata, the thread would not pass a filter of the project's `auth`."
        raise Refusal(403, "forbidden", message)
