"""One pass: one call of the graph, until it ends, pauses, rests between steps or is halted."""

import asyncio
import copy
from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import ensure_config, merge_configs
from langgraph.constants import START
from langgraph.errors import GraphDrained, GraphRecursionError
from langgraph.runtime import RunControl

from runwire.engine.brake import Brake, Cause
from runwire.engine.checkpoints.own_state import OwnState
from runwire.engine.execution import breakpoints
from runwire.engine.execution.background import Background
from runwire.engine.execution.carryover import PassCalls
from runwire.engine.execution.execution import Execution
from runwire.engine.execution.model_inputs import ModelInputs
from runwire.engine.execution.result import NodeMissing, PassResult
from runwire.engine.execution.steps import StepSaver
from runwire.engine.execution.tap import Tap
from runwire.engine.execution.unsaved_steps import UnsavedSteps
from runwire.engine.graphs import Graph
from runwire.engine.internals import hooks, outputs, streams
from runwire.engine.internals.namespaces import task_id_in
from runwire.engine.interrupts.collector import QuestionCollector
from runwire.engine.interrupts.delivery import Answers
from runwire.engine.interrupts.responder import Responder
from runwire.engine.isolation.tenant import current_tenant
from runwire.engine.messages.soundness import sound_reply
from runwire.engine.translation.cues import Cues
from runwire.errors import Refusal

CANCEL_PATIENCE_SECONDS = 2
"""How long a node may take to clean up. After that it is left behind, unable to write."""
_BUDGET_SPENT = "budget"


async def run_pass(
    execution: Execution,
    answers: Answers,
    graph_input: Any = None,
    asking_tools: Collection[str] = (),
) -> PassResult:
    """Run the graph until it stands still. What its code raises is raised here.

    While the run is rechecking, only the `asking_tools` (keys or names) may run, and no model.
    """
    # The commit of `START`'s step passes the fence before any node runs. An entrypoint has none.
    if START not in execution.graph.nodes:
        await execution.log.flush()
    if execution.signals.halt_reason:
        return PassResult("halted")
    return await _Pass(execution, answers, asking_tools).run(graph_input)


