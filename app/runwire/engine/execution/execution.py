"""One attempt at running a graph, in passes. Between two passes the graph stands still."""

import asyncio
import copy
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import merge_configs
from langgraph.channels import LastValue
from langgraph.errors import GraphDrained, GraphRecursionError
from langgraph.pregel.protocol import StreamProtocol
from langgraph.runtime import RunControl, Runtime

from runwire.engine.agent import Agent
from runwire.engine.checkpoints.saver import RunSaver
from runwire.engine.context import frontend, user
from runwire.engine.context.state import StateRules
from runwire.engine.execution.budget import Budget
from runwire.engine.execution.editor import Editor
from runwire.engine.execution.tap import Tap
from runwire.engine.graphs import Graph, is_functional, subgraph_at, walk
from runwire.engine.internals import hooks, private
from runwire.engine.internals.namespaces import node_path
from runwire.engine.interrupts.builder import Ask, Asker
from runwire.engine.interrupts.collector import Questions
from runwire.engine.interrupts.delivery import Answers
from runwire.engine.memory.store import memory_for, store_for
from runwire.engine.messages.convert import to_graph
from runwire.engine.record.log import Log
from runwire.engine.tools.finished_calls import FinishedCall, FinishedCalls
from runwire.engine.translation.transcript import Transcript
from runwire.engine.translation.translator import Translator
from runwire.errors import Refusal
from runwire.store.database import Database
from runwire.store.runs import LeasedRun
from runwire_protocol.values import Message

CANCEL_PATIENCE_SECONDS = 2
"""How long a node may take to clean up. After that it is left behind, unable to write."""


class NodeMissing(Refusal):
    def __init__(self, node: str) -> None:
        message = f"The run was to go on at the node {node!r}, which the graph no longer has."
        super().__init__(500, "node_missing", message)


@dataclass(frozen=True)
class PassResult:
    """Why a pass ended."""

    cause: Literal["ended", "paused", "boundary", "halted", "page"]
    asks: list[Ask] = field(default_factory=list)


class Execution:
    def __init__(
        self,
        agent: Agent,
        graph: Graph,
        config: RunnableConfig,
        rules: StateRules,
        db: Database,
        log: Log,
        leased: LeasedRun,
        budget: int,
        wants_boundary: Callable[[], Awaitable[bool]],
    ) -> None:
        lease, self.store = leased.lease, store_for(graph, db, leased.owner)
        self.memory = memory_for(db, leased.owner)
        self._brings_page = leased.spec.frontend is not None
        self.agent, self.graph, self.config, self.rules = agent, graph, config, rules
        self.db, self.log, self.lease, self.wants_boundary = db, log, lease, wants_boundary
        self.transcript = Transcript(db, log, lease.thread_id)
        self.editor = Editor(graph, RunSaver(db, log, *lease[:2]), rules, log, self.transcript)
        self.translator = Translator(agent, graph, rules, log, self.transcript)
        self.answers, self.budget = Answers(agent, log), Budget(budget, log.progress)
        self.steps = 0
        self._pass: Pass | None = None

    async def input_for(self, messages: Sequence[Message]) -> Any:
        """Give the graph's input for a turn that brings these messages."""
        new = [to_graph(message) for message in messages]
        if isinstance(self.graph.channels.get("messages"), LastValue):
            # With no reducer, the input would replace the history.
            new = [*((await self.editor.root()).values.get("messages") or ()), *new]
        if is_functional(self.graph) and self.graph.get_input_jsonschema().get("type") == "array":
            return new
        keys = self.graph.channels if self._brings_page else ()
        return {"messages": new, **frontend.state_for(self.log.progress.page, keys)}

    async def advance(
        self, graph_input: Any = None, only_calls: Collection[str] | None = None
    ) -> PassResult:
        """Run the graph until it stands still. What its code raises is raised here.

        With `only_calls`, the first step may call no model and no other tool, or it is halted.
        """
        self._pass = Pass(self, only_calls)
        return await self._pass.run(graph_input)

    def halt(self) -> None:
        """Cancel the pass that is under way. From now on it can show and store nothing."""
        if self._pass:
            self._pass.tap.halt()

    def ends_with(self, message_id: str) -> bool:
        """Tell whether that is the last message in the graph's history."""
        values = self.translator.root_values
        history = values.get("messages") if isinstance(values, dict) else None
        return bool(history) and getattr(history[-1], "id", None) == message_id  # type: ignore[index]

    def asker(self) -> Asker:
        return Asker(self.agent, self.graph, self.log.view, self.translator.tasks)

    async def ask_at_breakpoint(self) -> PassResult:
        namespace, snapshot = (await self.editor.snapshots())[-1]
        if not snapshot.next:  # The graph is at its end, or its next node is gone.
            return PassResult("boundary")
        asker = self.asker()
        asks = await self.inner_breakpoints(asker) or [asker.breakpoint(namespace, snapshot.next)]
        return PassResult("paused", asks)

    async def inner_breakpoints(self, asker: Asker) -> list[Ask]:
        """Ask about each subgraph that stands at a breakpoint, as a resume passes them all."""
        if not any(_has_breakpoints(graph) for _, graph in self.graph.get_subgraphs(recurse=True)):
            return []
        return [
            asker.breakpoint(namespace, snapshot.next)
            for namespace, snapshot in (await self.editor.snapshots())[1:]
            if _has_breakpoints(subgraph_at(self.graph, node_path(namespace)))
            and not snapshot.interrupts
            and len(list(walk(snapshot))) == 1
        ]

    async def stands_at_breakpoint(self) -> bool:
        """Tell whether an earlier attempt reached a breakpoint, which a new pass would run past."""
        if self.log.progress.at_breakpoint:
            return True
        graphs = [self.graph, *(graph for _, graph in self.graph.get_subgraphs(recurse=True))]
        if not any(getattr(graph, "interrupt_before_nodes", None) for graph in graphs):
            return False
        for namespace, snapshot in await self.editor.snapshots():
            graph = subgraph_at(self.graph, node_path(namespace))
            ours = (snapshot.metadata or {}).get("runwire_run") == self.lease.run_id
            if graph and ours and _meets(graph.interrupt_before_nodes, snapshot.next):
                return True
        return False


