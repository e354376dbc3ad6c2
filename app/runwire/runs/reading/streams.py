"""The frames that a reader gets: of one run, or of a whole thread."""

import contextlib
import time
from collections.abc import AsyncGenerator, Sequence
from typing import TypeAlias

from runwire.errors import Refusal
from runwire.runs import shapes
from runwire.runs.control.admission import Ticket
from runwire.runs.reading.paging import cursor_for
from runwire.runs.services.hub import Watch, cursor_pruned
from runwire.runs.services.node import Node, no_such
from runwire.store import messages, runs, threads, views
from runwire.store.database import Row
from runwire.store.runs import Run
from runwire_protocol import events
from runwire_protocol.frames import Frame, unlogged
from runwire_protocol.messages import message_digest, showable
from runwire_protocol.restate import replace_messages, restate
from runwire_protocol.values import Json, Message, decode, encode
from runwire_protocol.view import View

Stream: TypeAlias = AsyncGenerator[list[Frame], None]

EARLIER = "runwire.earlier"
CLAIM_PATIENCE_SECONDS = 0.5
"""How long a POST waits in silence for a worker, before it says that its run is queued."""


async def find_thread(node: Node, thread_id: str, cursor: int | None = None) -> Row:
    """Give a thread's summary, if it has such a cursor."""
    if (thread := await threads.find(node.db, thread_id)) is None:
        raise no_such("thread")
    await node.check_watch(thread)
    if cursor is not None and cursor > thread["head"]:
        raise Refusal(400, "invalid_cursor", "The cursor lies ahead of the thread's log.")
    if cursor is not None and cursor < thread["pruned_cursor"]:
        raise cursor_pruned()
    return thread


async def is_unused(node: Node, thread_id: str) -> bool:
    """Tell whether nobody has a thread with that id, so that a POST would create it."""
    return await threads.find(node.db, thread_id) is None


async def load_whole(node: Node, thread_id: str) -> views.Stored:
    return await load(node, thread_id, whole=True)


async def load(node: Node, thread_id: str, whole: bool = False) -> views.Stored:
    if (stored := await views.load(node.db, thread_id, whole)) is None:
        raise no_such("thread")
    await node.check_watch(stored.thread)
    return stored


async def _load_newest(node: Node, thread_id: str, count: int) -> View:
    """Load that many messages, and all of a running turn, since its events may touch any."""
    view = (await load(node, thread_id)).view
    start = max(view.earlier + len(view.messages) - count, 0)
    if view.running:
        asked = [index for index, message in enumerate(view.messages) if message["role"] == "user"]
        start = min(start, view.earlier + max(asked, default=0))
    older = await views.between(node.db, thread_id, start, view.earlier)
    view.messages, view.earlier = older + view.messages[max(start - view.earlier, 0) :], start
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
    node: Node, thread: Row, after: int | None, follow: bool = True, newest: int | None = None
) -> Stream:
    """Yield a thread's events after a cursor, or else a restatement and what follows it."""
    thread_id = thread["id"]
    with node.hub.watch(thread_id, thread["created_at"], thread["head"]) as watch:
        if after is None:
            after, frames = await _restatement(node, thread_id, newest)
            yield frames
        may_be_over = not follow
        while True:
            if may_be_over:
                now = await find_thread(node, thread_id)
                if now["status"] != "running" and after >= now["head"]:
                    return
            timeout = 2 * node.settings.poll_seconds if may_be_over else None
            if frames := await watch.frames(after, timeout):
                after += len(frames)
                may_be_over = not follow and frames[-1].ends_run
                yield frames


async def ticket_for(node: Node, thread_id: str, run_id: str, cursor: int | None) -> Ticket:
    thread = await find_thread(node, thread_id, cursor)
    if (posted := await runs.resolve(node.db, thread_id, run_id)) is None:
        raise no_such("run")
    return Ticket(thread_id, thread["created_at"], thread["head"], run_id, posted["run_id"])


