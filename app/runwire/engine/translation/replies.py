"""One assistant message as events, whether it comes in chunks or whole."""

from dataclasses import dataclass
from typing import NamedTuple

from langchain_core.messages import AIMessage, AIMessageChunk, ToolCallChunk

from runwire.engine.conventions.flags import PREDICT_STATE, EmitFlags
from runwire.engine.messages import providers
from runwire.engine.messages.convert import PART, calls_in
from runwire.engine.record.drafts import Draft
from runwire.engine.record.log import Log
from runwire.engine.tools.display import ToolDisplay
from runwire.engine.translation import citations
from runwire.engine.translation.ids import ShownIds
from runwire.engine.translation.release import TextRelease
from runwire_protocol import events
from runwire_protocol.messages import marks, marks_of, text_of
from runwire_protocol.values import MAX_VALUE_BYTES, Json, clean, encode


class ReplyContext(NamedTuple):
    """What all of a run's replies share."""

    log: Log
    names: ShownIds
    tools: ToolDisplay
    text_release: TextRelease


@dataclass
class _Call:
    graph_id: str = ""
    name: str = ""
    held: str = ""
    """Arguments that came before the call had both an id and a name."""
    shown_id: str | None = None
    has_arguments: bool = False


class Reply:
    """It takes an id, and files its `draft`, only once it has something to show."""

    def __init__(
        self, context: ReplyContext, draft: Draft, lane: str | None, flags: EmitFlags | None = None
    ) -> None:
        self._log, self._names, self._tools, self._text_release = context
        self._draft, self._lane, self._flags = draft, lane, flags or EmitFlags({})
        self._name = self._log.view.lanes[lane]["name"] if lane in self._log.view.lanes else None
        self._aside = {"aside": True} if draft.task and not draft.carry else {}
        self._calls: list[_Call] = []
        self._by_index: dict[int | None, _Call] = {}
        self._unsaid = ""
        self._heard = self._speaking = self._has_thought = False
        self._thought_id: str | None = None
        self.id: str | None = None

    def add(self, chunk: AIMessageChunk) -> None:
        self._add_pieces(chunk)
        for piece in chunk.tool_call_chunks:
            self._add_to_call(chunk, self._call_of(piece), piece)

    def _add_pieces(self, source: AIMessage) -> None:
        for kind, text in providers.pieces(source) if self._flags.text else ():
            self._heard = True
            (self._add_text if kind == "text" else self._add_thought)(self._named(source), text)

    def _named(self, source: AIMessage) -> str:
        if self.id is None:
            self.id = self._names.message(source.id)
            self._log.record.drafts.add(self.id, self._draft)
        return self.id

    @property
    def _speaker(self) -> Json:
        return {"id": self.id, "lane": self._lane, "name": self._name, **self._aside}

    def _add_thought(self, message_id: str, text: str) -> None:
        if self._thought_id is None:
            self._thought_id = f"{message_id}{PART}reasoning"
            self._log.emit(events.span_started(self._thought_id, self._lane))
            self._log.emit(events.text_start(self._thought_id, self._lane, "reasoning"))
            text, self._has_thought = f"\n\n{text}" if self._has_thought else text, True
        self._log.emit(events.text_delta(self._thought_id, text, self._lane, "reasoning"))

    def _end_thought(self, metadata: Json | None = None) -> None:
        if self._thought_id:
            self._log.emit(events.text_end(self._thought_id, self._lane, metadata, "reasoning"))
            self._log.emit(events.span_ended(self._thought_id, self._lane))
            self._thought_id = None

    def _add_text(self, message_id: str, text: str) -> None:
        self._end_thought()
        if not self._text_release.is_plain:
            text, self._unsaid = "", self._unsaid + text
            if self._text_release.is_live:
                text, self._unsaid = self._text_release.screen(
                    self._speaker, self._unsaid, ended=False
                )
        self._show_text(message_id, text)

    def _show_text(self, message_id: str, text: str) -> None:
        if text and not self._speaking:
            self._speaking = True
            early = marks(**self._aside) if self._aside else None
            self._log.emit(
                events.text_start(message_id, self._lane, name=self._name, metadata=early)
            )
        if text:
            self._log.emit(events.text_delta(message_id, text, self._lane))

    def _call_of(self, piece: ToolCallChunk) -> _Call:
        call = self._by_index.get(piece["index"])
        if call is None or (piece["id"] and call.graph_id not in ("", piece["id"])):
            call = self._by_index[piece["index"]] = _Call()
            self._calls.append(call)
        return call

    def _add_to_call(self, source: AIMessage, call: _Call, piece: ToolCallChunk) -> None:
        call.graph_id = call.graph_id or clean(piece["id"] or "")
        if call.shown_id is None and (name := clean(piece["name"] or "")) != call.name:
            call.name += name
        call.held += clean(piece["args"] or "")
        if call.graph_id and (call.shown_id or call.held or not self._tools.may_grow(call.name)):
            self._show_call(source, call)

    def _show_call(self, source: AIMessage, call: _Call) -> None:
        if not call.name or not self._flags.shows_call(call.name):
            return
        if call.shown_id is None:
            self._end_thought()
            call.shown_id = self._names.call(call.graph_id)
            if rules := self._flags.prediction(call.name):
                self._log.record.drafts.set_state_predicted(True)
                self._log.emit(events.custom(PREDICT_STATE, rules, self._lane))
            self._tools.start(call.shown_id, call.name, self._named(source), self._lane)
        if call.held:
            self._tools.add_arguments(call.shown_id, call.held, self._lane)
            call.held, call.has_arguments = "", True

    def finish(self, whole: AIMessage) -> None:
        """End the reply, with whatever only the whole message has."""
        if not self._heard:
            self._add_pieces(whole)
        self._end_thought()
        self._finish_calls(whole)
        if self.id is not None:
            self._finish_text(self.id, whole)
        for index, part in enumerate(providers.media(whole) if self._flags.text else ()):
            if len(encode(part)) <= MAX_VALUE_BYTES:
                message = {"id": f"{self._named(whole)}{PART}{index}", "subagentRunId": self._lane}
                shown = {"activityType": "attachment", "content": {"status": "ready", "data": part}}
                self._log.emit(events.activity_snapshot(message | shown))

    def _finish_calls(self, whole: AIMessage) -> None:
        streamed = [call for call in self._calls if call.graph_id and call.name]
        ids = {call.graph_id for call in streamed}
        self._calls = [*streamed, *(_Call(*call) for call in calls_in(whole) if call[0] not in ids)]
        for call in self._calls:
            call.held = call.held or ("" if call.has_arguments else "{}")
            self._show_call(whole, call)
            if call.shown_id:
                self._tools.end(call.shown_id, self._lane)

    def _finish_text(self, message_id: str, whole: AIMessage) -> None:
        has_calls, cited = bool(self._calls), list(providers.citations(whole))
        if not self._text_release.is_live:
            self._text_release.say(self._speaker, self._unsaid, has_calls, cited)
            return
        self._show_text(
            message_id, self._text_release.screen(self._speaker, self._unsaid, ended=True)[0]
        )
        if self._speaking:
            sources = citations.place(self._log, text_of(self._log.view.texts[message_id]), cited)
            phase = "preamble" if has_calls else "final"
            ours = marks(phase=phase, **self._aside, **sources)
            self._log.emit(events.text_end(message_id, self._lane, ours))
        self._text_release.settle_claims()

    def abandon(self) -> None:
        """End a reply that its model or its task broke off."""
        self._end_thought(marks(stopped=True))
        for call in self._calls:
            if call.shown_id:
                shown = marks_of(self._log.view.calls[call.shown_id][1])
                self._log.emit(
                    events.call_end(call.shown_id, self._lane, marks(**shown, partial=True))
                )
        if self.id and self._speaking:
            self._log.emit(events.text_end(self.id, self._lane, marks(stopped=True, **self._aside)))
