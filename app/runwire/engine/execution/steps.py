"""What happens as a task or a step of the graph ends, which LangGraph tells only its checkpointer.

Invariant: a step's last events, its checkpoint and the run's new phase are added to the log with no
`await` between them, so they commit together. The graph waits for that commit before it goes on.
"""

from collections import defaultdict
from collections.abc import Container, Sequence
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
)
from langgraph.runtime import RunControl

from runwire.engine.brake import Brake
from runwire.engine.checkpoints.histories import is_history
from runwire.engine.checkpoints.live import LiveValues
from runwire.engine.checkpoints.reader import LoadedCheckpoint
from runwire.engine.checkpoints.saver import RunSaver
from runwire.engine.checkpoints.undeclared import undeclared_values
from runwire.engine.checkpoints.values import Cutting, Value
from runwire.engine.execution import breakpoints
from runwire.engine.execution.background import Background
from runwire.engine.execution.carryover import PassCalls
from runwire.engine.execution.execution import Execution
from runwire.engine.graphs import goes_on_in_place
from runwire.engine.internals import checkpoints
from runwire.engine.internals.namespaces import node_path
from runwire.engine.record.phase import Move
from runwire.engine.serde import Unstorable
from runwire.engine.tools.finished_calls import FinishedCall, FinishedCalls