async def is_spent(node: Node, ticket: Ticket, cursor: int | None) -> bool:
    """Tell whether a reader at that cursor has had the whole answer. Refuses a pruned one."""
    if not ticket.is_repeat:
        return False
    run = await runs.find(node.db, ticket.thread_id, ticket.posted_id)
    start = run.first_cursor - 1 if run and run.first_cursor else None
    thread = await find_thread(node, ticket.thread_id, start if cursor is None else cursor)
    if cursor is None:
        return False
    if run and run.first_cursor:
        return run.last_cursor is not None and cursor >= run.last_cursor
    if run and not run.over:
        return False
    return bool(thread["status"] != "running" and cursor == thread["head"])


class RunStream:
    """The answer to one POST, or to a request for its events."""

    def __init__(
        self, node: Node, ticket: Ticket, cursor: int | None, held: Sequence[Message] | None
    ) -> None:
        """`held` is what the client has posted as its history, if that is to be put right."""
        self._node, self._ticket, self._held = node, ticket, held
        self._cursor = cursor if ticket.is_repeat else None
        self._poll_seconds = 2 * node.settings.poll_seconds

    async def frames(self) -> Stream:
        has_ended = False
        try:
            async with contextlib.aclosing(self._frames()) as stream:
                async for frames in stream:
                    has_ended = frames[-1].ends_run
                    yield frames
        finally:
            if not has_ended:
                await self._note_cut()

    async def _note_cut(self) -> None:
        """The client may hold all the run's messages, and yet lack its last change of state."""
        ticket = self._ticket
        if ticket.brought is not None and ticket.run_id is not None:
            with contextlib.suppress(Refusal):
                await runs.mark_cut(self._node.db, ticket.thread_id, ticket.run_id)

    async def _frames(self) -> Stream:
        ticket, opened = self._ticket, False
        with self._node.hub.watch(ticket.thread_id, ticket.created_at, ticket.head) as watch:
            if ticket.starts_next and await self._started_next(watch):
                stream = self._logged(watch, ticket.head + 1, ticket.in_step)
            else:
                run, waits = await self._look()
                if waits and ticket.is_repeat:  # Its twin may have been taken a moment ago.
                    await watch.change(self._poll_seconds / 2)
                    run, waits = await self._look()
                if opened := waits and ticket.brought is not None and self._cursor is None:
                    yield self._queued()
                while waits:
                    await watch.change(self._poll_seconds)
                    run, waits = await self._look()
                if run and run.first_cursor and run.id == ticket.posted_id:
                    stream = self._logged(watch, run.first_cursor, False)
                else:
                    stream = self._joined(watch, run)
            async for frames in stream:
                if rest := frames[1:] if opened else frames:
                    yield rest
                opened = False

    def _queued(self) -> list[Frame]:
        """Say that the run waits. This RUN_STARTED stands in for the one that comes later."""
        ticket = self._ticket
        brought = [showable(message) for message in ticket.brought or ()]
        started = events.run_started(ticket.thread_id, ticket.posted_id, brought)
        return unlogged([started, events.custom(events.QUEUED, {"runId": ticket.run_id})])

    async def _started_next(self, watch: Watch) -> bool:
        """The usual case needs no query: the thread's next event starts this run."""
        ticket = self._ticket
        frames = await _frames_within(watch, ticket.head, CLAIM_PATIENCE_SECONDS)
        if not frames:
            run = await runs.find(self._node.db, ticket.thread_id, ticket.posted_id)
            if run and run.status != "queued":  # A worker has it, and is only slow.
                frames = await _frames_within(watch, ticket.head, 2 * self._poll_seconds)
        return bool(frames) and decode(frames[0].data).get("runId") == ticket.posted_id

    async def _look(self) -> tuple[Run | None, bool]:
        """Give the run, and whether it has yet to start and needs nobody's answer to do so."""
        thread_id, run_id = self._ticket.thread_id, self._ticket.run_id
        if run_id is None:
            return None, False
        thread = await find_thread(self._node, thread_id)
        run = await runs.find(self._node.db, thread_id, run_id)
        unstarted = run is not None and not run.first_cursor and not run.over
        return run, unstarted and thread["status"] == "running"

    async def _logged(self, watch: Watch, first: int, in_step: bool) -> Stream:
        after = max(self._cursor or 0, first - 1)
        # The snapshots follow RUN_STARTED, so a reader that was cut right there needs them too.
        fixes = [] if in_step or after > first else await self._catch_up(first)
        self._held = None
        async for frames in _until_run_ends(watch, after):
            split = int(frames[0].cursor == first)
            yield [*frames[:split], *fixes, *frames[split:]] if fixes else frames
            fixes = []

    async def _catch_up(self, first: int) -> list[Frame]:
        """Give the snapshots that bring the client to the transcript at the run's start."""
        if self._held is None:
            return []
        thread_id = self._ticket.thread_id
        view = (await load_whole(self._node, thread_id)).view
        early = await messages.seen_by(self._node.db, thread_id, first)
        early |= {key for key, cursor in view.first_seen.items() if cursor <= first}
        wanted = [message for message in view.messages if message["id"] in early]
        held_ids = {message["id"] for message in self._held}
        brought = [m for m in wanted if m["id"] not in held_ids and m["role"] == "user"][-1:]
        if _outline(self._held) == _outline(wanted):
            return []
        # RUN_STARTED may have added a message at the client's end, which counts for the order.
        held = [*self._held, *brought]
        return unlogged(replace_messages(held, wanted))

    async def _joined(self, watch: Watch, run: Run | None) -> Stream:
        """Restate the thread under the request's own id, then follow the active run."""
        ticket, after = self._ticket, self._cursor
        is_own = run is not None and run.id == ticket.posted_id
        if after is None or (is_own and run and not run.over):
            stored = await load_whole(self._node, ticket.thread_id)
            while stored.thread["active_run_id"] and not stored.view.running:
                await watch.change(self._poll_seconds)
                stored = await load_whole(self._node, ticket.thread_id)
            view, outcome = stored.view, events.CANCELLED if is_own else None
            restated = [
                *restate(view, ticket.thread_id, ticket.posted_id, self._held or (), outcome)
            ]
            if not is_own and (error := await self._error_in(view, run)):
                restated[-1] = events.run_error(error["code"], error["message"])
            yield unlogged(restated, view.cursor)
            if not view.running:
                return
            after = view.cursor
        # A POST that joins a failed run may yet follow the edit that it has brought.
        failure = await self._error_of(run)
        async for frames in _until_run_ends(watch, after):
            yield [*frames[:-1], self._as_own(frames[-1], failure)]

    async def _error_in(self, view: View, run: Run | None) -> Json | None:
        """Give the error that a request ends with: that of its run, or of the turn since."""
        if view.running or view.interrupts:
            return None
        return view.error or await self._error_of(run)

    async def _error_of(self, run: Run | None) -> Json | None:
        row = await runs.detail(self._node.db, self._ticket.thread_id, run.id) if run else None
        error = shapes.run(row)["error"] if row else None
        return dict(error) if error else None

    def _as_own(self, frame: Frame, failure: Json | None) -> Frame:
        """A stream must finish the run that it started. Being changed, the frame has no id."""
        if frame.ends_run and "runId" in (event := decode(frame.data)):
            if failure and event.get("outcome", events.SUCCESS) == events.SUCCESS:
                return Frame(None, encode(events.run_error(failure["code"], failure["message"])))
            return Frame(None, encode(event | {"runId": self._ticket.posted_id}))
        return frame


def _outline(transcript: Sequence[Message]) -> list[tuple[str, str]]:
    """Clients never post their activities."""
    return [(m["id"], message_digest(m)) for m in transcript if m["role"] != "activity"]


async def _frames_within(watch: Watch, after: int, seconds: float) -> list[Frame]:
    deadline = time.monotonic() + seconds
    while (left := deadline - time.monotonic()) > 0:
        if frames := await watch.frames(after, left):
            return frames
    return []


async def _until_run_ends(watch: Watch, after: int) -> Stream:
    while True:
        if frames := await watch.frames(after):
            if frames.run_end is not None:
                yield frames[: frames.run_end + 1]
                return
            after += len(frames)
            yield frames
