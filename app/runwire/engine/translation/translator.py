"""What a graph does, as AG-UI events. One short handler for each thing that can happen."""

import contextlib
import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from langchain_core.messages import AIMessage, AIMessageChunk, UsageMetadata
from langgraph.channels import BinaryOperatorAggregate, DeltaChannel
from langgraph.constants import TAG_NOSTREAM

from runwire.engine.agent import Agent
from runwire.engine.context import frontend
from runwire.engine.context.state import StateRules
from runwire.engine.conventions.flags import EmitFlags
from runwire.engine.graphs import Graph, subgraph_at
from runwire.engine.internals import callbacks
from runwire.engine.internals.checkpoints import is_result
from runwire.engine.internals.namespaces import node_path, root_task_in
from runwire.engine.internals.streams import EndedTask, is_function_result
from runwire.engine.internals.structure import is_functional, output_keys
from runwire.engine.messages import providers
from runwire.engine.messages.convert import returned_by_function
from runwire.engine.record.drafts import Draft
from runwire.engine.record.log import Log
from runwire.engine.tools.display import ToolDisplay
from runwire.engine.tools.enclosing import tool_run_in
from runwire.engine.tools.served_calls import ServedCalls
from runwire.engine.translation import usage
from runwire.engine.translation.emitted import Emitted
from runwire.engine.translation.ids import ShownIds
from runwire.engine.translation.last_reply import LastReply
from runwire.engine.translation.release import TextRelease
from runwire.engine.translation.replies import Reply, ReplyContext
from runwire.engine.translation.results import ReplyContent, Results
from runwire.engine.translation.tasks import Task, Tasks
from runwire.engine.translation.transcript import Transcript
from runwire_protocol.messages import unanswered

LANE_FAILED = "This part of the run failed before the call returned a result."


@dataclass
class _ModelCall:
    task: Task | None
    metadata: Mapping[str, Any]
    reply: Reply | None
    reports: list[UsageMetadata] = field(default_factory=list)


