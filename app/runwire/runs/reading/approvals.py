"""The approval inbox and the audit trail, as the routes give them."""

import asyncio
from collections.abc import AsyncGenerator
from datetime import datetime
from typing import TypeAlias

from pydantic import TypeAdapter

from runwire.runs import shapes
from runwire.runs.reading.paging import Number, Page
from runwire.runs.services.access import may_approve, may_watch
from runwire.runs.services.hub import wait_and_clear
from runwire.runs.services.node import Node
from runwire.store import interrupts
from runwire.store.interrupts import InterruptRecord
from runwire_protocol import responses
from runwire_protocol.frames import Frame
from runwire_protocol.values import encode

Filters: TypeAlias = dict[str, str | None]
"""The `agent`, `thread_id` and `tool` that an approval must have. `None` lets any pass."""
_Place: TypeAlias = tuple[datetime | None, int]

_PLACE: TypeAdapter[_Place] = TypeAdapter(tuple[datetime | None, Number])
_SCAN_ROWS = 200


async def approval_list(
    node: Node, decided: bool, filters: Filters, page: Page
) -> responses.ApprovalPage:
    place = page.place(_PLACE)
    if node.policy is None or node.user is None:
        own = filters | {"owner": node.user_id}
        rows = await interrupts.page(node.db, decided, own, place, page.rows_to_read)
    else:
        rows = await _granted(node, decided, filters, place, page.rows_to_read)
    shown, next_cursor = page.cut(rows, _place_of)
    return {"approvals": [shapes.approval(row) for row in shown], "nextCursor": next_cursor}


def _place_of(approval: InterruptRecord) -> _Place:
    return approval.decided_at, approval.seq


async def _granted(
    node: Node, decided: bool, filters: Filters, place: _Place | None, wanted: int
) -> list[InterruptRecord]:
    """Only the policy knows whose approvals a user may see, so it is asked about each in turn."""
    found = []
    while rows := await interrupts.page(node.db, decided, filters, place, _SCAN_ROWS):
        for row in rows:
            where = row.thread_id, row.agent, row.owner
            if await may_watch(node, *where) or await may_approve(node, *where, row.interrupt.body):
                found.append(row)
            if len(found) == wanted:
                return found
        place = _place_of(rows[-1])
    return found


async def approval_feed(
    node: Node, decided: bool, filters: Filters, page: Page
) -> AsyncGenerator[list[Frame], None]:
    """Yield the page, and again whenever it changes."""
    changed, sent = asyncio.Event(), b""
    node.hub.approval_watchers.add(changed)
    try:
        while True:
            data = encode(await approval_list(node, decided, filters, page))
            if data != sent:
                sent = data
                yield [Frame(None, data)]
            await asyncio.sleep(0.05)  # A burst of decisions costs one query, not one each.
            await wait_and_clear(changed, 4 * node.settings.poll_seconds)
    finally:
        node.hub.approval_watchers.discard(changed)


async def remove_approvals(node: Node, thread_id: str) -> responses.RemovedApprovals:
    """Remove the records that have outlived a thread. It is for operators, whoever owned it."""
    removed = await interrupts.remove_outliving(node.db, thread_id)
    node.wakeups.wake("approvals")
    return {"removed": removed}
