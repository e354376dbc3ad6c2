"""Setting what a task returned against what it streamed: keep, revise, show or withdraw."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from runwire.engine.context import frontend
from runwire.engine.conventions.flags import EmitFlags
from runwire.engine.messages import convert
from runwire.engine.record.drafts import Draft
from runwire.engine.translation.removals import Removals, keeps_text, start_of_turn
from runwire.engine.translation.replies import Reply, ReplyContext
from runwire.engine.translation.tasks import Task
from runwire.engine.translation.unshown import UnshownCalls
from runwire_protocol import events
from runwire_protocol.messages import calls_of, marks, marks_of, text_of, this_turn
from runwire_protocol.values import Json, Message


class ReplyContent(NamedTuple):
    """The text and the calls of an assistant's message."""

    text: str
    calls: list[tuple[str, Any]]

    @classmethod
    def by(cls, message: AIMessage) -> "ReplyContent":
        functions = [{"name": n, "arguments": a} for _, n, a in convert.calls_in(message)]
        return cls(convert.text_in(message), _compared([{"function": f} for f in functions]))

    @classmethod
    def shown_in(cls, message: Message) -> "ReplyContent":
        return cls(text_of(message), _compared(calls_of(message)))

    def copies(self, other: "ReplyContent") -> bool:
        return (self.text.strip(), self.calls) == (other.text.strip(), other.calls)


def _without_old(write: Any, held: list[Any]) -> Any:
    """A node may return its history too, or some of it. A plain dict in it has no id to tell by."""
    if not isinstance(write, list) or not held or not write:
        return write
    old = Counter(map(id, held))
    is_aligned = write[0] == held[0]
    if not is_aligned and not any(isinstance(i, BaseMessage) and id(i) in old for i in write):
        return write
    new = []
    for index, item in enumerate(write):
        is_old = old[id(item)] > 0 or (is_aligned and [item] == held[index : index + 1])
        old[id(item)] -= 1
        if isinstance(item, BaseMessage) or not is_old:
            new.append(item)
    return new


def _compared(calls: list[Json]) -> list[tuple[str, Any]]:
    return [(call["function"]["name"], convert.arguments_of(call)) for call in calls]


