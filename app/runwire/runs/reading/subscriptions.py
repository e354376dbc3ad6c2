"""Many threads' feeds on one connection, each event in an envelope that names its thread."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Mapping
from typing import NamedTuple, TypeAlias

from runwire.errors import Refusal
from runwire.runs.reading.streams import Stream, find_thread, thread_feed
from runwire.runs.services.node import Node
from runwire.runs.telemetry.timing import Gaps, subscribing
from runwire.store.threads import Detail
from runwire_protocol.frames import Frame
from runwire_protocol.responses import Unfollowed
from runwire_protocol.values import Json, decode, encode

FollowedThread: TypeAlias = Detail
"""Routes may not import the store, so they know a thread's row by this name."""

MAX_THREADS = 5000
GATHER_SECONDS = 0.1


class Wishes(NamedTuple):
    """How a reader wants its feeds."""

    newest: int | None
    """How many messages a restatement is to hold, if not all."""
    by_address: bool


async def find_feed(node: Node, thread_id: str, after: int | None) -> FollowedThread:
    with subscribing(node.meter, after):
        return await find_thread(node, thread_id, after)


async def relay(
    node: Node,
    thread: FollowedThread,
    after: int | None,
    wishes: Wishes,
    envelope: Json,
    deliver: Callable[[list[bytes]], Awaitable[None]],
) -> None:
    """Deliver a thread's feed for ever. It reads on only as fast as `deliver` returns."""
    head = encode(envelope | {"threadId": thread.id})[:-1]
    gaps = Gaps(node.meter)
    feed = thread_feed(node, thread, after, newest=wishes.newest, by_address=wishes.by_address)
    async with contextlib.aclosing(feed):
        async for frames in feed:
            gaps.note_frames(frames)
            await deliver(
                [b'%b,"cursor":%b,"event":%b}' % (head, encode(f.cursor), f.data) for f in frames]
            )


async def merged_feeds(node: Node, cursors: Mapping[str, int | None], wishes: Wishes) -> Stream:
    ready: asyncio.Queue[list[bytes] | Exception] = asyncio.Queue(maxsize=1)

    async def follow(thread_id: str, after: int | None) -> None:
        try:
            thread = await find_feed(node, thread_id, after)
            await relay(node, thread, after, wishes, {}, ready.put)
        except Exception as error:
            if isinstance(error, Refusal) and error.status < 500:
                unfollowed: Unfollowed = {"threadId": thread_id, **error.as_rejection()}
                await ready.put([encode(unfollowed)])
            else:
                await ready.put(error)

    tasks = [asyncio.create_task(follow(*item), name="runwire-feed") for item in cursors.items()]
    try:
        while True:
            if isinstance(lines := await ready.get(), Exception):
                raise lines
            yield [Frame(None, line) for line in lines]
    finally:
        for task in tasks:
            task.cancel()


async def poll(
    node: Node, cursors: Mapping[str, int | None], wishes: Wishes, seconds: float
) -> list[bytes]:
    """Give the first envelopes to come within that time, and those right behind them."""
    lines: list[bytes] = []
    # These are waited for, or a busy thread could keep a slow restatement out of every answer.
    unopened = {thread_id for thread_id, cursor in cursors.items() if cursor is None}
    closing = False
    with contextlib.suppress(TimeoutError):
        async with (
            contextlib.aclosing(merged_feeds(node, cursors, wishes)) as feeds,
            asyncio.timeout(max(seconds, GATHER_SECONDS)) as deadline,
        ):
            async for frames in feeds:
                lines += [frame.data for frame in frames]
                unopened.discard(decode(frames[0].data)["threadId"])
                if not (unopened or closing or deadline.expired()):
                    closing = True
                    deadline.reschedule(asyncio.get_running_loop().time() + GATHER_SECONDS)
    return lines
