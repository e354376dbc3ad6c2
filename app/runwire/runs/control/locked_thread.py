"""A thread as one request finds it. This is all that a dialect has to find the intent with."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Self

from runwire.engine.context.state import StateRules
from runwire.runs.control import busy, cancels, decisions, quotas
from runwire.runs.control.last_turn import LastTurn, last_turn_of
from runwire.runs.control.lookups import Lookups
from runwire.runs.control.posted_messages import PostedMessages
from runwire.runs.control.requests import RunRequest
from runwire.runs.services.lock import Change
from runwire.store import interrupts, messages, views
from runwire.store.interrupts import Interrupt
from runwire.store.messages import Known
from runwire_protocol.interrupts.decisions import Decision
from runwire_protocol.merge import StateEdit
from runwire_protocol.messages import Message, unanswered


class LockedThread:
    """It is good only under the thread's lock. Its async methods may cost queries."""

    def __init__(
        self, change: Change, stored: views.Stored, posted: PostedMessages, rules: StateRules | None
    ) -> None:
        self._change, self.stored, self._rules = change, stored, rules
        self._is_busy: bool | None = None
        self.id, self.view = change.thread.id, stored.view
        self.posted = posted
        self.active_run_id = stored.thread.active_run_id
        self.is_idle = stored.thread.status == "idle"
        self.lookups = Lookups(
            change.db, change.thread.id, stored.view, stored.thread.pruned_cursor
        )
        self.edited_message = posted.edited()
        """The first user message of the current branch that the request has with other text."""
        self.new_messages: Sequence[Message] = ()
        """Those of the request's messages that the thread lacks, and may take from a client."""

    @classmethod
    async def read(cls, change: Change, request: RunRequest, rules: StateRules | None) -> Self:
        stored, record = await _load(change, request)
        thread = cls(change, stored, PostedMessages(request.messages, record, stored.view), rules)
        imports = change.node.agents[change.thread.agent].import_messages
        thread.new_messages = thread.posted.new(await thread.calls_left_to_client(), imports)
        return thread

    async def calls_left_to_client(self) -> set[str]:
        """While a turn is under way, a call that has no result is still the graph's to make."""
        calls = {call["id"] for _, call in unanswered(self.view.messages)}
        if calls and await self.is_busy():
            return set()
        return calls

    async def is_busy(self) -> bool:
        """Tell whether a turn is running, queued or paused.

        It is the opposite of `is_idle`, but for the moment in which a run only edits the state.
        """
        if self.active_run_id is None:
            return not self.is_idle
        if self._is_busy is None:
            self._is_busy = await busy.is_busy(self._change)
        return self._is_busy

    @property
    def change(self) -> Change:
        """It is for the checks in `runs/control`. A dialect has no use for it."""
        return self._change

    @cached_property
    def last_turn(self) -> LastTurn:
        return last_turn_of(self.stored)

    @property
    def postable_keys(self) -> Collection[str]:
        """The keys of the state that a client may set. A request with no state is told of none."""
        return self._rules.postable if self._rules else ()

    def check_state(self, edit: StateEdit) -> None:
        """Refuse a value that the graph's state cannot take."""
        assert self._rules is not None
        for key, value in edit["state"].items():
            self._rules.check_posted(key, value, self.view.state, edit.get("base", {}))

    def check_attachments(self, message: Message) -> None:
        """Admission checks those of the new messages, and of one whose text has been edited."""
        quotas.check_attachments(self._change.settings, [message])

    async def decide(self, interrupt_id: str, decision: Decision, actor: str | None) -> bool:
        """Record a decision, and tell whether it is new."""
        return await decisions.decide(self._change, interrupt_id, decision, actor)

    async def blocking(self) -> list[Interrupt]:
        """Give the interrupts at which the graph stands, decided or not."""
        return [] if self.is_idle else await interrupts.blocking(self._change.db, self.id)

    async def decide_again(self) -> bool:
        """Let the decisions stand that a failed run could not deliver. Tell if there were any."""
        return not self.is_idle and await decisions.decide_again(self._change)

    async def roll_back_unfinished(self) -> None:
        await cancels.roll_back_unfinished(self._change)

    async def is_pause_over(self) -> bool:
        """Tell whether every interrupt is decided, or one is in a way that ends the turn."""
        blocking = await interrupts.standings(self._change.db, self._change.thread.id)
        if any(interrupt.ends_turn for interrupt in blocking):
            return True
        return all(interrupt.status != "open" for interrupt in blocking)


async def _load(change: Change, request: RunRequest) -> tuple[views.Stored, list[Known]]:
    """Give the thread, and what it has on record of the request's messages."""
    if change.thread.is_new:
        return views.of_new(change.thread), []
    ids = [message["id"] for message in request.messages]
    known = messages.known_later(change.db, change.thread.id, ids)
    may_run_here = change.node.runs_graph_of(change.thread.agent)
    stored = await views.load(change.db, change.thread.id, with_earlier_ids=may_run_here)
    assert stored is not None
    return stored, known()
