"""Setting what a task returned against what it streamed. This is the transcript's rule.

A reply that it streamed and returns is kept, and so is one whose text it keeps in another key. A
message that it only returns is shown now. A reply that it only streamed is left as a draft that is
not kept, which `Transcript` later withdraws.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from runwire.engine.conventions.flags import EmitFlags
from runwire.engine.internals.middleware import MODEL_NODE
from runwire.engine.messages import convert
from runwire.engine.record.drafts import Draft
from runwire.engine.translation.history import History
from runwire.engine.translation.kept_text import KeptTexts, Written, is_aside
from runwire.engine.translation.replies import Reply, ReplyContext
from runwire.engine.translation.returned import Returned, answer_in
from runwire.engine.translation.revisions import ReplyContent, Reviser
from runwire.engine.translation.tasks import Task
from runwire.engine.translation.unshown import UnshownCalls
from runwire.engine.translation.user_messages import show_user_message
from runwire.engine.translation.writes import Writes
from runwire_protocol.messages import Message


class Results:
    def __init__(self, context: ReplyContext, calls: UnshownCalls) -> None:
        self._context, self._unshown_calls = context, calls
        self._log, self._ids, self._tools, self._text_release = context
        self._reviser = Reviser(context)
        self._history = History(context, self._reviser)
        self._kept_texts = KeptTexts(self._log, self._reviser)
        self._emit_flags: dict[str, EmitFlags] = {}
        """By task id, the flags of each task in a subgraph whose caller has turned emission off."""

    def step_ended(self, namespace: str, messages: list[Any]) -> None:
        self._history.step_ended(namespace, messages)

    def limit_emission(self, task: Task, flags: EmitFlags) -> None:
        self._emit_flags[task.id] = flags

    def model_started(self, task: Task) -> None:
        """The task's replies that broke off before are withdrawn, even if a stop comes first."""
        while task.broken_replies:
            self._log.record.drafts.mark_saved(task.broken_replies.pop())

    def model_ended(self, task: Task, reply_id: str, whole: AIMessage) -> None:
        self._ids.link(whole.id, reply_id)
        self._reviser.model_replies[reply_id] = ReplyContent.in_graph(whole)
        task.replies.append(reply_id)

    def attempt_failed(self, task: Task) -> None:
        """The graph goes on without what the task has shown: it tries again, or has a handler."""
        drafts = self._log.record.drafts
        discarded = set(drafts.within(task.path))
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
        returned, shown = self._returned_by(task, writes), self._reviser.shown_by_id()
        written = Written(writes.others, self._log.view.state)
        if returned.removes:
            last_step = self._history.of(task.namespace)
            last_step.has_removals = True
            last_step.starts_afresh |= returned.starts_afresh or any(map(written.holds, task.texts))
            written = Written([], None)  # A model's text that is kept as others go sums them up.
        elif task.has_children:  # A tool's result may be the text that its agent has kept.
            results = [m.content for m in returned.messages if isinstance(m, ToolMessage)]
            written = Written([*writes.others, *results], self._log.view.state)

        self._kept_texts.follow_rewrite(task, writes, shown)
        unreturned, made_texts = self._show_returned(task, returned, shown)
        for message_id in unreturned:
            message = shown.get(message_id)
            if message and message.get("subagentRunId") in failed_lanes and not is_aside(message):
                self._log.record.drafts.discard(message_id)
        for reply_id, text in self._kept_texts.settle(unreturned, written, shown).items():
            # A guardrail may be at work if the task answers with other text, or has middleware.
            if all(text in made for made in made_texts) and task.name != MODEL_NODE:
                self._log.record.drafts.mark_unused(reply_id)
        if not task.aside:
            self._kept_texts.give_way_to(made_texts, shown)

    def _returned_by(self, task: Task, writes: Writes) -> Returned:
        last_step = self._history.of(task.namespace)
        given = [last_step.without_old_items(write) for write in writes.messages]
        if not writes.replaces_history:
            given.insert(0, last_step.take_appended())
        messages = list(self._unhidden(task, given))
        if task.is_cached:
            messages = answer_in(messages)
            for message in messages:  # The cache gives the ids that they had the first time.
                self._ids.use_again(message.id)
        return Returned(messages, writes, last_step, self._log.record.turn.message_id)

    def _unhidden(self, task: Task, writes: list[Any]) -> Iterator[BaseMessage]:
        """Yield the messages in a task's writes, less what its caller has asked to hide."""
        messages, flags = convert.messages_in(writes), self._emit_flags.pop(task.id, None)
        if flags is None or task.parent is None:
            yield from messages
            return
        shown_as = self._ids.shown_as
        subgraph_drafts = set(self._log.record.drafts.within(task.parent.path))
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

    def _show_returned(
        self, task: Task, returned: Returned, shown: Mapping[str, Message]
    ) -> tuple[list[str], list[str]]:
        """Keep or show each message.

        Give the ids of the task's drafts that are not among them, and the new replies' texts.
        """
        messages, shown_as = returned.messages, self._ids.shown_as
        returned_ids = {shown_as.get(message.id) for message in messages if message.id}
        own_drafts = self._log.record.drafts.within(task.path)
        unreturned = [key for key in own_drafts if key not in returned_ids]
        originals, made_texts = self._originals(messages, unreturned, shown), []
        for index, message in enumerate(messages):
            if original := originals.get(index):
                self._ids.link(message.id, original)
                self._reviser.keep_as(original, message, shown)
                self._log.record.turn.forget_kept_text(original)
            elif message.id and message.id in shown_as:
                self._reviser.follow(task, message, returned.earlier_form(message), shown)
            elif returned.is_stand_in(index, task.has_asked):
                # A summary further in may pass on a message that a subgraph has really added.
                if not task.parent or message.id not in self._log.record.drafts.awaiting_caller:
                    self._ids.note_in_history(message)
            elif not isinstance(message, HumanMessage):
                self._show_whole(task, message, later=messages[index + 1 :])
                if isinstance(message, AIMessage):
                    made_texts.append(convert.text_in(message))
            elif returned.enters_conversation(index):
                later = (
                    originals.get(place) or shown_as.get(other.id or "")
                    for place, other in enumerate(messages[index + 1 :], index + 1)
                )
                goes_before = next((key for key in later if key in shown), None)
                show_user_message(self._context, task, message, goes_before)
            elif message.id:
                self._log.record.drafts.await_caller(message.id)
        return [key for key in unreturned if key not in originals.values()], made_texts

    def _originals(
        self, messages: list[BaseMessage], unreturned: list[str], shown: Mapping[str, Message]
    ) -> dict[int, str]:
        """A node may return a copy of a reply, in any role. That is one message, not two.

        Give the id of each copy's original, by the copy's index.
        """
        contents = {
            key: self._reviser.content_of(key, shown)
            for key in [*self._kept_texts.newest(), *unreturned]
            if key not in shown or shown[key]["role"] != "tool"
        }
        originals: dict[int, str] = {}
        for index, message in enumerate(messages):
            is_new = not message.id or message.id not in self._ids.shown_as
            if contents and is_new and isinstance(message, AIMessage | HumanMessage):
                copy = ReplyContent.in_graph(message)
                same = [key for key, one in contents.items() if one and copy.is_copy_of(one)]
                if same:
                    originals[index] = same[-1]
                    del contents[same[-1]]
        return originals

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
