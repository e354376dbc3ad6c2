"""Keeping the transcript true to what the graph did with what it streamed.

Invariant: every message shown since the root graph's last checkpoint has a `Draft`. That is how
a stop knows what to keep, and a takeover what to withdraw.
"""

import contextlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

from langchain_core.messages import HumanMessage

from runwire.engine.messages import files
from runwire.engine.messages.convert import (
    PART,
    arguments_text,
    graph_call_id,
    new_id,
    without_text,
)
from runwire.engine.record.drafts import Draft, text_key
from runwire.engine.record.log import Log
from runwire.engine.tools import artifacts
from runwire.engine.translation.loose_calls import fail_broken
from runwire.engine.translation.redaction import (
    file_removals,
    leave_lists,
    leave_states,
    redactions,
)
from runwire.engine.translation.replies import end_partial_call
from runwire.engine.translation.unshown import UnshownCalls
from runwire.store import views
from runwire.store.database import Queries
from runwire_protocol import events
from runwire_protocol.cues import UnusedCue
from runwire_protocol.files import addresses_in
from runwire_protocol.marks import marks, marks_of
from runwire_protocol.messages import (
    Message,
    MessageContent,
    ToolCall,
    activity_of,
    calls_of,
    text_of,
    this_turn,
    tool_result,
    unanswered,
)
from runwire_protocol.patch import diff
from runwire_protocol.redact import with_text
from runwire_protocol.restate import replace_messages
from runwire_protocol.values import Json

UNANSWERED = "This call got no result before the conversation went on."


