"""Finding and loading a thread for a reader, and its feed across runs."""

from collections.abc import AsyncGenerator
from typing import TypeAlias

from runwire.errors import Refusal, no_such
from runwire.runs.reading.inlining import Inliner, names_files
from runwire.runs.reading.paging import cursor_for
from runwire.runs.services.access import check_watch
from runwire.runs.services.hub import cursor_pruned
from runwire.runs.services.node import Node
from runwire.store import threads, views
from runwire.store.database import Session
from runwire_protocol import events
from runwire_protocol.frames import Frame, unlogged
from runwire_protocol.messages import start_of_turn
from runwire_protocol.restate import restate
from runwire_protocol.view import View

Stream: TypeAlias = AsyncGenerator[list[Frame], None]

EARLIER = "runwire.earlier"


async def find_thread(node: Node, thread_id: str, cursor: int | None = None) -> threads.Detail:
    """Give a thread that the caller may watch. Refuse a cursor that its log does not have."""
    if (thread := await threads.find(node.db, thread_id)) is None:
        raise no_such("thread")
    await check_watch(node, thread)
    if cursor is not None and cursor > thread.head:
        raise Refusal(400, "invalid_cursor", "The cursor lies ahead of the thread's log.")
    if cursor is not None and cursor < thread.pruned_cursor:
        raise cursor_pruned()
    return thread


async def is_unused(node: Node, thread_id: str) -> bool:
    """Tell whether nobody has a thread with that id, so that a POST would create it."""
    return await threads.find(node.db, thread_id) is None


async def load_whole(node: Node, thread_id: str) -> views.Stored:
    return await load(node, thread_id, whole=True)


async def load(node: Node, thread_id: str, whole: bool = False) -> views.Stored:
    """Give only a view that a failover cannot take back."""

    async def work(session: Session) -> views.Stored | None:
        stored = await views.load(session, thread_id, whole)
        if stored and session.may_have_standby:
            await session.wait_for_standby()
        return stored

    if (stored := await node.db.run(work)) is None:
        raise no_such("thread")
    await check_watch(node, stored.thread)
    return stored


async def _load_newest(node: Node, thread_id: str, count: int) -> View:
    """Load that many messages, and all of a running turn, since its events may touch any."""
    view = (await load(node, thread_id)).view
    start = max(view.earlier + len(view.messages) - count, 0)
    if view.running:
        start = min(start, view.earlier + start_of_turn(view.messages))
    older = await views.between(node.db, thread_id, start, view.earlier)
    surplus = max(start - view.earlier, 0)
    view.messages = older + view.messages[surplus:]
    view.earlier = start
    return view


async def _restatement(node: Node, thread_id: str, newest: int | None) -> tuple[int, list[Frame]]:
    if newest is None:
        view = (await load_whole(node, thread_id)).view
    else:
        view = await _load_newest(node, thread_id, newest)
    restated = list(restate(view, thread_id))
    if view.earlier:
        page = {"nextCursor": cursor_for(view.earlier)}
        restated.insert(1, events.custom(EARLIER, page))
    return view.cursor, unlogged(restated, view.cursor)


async def thread_feed(
    node: Node,
    thread: threads.Detail,
    after: int | None,
    follow: bool = True,
    newest: int | None = None,
    by_address: bool = False,
) -> Stream:
    """Yield a thread's events after a cursor, or else a restatement and what follows it.

    Unless it is to `follow`, it ends once the thread is idle or paused. `newest` limits how many
    messages the restatement has. Unless the reader takes files `by_address`, they are put back.
    """
    thread_id, inliner = thread.id, Inliner(node.db, thread.id)
    with node.hub.watch(thread_id, thread.created_at, thread.head) as watch:
        frames: list[Frame] = []
        if after is None:
            after, frames = await _restatement(node, thread_id, newest)
        may_be_over = not follow
        while True:
            if not by_address and names_files(frames):
                async for batch in inliner.frames(frames):
                    yield batch
            elif frames:
                yield frames
            if may_be_over:
                now = await find_thread(node, thread_id)
                if now.status != "running" and after >= now.head:
                    return
            timeout = 2 * node.settings.poll_seconds if may_be_over else None
            if frames := await watch.frames(after, timeout):
                after += len(frames)
                may_be_over = not follow and frames[-1].ends_run
