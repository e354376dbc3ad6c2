"""What a POST means, and which turn answers it. It is worked out under the thread's lock.

A page sends no id for its request. So a repeat is known by what it asks for: a message that the
thread has, a decision that stands, or an answer that is being replaced, or has been.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from runwire.dialects.agui.posted_state import find_state_edit
from runwire.dialects.ai_sdk.approvals import decisions_in
from runwire.dialects.ai_sdk.parts import answer_id, is_answer_id, last_user_id
from runwire.dialects.ai_sdk.posted import Chat
from runwire.dialects.ai_sdk.streaming import Target
from runwire.errors import Refusal
from runwire.runs.control.busy import thread_busy
from runwire.runs.control.decisions import ALREADY_DECIDED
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
from runwire.runs.control.locked_thread import LockedThread
from runwire.runs.control.lookups import Interrupt, Known
from runwire.runs.control.rewinds import began_no_turn
from runwire_protocol.addresses import address_in
from runwire_protocol.files import file_name, parts_of
from runwire_protocol.interrupts.decisions import Resolution
from runwire_protocol.messages import Message, calls_of, message_digest, starts_turn, this_turn
from runwire_protocol.values import digest
from runwire_protocol.view import View

_KEPT = "That answer cannot be made again without repeating what its turn has done."


def stop_id(message_id: str) -> str:
    """The id under which a stop is recorded that may have come ahead of its message."""
    return f"stop-{digest(message_id)}"


def open_decisions(chat: Chat, asked: Sequence[Interrupt]) -> Iterator[tuple[str, Resolution]]:
    """Give the POST's decisions that can still count. The history has all the old ones too."""
    by_id = {one.id: one for one in asked}
    for message in chat.history:
        for interrupt_id, decision in decisions_in(message.calls, asked, chat.body.edited_args):
            one = by_id.get(interrupt_id)
            if one is None and message is chat.answer:
                raise Refusal(422, "interrupt_not_found", "The thread has no such approval.")
            if one and (one.status == "open" or one.outcome == "edited"):
                yield interrupt_id, decision


async def interpret(chat: Chat, thread: LockedThread) -> tuple[Intent, Target]:
    return await _Reading(chat, thread).read()


