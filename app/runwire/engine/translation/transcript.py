"""Keeping the transcript true to what the graph did with what it streamed.

Invariant: every message shown since the root graph's last checkpoint has a `Draft`. That is how
a stop knows what to keep, and a takeover what to withdraw.
"""

import contextlib
from collections.abc import Callable, Collection, Iterator

from langchain_core.messages import HumanMessage

from runwire.engine.messages.convert import (
    PART,
    arguments_text,
    graph_call_id,
    new_id,
    without_text,
)
from runwire.engine.record.drafts import Draft
from runwire.engine.record.log import Log
from runwire.engine.tools import artifacts
from runwire.engine.translation.redaction import redactions
from runwire.engine.translation.unshown import UnshownCalls
from runwire.store import views
from runwire.store.database import Database
from runwire_protocol import events
from runwire_protocol.messages import calls_of, marks, marks_of, text_of, this_turn, unanswered
from runwire_protocol.patch import diff
from runwire_protocol.redact import uncited
from runwire_protocol.restate import replace_messages
from runwire_protocol.values import Json, Message

RESULT_LOST = "This call succeeded, but the run ended before its result was kept."
UPDATE_LOST = "This call was made, but the run ended before its update of the state was applied."


class Transcript:
    def __init__(self, db: Database, log: Log, thread_id: str) -> None:
        self._db, self._log, self._thread_id = db, log, thread_id
        self.unshown = UnshownCalls(log)
        self._passing_states: list[Json] | None = None
        self.on_unsaved: Callable[[Collection[str]], None] = lambda _: None
        """It is told the ids of withdrawn messages that their tasks may return again."""

    async def complete(self) -> None:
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
        elif patch := list(diff(self._log.view.state, state)):
            predicted = self._log.record.drafts.state_is_predicted
            self._log.record.drafts.set_state_predicted(False)
            self._log.emit(events.state_snapshot(state) if predicted else events.state_delta(patch))

    async def tidy(self) -> None:
        """Withdraw what finished tasks discarded, and show what they revised."""
        await self._withdraw(_is_discarded, redacts=True)

    async def take_out(self, blocked: Collection[str]) -> None:
        """Show a note in place of each of the turn's messages that holds any of this text."""
        for message in this_turn(self._log.view.messages) if blocked else ():
            text = text_of(message)
            if (note := without_text(HumanMessage(text), blocked).content) != text:
                self._log.record.drafts.revise(uncited(message) | {"content": note})
        await self.tidy()

    async def show_revisions(self) -> None:
        """The same for changes that are not the graph's, after which the log may stay as it is."""
        await self._withdraw(_is_discarded)

    def end_abandoned(self) -> None:
        """End the messages and steps that an earlier pass left open."""
        self._end_open_messages()
        for name, lane in list(self._log.view.steps):
            self._log.emit(events.step_finished(name, lane))

    async def withdraw_unsaved(self) -> None:
        """Withdraw the output of tasks that are about to run again."""
        self.end_abandoned()
        await self.tidy()
        self.on_unsaved([key for key, d in self._log.record.drafts.by_id.items() if not d.saved])
        await self._withdraw(lambda draft: not (draft.saved and draft.kept))

    async def _withdraw(self, doomed: Callable[[Draft], bool], redacts: bool = False) -> None:
        drafts, view = self._log.record.drafts, self._log.view
        if not drafts.revisions and not any(map(doomed, drafts.by_id.values())):
            return
        await self.complete()
        gone = {key for key, draft in drafts.by_id.items() if doomed(draft)}
        if redacts:
            after = self._revised(gone)
            for row in await redactions(self._db, self._log, self._thread_id, view.messages, after):
                self._log.write(row)
        kept = self._revised(gone)
        drafts.forget(gone)
        drafts.mark_revisions_shown()
        self._log.record.withheld.forget(gone)
        if kept != view.messages:
            self.replace(kept)

    def _revised(self, gone: set[str]) -> list[Message]:
        revisions = self._log.record.drafts.revisions
        return _without([revisions.get(m["id"], m) for m in self._log.view.messages], gone)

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
        await self.tidy()
        drafts = self._log.record.drafts
        self._log.record.withheld.forget_all()
        if not all(map(self._log.view.find, drafts.by_id)):
            await self.complete()
        for message_id in drafts.by_id:
            message = self._log.view.find(message_id)
            if message is None or not any(map(_is_partial, calls_of(message))):
                continue
            revised = {key: value for key, value in message.items() if key != "toolCalls"}
            drafts.revise(revised)
            if not text_of(message):
                drafts.discard(message_id)
        await self.show_revisions()

    def _end_open_messages(self) -> None:
        view = self._log.view
        for call_id, (message, call) in list(view.calls.items()):
            lane = message.get("subagentRunId")
            self._log.emit(events.call_end(call_id, lane, marks(**marks_of(call), partial=True)))
        for message_id, message in list(view.texts.items()):
            lane = message.get("subagentRunId")
            self._log.emit(events.text_end(message_id, lane, marks(stopped=True), message["role"]))
        for span_id, lane in list(view.spans.items()):
            self._log.emit(events.span_ended(span_id, lane))

    def answer_open_calls(self, reason: str, but: Collection[str] = ()) -> dict[str, Message]:
        """Close every open call, saying why. Give the turn's results, by the graph's call id."""
        turn = this_turn(self._log.view.messages)
        results = {graph_call_id(m["toolCallId"]): m for m in turn if m["role"] == "tool"}
        for message, call in unanswered(self._log.view.messages):
            if call["id"] in but:
                continue
            results[graph_call_id(call["id"])] = self.close_call(message, call["id"], reason)
        return results

    def close_call(self, message: Message, call_id: str, reason: str, task: str = "") -> Message:
        """Give a call the result that its node never will, unless that `task` is run again."""
        # A model that is told of a failure would do the same thing again.
        made = self._log.record.calls.returned.get(call_id)
        text = {None: reason, True: RESULT_LOST, False: UPDATE_LOST}[made]
        lane = message.get("subagentRunId")
        result = events.tool_result(new_id(), call_id, text, lane, bool(made))
        self._log.emit(events.call_result(result))
        self._log.record.drafts.add(result["id"], Draft(task, kept=True, carry=False))
        artifacts.fill(self._log, call_id, None, ok=False)
        return result

    def carried(self, but: Collection[str] = ()) -> list[Message]:
        """Give the messages that the user has seen and the graph's history lacks."""
        drafts = self._log.record.drafts.by_id
        return [
            message
            for message in self._log.view.messages
            if (draft := drafts.get(message["id"])) and draft.carry and message["id"] not in but
        ]


def _is_discarded(draft: Draft) -> bool:
    return draft.saved and not draft.kept


def _is_partial(call: Json) -> bool:
    return "partial" in marks_of(call)


def _without(messages: list[Message], gone: set[str]) -> list[Message]:
    """Drop these messages with their parts, and whatever belongs to a call that is not there."""
    kept = [m for m in messages if m["id"] not in gone and m["id"].rpartition(PART)[0] not in gone]
    calls = {None, *(call["id"] for message in kept for call in calls_of(message))}
    return [
        message
        for message in kept
        if (message["content"] if message["role"] == "activity" else message).get("toolCallId")
        in calls
    ]