class _Pass:
    """It is also the listener of the hooks."""

    def __init__(
        self, execution: Execution, answers: Answers, asking_tools: Collection[str]
    ) -> None:
        self._execution, self._answers = execution, answers
        self._is_over = asyncio.Event()
        self._brake = Brake(self._is_over.set)
        self._control, self._questions = RunControl(), QuestionCollector()
        self._missing_node: str | None = None
        self._background, self._calls = Background(), PassCalls(execution.carryover)
        self._saver = StepSaver(
            execution, self._brake, self._control, self._background, self._calls
        )
        responder = Responder(self._brake, self._questions, answers)
        self._tap = Tap(
            execution, self._brake, self._background, self._questions, responder, asking_tools
        )
        cues = execution.translator.cues
        self._unsaved = UnsavedSteps(execution, self._saver) if cues and cues.subgraphs else None
        self.answer_index = self._tap.answer_index
        self.finished_calls = self._saver.finished_calls
        self.sound_reply = partial(
            sound_reply, may_stand_in=execution.translator.tools.may_stand_in
        )
        self.model_input = ModelInputs(execution.log, self._brake).for_call

    async def run(self, graph_input: Any) -> PassResult:
        brake = self._brake
        with self._execution.log.limits.enforced(partial(brake.apply, Cause.LIMIT)):
            task = asyncio.create_task(self._stream(graph_input), name="runwire-graph")
            task.add_done_callback(lambda _: self._is_over.set())
            try:
                with self._execution.signals.on_halt(partial(brake.apply, Cause.SIGNAL)):
                    await self._is_over.wait()
            finally:
                brake.apply(Cause.PASS_OVER)
                if task.cancel():
                    _leave_behind(task)
                self._execution.translator.pass_ended()
        if brake.cause is not Cause.PASS_OVER:
            await asyncio.wait([task], timeout=CANCEL_PATIENCE_SECONDS)
            return await self._result_of_halt()
        if task.cancelled():
            raise RuntimeError("The graph's own code cancelled it.")
        return task.result()

    async def _result_of_halt(self) -> PassResult:
        if self._missing_node is not None:
            raise NodeMissing(self._missing_node)
        if self._brake.cause is Cause.LIMIT and (passed := self._execution.log.limits.passed):
            raise passed
        if self._brake.cause is Cause.BUDGET:
            self._execution.translator.tasks.pause_all()
            await self._execution.transcript.withdraw_unsaved()
            return self._ask_for_budget(is_mid_step=True)
        return PassResult("frontend" if self._brake.cause is Cause.FRONTEND else "halted")

    def _ask_for_budget(self, is_mid_step: bool) -> PassResult:
        builder, limit = self._execution.interrupt_builder(), self._execution.budget.limit
        return PassResult("paused", [builder.for_budget(limit, is_mid_step)])

    async def _stream(self, graph_input: Any) -> PassResult:
        try:
            interrupt_ids = await self._call_graph(graph_input)
        except GraphDrained:
            if self._control.drain_reason == _BUDGET_SPENT:
                return self._ask_for_budget(is_mid_step=False)
            resting_in = self._execution.log.record.position.boundary_namespace or ""
            self._execution.standing.live = self._saver.live.around(resting_in)
            return PassResult("boundary")
        except GraphRecursionError as error:
            raise Refusal(500, "recursion_limit", "The agent took too many steps.") from error
        except hooks.SkipCall as error:
            message = "A denied tool has its own `run`, so it cannot be skipped."
            raise RuntimeError(message) from error
        if interrupt_ids is None:
            return PassResult("ended")
        if not interrupt_ids:
            return await breakpoints.ask_to_pass(self._execution)
        return await self._ask(interrupt_ids)

    async def _call_graph(self, graph_input: Any) -> set[str] | None:
        """Give the ids of the interrupts that paused it, or `None`. A breakpoint has no id."""
        execution = self._execution
        graph = copy.copy(execution.graph)
        graph.checkpointer, graph.store = self._saver, execution.store
        execution.memory.enter()
        interrupt_ids: set[str] | None = None
        async for update in graph.astream(
            graph_input,
            self._config(),
            context=execution.context,
            control=self._control,
            durability="sync",
            stream_mode="updates",
        ):
            if (interrupts := streams.pause_in(update)) is not None:
                asked = {interrupt.id for interrupt in interrupts}
                interrupt_ids = (interrupt_ids or set()) | asked
        return interrupt_ids

    async def _ask(self, interrupt_ids: set[str]) -> PassResult:
        await self._execution.log.flush()
        questions = await self._questions.collect(interrupt_ids)
        builder = self._execution.interrupt_builder()
        new = [interrupt for asked in questions for interrupt in builder.for_question(asked)]
        new += await breakpoints.interrupts_in_subgraphs(self._execution, builder)
        return PassResult("paused", new)

    def _config(self) -> RunnableConfig:
        execution, tap = self._execution, self._tap
        on_part = self._on_part if self._unsaved else tap.on_part
        ours = streams.listening_entries(on_part, tap.on_written, execution.store)
        ours[hooks.CONFIG_KEY] = self
        return merge_configs(execution.config, {"callbacks": [tap], "configurable": ours})

    def _on_part(self, part: streams.StreamPart) -> None:
        assert self._unsaved is not None
        self._tap.on_part(part)
        self._brake.tell(self._unsaved.take, part)

    def state_reader(self, graph: Graph, config: RunnableConfig, usual: object) -> OwnState | None:
        """Ours stands in for the checkpointer that the run's graph was compiled with, or lacks."""
        own_state, replaced = self._execution.own_state, self._execution.graph.checkpointer
        is_replaced = graph.checkpointer is replaced and own_state.is_named_in(config)
        if not (is_replaced or isinstance(usual, StepSaver | OwnState)):
            return None
        caller = task_id_in(ensure_config().get("metadata", {}))
        return own_state.for_call(self._background.has_task(caller))

    def before_step(self, step: hooks.Step) -> None:
        if self._background.has_graph(step.namespace):
            step.ignore_drains()
            return
        self._calls.before_step(step)
        if cues := self._execution.translator.cues:
            self._cue_step(cues, step)
        if step.namespace:
            self._execution.translator.tools.met.update(step.tools)
        # LangGraph passes over a task whose node is gone, and would report success.
        if step.checkpoint_id in self._saver.loaded_ids:
            self._missing_node = self._missing_node or next(step.missing_nodes(), None)
            self._brake.halt_if(self._missing_node is not None, Cause.NODE_MISSING)
        if self._execution.budget.is_spent(step.namespace):
            self._control.request_drain(_BUDGET_SPENT)

    def _cue_step(self, cues: Cues, step: hooks.Step) -> None:
        where = step.namespace, step.checkpoint_id
        resumes = step.checkpoint_id in self._saver.loaded_ids or step.is_at_fork
        keys = step.keys if step.namespace else outputs.keys_of(self._execution.graph)
        self._brake.tell(cues.step_is_due, *where, resumes, keys)
        if self._unsaved and not step.is_saved:
            self._brake.tell(self._unsaved.step_is_due, *where)

    def step_began(self, step: hooks.Step) -> None:
        if self._background.has_graph(step.namespace):
            return
        self._calls.step_began(step)
        budget, brake, namespace = self._execution.budget, self._brake, step.namespace
        # A subgraph that stores no checkpoints takes no notice of a drain.
        brake.halt_if(budget.is_spent(namespace), Cause.BUDGET)
        budget.count_step(namespace)
        if not namespace:  # Before any node can change it in place.
            self._execution.standing.saved_state.after(self._execution.translator.root_values)
            brake.tell(self._execution.translator.root_step_began)
        self._saver.step_began(namespace, step.nodes)
        brake.tell(self._answers.pass_breakpoints, namespace)
        last_reply = self._execution.translator.last_reply
        brake.tell(last_reply.step_began, namespace, step.checkpoint_id, len(step.nodes))

    def no_try_follows(self, task_id: str) -> None:
        self._brake.tell(self._execution.translator.no_try_follows, task_id)

    def task_cached(self, config: Mapping[str, Any], writes: list[tuple[str, Any]]) -> None:
        metadata, tags = config.get("metadata") or {}, config.get("tags") or ()
        self._brake.tell(self._execution.translator.task_cached, metadata, tags, writes)


def _leave_behind(task: asyncio.Task[PassResult]) -> None:
    """Give a cancelled graph time to clean up, and after that keep it from spinning."""
    tenant = current_tenant()
    assert tenant is not None
    timer = tenant.loop.call_later(CANCEL_PATIENCE_SECONDS, tenant.leave_behind)
    task.add_done_callback(lambda _: timer.cancel())
    task.add_done_callback(_ignore_error)


def _ignore_error(task: asyncio.Task[PassResult]) -> None:
    """asyncio would log the error of a task that nobody awaits."""
    if not task.cancelled():
        task.exception()
