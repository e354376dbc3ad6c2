"""The newest events of the threads that someone on this node is watching.

Invariant: a reader is only a cursor. It has no queue and no connection, so a slow one costs
nothing. However many watch a thread, the node reads its new events once.
"""

import asyncio
import contextlib
import logging
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from runwire.errors import Refusal, database_unavailable
from runwire.store import log, threads
from runwire.store.chunks import PAGE_BYTES, Chunk
from runwire.store.database import Database, Session
from runwire.store.log import LogPage
from runwire.store.records import Unreadable
from runwire.store.threads import Activity
from runwire.store.wakeups import Wakeups
from runwire_protocol.frames import Frame

logger = logging.getLogger(__name__)

TAIL_CHUNKS = 256
TAIL_BYTES = 256 * 1024
_SNAPSHOT = b'{"type":"MESSAGES_SNAPSHOT"'


def cursor_pruned() -> Refusal:
    return Refusal(410, "cursor_pruned", "Those events are gone. Start again with no cursor.")


class Frames(list[Frame]):
    """Readers at one cursor share this list and what it caches, so none may change it."""

    @cached_property
    def sse(self) -> bytes:
        return b"".join([frame.sse() for frame in self])

    @cached_property
    def run_end(self) -> int | None:
        return next((index for index, frame in enumerate(self) if frame.ends_run), None)


def _frames_in(chunks: list[Chunk], after: int) -> Frames:
    return Frames([frame for chunk in chunks for frame in chunk.frames(after)])


async def _read(db: Database, after: dict[str, int]) -> dict[str, LogPage]:
    """Read only events that a failover cannot take back."""

    async def work(session: Session) -> dict[str, LogPage]:
        pages = await log.read(session, after)
        if session.may_have_standby and any(page.chunks for page in pages.values()):
            await session.wait_for_standby()
        return pages

    return await db.run(work)


@dataclass
class _LogRead:
    """A page from beyond the tail. The first reader to need it reads it for all who wait."""

    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    frames: Frames | None = None


@dataclass(eq=False)
class _Tail:
    """The end of one thread's log, with no gaps, up to cursor `head`."""

    created_at: datetime
    """Tells the thread from a later one with the same id."""
    head: int
    chunks: deque[Chunk] = field(default_factory=deque)
    size: int = 0
    gone: bool = False
    """The thread has been deleted."""
    is_unreadable: bool = False
    """Its next events cannot be read, so the readers are sent away."""
    watches: set["Watch"] = field(default_factory=set)
    waiting: set["Watch"] = field(default_factory=set)
    """The watches that have had everything. New events are no work for the others."""
    last_read: Frames = field(default_factory=Frames)
    log_reads: dict[int, _LogRead] = field(default_factory=dict)
    """Those that are under way, by the cursor that they start after."""

    def add(self, chunk: Chunk) -> bool:
        """Add the next chunk. Tell whether the tail is then at least that far."""
        if chunk.first == self.head + 1:
            # A snapshot may withdraw text, which is then erased from the log's earlier events.
            # The copies here would still have it, so they go.
            if _SNAPSHOT in chunk.lines:
                self.skip_to(self.head)
            self.head = chunk.last
            self.chunks.append(chunk)
            self.size += len(chunk.lines)
            while len(self.chunks) > 1 and (
                len(self.chunks) > TAIL_CHUNKS or self.size > TAIL_BYTES
            ):
                self.size -= len(self.chunks.popleft().lines)
            for watch in self.waiting:
                watch.has_news.set()
        return chunk.last <= self.head

    def skip_to(self, head: int) -> None:
        self.head, self.size = head, 0
        self.chunks.clear()
        self.last_read, self.log_reads = Frames(), {}

    def since(self, cursor: int) -> Frames | None:
        """Give the events after a cursor, or `None` if they are not all here."""
        last = self.last_read
        if last and last[0].cursor == cursor + 1 and last[-1].cursor == self.head:
            return last
        found: list[Chunk] = []
        for chunk in reversed(self.chunks):
            found.append(chunk)
            if chunk.first <= cursor + 1:
                frames = _frames_in(found[::-1], cursor)
                if len(self.watches) > 1:
                    self.last_read = frames
                return frames
        return None

    def touch(self) -> None:
        """Wake every reader, since something other than the log has changed."""
        for watch in self.watches:
            watch.changed.set()
            watch.has_news.set()


class Watch:
    """One reader's place to wait for a thread."""

    def __init__(self, db: Database, thread_id: str, tail: _Tail) -> None:
        self._db, self._thread_id, self._tail = db, thread_id, tail
        self.has_news = asyncio.Event()
        """Set when there are new events, and whenever `changed` is."""
        self.changed = asyncio.Event()

    async def frames(self, after: int, timeout: float | None = None) -> Frames:
        """Give the next events. With none to give, wait once: the list may still be empty."""
        tail = self._tail
        if after >= tail.head and not (tail.gone or tail.is_unreadable):
            tail.waiting.add(self)
            try:
                await wait_and_clear(self.has_news, timeout)
            finally:
                tail.waiting.discard(self)
        self._check()
        if after >= tail.head:
            return Frames()
        if frames := tail.since(after):
            return frames
        reads = tail.log_reads
        read = reads.setdefault(after, _LogRead())
        try:
            async with read.lock:
                read.frames = read.frames or await self._read_log(after)
                return read.frames
        finally:
            if reads.get(after) is read:
                del reads[after]

    async def _read_log(self, after: int) -> Frames:
        """Give a page to a reader that is further behind than the tail reaches."""
        tail = self._tail
        page = (await _read(self._db, {self._thread_id: after})).get(self._thread_id)
        tail.gone = tail.gone or page is None or page.thread_created_at != tail.created_at
        self._check()
        chunks = page.chunks if page else []
        if not chunks or chunks[0].first > after + 1:
            raise cursor_pruned()
        return _frames_in(chunks, after)

    async def change(self, timeout: float) -> None:
        """Wait until a run starts or ends or a command is settled, but no longer than `timeout`."""
        await wait_and_clear(self.changed, timeout)
        self._check()

    def _check(self) -> None:
        if self._tail.gone:
            raise Refusal(404, "thread_not_found", "The thread was deleted.")
        if self._tail.is_unreadable:
            raise database_unavailable()


