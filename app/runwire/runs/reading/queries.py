"""Threads, runs, branches and approvals as the routes give them, and a thread's upkeep."""

import asyncio
import base64
from collections.abc import AsyncGenerator, Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any

from pydantic import Field, TypeAdapter

from runwire.errors import Refusal
from runwire.runs import shapes
from runwire.runs.control import notices
from runwire.runs.reading.streams import find_thread, load, load_whole
from runwire.runs.services.hub import wait_and_clear
from runwire.runs.services.node import Change, Node, no_such
from runwire.store import branches, interrupts, messages, runs, threads, views
from runwire.store.database import Row
from runwire_protocol.fitting import fit_interrupts
from runwire_protocol.frames import Frame, Id
from runwire_protocol.values import Json, encode

_SCAN_ROWS = 200
_Number = Annotated[int, Field(ge=0, lt=2**62)]
_NUMBER: TypeAdapter[int] = TypeAdapter(_Number)
_THREAD_PLACE: TypeAdapter[tuple[datetime, str]] = TypeAdapter(tuple[datetime, Id])
_APPROVAL_PLACE: TypeAdapter[tuple[datetime | None, int]] = TypeAdapter(
    tuple[datetime | None, _Number]
)


@dataclass(frozen=True)
class Page:
    limit: int
    cursor: str | None = None

    def place(self, kind: TypeAdapter[Any], default: Any = None) -> Any:
        if self.cursor is None:
            return default
        try:
            return kind.validate_json(base64.urlsafe_b64decode(f"{self.cursor}=="))
        except ValueError:
            raise Refusal(
                400, "invalid_cursor", "That is not a `nextCursor` of this list."
            ) from None

    def of(
        self,
        name: str,
        rows: Sequence[Row],
        shape: Callable[[Row], Json],
        place: Callable[[Row], object],
    ) -> Json:
        """Make a page of `rows`, which has one more than the limit if there are more."""
        shown = rows[: self.limit]
        more = shapes.page_cursor(place(shown[-1])) if len(rows) > self.limit else None
        return {name: [shape(row) for row in shown], "nextCursor": more}


async def thread(node: Node, thread_id: str) -> Json:
    stored = await load_whole(node, thread_id)
    view, row = stored.view, stored.thread
    open_interrupts, waiting = view.interrupts, view.waiting
    if row["active_run_id"]:  # The log learns of a decision or a waiting message a moment later.
        blocking = await interrupts.blocking(node.db, thread_id)
        open_interrupts = fit_interrupts(notices.open_bodies(blocking))
        waiting = notices.still_waiting(view, await messages.waiting(node.db, thread_id))
    return shapes.thread(row) | {
        "messages": view.messages,
        "state": view.state,
        "interrupts": open_interrupts,
        "waiting": waiting,
        "activeRunId": row["active_run_id"],
        "branchId": row["branch"],
        "cursor": view.cursor,
    }


async def thread_list(node: Node, agent: str | None, archived: bool | None, page: Page) -> Json:
    place = page.place(_THREAD_PLACE)
    rows = await threads.page(node.db, node.user_id, agent, archived, place, page.limit + 1)
    return page.of("threads", rows, shapes.thread, lambda row: (row["updated_at"], row["id"]))


async def update_thread(node: Node, thread_id: str, changes: Json) -> Json:
    await node.change(thread_id, lambda change: threads.update(change.db, thread_id, changes))
    return shapes.thread(await find_thread(node, thread_id))


async def delete_thread(node: Node, thread_id: str) -> None:
    async def work(change: Change) -> None:
        await threads.delete(change.db, thread_id)
        await interrupts.outlive_thread(change.db, thread_id)
        change.topics |= {"events", "approvals", "deleted"}

    await node.change(thread_id, work)


async def remove_approvals(node: Node, thread_id: str) -> Json:
    """Remove the records that have outlived a thread. It is for operators, whoever owned it."""
    removed = await interrupts.remove_outliving(node.db, thread_id)
    node.wakeups.wake("approvals")
    return {"removed": removed}


