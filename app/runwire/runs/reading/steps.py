"""A run's steps as LangGraph streams them, read from its checkpoints and its tasks' writes.

A row has the cursor of the event before it, and commits no later than the event after it. So all
rows before an event are there once that event is read. They are given at the next event that starts
or ends a step, or is the cue of one: the same for every reader, and never at a token.
"""

from collections import deque
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from runwire.engine.internals.outputs import COMMANDS_TASK, Keys
from runwire.engine.showing.steps import StoredCheckpoint, StoredTask, grouped
from runwire.runs.reading.shown_steps import NOTHING, ShownSteps
from runwire.runs.services.node import Node
from runwire.store import steps
from runwire_protocol.cues import StepCue, TaskCue
from runwire_protocol.values import Json

__all__ = ["NOTHING", "Part", "Steps"]


class Part(NamedTuple):
    """Something that the run may have streamed. It is loaded only if a client wants it."""

    mode: str
    namespace: str
    load: Callable[[], Awaitable[Any]]
    """It gives JSON that the caller may see, or else `NOTHING`."""


class Steps:
    def __init__(self, node: Node, thread_id: str, first_cursor: int) -> None:
        self._db, self._thread_id = node.db, thread_id
        self._keys: dict[str, Keys] = {}
        self.shown = ShownSteps(node, thread_id, self._keys)
        self._oldest = {"": ""}
        """By namespace, the checkpoint at which its graph was last known to stand."""
        self._unread_from = first_cursor
        self._ahead = deque[StoredCheckpoint | StoredTask]()
        self._unsaved: dict[str, StoredTask] = {}
        """The last values of each subgraph that has no checkpoints."""
        self._root_has_asked = False
        self._last_of_root: StoredCheckpoint | None = None
        self._results: dict[str, Json] = {}

    async def read_up_to(self, cursor: int, cues: Sequence[StepCue | TaskCue]) -> None:
        """Read the rows before an event. `cues` are those since the last such call."""
        for cue in cues:
            if cue["kind"] == "step" and not self._oldest.get(cue["namespace"]):
                self._oldest[cue["namespace"]] = cue["checkpoint"]
        namespaces = {"", *(cue["namespace"] for cue in cues)}
        oldest = {namespace: self._oldest.get(namespace, "") for namespace in namespaces}
        rows = await steps.between(self._db, self._thread_id, oldest, self._unread_from, cursor - 1)
        self._oldest.update({row.namespace: row.checkpoint_id for row in rows})
        self._ahead.extend(grouped(rows))
        self._unread_from = cursor
        self.shown.look_again()

    def has_read_up_to(self, cursor: int) -> bool:
        return cursor <= self._unread_from

    def pass_over(self, cursor: int, cue: StepCue | TaskCue | None) -> None:
        """As `before`, for a reader who wants none of that."""
        self._note(cue)
        self._unread_from = max(self._unread_from, cursor)
        while self._ahead and self._ahead[0].row.cursor < cursor:
            self._ahead.popleft()

    def _note(self, cue: StepCue | TaskCue | None) -> None:
        if cue and cue["kind"] == "step" and "keys" in cue:
            namespace = cue["namespace"]
            self._keys[namespace] = cue["keys"]
            self._oldest[namespace] = self._oldest.get(namespace) or cue["checkpoint"]

    @property
    def awaits_results(self) -> bool:
        return bool(self._results)

    def await_result(self, call_id: str, metadata: Json) -> None:
        """With no cues, only the log can say that a tool's result in a task's writes is new."""
        self._results[call_id] = metadata

    async def before(self, cursor: int, cue: StepCue | TaskCue | None) -> list[Part]:
        """Give what has come about since the last such event. Its rows must have been read."""
        self._note(cue)
        parts: list[Part] = []
        while self._ahead and self._ahead[0].row.cursor < cursor:
            stored = self._ahead.popleft()
            if isinstance(stored, StoredCheckpoint):
                if not stored.row.namespace:
                    self._last_of_root = stored
                load = partial(self.shown.values_if_new, stored)
                parts.append(Part("values", stored.row.namespace, load))
            elif stored.is_values:
                self._unsaved[stored.row.namespace] = stored
                parts.append(
                    Part("values", stored.row.namespace, partial(self.shown.values, stored))
                )
            elif cue and cue["kind"] == "task" and cue["id"] == stored.row.task_id:
                parts += self._of_task(stored, cue)
            else:
                parts += self._of_task(stored, {})
        if cue and cue["kind"] == "step" and cue["resumes"]:
            parts += await self._on_resuming(cue["namespace"], cue["checkpoint"], cursor)
        return parts

    def _of_task(self, task: StoredTask, cue: Mapping[str, Any]) -> Iterator[Part]:
        shown, namespace = self.shown, task.row.namespace
        if task.has_asked:
            self._root_has_asked |= not namespace
            yield Part("updates", namespace, partial(shown.questions, task))
            yield Part("values", namespace, partial(self._values_with_questions, task))
        elif task.has_finished:
            new = [("id", key, cue["metadata"]) for key in cue.get("messages", ())]
            new += [("tool_call_id", *result) for result in self._results.items()]
            self._results = {}
            for field, key, metadata in new:
                load = partial(shown.message, task, field, key, metadata)
                yield Part("messages-tuple", namespace, load)
            yield Part("updates", namespace, partial(shown.update, task, "is_cached" in cue))

    async def _on_resuming(self, namespace: str, checkpoint_id: str, cursor: int) -> list[Part]:
        """LangGraph tells the values again, and the updates of the tasks that need not run."""
        at, tasks = await self._step(namespace, checkpoint_id, cursor)
        commands = [task for task in tasks if task.is_command]
        finished = [
            task for task in tasks if task.row.node and task.has_finished and not task.is_call
        ]
        return [
            Part("values", namespace, partial(self.shown.values, at, commands)),
            *(Part("updates", namespace, partial(self.shown.update, t, True)) for t in finished),
        ]

    def at_pause(self, cursor: int, interrupt_ids: Sequence[str]) -> list[Part]:
        """Give what follows the last task of a run that ends with those interrupts open."""
        if self._root_has_asked:
            return [Part("values", "", partial(self._values_with_siblings, cursor))]
        return [
            Part("updates", "", partial(self.shown.questions_left, interrupt_ids)),
            Part("values", "", partial(self.shown.values_if_asking, cursor, interrupt_ids)),
        ]

    def at_end(self) -> list[Part]:
        """Give what follows the last step of a run whose graph has come to its end."""
        return [Part("values", "", partial(self.shown.values_if_released, self._last_of_root))]

    def at_end_of_cued_run(self, cursor: int) -> list[Part]:
        """LangGraph tells the values of a graph that has nothing to do, which no run calls."""
        if "" in self._keys:
            return []
        return [Part("values", "", partial(self.shown.values_left, cursor))]

    async def _values_with_questions(self, task: StoredTask) -> Any:
        cursor, namespace, checkpoint_id, *_ = task.row
        at, commands = await self._step(namespace, checkpoint_id, cursor, COMMANDS_TASK)
        values = await self.shown.values(at or self._unsaved.get(namespace), commands)
        return (values if isinstance(values, dict) else {}) | await self.shown.questions(task)

    async def _values_with_siblings(self, cursor: int) -> Any:
        at, tasks = await self._step("", self._oldest[""], cursor)
        keys = await self.shown.keys_of("")
        finished = [task for task in tasks if task.has_finished]
        if not any(task.writes_to(keys) for task in finished if not task.is_command):
            return NOTHING
        return await self.shown.values(at, finished)

    async def _step(
        self, namespace: str, checkpoint_id: str, before: int, only_task: str | None = None
    ) -> tuple[StoredCheckpoint | None, list[StoredTask]]:
        rows = await steps.of_step(
            self._db, self._thread_id, namespace, checkpoint_id, before, only_task
        )
        found = grouped(rows)
        tasks = [one for one in found if isinstance(one, StoredTask)]
        at = next((one for one in found if isinstance(one, StoredCheckpoint)), None)
        return at, sorted(tasks, key=lambda task: task.writes[0].task_path)
