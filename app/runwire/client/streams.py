"""Streams that outlive their connections.

A frame is handed over only once there is a cursor to go on from after it. So a cut, even inside
a restatement, never repeats or loses an event.

A failure always ends in `RUN_ERROR`. The server restates one as a cancelled run with a mark, for
the sake of a frontend's error handler, and a program would take that for a stop.
"""

import json
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar
from uuid import uuid4

from ag_ui.core import RunErrorEvent, RunFinishedEvent

from runwire.client.base import Page
from runwire.client.commands import Rejected
from runwire.client.models import Ack, Approval, Frame, Run, Unfollowed
from runwire.client.retry import FAULTS
from runwire.client.transport import NothingMore, Transport, given, path
from runwire.errors import Refusal
from runwire_protocol import events
from runwire_protocol.event_types import RunEnd
from runwire_protocol.marks import marks, marks_of

PRUNED = "cursor_pruned"
Item = TypeVar("Item")
Frames = AsyncGenerator[Frame, None]
# What one connection gives. An empty batch is a sign of life.
Batches = AsyncGenerator[list[Item], None]


class _StartOver(Exception):
    """A cursor was pruned and has been dropped, so the next connection brings a restatement."""


@dataclass
class _Position:
    """How far one thread has been handed over."""

    thread_id: str
    cursor: int | None
    in_run: bool = False
    buffered: list[Frame] = field(default_factory=list)
    """Frames with no cursor, which wait for one that has a cursor."""
    pruned_run: Run | None = None
    """The run that is being read, if a restatement has to stand in for its events."""

    def take(self, cursor: int | None, event: Any) -> list[Frame]:
        """Take in one event, and give the frames that can now be handed over."""
        # Frames are buffered only in a restatement. An edit's logged ending may carry an error too.
        if event.get("type") in events.TERMINAL and (self.buffered or self.pruned_run):
            event = _true_ending(event, self.pruned_run)
        self.buffered.append(Frame(thread_id=self.thread_id, cursor=cursor, event=event))
        ends_run = isinstance(self.buffered[-1].event, RunFinishedEvent | RunErrorEvent)
        if cursor is None and not ends_run:
            return []
        ready, self.buffered = self.buffered, []
        if cursor is not None:
            self.cursor = cursor
        self.in_run = not ends_run
        return ready

    def restart_if(self, pruned: bool) -> None:
        if pruned and self.cursor is not None:
            self.cursor = None
            raise _StartOver


def _true_ending(ending: RunEnd, pruned_run: Run | None) -> RunEnd:
    """A restatement ends as the thread's last run did, which may be a later one than is read."""
    last_outcome = ending.get("outcome") if ending["type"] == "RUN_FINISHED" else None
    is_paused = last_outcome is not None and last_outcome["type"] == "interrupt"
    error: Mapping[str, Any] | None = None if is_paused else marks_of(ending).get("error")
    if pruned_run is not None:
        error = pruned_run.error
    if error:
        failed = events.run_error(error["code"], error["message"])
        failed["metadata"] = marks(restated=True)
        return failed
    if pruned_run is None:
        return ending
    # A pause has an outcome only while its interrupts are open, and then the thread's has them.
    outcome = events.CANCELLED if pruned_run.status == "cancelled" else events.SUCCESS
    if pruned_run.status != "cancelled" and last_outcome and last_outcome != events.CANCELLED:
        outcome = last_outcome
    run_id = ending["runId"] if ending["type"] == "RUN_FINISHED" else pruned_run.id
    return events.run_finished(pruned_run.thread_id, run_id, outcome)


def read_run(
    transport: Transport,
    thread_id: str,
    run_id: str,
    after: int | None = None,
    post: Mapping[str, Any] | None = None,
) -> Frames:
    """Read a run. `post` is the request that starts it, and is sent only until it is answered."""
    position = _Position(thread_id, after, in_run=True)
    request = dict(post or _run_events_request(thread_id, run_id))
    return _resume(transport, partial(_read_run, transport, position, run_id, request))


def read_thread(transport: Transport, thread_id: str, after: int | None, follow: bool) -> Frames:
    return _resume(transport, partial(_read_thread, transport, _Position(thread_id, after), follow))


def read_threads(
    transport: Transport, cursors: Mapping[str, int | None]
) -> AsyncGenerator[Frame | Unfollowed, None]:
    positions = {thread_id: _Position(thread_id, cursor) for thread_id, cursor in cursors.items()}
    return _resume(transport, partial(_read_threads, transport, positions))


def read_subscription(transport: Transport, thread_id: str, after: int | None) -> Frames:
    return _resume(transport, partial(_read_subscription, transport, _Position(thread_id, after)))


