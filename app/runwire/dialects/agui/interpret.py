"""What an AG-UI POST means. It does no I/O: all that it knows of the thread is in `Facts`.

A POST does not say what it wants. The first of these that it brings decides: an edited message, a
new message, decisions that end a pause, state alone. One that brings none of them asks for the last
turn again or only wants to watch, and where that is in doubt it starts nothing.
"""

import enum
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from runwire.dialects.agui.posted import IfBusy, Post
from runwire.errors import Refusal
from runwire.runs.control.busy import thread_busy
from runwire.runs.control.intents import (
    Intent,
    Join,
    Regenerate,
    Resume,
    Retry,
    Rewind,
    StartTurn,
    Steer,
)
from runwire.runs.control.last_turn import LastTurn
from runwire.runs.control.rewinds import began_no_turn
from runwire_protocol.merge import StateEdit
from runwire_protocol.messages import Message
from runwire_protocol.values import Json


class Decided(enum.Enum):
    """What came of the entries in the POST's `resume`."""

    NOTHING_NEW = enum.auto()
    """It has none, or each had been decided in that way already."""
    ALL_UNKNOWN = enum.auto()
    """None of them names an interrupt of this thread."""
    NO_RESUME = enum.auto()
    """Some came too late or were unknown, or they counted and an interrupt is still open."""
    PAUSE_OVER = enum.auto()


@dataclass(frozen=True)
class KnownMessage:
    """A user message that the thread has on record."""

    id: str
    run_id: str | None = None
    """The run that took it last."""
    is_pruned: bool = False
    """Retention has deleted its turn's events, so the thread cannot go back to it."""


@dataclass(frozen=True)
class Edit:
    """A user message of the current branch that a POST changes."""

    message_id: str
    content: str | list[Json] | None = None
    """Its new text, if it is posted under its own id. Otherwise a new message replaces it."""
    is_pruned: bool = False
    began_no_turn: bool = False


@dataclass(frozen=True, kw_only=True)
class Facts:
    """A thread, as it bears on one POST whose decisions have been made."""

    is_idle: bool = True
    is_busy: bool = False
    """A turn is running, queued or paused. While a run only edits state, neither is true."""
    has_events: bool = True
    new_messages: Sequence[Message] = ()
    edit: Edit | None = None
    last_user_message: KnownMessage | None = None
    """The last one in the POST, if the thread has it."""
    state_edit: StateEdit | None = None
    """What the client has changed in the state."""
    decided: Decided = Decided.NOTHING_NEW
    last_turn: LastTurn = field(default_factory=LastTurn)


def interpret(post: Post, thread: Facts) -> Intent:
    """Give the POST's intent, or raise its refusal."""
    intent = _intent(post, thread)
    return replace(intent, state_edit=thread.state_edit) if thread.state_edit else intent


def _intent(post: Post, thread: Facts) -> Intent:
    if_busy = post.if_busy
    if if_busy == "reject" and thread.decided is Decided.PAUSE_OVER:
        # The thread is busy with the very turn that this POST lets go on.
        if_busy = "enqueue"

    if thread.edit:
        return _rewind(thread.edit, thread, if_busy)
    if thread.new_messages:
        # Only what a user says can enter a running turn, so a click waits.
        if if_busy == "steer" and thread.is_busy and not post.click:
            return Steer(thread.new_messages)
        return StartTurn(thread.new_messages, stops_first=_must_stop(thread, if_busy))
    if thread.decided is Decided.ALL_UNKNOWN:
        # AG-UI has a server skip unknown entries, but a POST with nothing else would just vanish.
        raise Refusal(422, "interrupt_not_found", "`resume` names no interrupt of this thread.")
    if thread.decided is Decided.PAUSE_OVER:
        return Resume()
    if post.has_only_state:
        return StartTurn(stops_first=_must_stop(thread, if_busy))
    if again := _last_turn_again(post, thread):
        return again
    if _starts_without_message(post, thread):
        return StartTurn()
    return Join(thread.last_user_message.run_id if thread.last_user_message else None)


def _must_stop(thread: Facts, if_busy: IfBusy) -> bool:
    """Tell whether a new turn stops what the thread is doing. Refuse one that may not wait."""
    if if_busy == "reject" and thread.is_busy:
        raise thread_busy()
    return if_busy == "interrupt" and not thread.is_idle


def _rewind(edit: Edit, thread: Facts, if_busy: IfBusy) -> Rewind:
    # On an idle thread it fails as a run, whose snapshot also mends the client's transcript.
    if edit.began_no_turn and not thread.is_idle:
        raise began_no_turn()
    stops_first = _must_stop(thread, if_busy)
    # A rewind does not wait its turn. But one to a pruned message is bound to fail, which is no
    # reason to stop anything.
    if not thread.is_idle and not edit.is_pruned:
        stops_first = True
    later = [message for message in thread.new_messages if message["role"] == "user"]
    return Rewind(edit.message_id, edit.content, later, stops_first)


def _last_turn_again(post: Post, thread: Facts) -> Retry | Regenerate | None:
    """A client asks for the last turn again by posting it again, under a new `runId`."""
    # Once a resume has failed, the stock client repeats that `resume` in all that it posts.
    if thread.is_busy or thread.decided is not Decided.NOTHING_NEW:
        return None
    turn, posted = thread.last_turn, thread.last_user_message
    is_last_turn = turn.message_id == posted.id if posted else turn.had_no_message
    if not is_last_turn:
        return None
    if turn.has_failed:
        return Retry(turn)
    if posted is None or posted.is_pruned or post.resume or not turn.can_regenerate:
        return None
    # To regenerate, a client drops the answer. A tab that has any answer, even one from another
    # branch, is only stale.
    has_dropped_answer = post.messages[-1]["role"] == "user"
    return Regenerate(posted.id) if has_dropped_answer else None


def _starts_without_message(post: Post, thread: Facts) -> bool:
    """A graph may speak first on an empty thread, or run again on a state that has been changed."""
    if not thread.is_idle or post.resume or post.click:
        return False
    if not thread.has_events and thread.last_user_message is None:
        return True
    ends_with_answer = bool(post.messages) and post.messages[-1]["role"] != "user"
    return thread.state_edit is not None and ends_with_answer
