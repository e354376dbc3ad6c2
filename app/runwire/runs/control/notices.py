"""Putting decisions and waiting messages into the log, so that every client sees them."""

from collections.abc import Iterator, Sequence

from runwire.engine.messages.convert import new_id
from runwire.runs.services.lock import Change
from runwire.store import log, messages, runs, views
from runwire.store.interrupts import Interrupt
from runwire.store.log import Chunk
from runwire.store.spec import RunSpec
from runwire_protocol import events, old_interrupts
from runwire_protocol.event_types import Event
from runwire_protocol.fitting import fit_waiting
from runwire_protocol.frames import encode_event
from runwire_protocol.interrupts.body import InterruptBody
from runwire_protocol.statuses import EndStatus
from runwire_protocol.view import View
from runwire_protocol.waiting import WaitingMessage


def still_waiting(view: View, marked: Sequence[WaitingMessage]) -> list[WaitingMessage]:
    """Leave out those that are in the log: the mark stays until the run that they entered ends."""
    return fit_waiting([message for message in marked if message["id"] not in view.first_seen])


def waiting_events(view: View, marked: Sequence[WaitingMessage]) -> Iterator[Event]:
    if (waiting := still_waiting(view, marked)) != view.waiting:
        yield events.waiting(waiting)


def decision_events(view: View, blocking: Sequence[Interrupt]) -> Iterator[Event]:
    shown = {interrupt["id"] for interrupt in view.interrupts}
    for interrupt in blocking:
        if interrupt.status != "open" and interrupt.id in shown:
            value = {"interruptId": interrupt.id, "status": interrupt.status}
            payload = interrupt.decision.payload if interrupt.decision else None
            yield events.custom(events.DECISION, value | {"payload": payload})


def open_bodies(blocking: Sequence[Interrupt]) -> list[InterruptBody]:
    return [interrupt.body for interrupt in blocking if interrupt.status == "open"]


def fold_into_chunk(view: View, new: Sequence[Event]) -> Chunk:
    """Apply events to the view, and give them as the log's next chunk."""
    first = view.cursor + 1
    lines = [line for event in new for line in encode_event(event)]
    for event in new:
        view.apply(event)
    view.cursor = first + len(lines) - 1
    return Chunk(first, view.cursor, b"\n".join(lines))


async def announce(change: Change, blocking: Sequence[Interrupt]) -> None:
    """On a thread with no active run, log what is new as a short run that needs no worker."""
    db, thread_id = change.db, change.thread.id
    stored = await views.load(db, thread_id)
    assert stored is not None
    view, run_id = stored.view, new_id()
    marked = await messages.waiting(db, thread_id)
    news = [*decision_events(view, blocking), *waiting_events(view, marked)]
    shown = {interrupt["id"] for interrupt in view.interrupts}
    has_new_interrupt = any(body["id"] not in shown for body in open_bodies(blocking))
    if not news and not has_new_interrupt:
        return
    outcome = events.interrupted(open_bodies(blocking))
    opening = [events.run_started(thread_id, run_id, []), events.state_snapshot(view.state)]
    finished = events.with_error(events.run_finished(thread_id, run_id, outcome), view.error)
    ending: list[Event] = [finished]
    if old_interrupts.were_sent(view):
        ending = old_interrupts.ending(finished, open_bodies(blocking))
    chunk = fold_into_chunk(view, [*opening, *news, *ending])
    await runs.add(db, thread_id, run_id, "notice", RunSpec())
    status: EndStatus = "interrupted" if blocking else "succeeded"
    await runs.end(db, thread_id, run_id, status, {}, range(chunk.first, chunk.last + 1))
    await log.append(db, thread_id, chunk)
    await views.save(db, thread_id, view, stored.record, {})
    change.topics.add("events")
