"""One assistant message as events, whether it comes in chunks or whole."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from langchain_core.messages import AIMessage, AIMessageChunk, ToolCallChunk

from runwire.engine.conventions.flags import PREDICT_STATE, EmitFlags
from runwire.engine.messages import broken, files, providers
from runwire.engine.messages.convert import PART, calls_in, metadata_in
from runwire.engine.messages.endings import cut_reason
from runwire.engine.messages.halves import Joiner
from runwire.engine.messages.provider_tools import ProviderCall, ProviderCalls
from runwire.engine.record.drafts import Draft
from runwire.engine.record.log import Log
from runwire.engine.record.withheld import ReplyHeader
from runwire.engine.tools import provider_calls
from runwire.engine.tools.display import ToolDisplay
from runwire.engine.translation import attribution
from runwire.engine.translation.citations import citation_marks
from runwire.engine.translation.ids import ShownIds
from runwire.engine.translation.release import TextRelease
from runwire_protocol import events
from runwire_protocol.marks import Marks, Metadata, ending_marks, marks, marks_of
from runwire_protocol.messages import activity, text_of
from runwire_protocol.values import MAX_VALUE_BYTES, clean, encode


class ReplyContext(NamedTuple):
    """What all of a run's replies share."""

    log: Log
    ids: ShownIds
    tools: ToolDisplay
    text_release: TextRelease


@dataclass
class _Call:
    """A tool call, as far as its chunks have come."""

    graph_id: str = ""
    name: str = ""
    unsent_arguments: str = ""
    """A call's first event needs its id and its name, and arguments may come before those."""
    shown_id: str | None = None
    """Its id in the transcript, once it has started there."""
    has_sent_arguments: bool = False
    is_repeat: bool = False
    """Another call has its id. Like one with no id, it waits for the whole reply to give it one."""
    joiner: Joiner = field(default_factory=Joiner)


