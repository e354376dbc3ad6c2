"""What a graph does, as AG-UI events. One short handler for each thing that can happen."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from langchain_core.messages import AIMessage, AIMessageChunk, UsageMetadata
from langgraph.constants import TAG_NOSTREAM

from runwire.engine.agent import Agent
from runwire.engine.context import frontend
from runwire.engine.context.state import StateRules
from runwire.engine.conventions.flags import EmitFlags
from runwire.engine.graphs import Graph
from runwire.engine.internals import callbacks
from runwire.engine.internals.checkpoints import is_result
from runwire.engine.internals.namespaces import root_task_in, task_id_in
from runwire.engine.internals.streams import EndedTask
from runwire.engine.internals.structure import is_functional
from runwire.engine.messages import providers
from runwire.engine.messages.convert import text_in
from runwire.engine.record.by_task import ByTask
from runwire.engine.record.drafts import Draft
from runwire.engine.record.log import Log
from runwire.engine.tools.display import ToolDisplay
from runwire.engine.tools.enclosing import tool_run_in
from runwire.engine.tools.served_calls import ServedCalls
from runwire.engine.translation import loose_calls, usage
from runwire.engine.translation.branch_state import BranchState
from runwire.engine.translation.cues import Cues, ReplyCues
from runwire.engine.translation.emitted import Emitted
from runwire.engine.translation.ids import ShownIds
from runwire.engine.translation.kept_text import forget_kept_asides
from runwire.engine.translation.last_reply import LastReply
from runwire.engine.translation.release import TextRelease
from runwire.engine.translation.replies import Reply, ReplyContext
from runwire.engine.translation.results import Results
from runwire.engine.translation.tasks import Task, Tasks
from runwire.engine.translation.transcript import Transcript
from runwire.engine.translation.writes import sort_writes
from runwire_protocol.cues import Written
from runwire_protocol.messages import ToolCall

LANE_FAILED = "This part of the run failed before the call returned a result."


@dataclass
class _ModelCall:
    task: Task | None
    metadata: Mapping[str, Any]
    reply: Reply | None
    """A call that is not to be shown has none, and only its usage counts."""
    cues: ReplyCues | None = None
    reports: list[UsageMetadata] = field(default_factory=list)
    """The last two reports of usage in its chunks."""
    chunks: int = 0
    size: int = 0


class Translator:
    def __init__(
        self, agent: Agent, graph: Graph, rules: StateRules, log: Log, transcript: Transcript
    ) -> None:
        self._graph, self._log, self._transcript = graph, log, transcript
        self._rules = rules
        settings = log.limits.settings
        self._most_chunks, self._most_bytes = settings.max_log_events, settings.max_value_bytes
        self.served_calls = ServedCalls(log)
        self.tools = tools = ToolDisplay(agent, graph, log, self.served_calls)
        self.text_release = TextRelease(agent, log, tools)
        self._context = ReplyContext(log, ShownIds(log), tools, self.text_release)
        transcript.on_unsaved = self._context.ids.forget
        self._results = Results(self._context, transcript.unshown)
        self._emitted = Emitted(self._context, transcript, rules)
        self._model_calls: dict[UUID, _ModelCall] = {}
        self._open_calls = ByTask[UUID]()
        self._branch_state = BranchState(graph, rules)
        self.tasks = Tasks(log, not is_functional(graph), self._lane_failed)
        self.last_reply = LastReply(agent, graph, log)
        self.root_values: Any = None
        self.cues: Cues | None = None

    def values(self, namespace: str, values: Any) -> None:
        """Take the state of the root graph, or of a subgraph, after a step."""
        if not namespace:
            self.root_values = values
        if isinstance(values, Mapping):
            messages = values.get(self._rules.conversation.key_among(values))
            if isinstance(messages, list):
                self._results.step_ended(namespace, messages)

    def transcript_replaced(self) -> None:
        self._context.ids.follow_transcript()

    def root_step_began(self) -> None:
        self._branch_state.start_from(self.root_values)

    def root_step_ended(self) -> None:
        self._branch_state.start_from(None)
        forget_kept_asides(self._log)

    def task_started(self, metadata: Mapping[str, Any], tags: Sequence[str]) -> None:
        if failed := self.tasks.get(callbacks.task_handled_by(metadata) or ""):
            self._results.attempt_failed(failed)
            self.tasks.plan_handler(task_id_in(metadata), callbacks.node_name(metadata), failed)
        if task := self.tasks.at(metadata):
            self._transcript.raised_in.discard(task.path)
            if task.is_attempted:  # Its retry policy starts it again.
                self._abandon_replies(task)
                self._results.attempt_failed(task)
            self._start(task, metadata, tags)
            self._results.task_started(task)

    def _start(self, task: Task, metadata: Mapping[str, Any], tags: Sequence[str]) -> None:
        call_id = self.served_calls.call_around(metadata)
        call = self._context.ids.unanswered_call(call_id, task.parent.lane if task.parent else None)
        name = callbacks.agent_name(metadata)
        self.tasks.start(task, name, call_id, call["id"] if call else None)
        if task.parent:
            flags = EmitFlags(metadata, silent=TAG_NOSTREAM in tags)
            if flags.hides:
                self._results.limit_emission(task, flags)
        self.text_release.node_started(task.name, task.lane)
        self.last_reply.task_started(task)

    def task_cached(
        self, metadata: Mapping[str, Any], tags: Sequence[str], writes: Sequence[tuple[str, Any]]
    ) -> None:
        self.task_started(metadata, tags)
        if task := self.tasks.at(metadata):
            task.is_cached = True
            self._end(task, writes, failed=False, paused=False)

    def node_raised(self, task_id: str) -> None:
        if (task := self.tasks.get(task_id)) and task.running and not task.is_last_try:
            self._transcript.raised_in.add(task.path)

    def no_try_follows(self, task_id: str) -> None:
        """Nothing will take the place of what the task has shown, so a stop must keep that."""
        if task := self.tasks.get(task_id):
            task.is_last_try = True
            self._transcript.raised_in.discard(task.path)

    def task_asked(self, task_id: str) -> None:
        """It has called `interrupt()`."""
        self.last_reply.forget()
        if task := self.tasks.get(task_id):
            task.has_asked = True

    def task_ended(self, ended: EndedTask) -> None:
        if task := self.tasks.get(ended.id):
            self._end(task, ended.writes, ended.failed, paused=bool(ended.interrupts))

    def _end(
        self, task: Task, writes: Sequence[tuple[str, Any]], failed: bool, paused: bool
    ) -> None:
        self._transcript.raised_in.discard(task.path)
        self._abandon_replies(task)
        if not failed and not paused:
            self._take_result(task, writes)
            self._branch_state.expect(task, writes)
            if task.own_lanes:
                loose_calls.fail_broken(self._log, task.own_lanes.values())
            self.text_release.lanes_ended(task.own_lanes.values(), task.lane)
        self.tasks.end(task, failed, paused)

    def task_left_subgraph(self, task_id: str) -> None:
        """It has returned a `Command` for the parent graph."""
        if task := self.tasks.get(task_id):
            loose_calls.note_handoff(self._log, task.lane, self._has_tool)

    def _has_tool(self, call: ToolCall) -> bool:
        has_run = call["id"] in self.served_calls.succeeded
        return has_run or call["function"]["name"] in self.tools.served_names

    def _lane_failed(self, owner: Task, lane: str) -> None:
        """Close a failed lane's calls, since the run may go on: a tool may catch the error."""
        for message, call in self._log.view.index.unanswered([lane]):
            if call["id"] not in self._log.view.open_calls:
                self._transcript.close_call(message, call["id"], LANE_FAILED, owner.path)

    def task_stored(
        self, task_id: str, writes: Sequence[tuple[str, Any]], stored_namespaces: Container[str]
    ) -> None:
        """A task's writes have reached the saver, which has checkpoints in those namespaces."""
        task = self.tasks.get(task_id)
        if task is None or not any(is_result(channel) for channel, _ in writes):
            return
        # A task in another thread may report its end after this.
        self._abandon_replies(task)
        self._take_result(task, writes)
        if task.is_found_again(stored_namespaces):
            for message_id in self._log.record.drafts.within(task.path):
                self._log.record.drafts.mark_saved(message_id, is_in_root=task.parent is None)
        if self._branch_state.add(task, writes):
            self._log.before_commit(self._show_branch_writes)

    def pass_ended(self) -> None:
        """If that is in the middle of a step, the state stays as the branches have left it."""
        if self.cues:
            self.cues.repeats_step = False
        self._branch_state.look_at_all()
        self._show_branch_writes()

    def _show_branch_writes(self) -> None:
        """The branches that end for one commit share a patch."""
        self._transcript.show_state(self._branch_state.added_to(self._log.view.state))

    def _take_result(self, task: Task, writes: Sequence[tuple[str, Any]]) -> None:
        """LangGraph reports a task's writes twice. The first counts."""
        if not task.has_returned:
            task.has_returned = True
            found = sort_writes(self._graph, self._rules, task, writes)
            self._results.task_returned(task, found, self.tasks.failed_lanes_of(task))
            if commanded := self.served_calls.take_commanded(task.path):
                loose_calls.close_succeeded(self._log, commanded)
                self.text_release.settle_claims()

    def awaits_frontend(self, metadata: Mapping[str, Any]) -> bool:
        """Tell whether a model call must wait for the results of the frontend's tools."""
        task = self.tasks.at(metadata)
        return bool(task and not task.aside and not task.replies and frontend.open_calls(self._log))

    def caller(self, metadata: Mapping[str, Any]) -> str:
        """Name the root graph's task under which a model is called. An entrypoint is one task."""
        return "" if is_functional(self._graph) else root_task_in(metadata)

    def model_started(self, run_id: UUID, run: Mapping[str, Any]) -> None:
        metadata = run.get("metadata") or {}
        task = self.tasks.at(metadata)
        reply = self._start_reply(task, metadata) if _is_shown(run, metadata) else None
        self.tools.offered |= providers.bound_tools(run.get("invocation_params") or {})
        call = self._model_calls[run_id] = _ModelCall(task, metadata, reply)
        if reply and self.cues:
            call.cues = self.cues.for_reply(metadata, run.get("tags") or ())
            reply.on_id = call.cues.started if call.cues else None
        self._open_calls.add(task.path if task else "", run_id)

    def _start_reply(self, task: Task | None, metadata: Mapping[str, Any]) -> Reply:
        if task is None:
            # No task will return this reply, so it is withdrawn when the step ends.
            draft = Draft("", saved=True, carry=False)
            return Reply(self._context, draft, None, EmitFlags(metadata))
        is_in_tool = tool_run_in(metadata) or self.served_calls.call_around(metadata)
        self._results.model_started(task)
        self.last_reply.model_started(task)
        loose_calls.fail_broken(self._log, [task.lane])
        self.tools.unmark_answers(task.lane)
        draft = Draft(task.path, carry=not (task.aside or is_in_tool))
        name = None if is_in_tool else callbacks.agent_name(metadata)
        return Reply(self._context, draft, task.lane, EmitFlags(metadata), name)

    def token(self, run_id: UUID, chunk: AIMessageChunk) -> None:
        if call := self._model_calls.get(run_id):
            if chunk.usage_metadata:
                call.reports = [*call.reports[-1:], chunk.usage_metadata]
            if call.cues:
                call.cues.token(chunk)
            if call.reply:
                call.reply.add(chunk)
            # LangChain keeps every chunk until the reply ends, whether or not it is shown.
            call.chunks += 1
            call.size += _size_of(chunk)
            if call.chunks > self._most_chunks or call.size > self._most_bytes:
                self._log.limits.allow("max_log_events", call.chunks)
                self._log.limits.allow("max_value_bytes", call.size, "a model's reply")

    def model_ended(self, run_id: UUID, whole: AIMessage) -> None:
        if (call := self._take_call(run_id)) is None:
            return
        task, reply = call.task, call.reply
        if used := providers.usage_of(whole, call.reports):
            model, tokens = usage.model_in(call.metadata), usage.tokens_in(used)
            self._log.record.usage.count(model, tokens, task.lane if task else None)
        if task:
            task.texts.append(text_in(whole))
        if reply:
            if call.cues:
                call.cues.look_at(whole)
            reply.finish(whole)
            if call.cues:
                call.cues.ended(whole)
            if reply.id and task:
                self._results.model_ended(task, reply.id, whole)
            elif reply.id:
                self._log.record.drafts.mark_unused(reply.id)

    def model_failed(self, run_id: UUID) -> None:
        if (call := self._take_call(run_id)) and call.reply:
            call.reply.abandon()
            if call.task and call.reply.id:
                call.task.broken_replies.append(call.reply.id)

    def _take_call(self, run_id: UUID) -> _ModelCall | None:
        self._open_calls.discard(run_id)
        return self._model_calls.pop(run_id, None)

    def _abandon_replies(self, task: Task) -> None:
        for run_id in [*self._open_calls.within(""), *self._open_calls.within(task.path)]:
            self.model_failed(run_id)

    def tool_started(self, run_id: UUID, run: Mapping[str, Any]) -> None:
        self.last_reply.forget()
        task = self.tasks.at(run["metadata"])
        path, lane = (task.path, task.lane) if task else ("", None)
        self.served_calls.start(run_id, run, path, lane)

    def tool_ended(self, metadata: Mapping[str, Any]) -> None:
        """The agents that a tool called are done, though its node may have other tools to run."""
        task = self.tasks.at(metadata)
        if task and task.own_lanes:
            call_id = self.served_calls.call_around(metadata)
            call = self._context.ids.unanswered_call(call_id, task.lane)
            lanes = self.tasks.lanes_of_call(task, call["id"]) if call else []
            self.text_release.release_lanes(lanes)
            self.tasks.end_lanes(task, lanes)

    def custom(
        self, name: str, value: Any, metadata: Mapping[str, Any], cue: Written | None
    ) -> None:
        call_id = self.served_calls.call_around(metadata)
        self._emitted.handle(name, value, self.tasks.at(metadata), call_id, cue)


def _size_of(chunk: AIMessageChunk) -> int:
    content = chunk.content
    size = len(content) if isinstance(content, str) else sum(map(_size_of_block, content))
    for piece in chunk.tool_call_chunks:
        size += len(piece["args"] or "")
    return size


def _size_of_block(block: str | Mapping[str, Any]) -> int:
    fields = [block] if isinstance(block, str) else block.values()
    return sum([len(text) for text in fields if isinstance(text, str)])


def _is_shown(run: Mapping[str, Any], metadata: Mapping[str, Any]) -> bool:
    """Tell whether a model call is streamed to clients."""
    if TAG_NOSTREAM in (run.get("tags") or ()) or callbacks.is_middlewares_own_call(metadata):
        return False
    # Structured output is for the graph's code, unless the graph has a frontend predict from it.
    return not callbacks.asks_for_structured_output(run) or EmitFlags(metadata).predicts