class Transcript:
    def __init__(self, db: Queries, log: Log, thread_id: str) -> None:
        self._db, self._log, self._thread_id = db, log, thread_id
        self.unshown = UnshownCalls(log)
        self._passing_states: list[Json] | None = None
        """Inside `showing_last_state`, the states that would have been shown."""
        self.on_unsaved: Callable[[Collection[str]], None] = lambda _: None
        """It is told the ids of withdrawn messages that their tasks may return again."""
        self.raised_in: set[str] = set()
        """The paths of the tasks whose node has raised, and that may wait to try again."""
        self.spares_unused = False
        """Replies that the graph has only worked with are withdrawn, but are not blanked."""

    async def load_earlier_turns(self) -> None:
        """Load the earlier turns, which a snapshot must list."""
        await views.complete(self._db, self._thread_id, self._log.view)

    @contextlib.contextmanager
    def showing_last_state(self) -> Iterator[None]:
        """Of the states that are shown inside, show only the last: the others never stood."""
        passing = self._passing_states = list[Json]()
        try:
            yield
        finally:
            self._passing_states = None
            if passing:
                self.show_state(passing[-1])

    def show_state(self, state: Json) -> None:
        if self._passing_states is not None:
            self._passing_states.append(state)
            return
        patch, drafts = list(diff(self._log.view.state, state)), self._log.record.drafts
        if patch and drafts.state_is_predicted:
            # A frontend has changed its own copy of the state, which a patch might not fit.
            drafts.set_state_predicted(False)
            self._log.emit(events.state_snapshot(state))
        elif patch:
            self._log.emit(events.state_delta(patch))

    async def withdraw_discarded(self) -> None:
        """Withdraw what finished tasks discarded, and show what they revised.

        The text that goes is blanked in the log too, since a guardrail may have taken it back.
        """
        await self._withdraw(lambda draft: draft.is_discarded, redacts=True)

    async def hide_text(self, blocked: Collection[str]) -> None:
        """Show a note in place of each of the turn's messages that holds any of this text."""
        for message in this_turn(self._log.view.messages) if blocked else ():
            # The note must be the one that the graph's history gets for the same message.
            text = files.text_with_file(self._log, message)
            note = without_text(HumanMessage(text), blocked).content
            if note != text:
                self._log.record.drafts.revise(with_text(message, note))
        await self.withdraw_discarded()

    async def show_revisions(self) -> None:
        """As `withdraw_discarded`, for changes that are not the graph's. The log stays as it is."""
        await self._withdraw(lambda draft: draft.is_discarded)

    def end_abandoned(self) -> None:
        """End the messages and steps that an earlier pass left open."""
        self._end_open_messages()
        for name, lane in list(self._log.view.open_steps):
            self._log.emit(events.step_finished(name, lane))

    async def withdraw_unsaved(self) -> None:
        """Withdraw the output of tasks that are about to run again."""
        self.end_abandoned()
        drafts = self._log.record.drafts
        may_return = drafts.discarded_but_awaited()
        await self.withdraw_discarded()
        self.on_unsaved([*may_return, *(key for key, d in drafts.by_id.items() if not d.saved)])
        await self._withdraw(lambda draft: not (draft.saved and draft.kept))

    async def _withdraw(self, must_go: Callable[[Draft], bool], redacts: bool = False) -> None:
        drafts, view = self._log.record.drafts, self._log.view
        if not drafts.needs_snapshot and not any(map(must_go, drafts.by_id.values())):
            return
        await self.load_earlier_turns()
        gone = {key for key, draft in drafts.by_id.items() if must_go(draft)}
        spared = gone & drafts.unused if self.spares_unused else set()
        if spared:
            self._note_unblanked(spared)
        if redacts:
            removed = {key for key in gone if drafts.by_id[key].is_taken_back}
            await leave_states(self._db, self._log, view.messages, self._revised(removed - spared))
            await leave_lists(self._db, self._log, view.messages, self._revised(gone))
            before = without_messages(view.messages, spared) if spared else view.messages
            after = self._revised(gone)
            for row in await redactions(self._db, self._log, self._thread_id, before, after):
                self._log.blank(row)
        if spared:
            self._log.emit(events.raw(UnusedCue(kind="unused", ids=sorted(spared))))
        # Other tasks may have streamed during the wait above, so this is worked out only now.
        kept = self._revised(gone)
        for removal in file_removals(view.messages, kept) if redacts else ():
            self._log.write(removal)
        drafts.forget(gone)
        drafts.mark_revisions_shown()
        self._log.record.withheld.forget(gone)
        if kept != view.messages:
            self.replace(kept)

    def _note_unblanked(self, reply_ids: set[str]) -> None:
        view = self._log.view
        staying = {message["id"] for message in without_messages(view.messages, reply_ids)}
        for message in view.messages:
            if (message_id := message["id"]) not in staying:
                for key in (message_id, *(call["id"] for call in calls_of(message))):
                    self._log.record.turn.add_unblanked(key, view.first_seen.get(message_id, 1))

    def _revised(self, gone: set[str]) -> list[Message]:
        drafts = self._log.record.drafts
        messages = [drafts.revisions.get(m["id"], m) for m in self._log.view.messages]
        if drafts.redactions:
            messages = [_redacted(message, drafts.redactions) for message in messages]
        return without_messages(_in_order(messages, drafts.by_id), gone)

    def replace(self, messages: list[Message]) -> None:
        """Make these the transcript, which must be complete."""
        for event in replace_messages(self._log.view.messages, messages):
            self._log.emit(event)

    def revise_call(self, call_id: str, arguments: Json) -> None:
        """Have `show_revisions` show a call with other arguments."""
        revisions = self._log.record.drafts.revisions
        for message, call in unanswered(self._log.view.messages):
            if call["id"] == call_id:
                function = call["function"] | {"arguments": arguments_text(arguments)}
                latest = revisions.get(message["id"], message)
                calls = [
                    other | {"function": function} if other["id"] == call_id else other
                    for other in calls_of(latest)
                ]
                self._log.record.drafts.revise(latest | {"toolCalls": calls})

    async def cut_short(self) -> None:
        """End what is in flight. Text stays, marked as stopped; a half-made call goes."""
        self._end_open_messages()
        drafts = self._log.record.drafts
        for message_id, draft in drafts.by_id.items():
            if not draft.saved and draft.task.startswith(tuple(self.raised_in)):
                drafts.discard(message_id)
        await self.withdraw_discarded()
        self._log.record.withheld.forget_all()
        if not all(map(self._log.view.find, drafts.by_id)):
            await self.load_earlier_turns()
        for message_id in drafts.by_id:
            message = self._log.view.find(message_id)
            if message is None or not any(map(_is_partial, calls_of(message))):
                continue
            revised = message.copy()
            del revised["toolCalls"]
            drafts.revise(revised)
            if not text_of(message):
                drafts.discard(message_id)
        await self.show_revisions()

    def _end_open_messages(self) -> None:
        view = self._log.view
        for call_id in list(view.open_calls):
            end_partial_call(self._log, call_id)
        for message_id, message in list(view.open_texts.items()):
            lane = message.get("subagentRunId")
            self._log.emit(events.text_end(message_id, lane, marks(stopped=True), message["role"]))
        for span_id, lane in list(view.open_spans.items()):
            self._log.emit(events.span_ended(span_id, lane))

    def answer_open_calls(self, reason: str, but: Collection[str] = ()) -> dict[str, Message]:
        """Close every open call, saying why. Give the turn's results, by the graph's call id."""
        fail_broken(self._log)
        turn = this_turn(self._log.view.messages)
        results = {graph_call_id(m["toolCallId"]): m for m in turn if m["role"] == "tool"}
        for message, call in unanswered(self._log.view.messages):
            if call["id"] in but:
                continue
            results[graph_call_id(call["id"])] = self.close_call(message, call["id"], reason)
        return results

    def close_call(self, message: Message, call_id: str, reason: str, task: str = "") -> Message:
        """Give a call the result that its node never will, unless that `task` is run again."""
        # If the tool did return, say so: a model that is told of a failure would call it again.
        calls = self._log.record.calls
        text = calls.lost_result(call_id) if call_id in calls.returned else reason
        lane = message.get("subagentRunId")
        result = tool_result(new_id(), call_id, text, lane, ok=calls.returned.get(call_id, False))
        self._log.emit(events.call_result(result))
        self._log.record.drafts.add(result["id"], Draft(task, kept=True, carry=False))
        artifacts.fill(self._log, call_id, None, ok=False)
        return result

    async def with_files(self, messages: Iterable[Message]) -> dict[str, Message]:
        """Give those that name files, by id, with them put back. A result is as it was shown."""
        loaded = {}
        for message in filter(addresses_in, list(messages)):
            await self._log.flush()
            load = files.inline if message["role"] == "tool" else files.whole
            loaded[message["id"]] = await load(self._db, self._thread_id, message)
        return loaded

    def carried(self, but: Collection[str] = ()) -> list[Message]:
        """Give the messages that the user has seen and the graph's history lacks."""
        drafts = self._log.record.drafts.by_id
        ids = {key for key, draft in drafts.items() if draft.carry and key not in but}
        return [message for message in self._log.view.messages if message["id"] in ids]


