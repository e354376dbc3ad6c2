"""Whether a checkpoint that a client names is a fork, and whether a branch may start there.

Invariant: a fork uses no decision a second time, and leads no text past a guardrail.
"""

from collections.abc import AsyncIterator
from typing import Literal, TypeAlias

from runwire.engine.checkpoints.format import is_repair, unpack
from runwire.engine.context.state import StateRules
from runwire.engine.editing import points
from runwire.engine.editing.points import Point
from runwire.engine.record.run import RunRecord
from runwire.errors import Refusal, no_such
from runwire.runs.services.lock import Change
from runwire.store import checkpoints, forks, interrupts, views
from runwire.store.checkpoints import Saved
from runwire.store.interrupts import Interrupt
from runwire_protocol.interrupts.sources import BreakpointSource

Purpose: TypeAlias = Literal["input", "update", "replay"]
_ANCESTORS_AT_ONCE = 32


def not_forkable(reason: str) -> Refusal:
    return Refusal(409, "not_forkable", reason)


def on_no_branch() -> Refusal:
    return not_forkable("That checkpoint is on none of the thread's branches, as after a retry.")


class Checkpoints:
    """Those of a locked thread's root graph."""

    def __init__(self, change: Change, stored: views.Stored, rules: StateRules) -> None:
        self._db, self._thread_id, self._node = change.db, change.thread.id, change.node
        self._stored, self._rules = stored, rules
        self._record = RunRecord.decode(stored.record)
        self.newest_id = self._record.position.checkpoint_id
        """As the last run to end has left it."""
        self.has_unchecked_edit = self._record.questions.recheck_on_resume
        self.may_retry = self._record.ways_back.cut_short_at is not None

    async def point(self, checkpoint_id: str | None = None) -> Point:
        wanted = checkpoint_id or self.newest_id
        return await points.read_point(self._db, self._thread_id, self._rules, wanted)

    async def is_newest(self, checkpoint_id: str, purpose: Purpose) -> bool:
        """Its client may not know of a repair that has followed it, or that its run has gone on."""
        if checkpoint_id == self.newest_id:
            return True
        saved = await self._find(checkpoint_id)
        if self._is_active_runs(saved):
            return not await forks.descendants(self._db, self._thread_id, checkpoint_id)
        if purpose == "replay":  # Going on from a failure or a stop keeps what had finished.
            cut = self._record.ways_back.cut_short_at
            return cut is not None and cut.snapshot.get("checkpoint") == checkpoint_id
        if self.newest_id is None or points.takes_input(saved):
            return False
        async for later in self._back_from(await self._find(self.newest_id)):
            if later.id == checkpoint_id or not is_repair(unpack(later).metadata):
                return later.id == checkpoint_id
        return False

    async def check_stands_at(self, namespace: str, checkpoint_id: str | None) -> None:
        """Refuse any checkpoint of a subgraph but the newest of one that is under way."""
        newest = await checkpoints.newest(self._db, self._thread_id, namespace)
        if newest is None:
            raise no_such("checkpoint")
        root_id = unpack(newest).metadata.get("parents", {}).get("")
        is_under_way = root_id is not None and await self.is_newest(root_id, "replay")
        if checkpoint_id not in (None, newest.id) or not is_under_way:
            raise not_forkable(
                "Of a subgraph's checkpoints, only the one at which it stands can be named. "
                "To go back, name one of the root graph's."
            )

    async def check_fork(self, checkpoint_id: str, purpose: Purpose, may_route: bool) -> None:
        saved = await self._find(checkpoint_id)
        if (pruned := self._stored.thread.pruned_cursor) and (saved.cursor or 0) <= pruned:
            message = "That checkpoint is older than the retention period."
            raise Refusal(410, "checkpoint_pruned", message)
        is_stored = not self._is_active_runs(saved)
        if is_stored and not await forks.first_branch_with(self._db, self._thread_id, saved.id):
            raise on_no_branch()
        if points.takes_input(saved):
            return
        point = await self.point(checkpoint_id)
        if purpose != "input":
            await self._check_uses_no_decision(saved, point)
        elif any(map(self._rules.agent.is_guard, point.next_nodes)):
            raise not_forkable("A guardrail has yet to check that checkpoint's last reply.")
        elif point.next_nodes and not may_route:
            message = (
                "New input there would pass over the rest of its turn, which may be a guardrail. "
                "Fork between two turns, or serve `Agent(client_routing=True)`."
            )
            raise Refusal(403, "forbidden", message)

    async def _check_uses_no_decision(self, saved: Saved, point: Point) -> None:
        if not point.next_nodes:
            return
        decided = await interrupts.resolved_with_cursors(self._db, self._thread_id)
        later = None
        async for earlier in self._back_from(saved):
            if not decided:
                return
            if later and points.follows_step(later) and earlier.cursor and later.cursor:
                used = [one for at, one in decided if earlier.cursor <= at < later.cursor]
                asked_at = await self.point(earlier.id) if used else point
                if any(self._still_lets_act(one, asked_at, point) for one in used):
                    raise not_forkable(
                        "That checkpoint lies between an approval and what it allowed. Fork from "
                        f"{earlier.id}, where the graph asks again."
                    )
            if points.takes_input(earlier):
                return
            later = earlier

    def _still_lets_act(self, interrupt: Interrupt, asked_at: Point, now: Point) -> bool:
        """A call is over with its result. Of any other action, Runwire cannot tell when it is."""
        if interrupt.is_denied or interrupt.body["reason"] == "runwire:budget":
            return False
        if asked_at.open_calls & now.open_calls:
            return True
        if now.answered_calls - asked_at.answered_calls:
            return False
        if interrupt.approvers > 1 or self._node.policy:
            return True
        is_question = not isinstance(interrupt.source, BreakpointSource)
        return is_question and interrupt.meaning.verdict == "approved"

    def _is_active_runs(self, saved: Saved) -> bool:
        stored = self._stored
        saved_at = stored.view.cursor - stored.new_events
        return stored.thread.active_run_id is not None and (saved.cursor or 0) > saved_at

    async def _find(self, checkpoint_id: str) -> Saved:
        saved = await checkpoints.find(self._db, self._thread_id, "", checkpoint_id)
        if saved is None:
            raise no_such("checkpoint")
        return saved

    async def _back_from(self, saved: Saved) -> AsyncIterator[Saved]:
        page = [saved]
        while page:
            for one in page:
                yield one
            page = await checkpoints.ancestors(
                self._db, self._thread_id, "", page[-1].id, _ANCESTORS_AT_ONCE
            )