async def wait_and_clear(event: asyncio.Event, timeout: float | None) -> None:
    if timeout is None:
        await event.wait()
    else:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                await event.wait()
    event.clear()


class Hub:
    def __init__(self, db: Database, wakeups: Wakeups, poll_seconds: float) -> None:
        self._db, self._poll_seconds = db, poll_seconds
        self._tails: dict[str, _Tail] = {}
        self._stale: set[str] = set()
        self._expected: dict[str, int] = {}
        """The heads of the logs whose next events this node's worker is about to write."""
        self._has_stale = asyncio.Event()
        self.approval_watchers: set[asyncio.Event] = set()
        wakeups.on("events", self._refresh_soon)
        wakeups.on("thread", self._thread_changed)
        wakeups.on("approvals", self._approvals_changed)

    @contextlib.contextmanager
    def watch(self, thread_id: str, created_at: datetime, head: int) -> Iterator[Watch]:
        """Watch a thread whose log was seen to reach `head`."""
        tail = self._tails.get(thread_id)
        if tail is None or tail.created_at != created_at:
            if tail is not None:
                tail.gone = True
                tail.touch()
            tail = self._tails[thread_id] = _Tail(created_at, head)
            if self._expected.get(thread_id) != head:  # An event may have come since the look.
                self._refresh_soon(thread_id)
        watch = Watch(self._db, thread_id, tail)
        tail.watches.add(watch)
        try:
            yield watch
        finally:
            tail.watches.remove(watch)
            if not tail.watches and self._tails.get(thread_id) is tail:
                del self._tails[thread_id]

    def expect(self, thread_id: str, head: int) -> None:
        """Note that the events after `head` will come through `committed`."""
        self._expected[thread_id] = head

    def expect_no_more(self, thread_id: str) -> None:
        self._expected.pop(thread_id, None)

    def committed(self, thread_id: str, chunk: Chunk) -> None:
        """Take events straight from this node's own worker, with no read."""
        self.expect_no_more(thread_id)
        if (tail := self._tails.get(thread_id)) and not tail.add(chunk):
            self._refresh_soon(thread_id)

    def _refresh_soon(self, thread_id: str) -> None:
        if thread_id in self._tails:
            self._stale.add(thread_id)
            self._has_stale.set()

    def _thread_changed(self, thread_id: str) -> None:
        if tail := self._tails.get(thread_id):
            tail.touch()

    def _approvals_changed(self, _: str) -> None:
        for watcher in self.approval_watchers:
            watcher.set()

    async def run(self) -> None:
        """Keep the tails up to date: one query for all that a wake-up or a poll finds stale."""
        loop = asyncio.get_running_loop()
        poll_at, seen = loop.time(), None
        while True:
            await wait_and_clear(self._has_stale, max(poll_at - loop.time(), 0))
            if loop.time() >= poll_at:
                poll_at = loop.time() + self._poll_seconds
                seen = await self._poll(seen) if self._tails else None
            stale, self._stale = self._stale, set()
            if tails := {key: self._tails[key] for key in stale if key in self._tails}:
                await self._refresh_each_that_can_be(tails)

    async def _poll(self, last: Activity | None) -> Activity:
        """Mark as stale the threads that may have news, in case a wake-up was lost.

        If as many have been active as this node watches, it is cheaper to mark all of those.
        """
        limit = len(self._tails)
        now = await threads.activity(self._db, last.at if last else None, limit)
        if last is None or last.deletions != now.deletions or len(now.ids) == limit:
            self._stale.update(self._tails)
        else:
            self._stale.update(now.ids, last.ids)
        return now

    async def _refresh_each_that_can_be(self, tails: dict[str, _Tail]) -> None:
        """A thread whose log is damaged, or always too slow to read, must not hold up others."""
        try:
            await self._refresh(tails)
        except (*self._db.overloads, Unreadable):
            if len(tails) > 1:
                for thread_id, tail in tails.items():
                    await self._refresh_each_that_can_be({thread_id: tail})
                return
            [(thread_id, tail)] = tails.items()
            logger.exception("The log of thread %r could not be read.", thread_id)
            tail.is_unreadable = True
            tail.touch()
            if self._tails.get(thread_id) is tail:
                del self._tails[thread_id]

    async def _refresh(self, tails: dict[str, _Tail]) -> None:
        pages = await _read(self._db, {key: tail.head for key, tail in tails.items()})
        for thread_id, tail in tails.items():
            created_at, chunks = pages.get(thread_id, (None, []))
            if created_at != tail.created_at:
                tail.gone = True
                tail.touch()
                continue
            if chunks and chunks[0].first > tail.head + 1:  # Pruned while this node was cut off.
                tail.skip_to(chunks[0].first - 1)
            for chunk in chunks:
                tail.add(chunk)
            if len(chunks) == log.PAGE_ROWS or sum(len(c.lines) for c in chunks) >= PAGE_BYTES:
                self._refresh_soon(thread_id)
