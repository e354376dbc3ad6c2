"""Setting what a task returned against what it streamed. This is the transcript's rule.

A reply that it streamed and returns is kept, and so is one whose text it keeps in another key. A
message that it only returns is shown now. A reply that it only streamed is left as a draft that is
not kept, which `Transcript` later withdraws.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from runwire.engine.conventions.flags import EmitFlags
from runwire.engine.internals import middleware
from runwire.engine.messages import convert
from runwire.engine.record.drafts import Draft
from runwire.engine.translation.history import History
from runwire.engine.translation.kept_text import KeptText
from runwire.engine.translation.replies import Reply, ReplyContext
from runwire.engine.translation.returned import Returned
from runwire.engine.translation.revisions import ReplyContent, Reviser
from runwire.engine.translation.tasks import Task
from runwire.engine.translation.unshown import UnshownCalls
from runwire.engine.translation.user_messages import show_user_message
from runwire.engine.translation.writes import Writes
from runwire_protocol.marks import marks_of
from runwire_protocol.messages import Message


class Results:
    def __init__(self, context: ReplyContext, calls: UnshownCalls) -> None:
        self._context, self._unshown_calls = context, calls
        self._log, self._ids, self._tools, self._text_release = context
        self._reviser = Reviser(context)
        self._history = History(context, self._reviser)
        self._model_replies: dict[str, ReplyContent] = {}
        """By transcript id, what models wrote in this attempt, which may be more than is shown."""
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

    def attempt_failed(self, task: Task) -> None:
        """The graph goes on without what the task has shown: it tries again, or has a handler."""
        drafts, discarded = self._log.record.drafts, self.drafts_in(task)
        for message_id in discarded:
            drafts.discard(message_id)
        # After a pause or a takeover, its subgraph goes on from this attempt, and may return them.
        for graph_id, message_id in self._ids.shown_as.items() if task.has_children else ():
            if graph_id and message_id in discarded:
                drafts.await_caller(graph_id)

    def task_started(self, task: Task) -> None:
        """Show again what was withdrawn with a failed attempt, if its subgraph goes on from it."""
        if awaited := self._log.record.drafts.awaiting_caller:
            for message in self._history.of(task.namespace).messages:
                if message.id in awaited and message.id not in self._ids.shown_as:
                    self._show_whole(task, message, later=[])

    def task_returned(self, task: Task, writes: Writes, failed_lanes: Collection[str]) -> None:
        """`failed_lanes` are those of the subgraphs whose errors the task has caught."""
        self._history.follow_changes_in_place(task.namespace, bool(task.replies))
        last_step, shown = self._history.of(task.namespace), self._reviser.shown_by_id()
        given = [last_step.without_old_items(write) for write in writes.messages]
        if not writes.replaces_history:
            given.insert(0, last_step.take_appended())
        returned = Returned(list(self._unhidden(task, given)), writes, last_step)
        kept_text = KeptText(writes.others, self._log.view.state)
        if returned.removes:
            keeps_summary = any(map(kept_text.holds, task.texts))
            last_step.has_removals = True
            last_step.starts_afresh |= returned.starts_afresh or keeps_summary

        unreturned = self._show_returned(task, returned, shown)
        for message_id in unreturned:
            message = shown.get(message_id)
            if message and message.get("subagentRunId") in failed_lanes and not _is_aside(message):
                self._log.record.drafts.discard(message_id)
        if task.has_children:  # A tool's result may be the text that its agent has kept.
            results = [m.content for m in returned.messages if isinstance(m, ToolMessage)]
            kept_text = KeptText([*writes.others, *results], self._log.view.state)
        # A task that removes messages and keeps a model's text has summarised them.
        self._keep_texts(task, unreturned, None if returned.removes else kept_text, shown)

    def _unhidden(self, task: Task, writes: list[Any]) -> Iterator[BaseMessage]:
        """Yield the messages in a task's writes, less what its caller has asked to hide."""
        messages, flags = convert.messages_in(writes), self._emit_flags.pop(task.id, None)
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

    # Messages.

    def _show_returned(
        self, task: Task, returned: Returned, shown: Mapping[str, Message]
    ) -> list[str]:
        """Keep or show each message. Give the ids of the task's drafts that are not among them."""
        messages, shown_as = returned.messages, self._ids.shown_as
        if task.is_cached:
            messages = returned.answer()
            for message in messages:  # The cache gives the ids that they had the first time.
                self._ids.use_again(message.id)
        returned_ids = {shown_as.get(message.id) for message in messages if message.id}
        unreturned = [key for key in self.drafts_in(task) if key not in returned_ids]
        redacts_all = middleware.is_pii_check(task.name)
        for index, message in enumerate(messages):
            if message.id and message.id in shown_as:
                message_id, before = shown_as[message.id], returned.earlier_form(message)
                self._reviser.keep_as(message_id, message, shown)
                self._reviser.redact_if_asked(message_id, message, before, redacts_all, shown)
            elif original := self._original_of(message, unreturned, shown):
                unreturned = [key for key in unreturned if key != original]
                shown_as[message.id] = original
                self._reviser.keep_as(original, message, shown)
                self._log.record.turn.forget_kept_text(original)
            elif not isinstance(message, HumanMessage):
                self._show_whole(task, message, later=messages[index + 1 :])
            elif returned.is_stand_in(index):
                self._ids.note_in_history(message)
            elif returned.enters_conversation:
                later = (shown_as.get(other.id) for other in messages[index + 1 :] if other.id)
                goes_before = next((key for key in later if key in shown), None)
                show_user_message(self._context, task, message, goes_before)
            elif message.id:
                self._log.record.drafts.await_caller(message.id)
        return unreturned

    def _original_of(
        self, message: BaseMessage, unreturned: list[str], shown: Mapping[str, Message]
    ) -> str | None:
        """A node may return a copy of a reply, in any role. That is one message, not two."""
        if not isinstance(message, AIMessage | HumanMessage):
            return None
        content = ReplyContent.in_graph(message)
        for reply_id in reversed([*self._newest_kept_text(), *unreturned]):
            if reply_id in shown and shown[reply_id]["role"] == "tool":
                continue
            streamed = self._content_of(reply_id, shown)
            if streamed is not None and content.is_copy_of(streamed):
                return reply_id
        return None

    def _content_of(self, reply_id: str, shown: Mapping[str, Message]) -> ReplyContent | None:
        if reply_id in self._model_replies:
            return self._model_replies[reply_id]
        if held := self._log.record.withheld.held_replies.get(reply_id):
            return ReplyContent(held["text"], [])
        return ReplyContent.in_transcript(shown[reply_id]) if reply_id in shown else None

    def _show_whole(self, task: Task, message: BaseMessage, later: list[BaseMessage]) -> None:
        draft = Draft(task.path, kept=True, carry=not task.aside)
        if isinstance(message, AIMessage):
            Reply(self._context, draft, task.lane).finish(message)
        elif isinstance(message, ToolMessage):
            self._show_tool_result(task, message, draft, later)

    def _show_tool_result(
        self, task: Task, message: ToolMessage, draft: Draft, later: list[BaseMessage]
    ) -> None:
        # A reply that comes after the result may use the same id for another call.
        later_ids = {self._ids.shown_as.get(other.id) for other in later if other.id}
        call = self._ids.unanswered_call(message.tool_call_id, task.lane, but_in=later_ids)
        if call is None:
            return
        # A `ToolNode` refuses a tool that only the frontend has. The frontend's result will come.
        if message.status == "error" and self._tools.is_frontends_alone(call):
            return
        message_id = self._ids.for_message(message.id)
        self._log.record.drafts.add(message_id, draft)
        self._tools.show_result(message_id, call, message, task.lane, task.aside)
        self._text_release.settle_claims()

    # Text that is kept outside the conversation.

    def _keep_texts(
        self,
        task: Task,
        unreturned: list[str],
        kept_text: KeptText | None,
        shown: Mapping[str, Message],
    ) -> None:
        """Such text stays if its own task keeps it, and then each task around that one."""
        record = self._log.record
        for reply_id in unreturned:
            if reply_id in task.replies or reply_id in record.turn.kept_texts:
                content = self._content_of(reply_id, shown)
                if content and not content.calls and kept_text and kept_text.holds(content.text):
                    record.drafts.keep_outside_history(reply_id)
                    record.turn.add_kept_text(reply_id)
                else:
                    record.drafts.discard(reply_id)
                    record.turn.forget_kept_text(reply_id)

    def _newest_kept_text(self) -> list[str]:
        """Give the newest reply, if it is such text: a later node may make a message of it."""
        record, messages = self._log.record, self._log.view.messages
        return [
            reply_id
            for reply_id in record.turn.kept_texts[-1:]
            if reply_id in record.withheld.held_replies
            or (messages and messages[-1]["id"] == reply_id and not _is_aside(messages[-1]))
        ]


def _is_aside(message: Message) -> bool:
    return bool(marks_of(message).get("aside"))
