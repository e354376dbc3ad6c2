"""Bringing a message that clients have seen into line with the graph's version of it.

A reply is streamed before its node returns it, and a later node may return it again. Either may
have changed its text or its calls, as a guardrail does.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Self

from langchain_core.messages import AIMessage, BaseMessage

from runwire.engine.context import frontend
from runwire.engine.internals import middleware
from runwire.engine.messages import broken, convert, files
from runwire.engine.messages.endings import cut_reason
from runwire.engine.record.drafts import text_key
from runwire.engine.record.withheld import ReplyHeader
from runwire.engine.translation import attribution
from runwire.engine.translation.asked import asked_text, without_prompt
from runwire.engine.translation.replies import ReplyContext
from runwire.engine.translation.tasks import Task
from runwire_protocol import events
from runwire_protocol.marks import Marks, ending_marks, marks, marks_of
from runwire_protocol.messages import Message, ToolCall, calls_of, text_of
from runwire_protocol.values import clean, clip
from runwire_protocol.view import View


class ReplyContent(NamedTuple):
    """What a reply says, whatever its ids are."""

    text: str
    calls: list[tuple[str, Any]]
    """The name and the parsed arguments of each tool call."""

    @classmethod
    def in_graph(cls, message: BaseMessage) -> Self:
        calls = convert.calls_in(message) if isinstance(message, AIMessage) else []
        parsed = [(name, convert.parse_arguments(arguments)) for _, name, arguments in calls]
        return cls(convert.text_in(message), parsed)

    @classmethod
    def in_transcript(cls, message: Message) -> Self:
        calls = calls_of(message)
        parsed = [(call["function"]["name"], convert.arguments_of(call)) for call in calls]
        return cls(text_of(message), parsed)

    def is_copy_of(self, other: "ReplyContent") -> bool:
        return (self.text.strip(), self.calls) == (other.text.strip(), other.calls)


class _Changeable(Mapping[str, Message]):
    """What is shown and the graph may still change. An earlier turn's replies need `redact`."""

    def __init__(self, view: View) -> None:
        self._view = view

    def __getitem__(self, message_id: str) -> Message:
        view = self._view
        if message := view.find(message_id):
            is_new = message_id in view.first_seen or view.index.is_in_turn(message_id)
            if is_new or message["role"] != "assistant":
                return message
        raise KeyError(message_id)

    def __iter__(self) -> Iterator[str]:
        return (message["id"] for message in self._view.messages if message["id"] in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)


