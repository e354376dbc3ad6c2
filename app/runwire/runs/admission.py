"""Deciding what a POST means: a new run, a rewind, a steer, a decision, or a retry.

Invariant: all of it is one transaction under the thread's lock, and it records the post's `runId`.
So the same post again, even at the same moment on another node, finds the first and joins it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, TypeAlias

from runwire.engine.answers import ends_turn
from runwire.engine.messages import new_id
from runwire.engine.state import StateRules
from runwire.errors import Refusal
from runwire.runs import commands, decisions, quotas
from runwire.runs.node import Change, Node, no_such
from runwire.runs.posted import History, Post
from runwire.runs.schedule import schedule
from runwire.store import interrupts, messages, retention, runs, views
from runwire.store.messages import Known
from runwire.store.runs import Kind
from runwire_protocol import commands as wire
from runwire_protocol import legacy
from runwire_protocol.frames import is_id
from runwire_protocol.messages import unanswered
from runwire_protocol.patch import pointer
from runwire_protocol.values import Json, Message, digest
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
        stored, record = await _read(change, post)
        if cursor is not None and cursor > stored.view.cursor:
            raise Refusal(400, "invalid_cursor", "The cursor lies ahead of the thread's log.")
        admission = _Admission(change, post, stored, History(post, record), if_busy)
        return await admission.decide(rules, node.agents[agent_name].import_messages)

    return await node.change(post.thread_id, work, create_for=None if rejoin else agent_name)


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
        self.state: Json = {}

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
            self.state = await self._changed_state(rules)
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
        """The moment that an edit of an idle thread takes does not count."""
        if self.idle:
            return False
        thread_id = self.post.thread_id
        active = await runs.active(self.db, thread_id)
        unfinished = [*([active] if active else []), *await runs.queued(self.db, thread_id)]
        return any(run.kind != "edit" for run in unfinished) or bool(
            await interrupts.holding(self.db, thread_id)
        )

    async def _changed_state(self, rules: StateRules) -> Json:
        """Give the posted keys that are not echoes of what the client was sent."""
        current = self.view.state
        digests = {
            key: digest(value)
            for key, value in self.post.state.items()
            if key in rules.postable and (value is not None or key in current)
        }
        digests = {k: d for k, d in digests.items() if k not in current or digest(current[k]) != d}
        echoes = await self._echoes(digests) if digests else set()
        changed = {key: self.post.state[key] for key in digests if key not in echoes}
        for key, value in changed.items():
            rules.convert(key, value)
        return changed

    async def _echoes(self, digests: dict[str, str]) -> set[str]:
        thread_id, echoes = self.post.thread_id, set()
        cursors = [known.first_cursor for known in self.history.known.values()]
        cursors += [self.view.first_seen.get(message["id"]) for message in self.post.messages]
        if since := max(filter(None, cursors), default=0):
            past = self.view.past_values
            echoes = await views.past_values(self.db, thread_id, digests, since)
            echoes |= {key for key, value in digests.items() if past.get((key, value), 0) >= since}
        # A client that was cut off before any state reached it still holds what it posted then.
        newest = self.history.newest_known()
        if newest and newest.run_id:
            earlier = await runs.resolve(self.db, thread_id, newest.run_id)
            posted = ((earlier and earlier["fingerprint"]) or {}).get("state", {})
            echoes |= {key for key, value in digests.items() if posted.get(key) == value}
        return echoes

    async def _decide_interrupts(self, has_message: bool) -> bool:
        """Make the decisions in `resume`, and tell whether they end the pause."""
        decided, unknown = False, 0
        for entry in self.post.resume:
            actor = entry.get("metadata", {}).get("actor")
            actor = actor if isinstance(actor, str) and is_id(actor) else None
            if not (interrupt_id := entry["interruptId"] or legacy.answered(self.view, entry)):
                continue
            try:
                answer = interrupt_id, entry["status"], entry.get("payload"), actor
                decided |= await decisions.decide(self.change, *answer)
            except Refusal as refusal:
                if refusal.code not in (decisions.ALREADY_DECIDED, "interrupt_not_found"):
                    raise
                unknown += refusal.status == 404
        # AG-UI has a server skip unknown entries, but a post with nothing else would just vanish.
        if unknown and unknown == len(self.post.resume) and not has_message:
            raise Refusal(422, "interrupt_not_found", "`resume` names no interrupt of this thread.")
        if not decided:
            return False
        holding = await interrupts.holding(self.db, self.post.thread_id)
        over = any(map(ends_turn, holding)) or all(i.status != "open" for i in holding)
        if over and self.if_busy == "reject":
            self.if_busy = "enqueue"
        return over

    async def _make_way(self, rewinds_to: str | None = None) -> None:
        """A rewind never queues: it would erase from the transcript what was done meanwhile."""
        if self.if_busy == "reject" and await self._is_busy():
            raise Refusal(409, "thread_busy", "The thread is running or paused.")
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
                await self._command(wire.Say, type="steer", message=said)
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
        return await self._start("rewind", [fresh, *later], edited["id"], [edited, *later])

    async def _nothing_new(self) -> Ticket:
        last = self.history.last_user()
        if last and not self.post.resume and await self._asks_to_regenerate(last):
            await self._make_way(last.id)
            await messages.assign(self.db, self.post.thread_id, last.id, self.post.run_id)
            return await self._start("rewind", [], last.id)
        # A graph may run on state alone, and one that speaks first starts a thread with nothing.
        if self.idle and not self.post.resume and (self.state or not (last or self.view.cursor)):
            return await self._start("turn", [])
        run_id = last.run_id if last else None
        joined = await runs.find(self.db, self.post.thread_id, run_id) if run_id else None
        if self.thread["active_run_id"] and (joined is None or joined.over):
            run_id = self.thread["active_run_id"]
        return await self._join(run_id, [])

    async def _asks_to_regenerate(self, last: Known) -> bool:
        if last.position is None or last.run_id is None:
            return False
        run = await runs.find(self.db, self.post.thread_id, last.run_id)
        is_last_turn = self.view.find(last.id) is not None
        if run is None or not run.over or (is_last_turn and await self._is_busy()):
            return False
        if is_last_turn and run.status == "failed":
            return True
        # A tab that holds any answer, even one from another branch, is only stale.
        if self.post.messages[-1]["role"] != "user":
            return False
        has_answer = last.position + 1 < self.view.earlier + len(self.view.messages)
        return has_answer or run.status == "cancelled"

    async def _start(
        self,
        kind: Kind,
        new: list[Message],
        target: str | None = None,
        posted: list[Message] | None = None,
    ) -> Ticket:
        post, user = self.post, None
        if kind != "resume":
            user = self.change.requester
            await quotas.check_runs(self.change)
            if not self.idle:
                await quotas.check_queue(self.change)
        run_input = {"messages": new, "state": self.state, "target": target, "page": post.page}
        fingerprint = post.fingerprint(posted or new)
        await runs.add(
            self.db, post.thread_id, post.run_id, kind, run_input, fingerprint, self.idle, user
        )
        if self.idle:
            self.change.topics.add("work")
        starts_next = self.idle or await schedule(self.change) == post.run_id
        length = self.view.earlier + len(self.view.messages)
        in_step = starts_next and target is None and self.history.is_in_step(length, new)
        facts = {"is_repeat": False, "starts_next": starts_next, "in_step": in_step}
        return self._ticket(post.run_id, new, **facts)

    async def _join(self, run_id: str | None, new: list[Message]) -> Ticket:
        post = self.post
        if self.state:
            patch = [
                {"op": "add", "path": pointer("", k), "value": v} for k, v in self.state.items()
            ]
            await self._command(wire.EditState, type="edit_state", patch=patch)
        await runs.add_join(self.db, post.thread_id, post.run_id, post.fingerprint(new), run_id)
        if post.resume:
            await schedule(self.change)
        return self._ticket(run_id, is_repeat=False)

    async def _command(self, kind: type[wire.Say | wire.EditState], **fields: object) -> None:
        fields |= {"id": new_id(), "threadId": self.post.thread_id}
        await commands.accept(self.change, kind.model_validate(fields))
