"""Making the passes of a run add up to one call of its graph.

Invariant: a pass that goes on from a checkpoint of the same run gets what the earlier pass held
there in memory. Of the untracked values, which may be secrets or connections, only counters go into
the run's record. They go in together with their checkpoint or their task's writes.
"""

import copy
from collections.abc import Sequence
from typing import Any, TypeAlias

from runwire.engine.checkpoints.untracked import is_counter
from runwire.engine.execution.handled_errors import error_from, outline_of
from runwire.engine.internals.checkpoints import is_result
from runwire.engine.internals.hooks import Step
from runwire.engine.internals.unstored import GraphCall, Untracked, handled_error
from runwire.engine.record.unstored import Unstored

Writes: TypeAlias = Sequence[tuple[str, Any]]


class Carryover:
    """That of one attempt."""

    def __init__(self, record: Unstored) -> None:
        self._record = record
        self._untracked = {
            checkpoint_id: [Untracked(*counter) for counter in copy.deepcopy(kept["counters"])]
            for checkpoint_id, kept in record.by_checkpoint.items()
        }
        self._with_more_than_counters: set[str] = set()

    @property
    def is_portable(self) -> bool:
        """Another worker could go on from here with nothing lost."""
        return not self._with_more_than_counters

    def give_to(self, call: GraphCall) -> None:
        """Take a call that is about to make its first step. It may go on from an earlier pass."""
        if kept := self._record.by_checkpoint.get(call.checkpoint_id):
            call.go_on_with(kept["last_step"], self._untracked[call.checkpoint_id])
            for task_id, outline in kept["errors"].items():
                call.give_error(task_id, error_from(outline))

    def checkpoint_stored(self, call: GraphCall, parent_id: str | None, is_root: bool) -> None:
        passed = list(self._untracked) if is_root else [parent_id or ""]
        self._record.forget(passed)
        self._with_more_than_counters.difference_update(passed)
        for checkpoint_id in passed:
            self._untracked.pop(checkpoint_id, None)
        self._add(call, call.checkpoint_id, call.untracked())

    def task_stored(
        self, call: GraphCall, checkpoint_id: str, task_id: str, writes: Writes
    ) -> None:
        # A task that has written only untracked values comes with no writes.
        is_finished = not writes or any(is_result(channel) for channel, _ in writes)
        self._add(call, checkpoint_id, call.untracked_of(task_id) if is_finished else [])
        if isinstance(error := handled_error(writes), Exception):
            self._record.add_error(checkpoint_id, task_id, outline_of(error))

    def _add(self, call: GraphCall, checkpoint_id: str, untracked: list[Untracked]) -> None:
        self._untracked.setdefault(checkpoint_id, []).extend(untracked)
        counters = [[*one] for one in untracked if is_counter(one.value, call.has_tool)]
        self._record.add(checkpoint_id, call.last_step, copy.deepcopy(counters))
        if len(counters) < len(untracked):
            self._with_more_than_counters.add(checkpoint_id)


class PassCalls:
    """The calls of the root graph and its subgraphs in one pass."""

    def __init__(self, carryover: Carryover) -> None:
        self._carryover = carryover
        self._calls: dict[str, GraphCall] = {}
        """By namespace, those of the root graph's step."""
        self._at_first_step: set[str] = set()

    def before_step(self, step: Step) -> None:
        # A subgraph that a retry calls again in this pass starts empty, as it does in LangGraph.
        is_first = step.namespace not in self._calls
        call = self._calls[step.namespace] = step.graph_call()
        if is_first:
            self._carryover.give_to(call)
            self._at_first_step.add(step.namespace)

    def step_began(self, step: Step) -> None:
        if step.namespace in self._at_first_step:
            self._at_first_step.remove(step.namespace)
            self._calls[step.namespace].keep_finished_handlers()

    def task_stored(self, namespace: str, checkpoint_id: str, task_id: str, writes: Writes) -> None:
        if call := self._calls.get(namespace):
            self._carryover.task_stored(call, checkpoint_id, task_id, writes)

    def checkpoint_stored(self, namespace: str, checkpoint_id: str, parent_id: str | None) -> None:
        call = self._calls.get(namespace)
        # A graph does not wait for the checkpoint of its input, and may have gone on.
        if call and call.checkpoint_id == checkpoint_id:
            self._carryover.checkpoint_stored(call, parent_id, is_root=not namespace)
            if not namespace:
                self._calls = {"": call}