class Reviser:
    """It records revisions in the run's drafts. `Transcript` shows them, all in one snapshot."""

    def __init__(self, context: ReplyContext) -> None:
        self._log, self._ids, self._tools, self._text_release = context
        self.model_replies: dict[str, ReplyContent] = {}
        """By transcript id, what models wrote in this attempt, which may be more than is shown."""

    def shown_by_id(self) -> Mapping[str, Message]:
        return _Changeable(self._log.view)

    def content_of(self, reply_id: str, shown_by_id: Mapping[str, Message]) -> ReplyContent | None:
        if reply_id in self.model_replies:
            return self.model_replies[reply_id]
        if held := self._log.record.withheld.held_replies.get(reply_id):
            return ReplyContent(held["text"], [])
        shown = shown_by_id.get(reply_id)
        return ReplyContent.in_transcript(shown) if shown else None

    def newest_copy_of(self, reply: AIMessage, shown_by_id: Mapping[str, Message]) -> str | None:
        """Give the id of the held or shown reply that says the same."""
        replies = [key for key, message in shown_by_id.items() if message["role"] == "assistant"]
        wanted = ReplyContent.in_graph(reply)
        for reply_id in reversed([*replies, *self._log.record.withheld.held_replies]):
            content = self.content_of(reply_id, shown_by_id)
            if content and content.is_copy_of(wanted):
                return reply_id
        return None

    def is_by_model(self, reply: AIMessage) -> bool:
        return any(map(ReplyContent.in_graph(reply).is_copy_of, self.model_replies.values()))

    def follow(
        self,
        task: Task,
        given: BaseMessage,
        before: BaseMessage | None,
        shown_by_id: Mapping[str, Message],
    ) -> None:
        """Take a known message that a task returns. `before` is the form that its history had."""
        drafts, message_id = self._log.record.drafts, self._ids.shown_as[given.id]
        self.keep_as(message_id, given, shown_by_id)
        shown, text = shown_by_id.get(message_id), asked_text(given)
        is_asked = text is not None and text != asked_text(before)
        is_changed = (
            before is not None and given.type != "remove" and before.content != given.content
        )
        is_followed = shown is not None and shown["role"] == "assistant"
        if task.parent and given.id and (is_asked or (is_followed and is_changed)):
            drafts.rewrite_in_history(given.id, convert.text_in(given))
        if is_followed:
            return
        if is_asked:
            drafts.redact(self._key_to_redact(message_id, before), clip(clean(text or "")))
        elif shown and before and is_changed and middleware.is_pii_check(task.name):
            content = convert.content_in(given)
            if isinstance(content, str):
                was_shown = files.text_with_file(self._log, shown)
                content = without_prompt(was_shown, convert.text_in(before), content)
            drafts.redact(
                message_id, files.by_address(self._log, shown | {"content": content})["content"]
            )

    def _key_to_redact(self, message_id: str, before: BaseMessage | None) -> str:
        """An earlier turn's reply may be shown under another id than its copy in the history."""
        view = self._log.view
        if not isinstance(before, AIMessage) or message_id in view.earlier_ids:
            return message_id
        is_known = view.find(message_id) or message_id in self._log.record.withheld.held_replies
        return message_id if is_known else text_key(convert.text_in(before))

    def keep_as(
        self, message_id: str, given: BaseMessage, shown_by_id: Mapping[str, Message]
    ) -> None:
        """Note that the graph keeps the transcript's message with this id, in the form `given`."""
        record = self._log.record
        if given.type == "remove":
            return
        record.drafts.keep(message_id)
        if held := record.withheld.held_replies.get(message_id):
            record.withheld.hold(
                attribution.of_held(held, given) | {"text": convert.text_in(given)}
            )
        shown = shown_by_id.get(message_id)
        if shown is None or shown["role"] != "assistant" or not isinstance(given, AIMessage):
            return
        shown = self._with_new_calls(shown, given)
        if revised := self._revised_reply(shown, given):
            record.drafts.revise(revised)
        attribution.follow(self._log, shown, given)

    def _with_new_calls(self, shown: Message, given: AIMessage) -> Message:
        """Show at once the calls that a graph has added, since their results may come first."""
        known = {convert.graph_call_id(call["id"]) for call in calls_of(shown)}
        lane = shown.get("subagentRunId")
        for graph_id, name, arguments in convert.calls_in(given):
            if graph_id not in known and name:
                call_id = self._ids.for_call(graph_id)
                self._tools.start(call_id, name, shown["id"], lane)
                self._tools.add_arguments(call_id, arguments, lane)
                self._tools.end(call_id, lane, broken.reasons_in(given).get(graph_id))
        return self._log.view.find(shown["id"]) or shown

    def _revised_reply(self, shown: Message, given: AIMessage) -> Message | None:
        """Give the reply as it is to be shown, unless it says that already."""
        calls = self._revised_calls(shown, given)
        text, new_marks = self._revised_text(shown, given, has_calls=bool(calls))
        revised = shown | {"content": text, "toolCalls": calls, "metadata": marks(**new_marks)}
        if ReplyContent.in_transcript(revised) == ReplyContent.in_transcript(shown):
            if new_marks != marks_of(shown):
                self._send_marks(shown, new_marks)
            return None
        if not text:
            del revised["content"]
        if not calls:
            del revised["toolCalls"]
        if not new_marks:
            del revised["metadata"]
        return revised

    def _revised_calls(self, shown: Message, given: AIMessage) -> list[ToolCall]:
        unmatched = {convert.graph_call_id(call["id"]): call for call in calls_of(shown)}
        calls: list[ToolCall] = []
        for graph_id, name, arguments in convert.calls_in(given):
            known = unmatched.pop(graph_id, None)
            calls.append(
                {
                    "id": known["id"] if known else self._ids.for_call(graph_id),
                    "type": "function",
                    "function": {"name": name, "arguments": arguments},
                    "metadata": self._tools.label(name, broken.reasons_in(given).get(graph_id)),
                }
            )
        # `CopilotKitMiddleware` takes the frontend's calls out for a while, and puts them back.
        awaited = frontend.open_calls(self._log)
        calls += [call for call in unmatched.values() if call["id"] in awaited]
        places = {call["id"]: index for index, call in enumerate(calls_of(shown))}
        return sorted(calls, key=lambda call: places.get(call["id"], len(places)))

    def _revised_text(self, shown: Message, given: AIMessage, has_calls: bool) -> tuple[str, Marks]:
        """Give the text that the reply is to show, and its marks."""
        withheld, release = self._log.record.withheld, self._text_release
        is_hidden = shown["id"] in withheld.held_replies or release.suppresses(has_calls)
        written = "" if is_hidden else convert.text_in(given)
        old_marks = marks_of(shown)
        if release.is_same_but_for_claims(text_of(shown), written):
            if has_calls and "phase" in old_marks:
                return text_of(shown), old_marks | {"phase": "preamble"}
            return text_of(shown), old_marks
        # The old text's claims and citations go with it.
        withheld.forget_claims([shown["id"]])
        header: ReplyHeader = {"id": shown["id"], "lane": shown.get("subagentRunId"), "name": None}
        new_marks: Marks = {}
        if old_marks.get("aside"):
            header["aside"] = new_marks["aside"] = True
        new_marks |= ending_marks(has_calls, cut_reason(given))
        return release.gate_whole(header, written), new_marks

    def _send_marks(self, shown: Message, new_marks: Marks) -> None:
        """Ending a message again changes its marks, and costs less than a snapshot."""
        if text_of(shown):
            lane = shown.get("subagentRunId")
            self._log.emit(events.text_start(shown["id"], lane, name=shown.get("name")))
            self._log.emit(events.text_end(shown["id"], lane, marks(**new_marks)))