def read_approvals(
    transport: Transport, params: Mapping[str, Any]
) -> AsyncGenerator[Page[Approval], None]:
    return _resume(transport, partial(_read_approvals, transport, params))


async def _resume(
    transport: Transport, connect: Callable[[], Batches[Item]]
) -> AsyncGenerator[Item, None]:
    """Connect again and again, until a connection comes to its proper end."""
    backoff = transport.backoff()
    while True:
        try:
            async with aclosing(connect()) as batches:
                async for batch in batches:
                    backoff.reset()
                    for item in batch:
                        yield item
            return
        except NothingMore:
            return
        except _StartOver:
            continue
        except FAULTS as fault:
            await backoff.wait(fault)


async def _read_run(
    transport: Transport, position: _Position, run_id: str, request: dict[str, Any]
) -> Batches[Frame]:
    position.buffered.clear()
    try:
        async with transport.stream(after=position.cursor, **request) as frames:
            if request["method"] == "POST":  # Sent again, it would bring back a deleted thread.
                request.clear()
                request.update(_run_events_request(position.thread_id, run_id))
            async for cursor, event in frames:
                if event is None:
                    yield []
                elif ready := position.take(cursor, event):
                    yield ready
                    if not position.in_run:
                        return
    except Refusal as refusal:
        if refusal.code != PRUNED or position.pruned_run:
            raise
        # The run's own events are gone, so the thread's restatement stands in for them.
        record = await transport.request("GET", path("threads", position.thread_id, "runs", run_id))
        position.pruned_run = Run.model_validate(record)
        request.clear()
        request.update(_feed_request(position, follow=False))
        position.cursor = None
        raise _StartOver from None
    # Some proxies turn a cut into a clean end.
    raise ConnectionError("The stream ended inside a run")


def _run_events_request(thread_id: str, run_id: str) -> dict[str, Any]:
    return {"method": "GET", "route": path("threads", thread_id, "runs", run_id, "events")}


def _feed_request(position: _Position, follow: bool) -> dict[str, Any]:
    route = path("threads", position.thread_id, "events")
    return {"method": "GET", "route": route, "params": {"follow": follow}}


async def _read_thread(transport: Transport, position: _Position, follow: bool) -> Batches[Frame]:
    position.buffered.clear()
    try:
        request = _feed_request(position, follow)
        async with transport.stream(after=position.cursor, **request) as frames:
            async for cursor, event in frames:
                if event is None:
                    yield []
                elif ready := position.take(cursor, event):
                    yield ready
    except Refusal as refusal:
        position.restart_if(refusal.code == PRUNED)
        raise
    if follow or position.in_run or position.buffered:
        raise ConnectionError("The feed ended early")


async def _read_threads(
    transport: Transport, positions: dict[str, _Position]
) -> Batches[Frame | Unfollowed]:
    if not positions:
        return
    for position in positions.values():
        position.buffered.clear()
    body = {"threads": {thread_id: position.cursor for thread_id, position in positions.items()}}
    async with transport.stream("POST", "/events", json=body) as frames:
        async for _, data in frames:
            if data is None:
                yield []
            elif "error" in data:
                positions[data["threadId"]].restart_if(data["error"]["code"] == PRUNED)
                del positions[data["threadId"]]
                yield [Unfollowed.model_validate(data)]
                if not positions:
                    return
            elif ready := positions[data["threadId"]].take(data.get("cursor"), data["event"]):
                yield [*ready]
    raise ConnectionError("The feed ended early")


async def _read_subscription(transport: Transport, position: _Position) -> Batches[Frame]:
    """Use a socket of its own, so that a slow reader delays no acknowledgement."""
    position.buffered.clear()
    command = given(
        id=uuid4().hex, type="subscribe", threadId=position.thread_id, after=position.cursor
    )
    signed_in = False
    async with await transport.socket() as socket:
        await socket.send(json.dumps(command))
        while True:
            message = json.loads(await socket.recv())
            if error := message.get("error"):
                if signed_in and error["code"] == "unauthorized":
                    raise ConnectionError("The token has expired")  # There may be a newer one.
                position.restart_if(error["code"] == PRUNED)
                raise Rejected(Ack(id=command["id"], status="rejected", error=error))
            signed_in = True
            if "event" not in message:
                yield []
            elif ready := position.take(message.get("cursor"), message["event"]):
                yield ready


async def _read_approvals(
    transport: Transport, params: Mapping[str, Any]
) -> Batches[Page[Approval]]:
    async with transport.stream("GET", "/approvals/events", params=params) as frames:
        async for _, body in frames:
            if body is None:
                yield []
            else:
                yield [Page[Approval](items=body["approvals"], next_cursor=body.get("nextCursor"))]
    raise ConnectionError("The feed ended early")
