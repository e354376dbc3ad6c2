"""Deciding what a POST means: a new run, a rewind, a steer, a decision, or a retry.

Invariant: all of it is one transaction under the thread's lock, and it records the post's `runId`.
So the same post again, even at the same moment on another node, finds the first and joins it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal, TypeAlias

from runwire.engine.context.state import StateRules
from runwire.engine.messages.convert import new_id
from runwire.engine.record.run import Progress
from runwire.errors import Refusal
from runwire.runs.control import commands, decisions, quotas, retries
from runwire.runs.control.posted import History, Post
from runwire.runs.control.posted_state import PostedState
from runwire.runs.control.schedule import schedule
from runwire.runs.control.sent_state import Reader
from runwire.runs.services.node import Change, Node, no_such
from runwire.store import commands as stored_commands
from runwire.store import deleted, interrupts, messages, retention, runs, views
from runwire.store.messages import Known
from runwire.store.runs import Kind
from runwire.store.spec import RunSpec
from runwire_protocol import commands as wire
from runwire_protocol import legacy
from runwire_protocol.decisions import Decision
from runwire_protocol.frames import is_id
from runwire_protocol.merge import StateEdit
from runwire_protocol.messages import unanswered
from runwire_protocol.values import Json, Message
from runwire_protocol.view import View

IfBusy: TypeAlias = Literal["enqueue", "reject", "interrupt", "steer"]


@dataclass(frozen=True)
class Ticket:
    """Which events answer a request."""

    thread_id: str
    created_at: datetime
    head: int
    """The thread's cursor when the request was taken."""
    posted_id: str
    run_id: str | None
    """The request's own run, if that is `posted_id`. Otherwise the run that it joins, if any."""
    is_repeat: bool = True
    starts_next: bool = False
    in_step: bool = False
    """The client holds the transcript as it was at `head`, and then what its run brings."""
    brought: Sequence[Message] | None = None
    """The new messages of a POST. A request that only reads a run has `None`."""


async def admit(
    node: Node,
    agent_name: str,
    post: Post,
    if_busy: IfBusy,
    cursor: int | None,
    rejoin: bool = False,
) -> Ticket:
    """With `rejoin` the post was taken before, so it must not bring back a deleted thread."""
    if agent_name not in node.agents:
        raise no_such("agent")
    rules = await node.load_rules(agent_name, post.thread_id) if post.state else None

    async def work(change: Change) -> Ticket:
        if change.thread.agent != agent_name:
            raise Refusal(409, "wrong_agent", "That thread belongs to another agent.")
        if rejoin and not await runs.resolve(change.db, post.thread_id, post.run_id):
            raise no_such("run")
        if change.thread.was_deleted:
            await _refuse_deleted(change, post)
        stored, record = await _read(change, post)
        if max(cursor or 0, post.state_cursor or 0) > stored.view.cursor:
            raise Refusal(400, "invalid_cursor", "The cursor lies ahead of the thread's log.")
        admission = _Admission(change, post, stored, History(post, record), if_busy)
        return await admission.decide(rules, node.agents[agent_name].import_messages)

    return await node.change(post.thread_id, work, create_for=None if rejoin else agent_name)


async def _refuse_deleted(change: Change, post: Post) -> None:
    """The id may be used again, but not by a client that still holds the old thread."""
    ids = [post.run_id, *(message["id"] for message in post.messages)]
    if await deleted.had_any(change.db, post.thread_id, ids):
        raise Refusal(410, "thread_deleted", "That thread was deleted. Start a new one.")


async def _read(change: Change, post: Post) -> tuple[views.Stored, list[Known]]:
    """Give the thread, and what it knows of the posted messages."""
    if change.thread.is_new:
        return views.Stored(View(), {"status": "idle", "active_run_id": None}, None), []
    stored = await views.load(change.db, post.thread_id)
    assert stored is not None
    return stored, await messages.known(change.db, post.thread_id, [m["id"] for m in post.messages])