class StepSaver(RunSaver):
    """The checkpointer of one pass. It stores nothing under the brake, or in the background."""

    def __init__(
        self,
        execution: Execution,
        brake: Brake,
        control: RunControl,
        background: Background,
        calls: PassCalls,
    ) -> None:
        super().__init__(execution.db, execution.log, execution.lease, execution.serde)
        self._execution, self._brake, self._control = execution, brake, control
        self._background, self._calls = background, calls
        self._finished_nodes: defaultdict[str, list[str]] = defaultdict(list)
        """By namespace, those of the step that is under way."""
        self._begun_nodes: dict[str, list[str]] = {}
        """The same step's nodes, including those that an earlier pass has finished."""
        self.loaded_ids: set[str] = set()
        """The checkpoints that this pass has read. An older graph may have left them."""
        self.finished_calls = FinishedCalls(self.keep_call, self.akeep_call)
        self._resting, execution.standing.live = execution.standing.live, LiveValues()
        self.live = LiveValues()
        self._unstorable: Unstorable | None = None
        self._undeclared: dict[str, Value] = {}
        """The stored values of the keys that the root graph's state once had, and has no longer."""

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        if self._background.has_graph(config["configurable"].get("checkpoint_ns", "")):
            return None
        if found := await super().aget_tuple(config):
            namespace = found.config["configurable"]["checkpoint_ns"]
            self._resting.hand_to(namespace, found.checkpoint)
            self.live.note_first(namespace, found.checkpoint)
        return found

    def cut_call(self, call: FinishedCall) -> Cutting | None:
        output = self._execution.untracked.tool_output(call.output)
        return super().cut_call(call._replace(output=output))

    def keep_call(self, call: FinishedCall) -> None:
        """Store a call that has finished in a thread."""
        if cutting := self.cut_call(call):
            cutting.finish()
            self._brake.tell(self.store_call, call, cutting)

    async def akeep_call(self, call: FinishedCall) -> None:
        if cutting := self.cut_call(call):
            self._brake.tell(self.store_call, call, await cutting.in_slices())

    def step_began(self, namespace: str, nodes: list[str]) -> None:
        self._begun_nodes[namespace] = nodes

    def _note_loaded(self, loaded: LoadedCheckpoint) -> None:
        super()._note_loaded(loaded)
        self.loaded_ids.add(loaded.id)
        if not loaded.namespace:
            self._execution.own_state.note_committed(loaded.id)
            self._undeclared = undeclared_values(self._execution.graph, loaded.values)
        for channel, held in loaded.held.items():
            if is_history(held.value):
                self._history(loaded.namespace, channel).start_from(loaded.values[channel], held)
        for call in loaded.finished_calls:
            self.finished_calls.add(call)

    def _values_of(
        self, namespace: str, parent_id: str | None, checkpoint: Checkpoint, changed: Container[str]
    ) -> dict[str, Value | Cutting]:
        values = super()._values_of(namespace, parent_id, checkpoint, changed)
        return values if namespace else {**self._undeclared, **values}

    async def aput_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        if self._brake.cause or self._background.has_graph(config["configurable"]["checkpoint_ns"]):
            return
        try:
            await super().aput_writes(config, writes, task_id, task_path)
        except Unstorable as error:  # LangGraph would end the step before it looked at the error.
            self._unstorable = error
            raise

    def _store_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str,
        cuttings: Sequence[Cutting],
    ) -> None:
        if self._brake.cause:
            return
        super()._store_writes(config, writes, task_id, task_path, cuttings)
        where = config["configurable"]
        self._calls.task_stored(where["checkpoint_ns"], where["checkpoint_id"], task_id, writes)
        translator = self._execution.translator
        translator.task_stored(task_id, writes, self._last.keys())
        if task := translator.tasks.get(task_id):
            if translator.cues:
                translator.cues.task_stored(where["checkpoint_ns"], task_id, task.is_cached)
            self._finished_nodes[task.namespace].append(task.name)

    def _node_of(self, task_id: str) -> str | None:
        task = self._execution.translator.tasks.get(task_id)
        return task.name if task else None

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        namespace = config["configurable"]["checkpoint_ns"]
        if self._background.has_graph(namespace):
            return config
        ends_step = checkpoints.ends_step(metadata)
        self._brake.check()
        if self._unstorable:
            raise self._unstorable
        storable = self._execution.untracked.checkpoint(namespace, checkpoint)
        stored = await super().aput(config, storable, metadata, new_versions)
        self.live.note(namespace, checkpoint)
        parent_id = config["configurable"].get("checkpoint_id")
        self._calls.checkpoint_stored(namespace, checkpoint["id"], parent_id)
        self._note_checkpoint(namespace, ends_step)
        if ends_step:
            await self._commit_step(namespace, checkpoint["id"])
        return stored

    async def _before_checkpoint(
        self, namespace: str, metadata: CheckpointMetadata, new_versions: ChannelVersions
    ) -> None:
        self._brake.check()
        if checkpoints.ends_step(metadata) and not namespace:
            await self._end_root_step(new_versions)

    async def _commit_step(self, namespace: str, checkpoint_id: str) -> None:
        await self._log.flush()
        if not namespace:
            self._execution.own_state.note_committed(checkpoint_id)
        await self._drain_if_wanted(namespace)

    async def _end_root_step(self, written: ChannelVersions) -> None:
        """Bring the transcript into line with the step, and forget what was kept for a repeat."""
        execution, record = self._execution, self._log.record
        await execution.transcript.withdraw_discarded()
        self._brake.check()
        record.drafts.forget_all()
        record.questions.end_step()
        self.finished_calls.clear()
        execution.transcript.unshown.forget()
        execution.translator.root_step_ended()
        if (values := execution.translator.root_values) is not None:
            execution.transcript.show_state(execution.standing.saved_state.after(values, written))

    def _note_checkpoint(self, namespace: str, ends_step: bool) -> None:
        record = self._log.record
        is_boundary = ends_step and self._can_drain_at(namespace)
        record.position.set_boundary(namespace if is_boundary else None)
        if not namespace:
            record.life.move(Move.ROOT_CHECKPOINT)
        elif ends_step:
            record.life.move(Move.SUBGRAPH_STEP)
        if ends_step:
            record.routes.add_step(node_path(namespace), self._begun_nodes.pop(namespace, []))
            finished = self._finished_nodes.pop(namespace, [])
            if breakpoints.stops_after(self._execution.graph, namespace, finished):
                record.life.move(Move.BREAKPOINT)

    async def _drain_if_wanted(self, namespace: str) -> None:
        execution = self._execution
        is_wanted = await execution.commands.need_boundary() or execution.may_leave
        if is_wanted and self._can_drain_at(namespace) and not self._control.drain_requested:
            self._control.request_drain()

    def _can_drain_at(self, namespace: str) -> bool:
        """A drain stops every subgraph, and the code around one would run again on going on.

        So in a subgraph it is safe only if that is a node itself, nothing runs or has paused
        beside it, and each graph around it stores checkpoints and is on its first attempt.
        """
        if not namespace:
            return True
        nodes, tasks = node_path(namespace), self._execution.translator.tasks
        running = tasks.running.values()
        return (
            len(running) == len(nodes)
            and not tasks.has_paused
            and not any(task.aside or task.is_retried for task in running)
            and goes_on_in_place(self._execution.graph, nodes)
        )
