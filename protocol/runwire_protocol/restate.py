"""Events that bring a client to a view without replaying how it came about."""

from collections.abc import Iterator, Sequence

from runwire_protocol import events, old_interrupts
from runwire_protocol.event_types import Event, MessagesSnapshot, RunOutcome
from runwire_protocol.marks import marks_of
from runwire_protocol.messages import Message
from runwire_protocol.view import View

_STAND_IN = "runwire-stand-in"


def restate(
    view: View,
    thread_id: str,
    run_id: str | None = None,
    held: Sequence[Message] = (),
    outcome: RunOutcome | None = None,
) -> Iterator[Event]:
    """Restate a whole view, under `run_id` if given, to a client that holds the messages `held`.

    `outcome` stands in for the last run's, unless interrupts are open.
    """
    run_id = run_id or view.run_id or "restatement"
    yield events.run_started(thread_id, run_id)
    yield events.state_snapshot(view.state)
    # A client appends streamed text to a message that it holds, so a message that is still
    # streaming must stay out of the snapshot. Those after it are streamed too, to keep the order.
    settled = _first_streaming(view)
    yield from replace_messages(
        held, view.messages[:settled], view.has_reasoned, view.has_reordered
    )
    yield from _open_lanes(view)
    for name, lane in view.open_steps:
        yield events.step_started(name, lane)
    for span_id, lane in view.open_spans.items():
        yield events.span_started(span_id, lane)
    still_open = frozenset(view.open_texts.keys() | view.open_calls.keys())
    for message in view.messages[settled:]:
        yield from events.stream_message(message, still_open)
    yield from view.call_progress.values()
    if view.waiting:
        yield events.waiting(view.waiting)
    if not view.running:
        yield from _ending(view, thread_id, run_id, outcome)


def _open_lanes(view: View) -> Iterator[Event]:
    """A lost worker's lane may outlive its parent, and a client refuses a parent that it lacks."""
    for start in view.open_lanes.values():
        restated = start.copy()
        if start.get("parentSubagentRunId") not in view.open_lanes:
            restated.pop("parentSubagentRunId", None)
        yield restated


def _first_streaming(view: View) -> int:
    """Give the index of the first message whose text or calls are still arriving, or the end."""
    ids = view.open_texts.keys() | {message["id"] for message, _ in view.open_calls.values()}
    for index, message in enumerate(view.messages):
        if message["id"] in ids:
            return index
    return len(view.messages)


def _ending(view: View, thread_id: str, run_id: str, outcome: RunOutcome | None) -> list[Event]:
    if view.interrupts or (outcome is None and not view.error):
        outcome = _last_outcome(view)
    # A `RUN_ERROR` that is sent again would fire the frontend's error handler, however old it is.
    # So a failure is restated as a cancelled run that has the error as a mark.
    finished = events.run_finished(thread_id, run_id, outcome or events.CANCELLED)
    finished = events.with_error(finished, view.error)
    if outcome == events.SUCCESS and view.ending and view.ending["type"] == "RUN_FINISHED":
        finished = events.with_result(finished, view.ending.get("result"))
        if marks_of(view.ending).get("truncated"):
            finished["metadata"] = view.ending["metadata"]
    if old_interrupts.were_sent(view):
        return old_interrupts.ending(finished, view.interrupts)
    return [finished]


def _last_outcome(view: View) -> RunOutcome:
    if view.ending and view.ending["type"] == "RUN_FINISHED":
        return view.ending.get("outcome", events.SUCCESS)
    return events.SUCCESS


def replace_messages(
    held: Sequence[Message],
    messages: Sequence[Message],
    may_hold_reasoning: bool = False,
    may_be_out_of_order: bool = False,
) -> Iterator[Event]:
    """Yield the snapshots that leave a client, which holds `held`, with exactly `messages`.

    One snapshot may not do, since the stock client merges it into what it holds: it never
    reorders messages, and it removes reasoning only if the snapshot has some.
    """
    ids = [message["id"] for message in messages]
    wanted = set(ids)
    surviving = [message["id"] for message in held if message["id"] in wanted]
    must_reorder = may_be_out_of_order or surviving != ids[: len(surviving)]
    would_keep_reasoning = must_reorder or not _has_reasoning(messages)
    if may_hold_reasoning or (would_keep_reasoning and _has_reasoning(held)):
        # A stand-in displaces all else, reasoning too, and then becomes a message that can go.
        yield events.messages_snapshot([{"id": _STAND_IN, "role": "reasoning", "content": ""}])
        yield events.messages_snapshot([{"id": _STAND_IN, "role": "assistant", "content": ""}])
    elif must_reorder:
        yield events.messages_snapshot([])
    yield events.messages_snapshot(messages)


def is_only_a_means(snapshot: MessagesSnapshot) -> bool:
    """Tell whether `replace_messages` may have sent it, only to prepare for the next."""
    return all(message["id"] == _STAND_IN for message in snapshot["messages"])


def _has_reasoning(messages: Sequence[Message]) -> bool:
    return any(message["role"] == "reasoning" for message in messages)
