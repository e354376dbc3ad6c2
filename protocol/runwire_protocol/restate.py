"""Events that bring a client to a view without replaying how it came about."""

from collections.abc import Iterator, Sequence

from runwire_protocol import events, legacy
from runwire_protocol.values import Event, Json, Message
from runwire_protocol.view import View

_STAND_IN = "runwire-stand-in"


def restate(
    view: View,
    thread_id: str,
    run_id: str | None = None,
    held: Sequence[Message] = (),
    outcome: Json | None = None,
) -> Iterator[Event]:
    """Restate a whole view, under `run_id` if given, to a client that holds the messages `held`.

    `outcome` stands in for the last run's, unless interrupts are open.
    """
    run_id = run_id or view.run_id or "restatement"
    yield events.run_started(thread_id, run_id)
    yield events.state_snapshot(view.state)
    # A client appends to a message that it holds, so what is in flight stays out of the snapshot.
    # What follows it is streamed too, which keeps the order.
    in_flight = view.texts.keys() | {message["id"] for message, _ in view.calls.values()}
    settled = next(
        (index for index, message in enumerate(view.messages) if message["id"] in in_flight),
        len(view.messages),
    )
    yield from replace_messages(held, view.messages[:settled], view.has_reasoned)
    yield from view.lanes.values()
    for name, lane in view.steps:
        yield events.step_started(name, lane)
    for span_id, lane in view.spans.items():
        yield events.span_started(span_id, lane)
    still_open = frozenset(view.texts.keys() | view.calls.keys())
    for message in view.messages[settled:]:
        yield from events.stream_message(message, still_open)
    yield from view.progress.values()
    if view.waiting:
        yield events.waiting(view.waiting)
    if not view.running:
        yield from _ending(view, thread_id, run_id, outcome)


def _ending(view: View, thread_id: str, run_id: str, outcome: Json | None) -> list[Event]:
    if view.interrupts or (outcome is None and not view.error):
        outcome = (view.ending or {}).get("outcome", events.SUCCESS)
    # A `RUN_ERROR` that is sent again would fire the page's error handler, however old it is.
    finished = events.run_finished(thread_id, run_id, outcome or events.CANCELLED)
    finished = events.with_error(finished, view.error)
    return legacy.ending(finished, view.interrupts if legacy.is_used(view) else [])


def replace_messages(
    held: Sequence[Message], messages: Sequence[Message], may_hold_reasoning: bool = False
) -> Iterator[Event]:
    """Yield the snapshots that leave a client, which holds `held`, with exactly `messages`."""
    ids = [message["id"] for message in messages]
    wanted = set(ids)
    surviving = [message["id"] for message in held if message["id"] in wanted]
    # A snapshot never reorders what a client holds; only emptying it first does.
    disordered = surviving != ids[: len(surviving)]
    # And it removes reasoning only if it has some. So a stand-in displaces the old, and then goes.
    keeps_stale = disordered or not _has_reasoning(messages)
    if may_hold_reasoning or (keeps_stale and _has_reasoning(held)):
        for role in ("reasoning", "assistant"):
            yield events.messages_snapshot([{"id": _STAND_IN, "role": role, "content": ""}])
    elif disordered:
        yield events.messages_snapshot([])
    yield events.messages_snapshot(messages)


def _has_reasoning(messages: Sequence[Message]) -> bool:
    return any(message["role"] == "reasoning" for message in messages)
