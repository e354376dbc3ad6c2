"""Bringing a message that clients have seen into line with the graph's version of it.

A reply is streamed before its node returns it, and a later node may return it again. Either may
have changed its text or its calls, as a guardrail does.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

from langchain_core.messages import AIMessage, BaseMessage

from runwire.engine.context import frontend
from runwire.engine.messages import broken, convert
from runwire.engine.messages.endings import cut_reason
from runwire.engine.record.withheld import ReplyHeader
from runwire.engine.translation import attribution
from runwire.engine.translation.asked import asked_text, without_prompt
from runwire.engine.translation.replies import ReplyContext
from runwire_protocol import events
from runwire_protocol.marks import Marks, ending_marks, marks, marks_of
from runwire_protocol.messages import Message, ToolCall, calls_of, text_of
from runwire_protocol.values import clean, clip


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


class Reviser:
    """It records revisions in the run's drafts. `Transcript` shows them, all in one snapshot."""

    def __init__(self, context: ReplyContext) -> None:
        self._log, self._ids, self._tools, self._text_release = context

    def shown_by_id(self) -> dict[str, Message]:
        return {message["id"]: message for message in self._log.view.messages}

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

    def redact_if_asked(
        self,
        message_id: str,
        given: BaseMessage,
        before: BaseMessage | None,
        is_pii_check: bool,
        shown_by_id: Mapping[str, Message],
    ) -> None:
        """`before` is the message as the history had it. A PII check asks by changing it."""
        drafts, shown = self._log.record.drafts, shown_by_id.get(message_id)
        if shown and shown["role"] == "assistant":
            return  # A reply is followed with no asking.
        text = asked_text(given)
        if text is not None and text != asked_text(before):
            drafts.redact(message_id, clip(clean(text)))
        elif is_pii_check and shown and before and before.content != given.content:
            content = convert.content_in(given)
            if isinstance(content, str):
                content = without_prompt(text_of(shown), convert.text_in(before), content)
            drafts.redact(message_id, content)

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
