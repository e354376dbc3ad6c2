"""Putting decisions and waiting messages into the log, so that every client sees them."""

from collections.abc import Iterator, Sequence

from runwire.engine.messages.convert import new_id
from runwire.runs.services.lock import Change
from runwire.store import interrupts, log, messages, runs, views
from runwire.store.chunks import Chunk
from runwire.store.interrupts import Interrupt
from runwire.store.spec import RunSpec
from runwire_protocol import events, old_interrupts
from runwire_protocol.event_types import Event
from runwire_protocol.fitting import fit_waiting
from runwire_protocol.frames import encode_event
from runwire_protocol.interrupts.body import InterruptBody, marks_in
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


async def announce(change: Change, is_paused: bool) -> None:
    """On a thread with no active run, log what is new as a short run that needs no worker."""
    db, thread_id = change.db, change.thread.id
    stored = await views.load(db, thread_id)
    assert stored is not None
    view, run_id = stored.view, new_id()
    marked = await messages.waiting(db, thread_id)
    open_ids = await interrupts.open_ids(db, thread_id) if is_paused else []
    shown = {body["id"]: body for body in view.interrupts}
    # Only those are read that the view has as open and are not, or that it lacks in whole or part.
    differing = shown.keys() ^ open_ids
    differing.update(key for key, body in shown.items() if "truncated" in marks_in(body))
    read = await interrupts.among(db, thread_id, differing, only_blocking=True) if differing else []
    news = [*decision_events(view, read), *waiting_events(view, marked)]
    if not news and shown.keys() >= set(open_ids):
        return
    bodies = shown | {interrupt.id: interrupt.body for interrupt in read}
    still_open = [bodies[interrupt_id] for interrupt_id in open_ids]
    outcome = events.interrupted(still_open)
    opening = [events.run_started(thread_id, run_id, []), events.state_snapshot(view.state)]
    finished = events.with_error(events.run_finished(thread_id, run_id, outcome), view.error)
    ending: list[Event] = [finished]
    if old_interrupts.were_sent(view):
        ending = old_interrupts.ending(finished, still_open)
    chunk = fold_into_chunk(view, [*opening, *news, *ending])
    await runs.add(db, thread_id, run_id, "notice", RunSpec())
    status: EndStatus = "interrupted" if is_paused else "succeeded"
    await runs.end(db, thread_id, run_id, status, {}, range(chunk.first, chunk.last + 1))
    await log.append(db, thread_id, chunk)
    await views.save(db, thread_id, view, stored.record, {})
    change.topics.add("events")
