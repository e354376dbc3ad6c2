"""The AG-UI events that answer one request. Every dialect makes its own frames of these.

Invariant: the answer is one run, under the client's own `runId`. A run of its own goes out as it is
stored. Any other answer opens with a restatement of the thread, and then follows the active run.
"""

import contextlib
from collections.abc import Sequence

from runwire.runs.control.requests import Ticket
from runwire.runs.reading import tickets
from runwire.runs.reading.inlining import Inliner, names_files
from runwire.runs.reading.streams import Stream
from runwire.runs.reading.tickets import RunReader, TicketRun
from runwire.runs.services.node import Node
from runwire_protocol import events
from runwire_protocol.acks import ErrorInfo
from runwire_protocol.frames import Frame, unlogged
from runwire_protocol.messages import Message, message_digest, showable
from runwire_protocol.restate import replace_messages, restate
from runwire_protocol.values import decode, encode
from runwire_protocol.view import View


def answer_to(
    node: Node,
    ticket: Ticket,
    cursor: int | None = None,
    posted: Sequence[Message] | None = None,
    by_address: bool = False,
) -> Stream:
    """Yield one run's events: from a `RUN_STARTED`, or after `cursor`, to a terminal event.

    That holds too for a request that is queued, is a repeat, or only joins a run. With `posted`,
    the history that the client has, the events also put that history right. Unless it takes
    files `by_address`, they are put back.
    """
    return _RunStream(node, ticket, cursor, posted).frames(by_address)


class _RunStream:
    def __init__(
        self, node: Node, ticket: Ticket, cursor: int | None, posted: Sequence[Message] | None
    ) -> None:
        self._node, self._ticket, self._posted = node, ticket, posted
        # A cursor that comes with a new request is from the answer to another.
        self._cursor = cursor if ticket.is_repeat else None

    async def frames(self, by_address: bool) -> Stream:
        has_ended = False
        try:
            async with contextlib.aclosing(self._frames()) as stream:
                async for frames in stream:
                    if by_address or not names_files(frames):
                        has_ended = frames[-1].ends_run
                        yield frames
                        continue
                    async for batch in Inliner(self._node.db, self._ticket.thread_id).frames(
                        frames
                    ):
                        has_ended = batch[-1].ends_run
                        yield batch
        finally:
            if not has_ended:
                await tickets.note_cut(self._node, self._ticket)

    async def _frames(self) -> Stream:
        ticket, has_sent_start = self._ticket, False
        with tickets.open_reader(self._node, ticket) as reader:
            if await reader.has_started_next():
                stream = self._own_run(reader, ticket.head + 1, ticket.in_step)
            else:
                run = await reader.find_run()
                is_post = ticket.brought is not None
                if run.is_due and is_post and self._cursor is None:
                    has_sent_start = True
                    yield self._queued()
                run = await reader.wait_while_due(run)
                if run.is_own and run.first_cursor:
                    stream = self._own_run(reader, run.first_cursor, in_step=False)
                else:
                    stream = self._joined(reader, run)
            async for frames in stream:
                unsent = frames[1:] if has_sent_start else frames
                has_sent_start = False
                if unsent:
                    yield unsent

    def _queued(self) -> list[Frame]:
        """Say that the run waits. This RUN_STARTED stands in for the one that comes later."""
        ticket = self._ticket
        brought = [showable(message) for message in ticket.brought or ()]
        started = events.run_started(ticket.thread_id, ticket.posted_id, brought)
        return unlogged([started, events.custom(events.QUEUED, {"runId": ticket.run_id})])

    async def _own_run(self, reader: RunReader, first_cursor: int, in_step: bool) -> Stream:
        after = max(self._cursor or 0, first_cursor - 1)
        # The snapshots follow RUN_STARTED, so a reader that was cut right there needs them too.
        snapshots: list[Frame] = []
        if self._posted is not None and not in_step and after <= first_cursor:
            snapshots = _catch_up(self._posted, await reader.transcript_at(first_cursor))
        self._posted = None  # It may be large, and the stream may be long.
        async for frames in reader.until_run_ends(after):
            if snapshots:
                split = 1 if frames[0].cursor == first_cursor else 0
                yield [*frames[:split], *snapshots, *frames[split:]]
                snapshots = []
            else:
                yield frames

    async def _joined(self, reader: RunReader, run: TicketRun) -> Stream:
        """Answer a request whose run is another's, or has not started, or never will."""
        after = self._cursor
        if after is None or (run.is_own and not run.is_over):
            view = await reader.view()
            yield await self._restatement(reader, run, view)
            if not view.running:
                return
            after = view.cursor
        # A POST that joins a failed run may yet follow the edit of state that it has brought.
        error = await reader.error_of(run.run_id)
        async for frames in reader.until_run_ends(after):
            yield [*frames[:-1], self._as_own(frames[-1], error)]

    async def _restatement(self, reader: RunReader, run: TicketRun, view: View) -> list[Frame]:
        ticket = self._ticket
        # A run of the request's own that gets here has not run, so it must not seem to succeed.
        outcome = events.CANCELLED if run.is_own else None
        posted = self._posted or ()
        restated = list(restate(view, ticket.thread_id, ticket.posted_id, posted, outcome))
        is_at_rest = not view.running and not view.interrupts
        if is_at_rest and not run.is_own:
            # The answer ends here, so with the error of the last turn, or else of the joined run.
            error = view.error or await reader.error_of(run.run_id)
            if error:
                restated[-1] = events.run_error(error["code"], error["message"])
        return unlogged(restated, view.cursor)

    def _as_own(self, frame: Frame, error: ErrorInfo | None) -> Frame:
        """Make another run's RUN_FINISHED end this answer. Being changed, it has no cursor."""
        if not frame.ends_run:
            return frame
        event = decode(frame.data)
        if "runId" not in event:
            return frame
        if error and event.get("outcome", events.SUCCESS) == events.SUCCESS:
            return Frame(None, encode(events.run_error(error["code"], error["message"])))
        return Frame(None, encode(event | {"runId": self._ticket.posted_id}))


def _catch_up(posted: Sequence[Message], transcript: Sequence[Message]) -> list[Frame]:
    """Give the snapshots that bring a client from what it posted to the transcript."""
    if _outline(posted) == _outline(transcript):
        return []
    # RUN_STARTED may have added a user message at the client's end, which counts for the order.
    posted_ids = {message["id"] for message in posted}
    added = [m for m in transcript if m["id"] not in posted_ids and m["role"] == "user"][-1:]
    return unlogged(replace_messages([*posted, *added], transcript))


def _outline(transcript: Sequence[Message]) -> list[tuple[str, str]]:
    """Clients never post their activities."""
    return [(m["id"], message_digest(m)) for m in transcript if m["role"] != "activity"]