class Results:
    def __init__(self, context: ReplyContext, keeps_messages: bool, calls: UnshownCalls) -> None:
        self._context, self._keeps_messages, self._unshown_calls = context, keeps_messages, calls
        self._log, self._names, self._tools, self._text_release = context
        self.said: dict[str, ReplyContent] = {}
        """What each of this attempt's replies said, which may be more than it shows."""
        self._taken: set[str] = set()
        self.flags: dict[str, EmitFlags] = {}
        """By its id, what a subgraph's task may show. Its caller may have turned emission off."""
        self._unshown: set[str | None] = set()
        """What such tasks returned. It shows if the caller goes on to return it."""
        self._held: dict[str, list[Any]] = {}
        self._before: dict[str, list[BaseMessage]] = {}
        """By namespace, a graph's messages after its last step, without those that are unshown."""
        self._texts: dict[str, list[tuple[BaseMessage, str]]] = {}
        """By namespace, the turn's question and replies, each with the text that it had."""

    def drafts_in(self, task: Task) -> dict[str, Draft]:
        path, drafts = task.path, self._log.record.drafts.by_id
        return {key: draft for key, draft in drafts.items() if draft.task.startswith(path)}

    def history(self, namespace: str, items: list[Any]) -> None:
        """Take note of a graph's messages after a step."""
        self._held[namespace] = list(items)
        held = [m for m in items if isinstance(m, BaseMessage)]
        held = [m for m in held if m.id not in self._unshown or m.id in self._names.shown_as]
        for message in held:
            self._names.note(message)
        self._follow(Removals(self._before.get(namespace, ()), held))
        self._before[namespace] = held
        self._note_texts(namespace)

    def _follow(self, removals: Removals) -> None:
        shown_as = self._names.shown_as
        for answer in removals.answers_taken_back(self._is_models):
            self._log.record.drafts.add(shown_as[answer.id], Draft("", saved=True))
        if replaced := removals.replaced_question():
            old, new = replaced
            shown_as[new.id] = shown_as[old.id]
            self._revise(new)

    def _is_models(self, message: AIMessage) -> bool:
        return any(map(ReplyContent.by(message).copies, self.said.values()))

    def _note_texts(self, namespace: str) -> None:
        held = self._before.get(namespace, [])
        spoken = (m for m in held[start_of_turn(held) :] if m.id and m.type in ("human", "ai"))
        self._texts[namespace] = [(message, convert.text_in(message)) for message in spoken]

    def _follow_changes_in_place(self, task: Task) -> None:
        """A node may redact a message and return nothing. One that replies has shaped a prompt."""
        texts = self._texts.get(task.namespace, ())
        changed = [(message, old) for message, old in texts if convert.text_in(message) != old]
        for message, old in changed:
            if not task.replies and not keeps_text(old, convert.text_in(message)):
                self._revise(message)
        if changed:
            self._note_texts(task.namespace)

    def _revise(self, given: BaseMessage) -> None:
        shown = {message["id"]: message for message in self._log.view.messages}
        self._confirm(self._names.shown_as[given.id], shown, given)

    def retrying(self, task: Task) -> None:
        """A task calls a model again. What broke off before goes, even if a stop comes first."""
        while task.broken:
            self._log.record.drafts.mark_saved(task.broken.pop())

    def _returned(self, task: Task, writes: list[Any]) -> Iterator[BaseMessage]:
        held, flags = self._held.get(task.namespace, []), self.flags.pop(task.id, None)
        messages = convert.messages_in([_without_old(write, held) for write in writes])
        if flags is None or task.parent is None:
            yield from messages
            return
        shown_as, ours = self._names.shown_as, self.drafts_in(task.parent)
        for message in messages:
            if message.id not in shown_as:
                self._unshown.add(message.id)
            is_history = message.id in shown_as and shown_as[message.id] not in ours
            if not is_history and not task.aside:
                self._unshown_calls.note(message)
            if is_history or not isinstance(message, AIMessage):
                yield message
            elif screened := flags.screened(message):
                yield screened

    def take(self, task: Task, writes: list[Any]) -> None:
        if task.id in self._taken:
            return
        self._taken.add(task.id)
        self._follow_changes_in_place(task)
        returned, shown_as = list(self._returned(task, writes)), self._names.shown_as
        returned_ids = {shown_as.get(message.id) for message in returned if message.id}
        shown = {message["id"]: message for message in self._log.view.messages}
        # A node may stream a reply and return a copy of it. That is one message, not two.
        spare = [key for key in self.drafts_in(task) if key not in returned_ids]
        for message in returned:
            if message.id and message.id in shown_as:
                self._confirm(shown_as[message.id], shown, message)
            elif original := self._original_of(message, spare, shown):
                spare.remove(original)
                shown_as[message.id] = original
                self._confirm(original, shown, message)
            elif message.id or not task.has_children:
                self._show_whole(task, message)
        if task.aside or not self._keeps_messages:
            # A branch's text is its lane's display, and a graph with no messages has no other.
            for reply_id in task.replies:
                if not self.said[reply_id].calls:
                    self._log.record.drafts.keep(reply_id)

    def _original_of(
        self, message: BaseMessage, spare: list[str], shown: Mapping[str, Message]
    ) -> str | None:
        if not spare or not isinstance(message, AIMessage):
            return None
        replies = {
            key: ReplyContent.shown_in(shown[key]) for key in spare if key in shown
        } | self.said
        said = ReplyContent.by(message)
        copied = (key for key in reversed(spare) if key in replies and said.copies(replies[key]))
        return next(copied, None)

    def _confirm(self, message_id: str, shown: Mapping[str, Message], given: BaseMessage) -> None:
        record = self._log.record
        if given.type == "remove":
            return
        record.drafts.keep(message_id)
        if held := record.withheld.held_replies.get(message_id):
            record.withheld.hold(held | {"text": convert.text_in(given)})
        if (message := shown.get(message_id)) is None:
            return
        if isinstance(given, AIMessage) and message["role"] == "assistant":
            revised = self._revised_reply(self._with_new_calls(message, given), given)
        else:
            revised = self._redacted(message, given)
        if revised:
            record.drafts.revise(revised)

    def _with_new_calls(self, shown: Message, given: AIMessage) -> Message:
        """Show at once the calls that a graph has added, since their results may come first."""
        known = {convert.graph_call_id(call["id"]) for call in calls_of(shown)}
        lane = shown.get("subagentRunId")
        for graph_id, name, arguments in convert.calls_in(given):
            if graph_id not in known and name:
                self._tools.start(call_id := self._names.call(graph_id), name, shown["id"], lane)
                self._tools.add_arguments(call_id, arguments, lane)
                self._tools.end(call_id, lane)
        return self._log.view.find(shown["id"]) or shown

    def _revised_reply(self, shown: Message, given: AIMessage) -> Message | None:
        withheld, text_release = self._log.record.withheld, self._text_release
        known = {convert.graph_call_id(call["id"]): call for call in calls_of(shown)}
        calls = [self._call(known.pop(call[0], None), *call) for call in convert.calls_in(given)]
        # `CopilotKitMiddleware` takes the page's calls out for a while, and puts them back.
        waiting = frontend.open_calls(self._log)
        calls += [call for call in known.values() if call["id"] in waiting]
        order = {call["id"]: index for index, call in enumerate(calls_of(shown))}
        calls.sort(key=lambda call: order.get(call["id"], len(order)))
        said, text, ours = convert.text_in(given), text_of(shown), marks_of(shown)
        said = (
            "" if shown["id"] in withheld.held_replies else text_release.wanted(said, bool(calls))
        )
        phase = {"phase": "preamble" if calls else "final"}
        if not text_release.same(text, said):
            aside = {"aside": True} if ours.get("aside") else {}
            withheld.forget_claims([shown["id"]])
            speaker = {"id": shown["id"], "lane": shown.get("subagentRunId"), "name": None}
            text, _ = text_release.screen(speaker | aside, said, ended=True)
            ours = aside | phase
        elif calls and "phase" in ours:
            ours = ours | phase
        if ReplyContent(text, _compared(calls)) == ReplyContent.shown_in(shown):
            if ours != marks_of(shown):
                self._mark(shown, ours)
            return None
        body = {"content": text, "toolCalls": calls, "metadata": ours and marks(**ours)}
        return {key: value for key, value in (shown | body).items() if value}

    def _mark(self, shown: Message, ours: Json) -> None:
        """Ending a message again changes its marks, and costs less than a snapshot."""
        if text_of(shown):
            lane = shown.get("subagentRunId")
            self._log.emit(events.text_start(shown["id"], lane, name=shown.get("name")))
            self._log.emit(events.text_end(shown["id"], lane, marks(**ours)))

    def _call(self, shown: Json | None, graph_id: str, name: str, arguments: str) -> Json:
        call = {"id": shown["id"] if shown else self._names.call(graph_id), "type": "function"}
        function = {"name": name, "arguments": arguments}
        return call | {"function": function, "metadata": self._tools.label(name)}

    def _redacted(self, shown: Message, given: BaseMessage) -> Message | None:
        """Follow a graph that takes text out of this turn's question or results. It may add any."""
        if not isinstance(given, HumanMessage | ToolMessage) or marks_of(shown).get("truncated"):
            return None
        revised = shown | {"content": convert.content_in(given)}
        is_whole = keeps_text(text_of(shown), text_of(revised))
        return None if is_whole or shown not in this_turn(self._log.view.messages) else revised

    def _show_whole(self, task: Task, message: BaseMessage) -> None:
        draft = Draft(task.path, kept=True, carry=not task.aside)
        if isinstance(message, AIMessage):
            Reply(self._context, draft, task.lane).finish(message)
        elif isinstance(message, ToolMessage) and (
            call := self._names.open_call(message.tool_call_id)
        ):
            # A `ToolNode` refuses a tool that only the page has. The page's result will come.
            if message.status == "error" and self._tools.is_frontends_alone(call):
                return
            message_id = self._names.message(message.id)
            self._log.record.drafts.add(message_id, draft)
            self._tools.show_result(message_id, call, message, task.lane)
            self._text_release.settle_claims()