class _Reading:
    def __init__(self, chat: Chat, thread: LockedThread) -> None:
        self._chat, self._thread = chat, thread
        self._last_id = last_user_id(thread.view.messages)
        tools = {tool["name"] for tool in chat.post.frontend.get("tools", ())}
        self._target = Target(view=_own_view(thread), page_tools=tools, posted=chat.answer)
        self._own_run = replace(self._target, run_id=chat.post.run_id)

    async def read(self) -> tuple[Intent, Target]:
        chat, thread = self._chat, self._thread
        ends_pause = await self._decide()
        new = await self._new_messages()
        if any(message["role"] == "user" for message in new):
            return await self._turn(new, ends_pause)
        if results := [message for message in new if message["role"] == "tool"]:
            return StartTurn(results), self._own_run
        if ends_pause:
            return Resume(), self._own_run
        versions = await self._versions()
        if versions and chat.edits:
            return await self._edit(versions)
        if versions and self._has_other_text(self._current(versions) or versions[-1]):
            # A custom body may not name an edit. Only a stale tab has an earlier version's text.
            if all(map(self._has_other_text, versions)):
                return await self._edit(versions)
            intent, target = self._join(versions)
            return intent, replace(target, is_stale=True)
        if chat.regenerates:
            return await self._regenerate(versions)
        if not chat.user_ids and thread.is_idle and not thread.view.cursor:
            return await self._with_state(StartTurn()), self._own_run  # The graph speaks first.
        return self._join(versions)

    async def _versions(self) -> list[Known]:
        """Give the record of the user message that the page is at, and of its edits."""
        chat, thread = self._chat, self._thread
        if chat.user_ids:
            return thread.posted.versions(chat.user_ids[-1])
        names_nothing = chat.body.messages is None and chat.body.message_id is None
        turn_id = chat.turn_id or (self._last_id if names_nothing else None)
        return await thread.lookups.versions(turn_id) if turn_id else []

    def _has_other_text(self, known: Known) -> bool:
        """Tell whether the POST ends in a user message that does not say what this one does."""
        history = self._chat.history
        if not (history and history[-1].role == known.role == "user"):
            return False
        shown = self._thread.view.find(known.id)  # A guardrail may just have redacted it.
        digests = (known.digest, known.posted_digest, shown and message_digest(shown))
        return message_digest(self._chat.post.messages[-1]) not in digests

    async def _decide(self) -> bool:
        """Tell whether the POST's decisions end the pause. One that comes late changes nothing."""
        chat, thread, counted = self._chat, self._thread, False
        if not (chat.answer or thread.view.interrupts):
            return False
        for interrupt_id, decision in open_decisions(chat, await thread.lookups.interrupts()):
            try:
                counted |= await thread.decide(interrupt_id, decision, chat.body.actor)
            except Refusal as refusal:
                if refusal.code != ALREADY_DECIDED:
                    raise
        return counted and await thread.is_pause_over()

    async def _new_messages(self) -> list[Message]:
        chat, said, new = self._chat, self._chat.said_ids, []
        for message in self._thread.new_messages:
            if message["id"] in said:
                was_stopped = await self._thread.lookups.request(stop_id(message["id"]))
                if chat.regenerates or not was_stopped:
                    new.append(message)
            elif message["role"] == "tool" or (chat.takes_history and said):
                new.append(message)
        return new

    async def _with_state(self, intent: Intent) -> Intent:
        post = self._chat.post
        edit = await find_state_edit(post, self._thread) if post.state else None
        if edit is None:
            return intent
        self._thread.check_state(edit)
        return replace(intent, state_edit=edit)

    async def _turn(self, new: list[Message], ends_pause: bool) -> tuple[Intent, Target]:
        thread, if_busy = self._thread, self._chat.post.if_busy
        intent: Intent = StartTurn(
            new,
            stops_first=if_busy == "interrupt" and not thread.is_idle,
            ends_pause=not ends_pause and self._passes_over_pause(),
        )
        if if_busy == "reject" and not ends_pause and await thread.is_busy():
            raise thread_busy()
        if if_busy == "steer" and await thread.is_busy():
            intent = Steer(new)
        new_ids = {message["id"] for message in new}
        earlier = [one for one in self._chat.user_ids if one not in new_ids]
        current = self._current(thread.posted.versions(earlier[-1])) if earlier else None
        lacks_turn = self._last_id is not None and (not current or current.id != self._last_id)
        is_stale = not thread.is_idle or (lacks_turn and self._chat.body.messages is not None)
        target = replace(self._target, user_id=last_user_id(new), is_stale=is_stale)
        return await self._with_state(intent), target

    def _passes_over_pause(self) -> bool:
        """The SDK sends no answer to a question that a user message follows, so none will come."""
        chat, thread = self._chat, self._thread
        if chat.body.if_busy or thread.active_run_id:
            return False
        shown = {call["toolCallId"] for message in chat.history for call in message.calls}
        asked = thread.view.interrupts
        return any({body["id"], body.get("toolCallId")} & shown for body in asked)

    def _current(self, versions: Sequence[Known]) -> Known | None:
        """Of a message and its edits, give the one that is in the transcript."""
        for known in reversed(versions):
            if known.position is not None or self._thread.view.find(known.id):
                return known
        return None

    def _join(self, versions: Sequence[Known]) -> tuple[Intent, Target]:
        """Show the turn that the page is at, as it stands."""
        thread, target, current = self._thread, self._target, self._current(versions)
        posted_calls = {call["toolCallId"] for call in target.posted.calls} if target.posted else ()
        calls = [call["id"] for one in this_turn(thread.view.messages) for call in calls_of(one)]
        questions = [body["id"] for body in thread.view.interrupts]
        is_in_last_turn = any(one in posted_calls for one in (*calls, *questions))
        turn_id = self._chat.turn_id
        if not turn_id or is_in_last_turn or (current and current.id == self._last_id):
            return Join(None), target
        user_id = (current or versions[-1]).id if versions else turn_id
        has_entered = target.posted or current or (versions and versions[-1].first_cursor)
        if has_entered:
            return Join(None), replace(target, user_id=user_id, is_past=True, is_stale=True)
        return Join(None), replace(target, user_id=user_id)

    async def _under_way(self, known: Known) -> tuple[Intent, Target] | None:
        """Join the run that has taken this message, unless it is over."""
        thread = self._thread
        if thread.is_idle or known.run_id is None or await thread.lookups.is_over(known.run_id):
            return None
        return Join(known.run_id), replace(self._target, run_id=known.run_id)

    async def _regenerate(self, versions: Sequence[Known]) -> tuple[Intent, Target]:
        thread, current = self._thread, self._current(versions)
        if versions and (joined := await self._under_way(versions[-1])):
            return joined
        named = self._chat.body.message_id
        names_answer = named is not None and is_answer_id(named)
        if current and names_answer and named != answer_id(current.id, current.repeats):
            return self._join(versions)  # That answer has been replaced already.
        is_last = current.id == self._last_id if current else not (versions or self._last_id)
        if is_last and await thread.is_busy():
            return self._join(versions)
        if is_last and self._can_go_on():
            retry = await self._with_state(Retry(thread.last_turn))
            return retry, replace(self._own_run, retries=True)
        if current is None:
            raise _not_in_transcript()
        if is_last:
            return await self._regenerate_last(current)
        if named is None:
            return self._join(versions)  # It means the last turn, and does not know of later ones.
        return await self._rewind(current, None)

    def _can_go_on(self) -> bool:
        """Tell whether the last turn has failed, or was stopped before any model was called."""
        turn = self._thread.last_turn
        has_no_answer = all(map(starts_turn, this_turn(self._thread.view.messages)))
        return turn.has_failed or (turn.was_stopped and has_no_answer and not turn.can_regenerate)

    async def _regenerate_last(self, user: Known) -> tuple[Intent, Target]:
        """With no `messageId` it may be the SDK's retry after a lost connection, which wants only
        the answer as it stands. So the whole turn runs again only for a page that names its answer.
        """
        thread, named = self._thread, self._chat.body.message_id
        if thread.last_turn.can_regenerate:
            self._check_rewindable(user)
            return await self._with_state(Regenerate(user.id)), self._own_run
        if named is None:
            return Join(None), self._target
        if is_answer_id(named) and not any(map(calls_of, this_turn(thread.view.messages))):
            return await self._rewind(user, None)
        return Join(None), replace(self._target, refusal=_KEPT)

    async def _edit(self, versions: Sequence[Known]) -> tuple[Intent, Target]:
        edited, current = self._chat.post.messages[-1], self._current(versions)
        is_repeat = self._says_the_same(versions[-1], edited)
        if is_repeat and (joined := await self._under_way(versions[-1])):
            return joined
        if current is None:
            raise _not_in_transcript()
        if current.id == self._last_id and self._says_the_same(current, edited):
            return self._join(versions)
        return await self._rewind(current, edited)

    def _says_the_same(self, known: Known, posted: Message) -> bool:
        """A digest leaves attachments out. Those can be compared only within the last turn."""
        stored = self._thread.view.find(known.id)
        has_same_files = stored is None or _files_of(stored) == _files_of(posted)
        return has_same_files and message_digest(posted) in (known.digest, known.posted_digest)

    def _check_rewindable(self, target: Known) -> None:
        if target.run_id is None or target.role != "user":
            raise began_no_turn()
        if self._thread.lookups.is_pruned(target.first_cursor):
            raise Refusal(410, "turn_pruned", "That turn is older than the retention period.")

    async def _rewind(self, target: Known, edited: Message | None) -> tuple[Intent, Target]:
        thread = self._thread
        self._check_rewindable(target)
        if self._chat.post.if_busy == "reject" and await thread.is_busy():
            raise thread_busy()
        rewind = Rewind(target.id, stops_first=not thread.is_idle)
        if edited:
            thread.check_attachments(edited)
            content = edited["content"]
            assert not isinstance(content, dict), "Only an activity's content is an object."
            rewind = replace(rewind, content=content, posted_id=edited["id"])
        return await self._with_state(rewind), self._own_run


def _own_view(thread: LockedThread) -> View:
    """The view of an idle thread may go to the worker that takes the new run, which changes it."""
    view = thread.view
    if not thread.is_idle:
        return view
    return View(
        cursor=view.cursor,
        earlier=view.earlier,
        messages=list(view.messages),
        state=view.state,
        run_id=view.run_id,
        ending=view.ending,
    )


def _files_of(message: Message) -> list[tuple[str | None, int]]:
    """Give the name and the size of each attachment."""
    found = []
    for part in parts_of(message):
        if "source" in part:
            address = address_in(part)
            size = address.characters if address else len(part["source"]["value"])
            found.append((file_name(part), size))
    return found


def _not_in_transcript() -> Refusal:
    reason = "The thread's current branch has no such user message. Load the thread again."
    return Refusal(409, "not_rewindable", reason)