class Pass:
    """One call of the graph. It is also its saver's observer, and the listener of the hooks."""

    def __init__(self, execution: Execution, only_calls: Collection[str] | None) -> None:
        run = self._run = execution
        self._translator, self._progress = run.translator, run.log.progress
        self._questions = Questions()
        self._control = RunControl()
        self._over = asyncio.Event()
        self._finished: dict[str, list[str]] = {}
        self._loaded: set[str] = set()
        self._missing: str | None = None
        self._is_spent = False
        self._saver = RunSaver(run.db, run.log, *run.lease[:2], observer=self)
        self.tap = Tap(run.translator, self._questions, run.answers, run.budget, self._over.set)
        self.tap.only_calls = only_calls
        self.answer_index = self.tap.answer_index
        self.finished_calls = FinishedCalls(partial(self.tap.tell, self._saver.store_call))

    @property
    def halted(self) -> bool:
        return self.tap.halted

    async def run(self, graph_input: Any) -> PassResult:
        task = asyncio.create_task(self._stream(graph_input), name="runwire-graph")
        task.add_done_callback(lambda _: self._over.set())
        try:
            await self._over.wait()
        finally:
            was_halted, self.tap.halted = self.tap.halted, True
            if task.cancel():
                task.add_done_callback(lambda done: done.cancelled() or done.exception())
        if was_halted:
            await asyncio.wait([task], timeout=CANCEL_PATIENCE_SECONDS)
            return await self._why_halted()
        if task.cancelled():
            raise RuntimeError("The graph's own code cancelled it.")
        return task.result()

    async def _why_halted(self) -> PassResult:
        if self._missing is not None:
            raise NodeMissing(self._missing)
        if self.tap.over_budget:
            self._translator.tasks.pause_all()
            await self._run.transcript.withdraw_unsaved()
            return self._ask_to_go_on(is_mid_step=True)
        return PassResult("page" if self.tap.awaits_page else "halted")

    def _ask_to_go_on(self, is_mid_step: bool) -> PassResult:
        return PassResult("paused", [self._run.asker().budget(self._run.budget.limit, is_mid_step)])

    async def _stream(self, graph_input: Any) -> PassResult:
        run = self._run
        graph = copy.copy(run.graph)
        graph.checkpointer = self._saver
        graph.store = run.store
        run.memory.enter()
        interrupt_ids: set[str] | None = None
        try:
            async for update in graph.astream(
                graph_input,
                self._config(),
                context=user.context_for(run.agent, graph, run.config),
                control=self._control,
                durability="sync",
                stream_mode="updates",
            ):
                if private.INTERRUPT in update:
                    asked = {interrupt.id for interrupt in update[private.INTERRUPT]}
                    interrupt_ids = (interrupt_ids or set()) | asked
        except GraphDrained:
            return self._ask_to_go_on(False) if self._is_spent else PassResult("boundary")
        except GraphRecursionError as error:
            raise Refusal(500, "recursion_limit", "The agent took too many steps.") from error
        except SystemExit as error:  # It would take the event loop, and every other run, with it.
            raise RuntimeError("The graph's code called exit().") from error
        except hooks.SkipCall as error:
            raise RuntimeError(
                "A denied tool has its own `run`, so it cannot be skipped."
            ) from error
        if interrupt_ids is None:
            return PassResult("ended")
        if not interrupt_ids:
            return await run.ask_at_breakpoint()
        await run.log.flush()
        questions = await self._questions.collect(interrupt_ids)
        asker = run.asker()
        asks = [ask for asked in questions for ask in asker.asks(asked)]
        return PassResult("paused", asks + await run.inner_breakpoints(asker))

    def _config(self) -> RunnableConfig:
        run = self._run
        ours = {
            hooks.CONFIG_KEY: self,
            private.CONFIG_KEY_STREAM: StreamProtocol(self.tap.on_part, {"tasks", "values"}),
            private.CONFIG_KEY_RUNTIME: Runtime(store=run.store, stream_writer=self.tap.on_written),
        }
        config = merge_configs(run.config, {"callbacks": [self.tap], "configurable": ours})
        # Each pass would otherwise start with the whole budget again.
        limits = {**(run.graph.config or {}), **config}
        limit: Any = limits.get("recursion_limit", private.DEFAULT_RECURSION_LIMIT)
        if run.steps:
            config["recursion_limit"] = max(1, limit - run.steps)
        return config

    def loaded(self, checkpoint_id: str, calls: list[FinishedCall]) -> None:
        self._loaded.add(checkpoint_id)
        for call in calls:
            self.finished_calls.add(call)

    def before_step(self, loop: private.PregelLoop) -> None:
        # LangGraph passes over a task whose node is gone, and would report success.
        if loop.checkpoint["id"] in self._loaded:
            self._missing = self._missing or next(private.missing_nodes(loop), None)
            self.tap.allow(self._missing is None)
        if self._run.budget.is_spent(_namespace_of(loop)):
            self._is_spent = True
            self._control.request_drain()

    def step_began(self, loop: private.PregelLoop) -> None:
        run, namespace = self._run, _namespace_of(loop)
        # A subgraph that stores no checkpoints takes no notice of a drain.
        self.tap.allow_spending(not run.budget.is_spent(namespace))
        run.budget.count_step(namespace)
        self.tap.tell(run.answers.pass_breakpoints, namespace)
        step = namespace, loop.checkpoint["id"], len(loop.tasks)
        self.tap.tell(self._translator.last_reply.step_began, *step)

    def task_stored(self, task_id: str, writes: Sequence[tuple[str, Any]]) -> None:
        self._translator.task_stored(task_id, writes)
        if task := self._translator.tasks.get(task_id):
            self._finished.setdefault(task.namespace, []).append(task.name)

    async def step_ending(self, namespace: str) -> None:
        run = self._run
        if not namespace:
            await run.transcript.tidy()
            if self.halted:
                return
            run.steps += 1
            self._progress.drafts.clear()
            self._progress.asking = []
            self.finished_calls.clear()
            run.transcript.unshown.clear()
            if self._translator.root_values is not None:
                run.transcript.show_state(run.rules.shown(self._translator.root_values))
        self.tap.only_calls = None
        if self._progress.probe:
            self._progress.probe = "full"
        graph = subgraph_at(run.graph, node_path(namespace))
        finished = self._finished.pop(namespace, ())
        if graph and _meets(graph.interrupt_after_nodes, finished):
            self._progress.at_breakpoint = True

    async def step_stored(self, namespace: str) -> None:
        if await self._run.wants_boundary() and self.can_stand_still(namespace):
            self._control.request_drain()

    def can_stand_still(self, namespace: str) -> bool:
        """A drain stops every subgraph, and the code around one would run again on going on."""
        if not namespace:
            return True
        nodes, running = node_path(namespace), self._translator.tasks.running.values()
        return (
            len(running) == len(nodes)
            and not any(task.aside for task in running)
            and subgraph_at(self._run.graph, nodes, direct=True) is not None
        )


def _namespace_of(loop: private.PregelLoop) -> str:
    return "|".join(loop.checkpoint_ns)


def _has_breakpoints(graph: object) -> bool:
    return any(getattr(graph, f"interrupt_{when}_nodes", None) for when in ("before", "after"))


def _meets(breakpoints: Collection[str], nodes: Collection[str]) -> bool:
    return any(breakpoints == "*" or node in breakpoints for node in nodes if node != "__start__")
