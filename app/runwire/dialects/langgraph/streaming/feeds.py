"""The stream of one run, and that of a thread: each of its runs in turn."""

from collections.abc import Collection
from contextlib import aclosing

from runwire.dialects.langgraph.streaming.frames import LAST, START, Outbox, Place
from runwire.dialects.langgraph.streaming.options import MODES
from runwire.dialects.langgraph.streaming.run import RunFrames
from runwire.runs.control.requests import Ticket
from runwire.runs.reading import followed
from runwire.runs.reading.followed import FollowedRun, Thread
from runwire.runs.reading.streams import Stream
from runwire.runs.services.node import Node
from runwire_protocol.cues import Streaming


async def of_run(
    node: Node,
    ticket: Ticket,
    streaming: Streaming | None = None,
    modes: Collection[str] = (),
    after: Place = START,
) -> Stream:
    """`streaming` is what the request has given its run, and `modes` replace the run's own."""
    outbox = Outbox(after)
    async with aclosing(followed.of_ticket(node, ticket, streaming)) as found:
        async for run in found:
            if not modes:
                _announce(run, outbox)
            async for frames in RunFrames(node, run, modes or _modes_of(run), outbox).frames():
                yield frames


async def of_thread(node: Node, thread: Thread, modes: Collection[str], after: Place) -> Stream:
    outbox = Outbox(after)
    first_wanted = after[0] + 1 if after[1] == LAST else after[0]
    async with aclosing(followed.of_thread(node, thread, first_wanted)) as found:
        async for run in found:
            _announce(run, outbox)
            wanted = _modes_of(run) if "run_modes" in modes else ()
            async for frames in RunFrames(node, run, wanted, outbox).frames():
                yield frames
            outbox.add((run.cursor, LAST), "metadata", {"status": "run_done", "run_id": run.id})
            if outbox.size:
                yield outbox.take()


def _announce(run: FollowedRun, outbox: Outbox) -> None:
    outbox.add((run.cursor + 1, 0), "metadata", {"run_id": run.id, "attempt": 1})


def _modes_of(run: FollowedRun) -> Collection[str]:
    """A run of another dialect has them all."""
    return run.streaming["modes"] if run.streaming else MODES
