"""Gathering the facts that `interpret` needs, under the thread's lock.

The decisions in `resume` are made here, since what comes of them is one of the facts. If the POST
is then refused, they are undone with the rest of the transaction.
"""

from collections.abc import Sequence

from runwire.dialects.agui import old_interrupts
from runwire.dialects.agui.edits import find_edit
from runwire.dialects.agui.interpret import Decided, Facts, KnownMessage, interpret
from runwire.dialects.agui.posted import Post
from runwire.dialects.agui.posted_state import find_state_edit
from runwire.dialects.copilotkit import clicks
from runwire.errors import Refusal
from runwire.runs.control.decisions import ALREADY_DECIDED
from runwire.runs.control.intents import Intent
from runwire.runs.control.last_turn import LastTurn
from runwire.runs.control.locked_thread import LockedThread
from runwire_protocol.frames import is_id
from runwire_protocol.interrupts.decisions import Cancellation, Decision, PayloadDecision
from runwire_protocol.messages import Message
from runwire_protocol.values import Json


async def find_intent(post: Post, thread: LockedThread) -> Intent:
    return interpret(post, await _gather(post, thread))


async def _gather(post: Post, thread: LockedThread) -> Facts:
    state_edit = await find_state_edit(post, thread) if post.state else None
    if state_edit:
        thread.check_state(state_edit)
    decided = await _decide(post, thread)
    new_messages, last_said = await _new_and_last_said(post, thread)

    # The last turn takes decoding a record, and `is_busy` may take a query. Neither bears on the
    # usual POST, which brings something and will wait for its turn, so that is spared both.
    edit = await find_edit(post, thread)
    brings_something = bool(new_messages or edit or post.has_only_state)
    may_ask_again = not brings_something and decided is Decided.NOTHING_NEW
    if may_ask_again or post.if_busy in ("reject", "steer"):
        is_busy = await thread.is_busy()
    else:
        is_busy = not thread.is_idle

    return Facts(
        is_idle=thread.is_idle,
        is_busy=is_busy,
        has_events=thread.view.cursor > 0,
        new_messages=new_messages,
        edit=edit,
        last_user_message=last_said,
        state_edit=state_edit,
        decided=decided,
        last_turn=thread.last_turn if may_ask_again and not is_busy else LastTurn(),
    )


async def _new_and_last_said(
    post: Post, thread: LockedThread
) -> tuple[Sequence[Message], KnownMessage | None]:
    """A click is taken like a user's message. The second half of a double click joins the first."""
    click = post.click
    if click is None or any(map(thread.posted.is_known, click.ids)):
        return thread.new_messages, _last_user_message(thread)
    others = click.left_out_of(thread.new_messages)
    comes_alone = not others and not post.resume
    if run_id := await clicks.run_of_twin(click, thread, post.messages, comes_alone):
        return others, KnownMessage(click.id, run_id)
    return [*others, click.call, click.result], None


def _last_user_message(thread: LockedThread) -> KnownMessage | None:
    known = thread.posted.last_user()
    if known is None:
        return None
    return KnownMessage(known.id, known.run_id, thread.lookups.is_pruned(known.first_cursor))


async def _decide(post: Post, thread: LockedThread) -> Decided:
    counted = too_late = unknown = 0
    for entry in post.resume:
        interrupt_id = entry["interruptId"] or old_interrupts.interrupt_id_for(entry, thread.view)
        if not interrupt_id:
            continue
        try:
            if await thread.decide(interrupt_id, _decision_in(entry), _actor_in(entry)):
                counted += 1
        except Refusal as refusal:
            if refusal.code == ALREADY_DECIDED:
                too_late += 1
            elif refusal.code == "interrupt_not_found":
                unknown += 1
            else:
                raise
    if counted and await thread.is_pause_over():
        return Decided.PAUSE_OVER
    if unknown and unknown == len(post.resume):
        return Decided.ALL_UNKNOWN
    if counted or too_late or unknown:
        return Decided.NO_RESUME
    return Decided.NOTHING_NEW


def _decision_in(entry: Json) -> Decision:
    if entry["status"] == "cancelled":
        return Cancellation()
    even_if_changed = entry.get("metadata", {}).get("evenIfChanged") is True
    return PayloadDecision(entry.get("payload"), even_if_changed=even_if_changed)


def _actor_in(entry: Json) -> str | None:
    actor = entry.get("metadata", {}).get("actor")
    return actor if isinstance(actor, str) and is_id(actor) else None
