"""Keeping, for a client that streams subgraphs, the steps of one that has no checkpointer.

They are stored as writes that belong to no checkpoint, so no graph reads them.
"""

from collections.abc import Mapping
from typing import Any

from runwire.engine.checkpoints.format import STREAMED_VALUES
from runwire.engine.execution.execution import Execution
from runwire.engine.execution.steps import StepSaver
from runwire.engine.internals import outputs
from runwire.engine.internals.checkpoints import EMPTY_RESULT
from runwire.engine.internals.streams import EndedTask, StepValues, StreamPart, folded_writes
from runwire.engine.messages.convert import new_id


class UnsavedSteps:
    def __init__(self, execution: Execution, saver: StepSaver) -> None:
        self._execution, self._saver = execution, saver
        self._checkpoint_ids: dict[str, str] = {}
        """By namespace, that of the step which is under way."""

    def step_is_due(self, namespace: str, checkpoint_id: str) -> None:
        self._checkpoint_ids[namespace] = checkpoint_id

    def take(self, part: StreamPart) -> None:
        if isinstance(part, StepValues) and part.namespace in self._checkpoint_ids:
            values: Any = part.values
            if isinstance(values, Mapping):
                values = self._execution.untracked.values(values)
            if not (isinstance(values, Mapping) and outputs.ASKED in values):
                self._store(part.namespace, new_id(), [(STREAMED_VALUES, values)])
        elif isinstance(part, EndedTask) and not part.failed:
            task = self._execution.translator.tasks.get(part.id)
            if task and task.namespace in self._checkpoint_ids:
                self._store(task.namespace, task.id, self._writes_of(part))

    def _writes_of(self, ended: EndedTask) -> list[tuple[str, Any]]:
        if ended.interrupts:
            return [(outputs.ASKED, ended.interrupts)]
        kept = self._execution.untracked.values(dict(ended.writes))
        writes = [(key, one) for key in kept for one in folded_writes(kept[key]) or [kept[key]]]
        return writes or [(EMPTY_RESULT, None)]

    def _store(self, namespace: str, task_id: str, writes: list[tuple[str, Any]]) -> None:
        self._saver.store_shown(namespace, self._checkpoint_ids[namespace], task_id, writes)
        if cues := self._execution.translator.cues:
            cues.task_stored(namespace, task_id, is_cached=False)
