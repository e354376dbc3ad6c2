"""When a model's text is shown: at once, after its guardrails, or once its claims are true.

Three options of an `Agent` delay text. With `preambles="suppress"`, a reply must end before it is
known to call no tool. With `hold`, it waits until no guardrail can change it. With `claims`, each
sentence that says an action is done waits until the action's tool has succeeded.

Invariant: text that waits is in the run's record, so it outlasts a takeover or an approval.
What still waits when the turn ends is never sent.
"""

from collections.abc import Callable, Collection, Sequence

from runwire.engine.agent import Agent
from runwire.engine.claim_gate import gate
from runwire.engine.messages import files
from runwire.engine.record.log import Log
from runwire.engine.record.withheld import HeldReply, ReplyHeader, header_of
from runwire.engine.tools.display import ToolDisplay
from runwire.engine.translation.citations import citation_marks
from runwire_protocol import events
from runwire_protocol.marks import CitedSpan, ending_marks, marks, marks_of, with_own
from runwire_protocol.messages import Message, calls_of, text_of
from runwire_protocol.values import Json


class TextRelease:
    def __init__(self, agent: Agent, log: Log, tools: ToolDisplay) -> None:
        self._agent, self._log, self._tools, self._gate = agent, log, tools, agent.claims
        self.streams_text = agent.preambles == "show" and not agent.hold
        """Text may go out before its reply has ended."""
        self.streams_tokens = self.streams_text and self._gate is None
        """It need not even wait for the end of its sentence."""

    def add_whole_reply(
        self, reply: ReplyHeader, text: str, has_calls: bool, cited: Sequence[CitedSpan]
    ) -> None:
        """Take the text of a reply that has ended, and of which nothing was streamed."""
        if not text or self.suppresses(has_calls):
            return
        if self._agent.hold:
            held: HeldReply = {
                **reply,
                "text": text,
                "cited": cited,
                "waits_in": reply["lane"],
                "metadata": {},
            }
            self._log.record.withheld.hold(held)
        else:
            self._show(reply, self.gate_whole(reply, text), cited, has_calls)

    def suppresses(self, has_calls: bool) -> bool:
        """Tell whether a reply's text is a preamble that is never to be shown."""
        return has_calls and self._agent.preambles == "suppress"

    # The claim gate.

    def gate_streaming(self, reply: ReplyHeader, text: str) -> tuple[str, str]:
        """Give the text that may be shown now, and the start of a sentence that has yet to end."""
        sentences, rest = gate.sentences(text)
        return self._true_sentences(reply, sentences, may_yet_call=True), rest

    def gate_whole(self, reply: ReplyHeader, text: str) -> str:
        """Give what may be shown now of text that nothing more will follow."""
        if self._gate is None:
            return text
        sentences, rest = gate.sentences(text)
        return self._true_sentences(reply, [*sentences, rest], may_yet_call=False)

    def _true_sentences(self, reply: ReplyHeader, sentences: list[str], may_yet_call: bool) -> str:
        """A sentence whose tool has not finished is saved for `settle_claims`. A false one goes."""
        shown = []
        for sentence in sentences:
            truth = self._judge(sentence, reply["lane"], may_yet_call)
            if truth == "true":
                shown.append(sentence)
            elif truth == "open":
                self._log.record.withheld.add_claim({**reply, "text": sentence})
        return "".join(shown)

    def _judge(self, sentence: str, lane: str | None, may_yet_call: bool) -> gate.Truth:
        assert self._gate is not None
        messages = files.with_result_texts(self._log)
        if denied := self._log.record.calls.denied:
            # A tool that asked for approval may take a denial calmly, and return as a success.
            messages = [_as_failed(m) if m.get("toolCallId") in denied else m for m in messages]
        return gate.judge(self._gate, sentence, self._tools.names, messages, may_yet_call, lane)

    def settle_claims(self) -> None:
        """Show the claims that have come true, and forget those that have turned out false."""
        withheld = self._log.record.withheld
        for claim in list(withheld.open_claims):
            if claim["id"] in self._log.view.open_texts:
                continue  # It would land in the middle of what its reply is saying now.
            truth = self._judge(claim["text"], claim["lane"], may_yet_call=False)
            if truth != "open":
                withheld.settle_claim(claim)
            if truth == "true":
                self._show(claim, claim["text"], cited=[])

    def is_same_but_for_claims(self, shown: str, written: str) -> bool:
        """Tell whether shown text differs from a reply's only as the gate would make it differ."""
        if shown == written:
            return True
        if self._gate is None:
            return False
        return self._words_outside_claims(shown) == self._words_outside_claims(written)

    def _words_outside_claims(self, text: str) -> list[str]:
        assert self._gate is not None
        sentences, rest = gate.sentences(text)
        tools = self._tools.names
        others = [s for s in [*sentences, rest] if self._gate.tools_for(s, tools) is None]
        return "".join(others).split()

    # Held replies.

    def node_started(self, node: str, lane: str | None) -> None:
        """The first node that is not a guard releases the replies that wait in its lane."""
        if self._log.record.withheld.held_replies and not self._agent.is_guard(node):
            self._release(lambda held: _waits_in(held) == lane)

    def lanes_ended(self, lanes: Collection[str], outer_lane: str | None) -> None:
        """Release these lanes' replies, unless a node of the graph around them may be a guard."""
        if isinstance(self._agent.hold, bool):
            self.release_lanes(lanes)
            return
        withheld = self._log.record.withheld
        for held in withheld.held_replies.values():
            if _waits_in(held) in lanes:
                withheld.hold(held | {"waits_in": outer_lane})

    def release_lanes(self, lanes: Collection[str]) -> None:
        self._release(lambda held: held["lane"] in lanes)

    def release_all(self) -> None:
        self._release(lambda _: True)

    def _release(self, is_due: Callable[[HeldReply], bool]) -> None:
        record = self._log.record
        for held in list(record.withheld.held_replies.values()):
            draft = record.drafts.by_id.get(held["id"])
            is_kept_by_graph = draft is None or draft.kept
            if is_due(held) and is_kept_by_graph:
                record.withheld.release(held["id"])
                text = self.gate_whole(header_of(held), held["text"])
                self._show(held, text, held["cited"], own=held.get("metadata"))

    def _show(
        self,
        reply: ReplyHeader,
        text: str,
        cited: Sequence[CitedSpan],
        has_calls: bool = False,
        own: Json | None = None,
    ) -> None:
        """Add text to a reply's message, which may be in the transcript already."""
        if not text:
            return
        log, message_id, lane = self._log, reply["id"], reply["lane"]
        message: Message = log.view.find(message_id) or {"id": message_id, "role": "assistant"}
        before = text_of(message)
        if before and not before[-1].isspace():
            text = f" {text}"
        cut = reply.get("cut") or marks_of(message).get("cut")
        reply_marks = ending_marks(has_calls or bool(calls_of(message)), cut)
        reply_marks |= marks_of(message)
        reply_marks |= citation_marks(log, before + text, cited)
        if reply.get("aside"):
            reply_marks["aside"] = True
        log.emit(events.text_start(message_id, lane, name=reply["name"]))
        log.emit(events.text_delta(message_id, text, lane))
        log.emit(events.text_end(message_id, lane, with_own(own or {}, marks(**reply_marks))))


def _as_failed(result: Message) -> Message:
    return result | {"error": "denied"}


def _waits_in(held: HeldReply) -> str | None:
    return held.get("waits_in", held["lane"])
