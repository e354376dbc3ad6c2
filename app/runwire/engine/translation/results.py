"""Setting what a task returned against what it streamed.

A reply that it streamed and returns is kept. A message that it only returns is shown now. A reply
that it only streamed is left as a draft that is not kept, which `Transcript` later withdraws.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from runwire.engine.conventions.flags import EmitFlags
from runwire.engine.messages import convert
from runwire.engine.record.drafts import Draft
from runwire.engine.translation.history import History
from runwire.engine.translation.replies import Reply, ReplyContext
from runwire.engine.translation.revisions import ReplyContent, Reviser
from runwire.engine.translation.tasks import Task
from runwire.engine.translation.unshown import UnshownCalls
from runwire_protocol.messages import Message


class Results:
    def __init__(self, context: ReplyContext, keeps_messages: bool, calls: UnshownCalls) -> None:
        self._context, self._keeps_messages, self._unshown_calls = context, keeps_messages, calls
        self._log, self._ids, self._tools, self._text_release = context
        self._reviser = Reviser(context)
        self._history = History(context, self._reviser)
        self._model_replies: dict[str, ReplyContent] = {}
        """By transcript id, what models wrote in this attempt, which may be more than is shown."""
        self._returned_tasks: set[str] = set()
        self._emit_flags: dict[str, EmitFlags] = {}
        """By task id, the flags of each task in a subgraph whose caller has turned emission off."""

    def step_ended(self, namespace: str, messages: list[Any]) -> None:
        self._history.step_ended(namespace, messages, self._model_replies.values())

    def limit_emission(self, task: Task, flags: EmitFlags) -> None:
        self._emit_flags[task.id] = flags

    def model_started(self, task: Task) -> None:
        """The task's replies that broke off before are withdrawn, even if a stop comes first."""
        while task.broken_replies:
            self._log.record.drafts.mark_saved(task.broken_replies.pop())

    def model_ended(self, task: Task, reply_id: str, whole: AIMessage) -> None:
        self._ids.shown_as[whole.id] = reply_id
        self._model_replies[reply_id] = ReplyContent.in_graph(whole)
        task.replies.append(reply_id)

    def drafts_in(self, task: Task) -> dict[str, Draft]:
        """Give the drafts of a task, and of the tasks inside it."""
        path, drafts = task.path, self._log.record.drafts.by_id
        return {key: draft for key, draft in drafts.items() if draft.task.startswith(path)}

    def task_returned(self, task: Task, writes: list[Any]) -> None:
        """Take a task's writes to `messages`. LangGraph reports them twice; the first counts."""
        if task.id in self._returned_tasks:
            return
        self._returned_tasks.add(task.id)
        self._history.follow_changes_in_place(task)
        returned, shown_as = list(self._messages_in(task, writes)), self._ids.shown_as
        returned_ids = {shown_as.get(message.id) for message in returned if message.id}
        unreturned = [key for key in self.drafts_in(task) if key not in returned_ids]
        shown = self._reviser.shown_by_id()
        for message in returned:
            if message.id and message.id in shown_as:
                self._reviser.keep_as(shown_as[message.id], message, shown)
            elif original := self._original_of(message, unreturned, shown):
                unreturned.remove(original)
                shown_as[message.id] = original
                self._reviser.keep_as(original, message, shown)
            elif message.id or not task.has_children:
                # A subgraph's message with no id was shown when its own task returned it.
                self._show_whole(task, message)
        if task.aside or not self._keeps_messages:
            # A branch's text is its lane's display, and a graph with no messages has no other.
            for reply_id in task.replies:
                if not self._model_replies[reply_id].calls:
                    self._log.record.drafts.keep(reply_id)

    def _messages_in(self, task: Task, writes: list[Any]) -> Iterator[BaseMessage]:
        """Yield the messages in a task's writes, less what its caller has asked to hide."""
        new = [self._history.without_old_items(task.namespace, write) for write in writes]
        messages, flags = convert.messages_in(new), self._emit_flags.pop(task.id, None)
        if flags is None or task.parent is None:
            yield from messages
            return
        shown_as, subgraph_drafts = self._ids.shown_as, self.drafts_in(task.parent)
        for message in messages:
            if message.id not in shown_as:
                self._history.silenced_ids.add(message.id)
            is_history = message.id in shown_as and shown_as[message.id] not in subgraph_drafts
            if not is_history and not task.aside:
                self._unshown_calls.note(message)
            if is_history or not isinstance(message, AIMessage):
                yield message
            elif visible := flags.screened(message):
                yield visible

    def _original_of(
        self, message: BaseMessage, unreturned: list[str], shown: Mapping[str, Message]
    ) -> str | None:
        """A node may stream a reply and return a copy of it. That is one message, not two."""
        if not unreturned or not isinstance(message, AIMessage):
            return None
        content = ReplyContent.in_graph(message)
        for reply_id in reversed(unreturned):
            streamed = self._model_replies.get(reply_id)
            if streamed is None and reply_id in shown:
                streamed = ReplyContent.in_transcript(shown[reply_id])
            if streamed is not None and content.is_copy_of(streamed):
                return reply_id
        return None

    def _show_whole(self, task: Task, message: BaseMessage) -> None:
        draft = Draft(task.path, kept=True, carry=not task.aside)
        if isinstance(message, AIMessage):
            Reply(self._context, draft, task.lane).finish(message)
        elif isinstance(message, ToolMessage):
            self._show_tool_result(task, message, draft)

    def _show_tool_result(self, task: Task, message: ToolMessage, draft: Draft) -> None:
        call = self._ids.unanswered_call(message.tool_call_id)
        if call is None:
            return
        # A `ToolNode` refuses a tool that only the frontend has. The frontend's result will come.
        if message.status == "error" and self._tools.is_frontends_alone(call):
            return
        message_id = self._ids.for_message(message.id)
        self._log.record.drafts.add(message_id, draft)
        self._tools.show_result(message_id, call, message, task.lane)
        self._text_release.settle_claims()
