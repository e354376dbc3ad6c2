"""Threads that exist for the sake of one run. One that is paused stays until that is decided."""

from dataclasses import replace
from datetime import timedelta

from runwire.runs.control import deletions
from runwire.runs.services.lock import Change, change_thread
from runwire.runs.services.node import Node
from runwire.store import expiry, threads

TIME_TO_LIVE = timedelta(minutes=10)
"""For so long after its run, a client that has not had the result can still ask for it."""


async def let_expire(change: Change) -> None:
    await expiry.set_ttl(change.db, change.thread.id, TIME_TO_LIVE)


async def discard(node: Node, thread_id: str) -> None:
    """Delete it at once. The server does, since its client need not have the right to delete."""

    async def work(change: Change) -> None:
        thread = await threads.find(change.db, thread_id)
        if thread and thread.status == "idle" and change.thread.was_clear:
            await deletions.delete(change)

    await change_thread(replace(node, user=None), thread_id, work)
