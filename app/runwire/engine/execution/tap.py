"""Listening to a running graph, with no queue in between.

Invariant: the translator hears of everything on the event loop, in the order in which it happened,
and before the saver does. That is what lets events and checkpoints commit together.
"""

from collections.abc import Collection
from typing import Any
from uuid import UUID

from langchain_core.messages import AIMessage, AIMessageChunk, ToolMessage
from langchain_core.outputs import ChatGeneration, LLMResult
from langgraph.config import get_config
from langgraph.constants import TAG_NOSTREAM
from langgraph.errors import GraphBubbleUp, ParentCommand
from langgraph.types import Command

from runwire.engine.brake import Brake, Cause
from runwire.engine.execution.background import Background
from runwire.engine.execution.execution import Execution
from runwire.engine.execution.pace import Pace
from runwire.engine.internals.callbacks import (
    StreamingHandler,
    asks_for_structured_output,
    current_run_id,
    interrupts_in,
    is_node_run,
)
from runwire.engine.internals.hooks import InterruptCall
from runwire.engine.internals.namespaces import task_id_in
from runwire.engine.internals.streams import EndedTask, PlannedTask, StepValues, StreamPart
from runwire.engine.interrupts.collector import QuestionCollector
from runwire.engine.interrupts.responder import Responder
from runwire.engine.messages.soundness import sound_reply, unparsable_if_cut
from runwire.engine.record.phase import Phase
from runwire.engine.tools.enclosing import EnclosingTools
from runwire.engine.tools.tool_uses import ToolUse, ToolUses
from runwire.engine.translation.emitted import named
from runwire_protocol.values import to_json


