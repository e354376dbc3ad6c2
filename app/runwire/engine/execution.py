"""One attempt at running a graph, in passes. Between two passes the graph stands still."""

import asyncio
import copy
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import merge_configs
from langgraph.channels import LastValue
from langgraph.errors import GraphDrained, GraphRecursionError
from langgraph.pregel.protocol import StreamProtocol
from langgraph.runtime import RunControl, Runtime
from langgraph.types import Command

from runwire.engine import internals, page, user
from runwire.engine.agent import Agent, Graph, is_functional
from runwire.engine.answers import Answers
from runwire.engine.asks import Ask, Asker
from runwire.engine.checkpoints import subgraph_at
from runwire.engine.editor import Editor
from runwire.engine.memory import store_for
from runwire.engine.messages import to_graph
from runwire.engine.progress import Log
from runwire.engine.questions import Questions
from runwire.engine.saver import RunSaver
from runwire.engine.state import StateRules
from runwire.engine.tap import Tap
from runwire.engine.tasks import node_path
from runwire.engine.transcript import Transcript
from runwire.engine.translate import Translator
from runwire.errors import Refusal
from runwire.store.database import Database
from runwire.store.runs import Claim
from runwire_protocol.values import Message

CANCEL_PATIENCE_SECONDS = 2
"""How long a node may take to clean up. After that it is left behind, unable to write."""


@dataclass(frozen=True)
class Standstill:
    """Why a pass ended."""

    cause: Literal["ended", "paused", "boundary", "halted", "page"]
    asks: list[Ask] = field(default_factory=list)


def config_for(agent: Agent, thread_id: str, **configurable: object) -> RunnableConfig:
    given: Any = dict(agent.config)
    return merge_configs(given, {"configurable": {"thread_id": thread_id, **configurable}})


class Execution:
    def __init__(
        self,
        agent: Agent,
        graph: Graph,
        config: RunnableConfig,
        rules: StateRules,
        db: Database,
        log: Log,
        claim: Claim,
        wants_boundary: Callable[[], Awaitable[bool]],
    ) -> None:
        lease, self.store = claim.lease, store_for(graph, db, claim.owner)
        self._brings_page = "page" in claim.input
        self.agent, self.graph, self.config, self.rules = agent, graph, config, rules
        self.db, self.log, self.lease, self.wants_boundary = db, log, lease, wants_boundary
        self.transcript = Transcript(db, log, lease.thread_id)
        self.editor = Editor(graph, RunSaver(db, log, *lease[:2]), rules, log, self.transcript)
        self.translator = Translator(agent, graph, rules, log, self.transcript)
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
        return {"messages": new, **page.state_for(self.log.progress.page, keys)}

    async def advance(
        self,
        graph_input: Any = None,
        answers: Answers | None = None,
        only_calls: Collection[str] | None = None,
    ) -> Standstill:
        """Run the graph until it stands still. What its code raises is raised here.

        With `only_calls`, the first step may call no model and no other tool, or it is halted.
        """
        answers = answers or Answers()
        if answers.by_interrupt:
            graph_input = Command(resume=answers.by_interrupt)
        self._pass = Pass(self, answers, only_calls)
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

    async def ask_at_breakpoint(self) -> Standstill:
        namespace, snapshot = (await self.editor.snapshots())[-1]
        if not snapshot.next:
            return Standstill("ended")
        return Standstill("paused", [self.asker().breakpoint(namespace, snapshot.next)])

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
    """One call of the graph. It is also its saver's observer."""

    def __init__(
        self, execution: Execution, answers: Answers, only_calls: Collection[str] | None
    ) -> None:
        self._run, self._answers = execution, answers
        self._translator, self._progress = execution.translator, execution.log.progress
        self._questions = Questions(answers.by_task)
        self._control = RunControl()
        self._over = asyncio.Event()
        self._finished: dict[str, list[str]] = {}
        self.tap = Tap(self._translator, self._questions, self._over.set)
        self.tap.only_calls = only_calls

    @property
    def halted(self) -> bool:
        return self.tap.halted

    async def run(self, graph_input: Any) -> Standstill:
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
            return Standstill("page" if self.tap.awaits_page else "halted")
        if task.cancelled():
            raise RuntimeError("The graph's own code cancelled it.")
        return task.result()

    async def _stream(self, graph_input: Any) -> Standstill:
        run = self._run
        graph = copy.copy(run.graph)
        graph.checkpointer = RunSaver(run.db, run.log, *run.lease[:2], observer=self)
        graph.store = run.store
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
                if internals.INTERRUPT in update:
                    asked = {interrupt.id for interrupt in update[internals.INTERRUPT]}
                    interrupt_ids = (interrupt_ids or set()) | asked
        except GraphDrained:
            return Standstill("boundary")
        except GraphRecursionError as error:
            raise Refusal(500, "recursion_limit", "The agent took too many steps.") from error
        except SystemExit as error:  # It would take the event loop, and every other run, with it.
            raise RuntimeError("The graph's code called exit().") from error
        if interrupt_ids is None:
            return Standstill("ended")
        if not interrupt_ids:
            return await run.ask_at_breakpoint()
        await run.log.flush()
        questions = await self._questions.collect(interrupt_ids)
        asker = run.asker()
        return Standstill("paused", [ask for asked in questions for ask in asker.asks(asked)])

    def _config(self) -> RunnableConfig:
        run = self._run
        ours = {
            internals.CONFIG_KEY_STREAM: StreamProtocol(self.tap.on_part, {"tasks", "values"}),
            internals.CONFIG_KEY_RUNTIME: Runtime(
                store=run.store, stream_writer=self.tap.on_written
            ),
        }
        config = merge_configs(run.config, {"callbacks": [self.tap], "configurable": ours})
        # Each pass would otherwise start with the whole budget again.
        limits = {**(run.graph.config or {}), **config}
        limit: Any = limits.get("recursion_limit", internals.DEFAULT_RECURSION_LIMIT)
        if run.steps:
            config["recursion_limit"] = max(1, limit - run.steps)
        return config

    def task_stored(self, task_id: str, writes: Sequence[tuple[str, Any]]) -> None:
        self._translator.task_stored(task_id, writes)
        if task := self._translator.tasks.get(task_id):
            self._finished.setdefault(task.namespace, []).append(task.name)
        if task_id in self._answers.tasks and any(key == internals.RESUME for key, _ in writes):
            self._progress.delivered.append(task_id)

    async def step_ending(self, namespace: str) -> None:
        run = self._run
        if not namespace:
            await run.transcript.tidy()
            if self.halted:
                return
            run.steps += 1
            self._progress.drafts.clear()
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


def _meets(breakpoints: Collection[str], nodes: Collection[str]) -> bool:
    return any(breakpoints == "*" or node in breakpoints for node in nodes if node != "__start__")