async def message_list(node: Node, thread_id: str, page: Page) -> Json:
    view = (await load(node, thread_id)).view
    length = view.earlier + len(view.messages)
    stop = min(page.place(_NUMBER, length), length)
    start = max(stop - page.limit, 0)
    found = view.messages[max(start - view.earlier, 0) : max(stop - view.earlier, 0)]
    if start < view.earlier:
        found = await views.between(node.db, thread_id, start, min(stop, view.earlier)) + found
    return {"messages": found, "nextCursor": shapes.page_cursor(start) if start else None}


async def run(node: Node, thread_id: str, run_id: str) -> Json:
    """Give a run, or the one that a post with that id joined."""
    await find_thread(node, thread_id)
    posted = await runs.resolve(node.db, thread_id, run_id)
    row = await runs.detail(node.db, thread_id, posted["run_id"] or "") if posted else None
    if row is None:
        raise no_such("run")
    return shapes.run(row)


async def latest_run(node: Node, thread_id: str) -> Json:
    await find_thread(node, thread_id)
    if (row := await runs.latest(node.db, thread_id)) is None:
        raise no_such("run")
    return shapes.run(row)


async def run_list(node: Node, thread_id: str, page: Page) -> Json:
    await find_thread(node, thread_id)
    rows = await runs.page(node.db, thread_id, page.place(_NUMBER, 2**62), page.limit + 1)
    return page.of("runs", rows, shapes.run, lambda row: row["seq"])


async def branch_list(node: Node, thread_id: str, page: Page) -> Json:
    current = (await find_thread(node, thread_id))["branch"]
    rows = await branches.page(node.db, thread_id, page.place(_NUMBER, 0), page.limit + 1)
    return page.of("branches", rows, lambda row: shapes.branch(row, current), lambda row: row["id"])


async def branch(node: Node, thread_id: str, branch_id: int) -> Json:
    stored = await load_whole(node, thread_id)
    if (row := await branches.find(node.db, thread_id, branch_id)) is None:
        raise no_such("branch")
    transcript, state = stored.view.messages, stored.view.state
    if branch_id != stored.thread["branch"]:
        transcript, state, _ = await branches.contents(node.db, thread_id, branch_id)
    return shapes.branch(row, stored.thread["branch"]) | {"messages": transcript, "state": state}


async def approval_list(
    node: Node, decided: bool, filters: dict[str, str | None], page: Page
) -> Json:
    place = page.place(_APPROVAL_PLACE)
    if node.policy is None or node.user is None:
        own = filters | {"owner": node.user_id}
        rows = await interrupts.page(node.db, decided, own, place, page.limit + 1)
    else:
        rows = await _granted(node, decided, filters, place, page.limit + 1)
    return page.of("approvals", rows, shapes.approval, _place_of)


def _place_of(approval: Row) -> tuple[datetime | None, int]:
    return approval["decided_at"], approval["seq"]


async def _granted(
    node: Node,
    decided: bool,
    filters: dict[str, str | None],
    place: tuple[datetime | None, int] | None,
    wanted: int,
) -> list[Row]:
    """Only the policy knows whose approvals a user may see, so it is asked about each in turn."""
    found = []
    while rows := await interrupts.page(node.db, decided, filters, place, _SCAN_ROWS):
        for row in rows:
            where = row["thread_id"], row["agent"], row["owner"]
            if await node.may_watch(*where) or await node.may_approve(*where, row["body"]):
                found.append(row)
            if len(found) == wanted:
                return found
        place = _place_of(rows[-1])
    return found


async def approval_feed(
    node: Node, decided: bool, filters: dict[str, str | None], page: Page
) -> AsyncGenerator[list[Frame], None]:
    """Yield the page, and again whenever it changes."""
    changed, sent = asyncio.Event(), b""
    node.hub.approval_watchers.add(changed)
    try:
        while True:
            if (data := encode(await approval_list(node, decided, filters, page))) != sent:
                sent = data
                yield [Frame(None, data)]
            await asyncio.sleep(0.05)  # A burst of decisions costs one query, not one each.
            await wait_and_clear(changed, 4 * node.settings.poll_seconds)
    finally:
        node.hub.approval_watchers.discard(changed)
