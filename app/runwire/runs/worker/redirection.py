"""Doing what a run's spec asks before the graph runs: a fork, a command or an update.

Invariant: all that may refuse comes first. The checkpoint, the transcript and the record then
change with no `await` between, so a takeover finds all of it done, or none.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from runwire.engine.checkpoints.levels import Level
from runwire.engine.editing.updates import Tried, try_update, try_writes, with_node_named
from runwire.engine.execution import breakpoints
from runwire.engine.execution.execution import Execution
from runwire.engine.internals.namespaces import node_path
from runwire.engine.messages import exact, files
from runwire.engine.messages.convert import text_in
from runwire.engine.record.drafts import Draft
from runwire.engine.record.position import Overwrite
from runwire.engine.translation.updated import updated
from runwire.errors import Refusal
from runwire.runs.control.writes import changes_route, lands_midway
from runwire.runs.worker import branching
from runwire.runs.worker.branching import WayBack
from runwire.runs.worker.ending import Ending
from runwire.runs.worker.loaded import LoadedRun
from runwire_protocol.directions import StateUpdate
from runwire_protocol.interrupts.sources import BreakpointSource
from runwire_protocol.messages import Message, showable, starts_turn, text_of
from runwire_protocol.values import Json


@dataclass(frozen=True)
class _Plan:
    level: Level
    back: WayBack | None
    tried: Tried | None


class Redirection:
    def __init__(self, run: LoadedRun, execution: Execution) -> None:
        self._run, self._execution, self._graph = run, execution, execution.standing
        self._spec, self._record = run.leased.spec, run.record

    @property
    def is_due(self) -> bool:
        spec = self._spec
        is_asked = bool(spec.fork_from or spec.command or spec.update or self._revisions)
        return is_asked and not self._record.position.is_redirected

    @property
    def _revisions(self) -> Sequence[Json]:
        """The messages of the run's input that replace or remove some of the thread's."""
        return self._spec.job.get("revisions", ()) if self._spec.job else ()

    async def make(self) -> None:
        plan = await self._plan()
        await self._graph.transcript.load_earlier_turns()
        old = plan.back.transcript if plan.back else self._run.log.view.messages
        new = self._transcript_after(plan, old)
        await self._keep_branches(plan, old, new)
        overwrite = await self._keep_overwritten(plan, old, new)

        if plan.back:
            self._go_back(plan.level, plan.back)
        if overwrite:
            self._record.position.note_overwrite(overwrite)
        self._show(plan, old, new)
        if self._run.leased.kind == "continue" and plan.back:
            plan.level.replay()
        if plan.tried:
            self._store(plan.level, plan.tried)
        if self._revisions or (plan.tried and new != old):
            self._record.position.mark_revised()
        self._record.position.mark_redirected()

    async def make_or_refuse(self) -> Ending | None:
        """A refusal fails the run, and leaves the graph where it stands, also if that is paused."""
        try:
            await self.make()
        except Refusal as refusal:
            if self._run.leased.kind == "retry":  # It has left the repaired checkpoint.
                raise
            return Ending("failed", refusal.as_error(), kept=[one.id for one in self._run.blocking])
        return None

    async def _plan(self) -> _Plan:
        spec, graph = self._spec, self._graph
        level = await graph.level(spec.update["namespace"] if spec.update else "", spec.fork_from)
        back = (
            await branching.way_back(self._run, graph, spec.fork_from) if spec.fork_from else None
        )
        tried = None
        if spec.command:
            tried = try_writes(graph.rules, [level], spec.command["update"], spec.command["goto"])
        elif spec.update:
            tried = await self._try(spec.update, level)
        return _Plan(level, back, tried)

    async def _try(self, update: StateUpdate, level: Level) -> Tried:
        graph, may_route = self._graph, update["may_route"]
        if level.namespace and level.namespace not in dict(await graph.snapshots()):
            raise Refusal(409, "not_forkable", "That subgraph is no longer under way.")
        if self._writes_in_place:
            inner = [] if level.namespace else (await graph.levels())[1:]
            writes = [*(update["supersteps"][0][0]["values"] or {}).items()]
            tried = try_writes(graph.rules, [level, *inner], writes)
        else:
            steps = await with_node_named(graph, level, update["supersteps"])
            tried = await try_update(graph.rules, level, steps, self._execution.config, may_route)
        if tried.is_rerouted and not may_route:
            raise changes_route()
        if tried.is_midway and tried.before != tried.after and not may_route:
            raise lands_midway()
        return tried

    @property
    def _writes_in_place(self) -> bool:
        """A new checkpoint would start a step that is half done again, with its side effects."""
        update = self._spec.update
        if update is None:
            return True
        (first, *others), *later = update["supersteps"]
        if self._spec.fork_from or first["as_node"] or others or later:
            return False
        if not isinstance(first["values"], dict | None):
            return False
        return any(
            not isinstance(one.source, BreakpointSource)
            or one.source.namespace != update["namespace"]
            for one in self._run.blocking
        )

    @property
    def _comes_with_answer(self) -> bool:
        """Whoever has answered knows of the change. An approval holds only as shown even so."""
        run = self._run
        return run.leased.kind == "resume" and len(run.blocking) == 1 and run.node.policy is None

    def _transcript_after(self, plan: _Plan, old: list[Message]) -> list[Message]:
        if plan.tried is None:
            brought = {m["id"]: showable(m) for m in self._run.entering_messages()}
            return [*(brought.pop(message["id"], message) for message in old), *brought.values()]
        if not self._graph.rules.conversation.reaches_root(node_path(plan.level.namespace)):
            return old
        return updated(old, plan.tried.before, plan.tried.after, self._record.turn.shown_ids)

    async def _keep_branches(self, plan: _Plan, old: list[Message], new: list[Message]) -> None:
        """Earlier checkpoints still have what an update takes away, and so must some branch."""
        same = set(map(id, old)) & set(map(id, new))
        renamed = plan.back.renamed if plan.back else ()
        changing: dict[str, Message | None] = {
            one["id"]: one for one in new if id(one) not in same or one["id"] in renamed
        }
        changing |= {exact.load(one).id or "": None for one in self._revisions}
        takes_away = len(same) < len(old)
        is_revised = any(map(self._execution.revised_by, self._revisions))
        leaving_at = branching.last_users_id(new)
        if plan.back:
            await branching.start_branch(self._run, leaving_at, plan.back.branch_id, changing)
        elif is_revised or (takes_away and not self._writes_in_place):
            await branching.start_branch(self._run, leaving_at, changing=changing)
        elif changing:
            await branching.spare_other_branches(self._run, changing)

    async def _keep_overwritten(
        self, plan: _Plan, old: list[Message], new: list[Message]
    ) -> Overwrite | None:
        """A branch's transcript may change after some of its own checkpoints were made."""
        level = plan.level
        untouched = self._spec.fork_from or self._record.position.checkpoint_id
        if plan.tried is None:  # The graph takes in an input only after a checkpoint or two.
            revised = [one for one in map(exact.load, self._revisions) if one.type != "remove"]
            texts = {one.id: text_in(one) for one in revised}
            new = [
                one if texts.get(one["id"]) in (None, text_of(one)) else one.copy() for one in old
            ]
        elif plan.back or not self._writes_in_place:
            return None
        elif not level.namespace:
            untouched = level.parent_id
        if untouched is None or set(map(id, old)) <= set(map(id, new)):
            return None
        return await branching.keep_overwritten(self._run, untouched, old, new, plan.tried is None)

    def _go_back(self, level: Level, back: WayBack) -> None:
        entering = self._run.entering_messages()
        self._record.go_back(back.position, [*back.due, *(m["id"] for m in entering)])
        if not self._run.leased.gives_input:
            self._record.begin_turn([m for m in back.transcript if starts_turn(m)])
            self._record.turn.set_job(None)
        self._graph.show_state(level.values)

    def _show(self, plan: _Plan, old: list[Message], new: list[Message]) -> None:
        log, kept = self._run.log, set(map(id, old))
        if plan.tried:
            new = [one if id(one) in kept else files.by_address(log, one) for one in new]
        if plan.level.namespace:  # The root graph has yet to get them.
            for message_id in {m["id"] for m in new} - {m["id"] for m in old}:
                self._record.drafts.add(message_id, Draft.of_no_task())
        if new != log.view.messages:
            self._graph.transcript.replace(new)
            self._execution.translator.transcript_replaced()

    def _store(self, level: Level, tried: Tried) -> None:
        record, before = self._record, self._run.log.view.state
        tried.store()
        if self._writes_in_place:
            self._graph.show_written(level, tried.values.keys())
            if not self._comes_with_answer:
                record.questions.note_edit()
        elif not level.namespace:
            self._graph.show_state(tried.values)
            record.drafts.forget_all()
            record.questions.end_step()
        self._keep_ways_back(before)

    def _keep_ways_back(self, before: Json) -> None:
        """A retry or a regeneration can make an edit of the shared state again, and no more."""
        ways_back, after = self._record.ways_back, self._run.log.view.state
        steps = self._spec.update["supersteps"] if self._spec.update else []
        updates = [one for step in steps for one in step]
        keys = {key for one in updates if isinstance(one["values"], dict) for key in one["values"]}
        names_node = any(one["as_node"] for one in updates)
        if updates and not names_node and keys <= self._graph.rules.editable:
            state = {key: after[key] for key in keys & after.keys()}
            ways_back.note_edit({"base": before, "state": state})
        else:
            ways_back.forget_all()

    async def as_whole_run(self) -> Ending:
        """Make an update. The run's output says what came of it, since a refusal is no failure."""
        update, blocking = self._spec.update, self._run.blocking
        assert update is not None
        all_ids = [interrupt.id for interrupt in blocking]
        try:
            if self.is_due:
                await self.make()
        except Refusal as refusal:
            output = {"refusal": {"status": refusal.status, **refusal.as_error()}}
            return Ending("succeeded", kept=all_ids, output=output)
        saved = (await self._graph.level(update["namespace"])).saved
        assert saved is not None
        made = {"checkpoint_id": saved.checkpoint["id"]}
        asks = any(not isinstance(one.source, BreakpointSource) for one in blocking)
        if asks and self._writes_in_place:
            # Nothing runs now. An answer is then given only if its question is still the same.
            self._record.questions.set_recheck_on_resume(True)
            return Ending("succeeded", kept=all_ids, output=made)
        stays_paused = bool(blocking) and not self._spec.fork_from
        if stays_paused or await breakpoints.stands_at_own(self._execution):
            self._record.ways_back.forget_all()  # The turn goes on from this pause.
            asked = (await breakpoints.ask_to_pass(self._execution)).new_interrupts
            return Ending("succeeded", new_interrupts=asked, output=made)
        due = await self._graph.nodes_due_at(made["checkpoint_id"])
        return Ending("succeeded", output=made, leaves_nodes=bool(due))
