"""Deleting a saved assistant, with what depends on it."""

from runwire.errors import Refusal
from runwire.runs.assistants import finding
from runwire.runs.assistants.saving import id_to_change
from runwire.runs.reading import queries
from runwire.runs.reading.paging import Page
from runwire.runs.services.node import Node
from runwire.runs.services.permits import as_id, authorize
from runwire.store import assistants, schedules
from runwire.store.database import Transaction
from runwire.store.metadata import Condition


async def delete(node: Node, assistant_id: str, with_threads: bool) -> None:
    """Its threads go first, so that a request which fails among them can be sent again."""
    its_id = id_to_change(node, assistant_id)
    permit = await authorize(node, "assistants", "delete", {"assistant_id": as_id(its_id)})
    await finding.reached(node.db, its_id, permit)
    if with_threads:
        await _delete_threads(node, its_id)

    async def work(db: Transaction) -> None:
        await finding.reached(db, its_id, permit, lock=True)
        await schedules.delete_of_assistant(db, its_id)
        await assistants.delete(db, its_id)

    await node.db.transact(work)


async def _delete_threads(node: Node, its_id: str) -> None:
    """Delete those whose metadata names it, as far as the caller may."""
    page, names_it = Page(100), [Condition("assistant_id", its_id)]
    while True:
        found = await queries.thread_list(node, None, None, page, names_it)
        for thread in found["threads"]:
            try:
                await queries.delete_thread(node, thread["id"])
            except Refusal as refusal:
                if refusal.status not in (403, 404):
                    raise
        if found["nextCursor"] is None:
            return
        page = Page(page.limit, found["nextCursor"])