class Translator:
    def __init__(
        self, agent: Agent, graph: Graph, rules: StateRules, log: Log, transcript: Transcript
    ) -> None:
        self._graph, self._rules, self._log, self._transcript = graph, rules, log, transcript
        self.served_calls = ServedCalls(log)
        tools = ToolDisplay(agent, graph, log, self.served_calls)
        self.text_release = TextRelease(agent, log, tools)
        self._context = ReplyContext(log, ShownIds(log), tools, self.text_release)
        transcript.on_unsaved = self._context.names.forget
        self._results = Results(self._context, "messages" in graph.channels, transcript.unshown)
        self._emitted = Emitted(self._context, transcript, rules)
        self._calls: dict[UUID, _ModelCall] = {}
        self._grown: dict[str, Any] = {}
        """The root's reducer keys, with the writes of this step's finished branches."""
        self.tasks = Tasks(log, not is_functional(graph), self._lane_failed)
        self.last_reply = LastReply(agent, graph, log)
        self.root_values: Any = None

    def values(self, namespace: str, values: Any) -> None:
        if not namespace:
            self.root_values, self._grown = values, {}
        held = values.get("messages") if isinstance(values, Mapping) else None
        if isinstance(held, list):
            self._results.history(namespace, held)

    def task_started(self, metadata: Mapping[str, Any], tags: Sequence[str]) -> None:
        if task := self.tasks.at(metadata):
            call_id = self.served_calls.call_around(metadata)
            call = self._context.names.open_call(call_id)
            name = callbacks.agent_name(metadata)
            self.tasks.start(task, name, call_id, call["id"] if call else None)
            if task.parent and (flags := EmitFlags(metadata, silent=TAG_NOSTREAM in tags)).hides:
                self._results.flags[task.id] = flags
            self.text_release.before_node(task.name, task.lane)
            self.last_reply.task_started(task)

    def task_ended(self, ended: EndedTask) -> None:
        if task := self.tasks.get(ended.id):
            failed, paused = ended.failed, bool(ended.interrupts)
            self._abandon_replies(task)
            if not failed and not paused:
                self._take(task, ended.writes)
                self.text_release.after_lanes(task.own_lanes.values(), task.lane)
            self.tasks.end(task, failed, paused)

    def _lane_failed(self, owner: Task, lane: str) -> None:
        """The run may go on, as when a tool catches its agent's error."""
        for message, call in unanswered(self._log.view.messages):
            if message.get("subagentRunId") == lane and call["id"] not in self._log.view.calls:
                self._transcript.close_call(message, call["id"], LANE_FAILED, owner.path)

    def task_stored(self, task_id: str, writes: Sequence[tuple[str, Any]]) -> None:
        task = self.tasks.get(task_id)
        if task is None or not any(is_result(channel) for channel, _ in writes):
            return
        # A cached task reports no end, and one in another thread may report it after this.
        self._abandon_replies(task)
        self._take(task, writes)
        for message_id in self._results.drafts_in(task):
            self._log.record.drafts.mark_saved(message_id, is_in_root=task.parent is None)
        if task.is_branch and not (task.parent and task.parent.aside):
            self._grow_state([write for write in writes if self._reaches_root(task, write[0])])

    def _reaches_root(self, task: Task, key: str) -> bool:
        """A subgraph's key is private if a node's code calls it, or its output lacks the key."""
        nodes = node_path(task.namespace)
        around = (subgraph_at(self._graph, nodes[: n + 1], direct=True) for n in range(len(nodes)))
        return all(graph is not None and key in output_keys(graph) for graph in around)

    def _take(self, task: Task, writes: Sequence[tuple[str, Any]]) -> None:
        returned = [value for key, value in writes if key == "messages"]
        returned += [returned_by_function(v) for key, v in writes if is_function_result(key)]
        self._results.take(task, returned)

    def _grow_state(self, writes: Sequence[tuple[str, Any]]) -> None:
        """Show a branch's writes now. The step's end shows the state as the graph has it."""
        for key, value in writes:
            channel = self._graph.channels.get(key)
            if key in self._rules.visible and isinstance(
                channel, BinaryOperatorAggregate | DeltaChannel
            ):
                with contextlib.suppress(Exception):  # The step's end will raise it.
                    self._grown[key] = grown = self._grown.get(key) or self._copy_of(channel, key)
                    grown.update([copy.deepcopy(value)])
        values = {key: channel.get() for key, channel in self._grown.items()}
        self._transcript.show_state(self._log.view.state | self._rules.shown(values))

    def _copy_of(self, channel: Any, key: str) -> Any:
        # A reducer may change its arguments.
        if key in (self.root_values or {}):
            return channel.from_checkpoint(copy.deepcopy(self.root_values[key]))
        return copy.deepcopy(channel)

    def awaits_frontend(self, metadata: Mapping[str, Any]) -> bool:
        """Tell whether a model call must wait for the results of the page's tools."""
        task = self.tasks.at(metadata)
        return bool(task and not task.aside and not task.replies and frontend.open_calls(self._log))

    def caller(self, metadata: Mapping[str, Any]) -> str:
        """Name the root graph's task under which a model is called. An entrypoint is one task."""
        return "" if is_functional(self._graph) else root_task_in(metadata)

    def model_started(self, run_id: UUID, run: Mapping[str, Any]) -> None:
        metadata = run.get("metadata") or {}
        task, reply = self.tasks.at(metadata), None
        is_silenced = TAG_NOSTREAM in (run.get("tags") or ())
        if not is_silenced and not callbacks.is_middlewares_own_call(metadata):
            in_tool = bool(tool_run_in(metadata) or self.served_calls.call_around(metadata))
            aside = task is None or task.aside or in_tool
            if task:
                self._results.retrying(task)
                self.last_reply.model_started(task)
            draft = Draft(task.path if task else "", saved=task is None, carry=not aside)
            reply = Reply(self._context, draft, task.lane if task else None, EmitFlags(metadata))
        self._context.tools.offered |= providers.bound_tools(run.get("invocation_params") or {})
        self._calls[run_id] = _ModelCall(task, metadata, reply)

    def token(self, run_id: UUID, chunk: AIMessageChunk) -> None:
        if call := self._calls.get(run_id):
            if chunk.usage_metadata:
                call.reports = [*call.reports[-1:], chunk.usage_metadata]
            if call.reply:
                call.reply.add(chunk)

    def model_ended(self, run_id: UUID, whole: AIMessage) -> None:
        if (call := self._calls.pop(run_id, None)) is None:
            return
        task, reply = call.task, call.reply
        if used := providers.usage_of(whole, call.reports):
            model, tokens = usage.model_in(call.metadata), usage.tokens_in(used)
            self._log.record.usage.count(model, tokens, task.lane if task else None)
        if reply:
            reply.finish(whole)
            if reply.id and task:
                self._context.names.shown_as[whole.id] = reply.id
                self._results.said[reply.id] = ReplyContent.by(whole)
                task.replies.append(reply.id)

    def model_failed(self, run_id: UUID) -> None:
        if (call := self._calls.pop(run_id, None)) and call.reply:
            call.reply.abandon()
            if call.task and call.reply.id:
                call.task.broken.append(call.reply.id)

    def _abandon_replies(self, task: Task) -> None:
        for run_id, call in list(self._calls.items()):
            if call.task is None or call.task.path.startswith(task.path):
                self.model_failed(run_id)

    def tool_started(self, run_id: UUID, run: Mapping[str, Any]) -> None:
        self.last_reply.forget()
        task = self.tasks.at(run["metadata"])
        self.served_calls.start(run_id, run, task.lane if task else None)

    def tool_ended(self, metadata: Mapping[str, Any]) -> None:
        """The agents that a tool called are done, though its node may have other tools to run."""
        task = self.tasks.at(metadata)
        if task and task.own_lanes:
            call = self._context.names.open_call(self.served_calls.call_around(metadata))
            lanes = self.tasks.lanes_of_call(task, call["id"]) if call else []
            self.text_release.release(lambda held: held["lane"] in lanes)
            self.tasks.end_lanes(task, lanes)

    def custom(self, name: str, value: Any, metadata: Mapping[str, Any]) -> None:
        call_id = self.served_calls.call_around(metadata)
        self._emitted.take(name, value, self.tasks.at(metadata), call_id)