class Tap(StreamingHandler):
    """Its base class makes models stream without making every node do so."""

    raise_error = True

    def __init__(
        self,
        execution: Execution,
        brake: Brake,
        background: Background,
        questions: QuestionCollector,
        responder: Responder,
        asking_tools: Collection[str],
    ) -> None:
        super().__init__()
        self._translator, self._budget = execution.translator, execution.budget
        self._life, self._brake, self.tell = execution.log.record.life, brake, brake.tell
        self._questions, self._responder, self._asking_tools = questions, responder, asking_tools
        self._tools: dict[UUID, dict[str, Any]] = {}
        """The metadata of each tool that is running, which its end does not bring again."""
        self._enclosing = EnclosingTools()
        self._asking: dict[UUID | None, str] = {}
        """For a run outside any tool that has called `interrupt()`, its task."""
        self._uses, self._cues = ToolUses(), execution.translator.cues
        if self._cues:
            self.hear_pushed(self._cues.note_new)
        self._background, self._pace = background, Pace(execution.log)
        self._nodes: dict[UUID, str] = {}
        """For each node's run that is under way, its task."""
        self._models: dict[UUID, str] = {}
        """The same for each model's."""
        self._structured: set[UUID] = set()
        """The models' runs that are to give structured output."""

    @property
    def _is_rechecking(self) -> bool:
        return self._life.phase is Phase.RECHECKING

    def _metadata(self, run: dict[str, Any], inside: UUID | None) -> dict[str, Any]:
        return self._enclosing.added_to(run.get("metadata") or {}, inside)

    def on_part(self, part: StreamPart) -> None:
        """Take a part of the graph's own stream."""
        background = self._background
        if isinstance(part, PlannedTask):
            background.task_planned(part.id, part.namespace)
        match part:
            case StepValues() if not background.has_graph(part.namespace):
                self.tell(self._translator.values, part.namespace, part.values)
            case PlannedTask() if not background.has_graph(part.namespace):
                self.tell(self._translator.tasks.plan, part)
            case EndedTask() if not background.has_graph_of(part.id):
                self.tell(self._questions.task_paused, part.id, part.interrupts)
                self.tell(self._translator.task_ended, part)

    def on_chain_start(self, serialized: Any, inputs: Any, *, run_id: UUID, **run: Any) -> None:
        self._enclosing.chain_started(run_id, run.get("parent_run_id"))
        metadata, tags = self._metadata(run, run_id), run.get("tags") or ()
        task = task_id_in(metadata)
        if not is_node_run(run.get("name"), tags, metadata):
            if self._brake.cause and not self._background.has_task(task):
                self._brake.check()
        elif not self._background.has_graph_of(task):
            # LangGraph takes a halt for the node's own error, and would start its error handler.
            self._brake.check()
            self._nodes[run_id] = task
            self._background.task_started(task)
            if self._background.may_be_left(task):
                tags = [*tags, TAG_NOSTREAM]
            self.tell(self._translator.task_started, metadata, tags)
            if self._cues:
                self._cues.node_started(run_id, inputs, run)

    def on_chain_end(self, *result: Any, run_id: UUID, **__: Any) -> None:
        """A task's result comes through `on_part`."""
        if self._cues:
            self._cues.node_ended(run_id, result[0])
        self._asking.pop(run_id, None)
        self._chain_ended(run_id, by_itself=True)

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        """A `@task`'s pause is heard only here. Other errors come through `on_part`."""
        if self._cues:
            self._cues.node_ended(run_id, None)
        if task := self._asking.pop(run_id, None):
            self.tell(self._questions.task_paused, task, interrupts_in(error))
        if run_id in self._nodes and _is_failure(error):
            self.tell(self._translator.node_raised, self._nodes[run_id])
        if isinstance(error, ParentCommand) and run_id in self._nodes:
            self.tell(self._translator.task_left_subgraph, self._nodes[run_id])
        self._chain_ended(run_id, by_itself=isinstance(error, Exception))

    def _chain_ended(self, run_id: UUID, by_itself: bool) -> None:
        task = self._nodes.pop(run_id, None)
        if task and by_itself and not self._brake.cause:
            self._background.task_ended(task)

    def _is_in_background(self, run: dict[str, Any]) -> bool:
        return self._background.has_task(task_id_in(run.get("metadata") or {}))

    def on_chat_model_start(self, *_: Any, run_id: UUID, **run: Any) -> None:
        self._models[run_id] = task_id_in(run.get("metadata") or {})
        if asks_for_structured_output(run):
            self._structured.add(run_id)
        if self._is_in_background(run):
            return
        self._brake.halt_if(self._is_rechecking, Cause.RECHECK)
        run["metadata"] = self._metadata(run, run.get("parent_run_id"))
        self._brake.halt_if(self._translator.awaits_frontend(run["metadata"]), Cause.FRONTEND)
        caller = self._translator.caller(run["metadata"])
        self._brake.halt_if(not self._budget.allows_call(run_id, caller), Cause.BUDGET)
        if self._background.may_be_left(self._models[run_id]):
            run["tags"] = [TAG_NOSTREAM]  # If its node does return the reply, that is shown whole.
        self.tell(self._translator.model_started, run_id, run)

    def on_llm_start(self, *_: Any, run_id: UUID, **run: Any) -> None:
        self._models[run_id] = task_id_in(run.get("metadata") or {})
        if not self._is_in_background(run):
            self._brake.halt_if(self._is_rechecking, Cause.RECHECK)

    def on_llm_new_token(self, *_: Any, run_id: UUID, chunk: Any = None, **__: Any) -> None:
        if self._brake.cause and not self._background.has_task(self._models.get(run_id, "")):
            self._brake.check()
        if isinstance(message := getattr(chunk, "message", None), AIMessageChunk):
            self.tell(self._translator.token, run_id, message)
            self._pace.keep()

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: Any) -> None:
        self._models.pop(run_id, None)
        self._budget.call_ended(run_id)
        choices = [
            g for each in response.generations for g in each if isinstance(g, ChatGeneration)
        ]
        for choice in choices:
            # The model's caller is about to take its reply from this very object.
            if isinstance(choice.message, AIMessage):
                choice.message = sound_reply(choice.message, self._translator.tools.may_stand_in)
                if run_id in self._structured:
                    choice.message = unparsable_if_cut(choice.message)
        if choices and isinstance(choices[0].message, AIMessage):
            self.tell(self._translator.model_ended, run_id, choices[0].message)

    def on_llm_error(self, *_: Any, run_id: UUID, **__: Any) -> None:
        self._models.pop(run_id, None)
        self._budget.call_ended(run_id)
        self.tell(self._translator.model_failed, run_id)

    def on_tool_start(
        self, serialized: dict[str, Any], input_str: str, *_: Any, run_id: UUID, **run: Any
    ) -> None:
        if self._is_in_background(run):
            return
        metadata = self._metadata(run, run.get("parent_run_id"))
        given = input_str if run.get("inputs") is None else run["inputs"]
        use = self._uses.start(run_id, serialized.get("name", ""), given, metadata)
        self._responder.skip_if_denied(use)
        self._brake.halt_if(not self._may_run(use), Cause.RECHECK)
        self._enclosing.tool_started(run_id)
        self._tools[run_id] = self._enclosing.added_to(metadata, run_id)
        run |= {"metadata": metadata, "name": serialized.get("name")}
        self.tell(self._translator.tool_started, run_id, run)
        self.tell(self._questions.tool_started, run_id, use)

    def _may_run(self, use: ToolUse) -> bool:
        if not self._is_rechecking or use.key in self._asking_tools:
            return True
        # An edit may have changed its input, and so its key. With an answer it would act again.
        return use.name in self._asking_tools and not self._responder.has_answered(use)

    def answer_index(self, interrupt_call: InterruptCall) -> int | None:
        """Work out who calls `interrupt()`, and have the call answered."""
        self._brake.check()
        config = get_config()
        task = task_id_in(config.get("metadata", {}))
        self.tell(self._translator.task_asked, task)
        run_id = current_run_id(config)
        use = self._uses.of(self._enclosing.tool_run_of(run_id), task)
        if use is None:
            self._asking[run_id] = task
        return self._responder.answer_index(interrupt_call, task, use, config)

    def on_tool_end(self, output: Any, *, run_id: UUID, **__: Any) -> None:
        self.tell(self._questions.tool_ended, run_id, ())
        self.tell(self._translator.tool_ended, self._tools.pop(run_id, {}))
        end = self._translator.served_calls.end
        if isinstance(output, ToolMessage) and output.status == "error":
            self.tell(end, run_id, "failed")
        else:
            self.tell(end, run_id, "commanded" if isinstance(output, Command) else "succeeded")

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        self.tell(self._questions.tool_ended, run_id, interrupts_in(error))
        self._tools.pop(run_id, None)
        outcome = "failed" if _is_failure(error) else "paused"
        self.tell(self._translator.served_calls.end, run_id, outcome)

    def on_custom_event(self, name: str, data: Any, **run: Any) -> None:
        if self._is_in_background(run):
            return
        metadata = self._metadata(run, run.get("run_id"))
        # As JSON at once, since the graph may go on to change what it sent.
        value = to_json(data)
        self.tell(self._translator.custom, name, value, metadata, run.get("cue"))
        self._pace.keep(value)
        self._brake.check_if_persistent()

    def on_written(self, written: Any) -> None:
        """Take what the graph gave its stream writer."""
        config = get_config()
        run_id, metadata = current_run_id(config), config.get("metadata") or {}
        cue = self._cues.for_written(written, metadata) if self._cues else None
        self.on_custom_event(*named(written), metadata=metadata, run_id=run_id, cue=cue)


def _is_failure(error: BaseException) -> bool:
    return isinstance(error, Exception) and not isinstance(error, GraphBubbleUp)
