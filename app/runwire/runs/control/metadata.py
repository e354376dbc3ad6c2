"""Changing a thread's metadata."""

from dataclasses import replace

from runwire.runs.services.lock import Change
from runwire.store import metadata
from runwire_protocol.values import Json, encode


async def merge(change: Change, changes: Json, keeps_nulls: bool = False) -> None:
    """Replace the keys that `changes` has. `None` removes one, unless it `keeps_nulls`."""
    if not changes:
        return
    before = change.thread.stored_metadata or b""
    merged = {
        key: value
        for key, value in (change.thread.metadata | changes).items()
        if value is not None or key not in changes or keeps_nulls
    }
    stored = encode(merged)
    if len(stored) > len(before):  # What was stored under a higher limit may still shrink.
        change.settings.check("max_metadata_bytes", len(stored))
    await metadata.put(change.db, change.thread.id, merged)
    change.thread = replace(change.thread, stored_metadata=stored)


async def name_assistant(change: Change, assistant_id: str, is_saved: bool) -> None:
    """Have `assistant_id` name that of the latest run. The agent's own goes without saying."""
    named = change.thread.metadata.get("assistant_id", None if is_saved else assistant_id)
    if named == assistant_id:
        return
    if "assistant_id" not in await metadata.stamped(change.db, change.thread.id):
        await merge(change, {"assistant_id": assistant_id})
