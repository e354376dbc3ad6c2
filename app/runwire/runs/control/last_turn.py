"""What the worker's record says of a thread's newest turn, as far as control needs to know."""

from dataclasses import dataclass

from runwire.engine.messages.convert import PART
from runwire.engine.record.run import RunRecord
from runwire.engine.record.turn import NO_MESSAGE
from runwire.store import views


@dataclass(frozen=True, kw_only=True)
class LastTurn:
    """Of a thread that has had no turn, or whose record does not say, every field is false."""

    message_id: str | None = None
    """Its last user message."""
    had_no_message: bool = False
    """It is known to have had none: the graph ran on its state alone, or spoke first."""
    has_failed: bool = False
    was_stopped: bool = False
    undelivered_run_id: str | None = None
    """The run that failed or was stopped, if that was before the graph was given its input."""
    can_regenerate: bool = False
    """The graph can go back to just before the model call that made the turn's answer."""


def last_turn_of(stored: views.Stored) -> LastTurn:
    record = RunRecord.decode(stored.record)
    cut, last_reply = record.ways_back.cut_short_at, record.ways_back.last_reply
    can_regenerate = False
    if last_reply and stored.view.messages:
        # If the answer was there before the last model call, that call made something else, such
        # as a title, and to make it again would not change the answer.
        newest = stored.view.messages[-1]
        came_before_call = newest["id"] == last_reply["after"]
        is_of_reply = newest["role"] == "assistant" or PART in newest["id"]
        can_regenerate = not (came_before_call and is_of_reply)
    return LastTurn(
        message_id=record.turn.message_id or None,
        had_no_message=record.turn.message_id == NO_MESSAGE,
        has_failed=record.ways_back.failure is not None,
        was_stopped=record.ways_back.stopped_at is not None,
        undelivered_run_id=cut.run_with_input if cut else None,
        can_regenerate=can_regenerate,
    )