class _Admission:
    def __init__(
        self, change: Change, post: Post, stored: views.Stored, history: History, if_busy: IfBusy
    ) -> None:
        self.change, self.db, self.post, self.history = change, change.db, post, history
        self.view, self.thread, self.if_busy = stored.view, stored.thread, if_busy
        self.idle = self.thread["status"] == "idle"
        self.stored = stored
        self.edit: StateEdit | None = None
        """What the post changes in the state."""
        self.only_repeats = True
        """All that it has in `resume`, if anything, has been decided that way already."""

    async def decide(self, rules: StateRules | None, imports: bool) -> Ticket:
        post, in_log = self.post, self.view.first_seen
        edited = self.history.edited(in_log)
        new = self.history.new(in_log, await self._pending_calls(), imports)
        is_new = self.change.thread.is_new
        if not is_new and (earlier := await runs.resolve(self.db, post.thread_id, post.run_id)):
            asks_more = edited or any(message["role"] == "user" for message in new)
            if asks_more or not post.matches(earlier["fingerprint"]):
                raise Refusal(409, "run_id_reused", "That runId was used for another request.")
            is_next = self.thread["active_run_id"] == post.run_id and not self.view.running
            return self._ticket(earlier["run_id"], starts_next=is_next)
        quotas.check_pace(self.change)
        quotas.check_attachments(self.change.settings, [*new, *filter(None, [edited])])
        if rules:
            await self._read_state(rules, new, edited)
        resumed = await self._decide_interrupts(has_message=bool(new or edited))
        if edited:
            return await self._edit(edited, new)
        if new:
            return await self._turn(new)
        if resumed:
            return await self._start("resume", [])
        return await self._nothing_new()

    def _ticket(self, run_id: str | None, brought: Sequence[Message] = (), **facts: bool) -> Ticket:
        post, created_at, head = self.post, self.change.thread.created_at, self.view.cursor
        return Ticket(
            post.thread_id, created_at, head, post.run_id, run_id, brought=brought, **facts
        )

    async def _pending_calls(self) -> set[str]:
        """Give the calls that the last turn left for the client to answer."""
        calls = {call["id"] for _, call in unanswered(self.view.messages)}
        return calls if calls and not await self._is_busy() else set()

    async def _is_busy(self) -> bool:
        return not self.idle and await retries.is_busy(self.change)

    @property
    def _has_only_state(self) -> bool:
        return bool(self.post.state) and all(m["role"] != "user" for m in self.post.messages)

    async def _read_state(
        self, rules: StateRules, new: list[Message], edited: Message | None
    ) -> None:
        post, brings_more = self.post, bool(new or edited or self.post.resume)
        posted = PostedState(self.db, self.stored, post)
        reader = Reader(self.db, self.view, post, self.history, bool(new), edited is not None)
        self.edit = await posted.edit(rules.postable, reader)
        # Runs on state alone leave no message by which to tell whether a client has seen them.
        if not (self.edit or brings_more) and post.state_cursor is None and self._runs_on_state():
            self.edit = await posted.edit(rules.postable, None)
        for key, value in self.edit["state"].items() if self.edit else ():
            rules.convert(key, value)

    def _runs_on_state(self) -> bool:
        """Tell whether the last turn had no message, and the client has all that there are."""
        length = self.view.earlier + len(self.view.messages)
        is_current = self.history.is_in_step(length, [])
        return is_current and Progress.decode(self.stored.progress).turn_message == ""

    async def _decide_interrupts(self, has_message: bool) -> bool:
        """Make the decisions in `resume`, and tell whether they end the pause."""
        decided, unknown = False, 0
        for entry in self.post.resume:
            actor = entry.get("metadata", {}).get("actor")
            actor = actor if isinstance(actor, str) and is_id(actor) else None
            if not (interrupt_id := entry["interruptId"] or legacy.answered(self.view, entry)):
                continue
            try:
                decided |= await decisions.decide(
                    self.change, interrupt_id, _decision_in(entry), actor
                )
            except Refusal as refusal:
                if refusal.code not in (decisions.ALREADY_DECIDED, "interrupt_not_found"):
                    raise
                unknown += refusal.status == 404
                self.only_repeats = False
        # AG-UI has a server skip unknown entries, but a post with nothing else would just vanish.
        if unknown and unknown == len(self.post.resume) and not has_message:
            raise Refusal(422, "interrupt_not_found", "`resume` names no interrupt of this thread.")
        if not decided:
            return False
        self.only_repeats = False
        blocking = await interrupts.blocking(self.db, self.post.thread_id)
        over = any(i.ends_turn for i in blocking) or all(i.status != "open" for i in blocking)
        if over and self.if_busy == "reject":
            self.if_busy = "enqueue"
        return over

    async def _make_way(self, rewinds_to: str | None = None) -> None:
        """A rewind never queues: it would erase from the transcript what was done meanwhile."""
        if self.if_busy == "reject" and await self._is_busy():
            raise retries.thread_busy()
        if self.idle:
            return
        # A rewind to a pruned turn is bound to fail, which is no reason to stop anything.
        if self.if_busy == "interrupt" or (
            rewinds_to and not await retention.is_pruned(self.db, self.post.thread_id, rewinds_to)
        ):
            await commands.stop_everything(self.change)

    async def _turn(self, new: list[Message]) -> Ticket:
        if self.if_busy == "steer" and await self._is_busy():
            for message in filter(lambda message: message["role"] == "user", new):
                said = {"id": message["id"], "content": message["content"]}
                await quotas.check_queue(self.change)
                steer = {"id": new_id(), "type": "steer", "threadId": self.post.thread_id}
                await commands.accept(
                    self.change, wire.Say.model_validate(steer | {"message": said})
                )
            return await self._join(self.thread["active_run_id"], new)
        await self._make_way()
        await self._take(new)
        return await self._start("turn", new)

    async def _take(self, new: Sequence[Message]) -> None:
        for message in new:
            waiting = "follow_up" if message["role"] == "user" and not self.idle else None
            await messages.take(self.db, self.post.thread_id, message, self.post.run_id, waiting)

    async def _edit(self, edited: Message, new: list[Message]) -> Ticket:
        await self._make_way(edited["id"])
        # Under its old id, a stale tab's old text would look like yet another edit.
        fresh = {"id": new_id(), "role": "user", "content": edited["content"]}
        later = [message for message in new if message["role"] == "user"]
        await messages.take(
            self.db, self.post.thread_id, fresh, self.post.run_id, posted_id=edited["id"]
        )
        await self._take(later)
        return await self._start(
            "rewind",
            [fresh, *later],
            [edited, *later],
            spec=RunSpec(target_message_id=edited["id"]),
        )

    async def _nothing_new(self) -> Ticket:
        post, last = self.post, self.history.last_user()
        if self._has_only_state and not post.resume:
            await self._make_way()
            return await self._start("turn", [])
        # After a resume has failed, the stock client posts nothing without that `resume`.
        if self.only_repeats and not await self._is_busy() and (ticket := await self._again(last)):
            return ticket
        if self.idle and not post.resume:
            # A graph may run on state alone, and one that speaks first starts with nothing.
            is_answered = bool(post.messages) and post.messages[-1]["role"] != "user"
            if (self.edit and is_answered) or not (last or self.view.cursor):
                return await self._start("turn", [])
        run_id = last.run_id if last else None
        joined = await runs.find(self.db, post.thread_id, run_id) if run_id else None
        if self.thread["active_run_id"] and (joined is None or joined.over):
            run_id = self.thread["active_run_id"]
        return await self._join(run_id, [])

    async def _again(self, last: Known | None) -> Ticket | None:
        """Retry or regenerate the newest turn, if that is the one that is posted again."""
        post, progress = self.post, Progress.decode(self.stored.progress)
        if progress.turn_message != (last.id if last else ""):
            return None
        if progress.failure:
            given = await retries.spec_for(self.change, progress, post.run_id)
            return await self._start("retry", [], spec=given)
        # A tab that holds any answer, even one from another branch, is only stale.
        if post.resume or not (last and progress.last_reply) or post.messages[-1]["role"] != "user":
            return None
        # A model call that left no message, as for a title, did not make the answer.
        shown = self.view.messages[-1]
        is_aside = shown["role"] == "assistant" and shown["id"] == progress.last_reply["after"]
        if is_aside or await retention.is_pruned(self.db, post.thread_id, last.id):
            return None
        await messages.assign(self.db, post.thread_id, last.id, post.run_id)
        return await self._start("regenerate", [], spec=RunSpec(target_message_id=last.id))

    async def _start(
        self,
        kind: Kind,
        new: list[Message],
        posted: list[Message] | None = None,
        spec: RunSpec | None = None,
    ) -> Ticket:
        post, user = self.post, None
        if kind != "resume":
            user = self.change.requester
            await quotas.check_runs(self.change)
            if not self.idle:
                await quotas.check_queue(self.change)
        spec = spec or RunSpec()
        spec = replace(
            spec,
            messages=spec.messages or new,
            state_edit=self.edit,
            frontend=post.frontend,
            caller=user,
        )
        fingerprint = post.fingerprint(posted or new)
        await runs.add(self.db, post.thread_id, post.run_id, kind, spec, fingerprint, self.idle)
        if self.idle:
            self.change.topics.add("work")
        starts_next = self.idle or await schedule(self.change) == post.run_id
        length = self.view.earlier + len(self.view.messages)
        in_step = (
            starts_next and spec.target_message_id is None and self.history.is_in_step(length, new)
        )
        facts = {"is_repeat": False, "starts_next": starts_next, "in_step": in_step}
        return self._ticket(post.run_id, new, **facts)

    async def _join(self, run_id: str | None, new: list[Message]) -> Ticket:
        post = self.post
        if self.edit:
            command = {"id": new_id(), "type": "edit_state", "merge": self.edit}
            await stored_commands.add(self.db, post.thread_id, command)
        fingerprint, cursor = post.fingerprint(new), self.view.cursor + 1 if self.edit else None
        await runs.add_join(self.db, post.thread_id, post.run_id, fingerprint, run_id, cursor)
        if post.resume or self.edit:
            await schedule(self.change)
        return self._ticket(run_id, is_repeat=False)


def _decision_in(entry: Json) -> Decision | None:
    if entry["status"] == "cancelled":
        return None
    waives = entry.get("metadata", {}).get("evenIfChanged") is True
    return Decision(entry.get("payload"), even_if_changed=waives)
