"""Making a thread before its first run, and changing what LangGraph's clients keep on one."""

from datetime import timedelta

from runwire.errors import Refusal
from runwire.runs.control import quotas, stamps
from runwire.runs.services.deeds import Deed, authorize_deed
from runwire.runs.services.lock import Change, change_thread
from runwire.runs.services.node import Node
from runwire.store import expiry, threads
from runwire_protocol.values import Json


async def create_thread(
    node: Node, thread_id: str, metadata: Json, may_exist: bool, ttl: timedelta | None
) -> bool:
    """It has no agent until its first run. Tell if it is new: any other is left as it is."""
    if_exists = "do_nothing" if may_exist else "raise"
    deed = Deed("create", {"if_exists": if_exists}, metadata, keeps_nulls=True)
    await authorize_deed(node, thread_id, threads.NO_AGENT, deed)
    created_at = None

    async def work(change: Change) -> None:
        nonlocal created_at
        if not change.thread.is_new:
            # This runs again if the answer to its own commit is lost.
            if not may_exist and change.thread.created_at != created_at:
                raise Refusal(409, "thread_exists", "A thread with that id exists already.")
            return
        created_at = change.thread.created_at
        quotas.check_pace(change)
        await stamps.give_first_metadata(change, deed)
        if ttl:
            await expiry.set_ttl(change.db, thread_id, ttl)

    await change_thread(node, thread_id, work, create_for=threads.NO_AGENT, deed=deed)
    return created_at is not None


async def amend_thread(node: Node, thread_id: str, metadata: Json, ttl: timedelta | None) -> None:
    """Replace those keys of its metadata. That counts as activity."""
    # A time to live deletes the thread, so it takes the right to do that too.
    deed, deletion = Deed("update", metadata=metadata, keeps_nulls=True), Deed("delete")
    await authorize_deed(node, thread_id, None, deed)
    if ttl:
        await authorize_deed(node, thread_id, None, deletion)
        deed.permits = [*deed.permits, *deletion.permits]

    async def work(change: Change) -> None:
        await stamps.change_metadata(change, deed)
        await threads.touch(change.db, thread_id)
        if ttl:
            await expiry.set_ttl(change.db, thread_id, ttl)

    await change_thread(node, thread_id, work, deed=deed)