def _redacted(message: Message, contents: Mapping[str, MessageContent]) -> Message:
    key = message["id"]
    if key not in contents and message["role"] == "assistant" and text_of(message):
        key = text_key(text_of(message))
    return with_text(message, "") | {"content": contents[key]} if key in contents else message


def _is_partial(call: ToolCall) -> bool:
    """A call that is marked `cut` belongs to a reply that did end, whose other calls may run."""
    return "partial" in marks_of(call) and "cut" not in marks_of(call)


def _in_order(messages: list[Message], drafts: Mapping[str, Draft]) -> list[Message]:
    """Move each draft that is to go before another message, and before that one's reasoning."""
    if not any(draft.goes_before for draft in drafts.values()):
        return messages
    places: dict[str, int] = {}
    for index, message in enumerate(messages):
        places.setdefault(_reply_of_part(message), index)
        places.setdefault(message["id"], index)

    def place(numbered: tuple[int, Message]) -> tuple[int, bool]:
        index, message = numbered
        draft = drafts.get(message["id"])
        if draft and draft.goes_before in places:
            return places[draft.goes_before], False
        return index, True

    return [message for _, message in sorted(enumerate(messages), key=place)]


def without_messages(messages: list[Message], gone: set[str]) -> list[Message]:
    """Drop these messages with their parts, and whatever belongs to a call that is not there."""
    kept = [m for m in messages if m["id"] not in gone and _reply_of_part(m) not in gone]
    calls = {None, *(call["id"] for message in kept for call in calls_of(message))}
    return [message for message in kept if _call_served_by(message) in calls]


def _reply_of_part(message: Message) -> str:
    """Give the id of the reply whose reasoning or attachment this is, or else nothing."""
    return message["id"].rpartition(PART)[0]


def _call_served_by(message: Message) -> str | None:
    """Give the id of the call whose result or artifact this is."""
    if message["role"] == "activity":
        return activity_of(message).get("toolCallId")
    return message.get("toolCallId")