class Reply:
    """A reply takes an id, and files its `draft`, only once it has something to show."""

    def __init__(
        self,
        context: ReplyContext,
        draft: Draft,
        lane: str | None,
        flags: EmitFlags | None = None,
        agent_name: str | None = None,
    ) -> None:
        self._log, self._ids, self._tools, self._text_release = context
        self._draft, self._lane, self._flags = draft, lane, flags or EmitFlags({})
        lanes = self._log.view.open_lanes
        self._agent_name = lanes[lane]["name"] if lane in lanes else agent_name
        is_aside = bool(draft.task) and not draft.carry
        self._aside_mark: Marks = {"aside": True} if is_aside else {}
        self._calls: list[_Call] = []
        self._calls_by_index: dict[int | None, _Call] = {}
        self._provider_calls = ProviderCalls()
        self._joiners = defaultdict[providers.PieceKind, Joiner](Joiner)
        self._unsent_text = ""
        self._has_streamed = False
        """A chunk has had text or reasoning, so the whole message would only repeat it."""
        self._is_text_open = False
        self._has_reasoned = False
        self._open_reasoning_id: str | None = None
        self.id: str | None = None
        self.on_id: Callable[[str], None] | None = None

    def add(self, chunk: AIMessageChunk) -> None:
        self._add_provider_calls(chunk)
        self._add_pieces(chunk)
        for piece in chunk.tool_call_chunks:
            self._add_to_call(chunk, self._call_of(piece), piece)

    def finish(self, whole: AIMessage) -> None:
        """End the reply, with whatever only the whole message has."""
        if not self._provider_calls.has_any:
            self._add_provider_calls(whole)
        if not self._has_streamed:
            self._add_pieces(whole)
        for kind, joiner in self._joiners.items():
            self._add_piece(whole, kind, joiner.end())
        for call in self._provider_calls.unanswered:
            call.result, call.ok = provider_calls.NO_RESULT, False
            self._show_provider_call(whole, call)
        self._end_reasoning()
        self._finish_calls(whole)
        if self.id is not None or (self._flags.text and cut_reason(whole)):
            message_id = self._take_id(whole)
            self._finish_text(message_id, whole)
            self._attribute(message_id, whole)
        if self._flags.text:
            self._show_attachments(whole)

    def abandon(self) -> None:
        """End a reply that its model or its task broke off."""
        self._end_reasoning(marks(stopped=True))
        for call in self._calls:
            if call.shown_id:
                end_partial_call(self._log, call.shown_id)
        if self.id and self._is_text_open:
            stopped: Marks = {"stopped": True, **self._aside_mark}
            self._log.emit(events.text_end(self.id, self._lane, marks(**stopped)))

    def _take_id(self, source: AIMessage) -> str:
        if self.id is None:
            self.id = self._ids.for_message(source.id)
            self._agent_name = clean(source.name or self._agent_name or "") or None
            self._log.record.drafts.add(self.id, self._draft)
            if self.on_id:
                self.on_id(self.id)
        return self.id

    def _header(self, message_id: str) -> ReplyHeader:
        header: ReplyHeader = {"id": message_id, "lane": self._lane, "name": self._agent_name}
        if self._aside_mark:
            header["aside"] = True
        return header

    # Text, reasoning and attachments.

    def _add_pieces(self, source: AIMessage) -> None:
        if not self._flags.text:
            return
        for kind, text in providers.pieces(source):
            self._has_streamed = True
            self._add_piece(source, kind, self._joiners[kind].add(text))

    def _add_piece(self, source: AIMessage, kind: providers.PieceKind, text: str) -> None:
        if text:
            add = self._add_text if kind == "text" else self._add_reasoning
            add(self._take_id(source), text)

    def _add_reasoning(self, message_id: str, text: str) -> None:
        if self._open_reasoning_id is None:
            self._open_reasoning_id = f"{message_id}{PART}reasoning"
            self._log.emit(events.span_started(self._open_reasoning_id, self._lane))
            self._log.emit(events.text_start(self._open_reasoning_id, self._lane, "reasoning"))
            if self._has_reasoned:  # A reply has one reasoning message, which now goes on.
                text = f"\n\n{text}"
            self._has_reasoned = True
        self._log.emit(events.text_delta(self._open_reasoning_id, text, self._lane, "reasoning"))

    def _end_reasoning(self, metadata: Metadata | None = None) -> None:
        if reasoning_id := self._open_reasoning_id:
            self._log.emit(events.text_end(reasoning_id, self._lane, metadata, "reasoning"))
            self._log.emit(events.span_ended(reasoning_id, self._lane))
            self._open_reasoning_id = None

    def _add_text(self, message_id: str, text: str) -> None:
        self._end_reasoning()
        release = self._text_release
        if release.streams_tokens:
            self._send_text(message_id, text)
            return
        self._unsent_text += text
        if release.streams_text:
            header = self._header(message_id)
            sentences, self._unsent_text = release.gate_streaming(header, self._unsent_text)
            self._send_text(message_id, sentences)

    def _send_text(self, message_id: str, text: str) -> None:
        if text:
            self._open_text(message_id)
            self._log.emit(events.text_delta(message_id, text, self._lane))

    def _open_text(self, message_id: str) -> None:
        if not self._is_text_open:
            self._is_text_open = True
            metadata = marks(**self._aside_mark) if self._aside_mark else None
            self._log.emit(
                events.text_start(message_id, self._lane, name=self._agent_name, metadata=metadata)
            )

    def _finish_text(self, message_id: str, whole: AIMessage) -> None:
        release, header = self._text_release, self._header(message_id)
        has_calls, cited = bool(self._calls), list(providers.citations(whole))
        if cut := cut_reason(whole):
            header["cut"] = cut
        if release.streams_text:
            self._send_text(message_id, release.gate_whole(header, self._unsent_text))
        elif self._unsent_text:
            release.add_whole_reply(header, self._unsent_text, has_calls, cited)
            return
        if cut and not has_calls:  # Even with no text, it must say why there is no answer.
            self._open_text(message_id)
        if self._is_text_open:
            text = text_of(self._log.view.open_texts[message_id])
            end_marks = ending_marks(has_calls, cut) | self._aside_mark
            end_marks |= citation_marks(self._log, text, cited)
            self._log.emit(events.text_end(message_id, self._lane, marks(**end_marks)))
        release.settle_claims()

    def _attribute(self, message_id: str, whole: AIMessage) -> None:
        withheld = self._log.record.withheld
        if held := withheld.held_replies.get(message_id):
            withheld.hold(attribution.of_held(held, whole))
        if metadata_in(whole) and (shown := self._log.view.find(message_id)):
            attribution.follow(self._log, shown, whole)

    def _show_attachments(self, whole: AIMessage) -> None:
        for index, part in enumerate(providers.media(whole)):
            part_id = f"{self._take_id(whole)}{PART}{index}"
            given = activity(part_id, "attachment", {"status": "ready", "data": part}, self._lane)
            attachment = files.by_address(self._log, given)
            if len(encode(attachment)) <= MAX_VALUE_BYTES:
                self._log.emit(events.activity_snapshot(attachment))

    # The calls of tools that the provider runs.

    def _add_provider_calls(self, source: AIMessage) -> None:
        for call in self._provider_calls.add(source):
            self._show_provider_call(source, call)

    def _show_provider_call(self, source: AIMessage, call: ProviderCall) -> None:
        if not call.name:
            provider_calls.show_late_result(self._log, call)
        elif self._flags.shows_call(call.name):
            self._end_reasoning()
            reply_id, call_id = self._take_id(source), self._ids.for_call(call.id)
            label = self._tools.label(call.name)["runwire"]
            provider_calls.show(self._log, reply_id, call_id, call, label, self._lane)

    # Tool calls.

    def _call_of(self, piece: ToolCallChunk) -> _Call:
        call = self._calls_by_index.get(piece["index"])
        # Some providers give every call the same index, or none. A new id then starts a new call,
        # and with no index so does a name.
        is_named_anew = piece["index"] is None and piece["name"]
        if (
            call is None
            or is_named_anew
            or (piece["id"] and call.graph_id not in ("", piece["id"]))
        ):
            call = self._calls_by_index[piece["index"]] = _Call()
            self._calls.append(call)
        return call

    def _add_to_call(self, source: AIMessage, call: _Call, piece: ToolCallChunk) -> None:
        if not call.graph_id and piece["id"]:
            call.graph_id = clean(piece["id"])
            call.is_repeat = sum(other.graph_id == call.graph_id for other in self._calls) > 1
        if call.shown_id is None:
            name = clean(piece["name"] or "")
            if name != call.name:  # A name may come in pieces, or whole in each chunk.
                call.name += name
        call.unsent_arguments += call.joiner.add(piece["args"] or "")
        if call.graph_id and not call.is_repeat and self._has_whole_name(call):
            self._show_call(source, call)

    def _has_whole_name(self, call: _Call) -> bool:
        return bool(call.shown_id or call.unsent_arguments or not self._tools.may_grow(call.name))

    def _show_call(self, source: AIMessage, call: _Call) -> None:
        if not call.name or not self._flags.shows_call(call.name):
            return
        if call.shown_id is None:
            self._end_reasoning()
            call.shown_id = self._ids.for_call(call.graph_id)
            if rules := self._flags.prediction(call.name):
                self._log.record.drafts.set_state_predicted(True)
                self._log.emit(events.custom(PREDICT_STATE, rules, self._lane))
            self._tools.start(call.shown_id, call.name, self._take_id(source), self._lane)
        if call.unsent_arguments:
            self._tools.add_arguments(call.shown_id, call.unsent_arguments, self._lane)
            call.unsent_arguments, call.has_sent_arguments = "", True

    def _finish_calls(self, whole: AIMessage) -> None:
        self._calls = [c for c in self._calls if c.graph_id and c.name and not c.is_repeat]
        reasons = broken.reasons_in(whole)
        streamed_ids = {call.graph_id for call in self._calls}
        for graph_id, name, arguments in calls_in(whole):
            if graph_id not in streamed_ids:
                self._calls.append(_Call(graph_id, name, arguments))
        for call in self._calls:
            call.unsent_arguments += call.joiner.end()
            if not call.unsent_arguments and not call.has_sent_arguments:
                call.unsent_arguments = "{}"  # Clients parse the arguments as JSON.
            self._show_call(whole, call)
            if call.shown_id:
                self._tools.end(call.shown_id, self._lane, reasons.get(call.graph_id))


def end_partial_call(log: Log, call_id: str) -> None:
    """End a call whose arguments broke off."""
    message, call = log.view.open_calls[call_id]
    end_marks = marks_of(call) | {"partial": True}
    log.emit(events.call_end(call_id, message.get("subagentRunId"), marks(**end_marks)))
