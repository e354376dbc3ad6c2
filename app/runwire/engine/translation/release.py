"""Which of a model's words are shown, and when: preambles, held messages and the claim gate.

Invariant: text that waits is in the run's record, so it outlasts a takeover or an approval.
What still waits when the turn ends is never sent.
"""

from collections.abc import Callable, Collection

from runwire.engine.agent import Agent
from runwire.engine.claim_gate import gate
from runwire.engine.record.log import Log
from runwire.engine.tools.display import ToolDisplay
from runwire.engine.translation.citations import Cited, place
from runwire_protocol import events
from runwire_protocol.messages import calls_of, marks, marks_of, text_of
from runwire_protocol.values import Json


class TextRelease:
    def __init__(self, agent: Agent, log: Log, tools: ToolDisplay) -> None:
        self._agent, self._log, self._tools, self._gate = agent, log, tools, agent.claims
        self.is_live = agent.preambles == "show" and not agent.hold
        """Text may go out before its reply has ended."""
        self.is_plain = self.is_live and self._gate is None

    def screen(self, speaker: Json, text: str, ended: bool) -> tuple[str, str]:
        """Give the text that may be shown now, and the start of a sentence that must wait.

        `speaker` has the message's `id`, `lane`, `name` and any `aside`. Open claims are put by.
        """
        if self._gate is None:
            return text, ""
        whole, rest = gate.sentences(text)
        if ended:
            whole, rest = [*whole, rest], ""
        shown = []
        for sentence in whole:
            if (verdict := self._judge(speaker, sentence, may_yet_call=not ended)) == "true":
                shown.append(sentence)
            elif verdict == "open":
                self._log.record.withheld.add_claim(speaker | {"text": sentence})
        return "".join(shown), rest

    def _judge(self, speaker: Json, sentence: str, may_yet_call: bool = False) -> gate.Verdict:
        assert self._gate is not None
        messages, names = self._log.view.messages, self._tools.names
        if denied := self._log.record.calls.denied:  # A tool may take a no, and still succeed.
            messages = [
                m | {"error": True} if m.get("toolCallId") in denied else m for m in messages
            ]
        return gate.judge(self._gate, sentence, names, messages, may_yet_call, speaker["lane"])

    def settle_claims(self) -> None:
        """Show the claims that have come true, and forget those that have turned out false."""
        withheld = self._log.record.withheld
        for claim in list(withheld.open_claims):
            is_streaming = claim["id"] in self._log.view.texts
            if not is_streaming and (verdict := self._judge(claim, claim["text"])) != "open":
                withheld.settle_claim(claim)
                if verdict == "true":
                    self._append(claim, claim["text"], [])

    def say(self, speaker: Json, text: str, has_calls: bool, cited: Cited) -> None:
        """Take the text of a reply that has ended, and of which nothing was shown."""
        if not (text := self.wanted(text, has_calls)):
            return
        if self._agent.hold:
            self._log.record.withheld.hold(speaker | {"text": text, "cited": cited})
        else:
            self._append(speaker, self.screen(speaker, text, ended=True)[0], cited, has_calls)

    def wanted(self, text: str, has_calls: bool) -> str:
        return "" if has_calls and self._agent.preambles == "suppress" else text

    def before_node(self, node: str, lane: str | None) -> None:
        """Let go of what a lane holds, unless the node is one that may still change it."""
        if self._log.record.withheld.held_replies and not self._agent.is_guard(node):
            self.release(lambda held: held.get("waits_in", held["lane"]) == lane)

    def after_lanes(self, lanes: Collection[str], outer: str | None) -> None:
        """Let go of what ended lanes hold, unless a node of the graph around them may guard it."""
        if isinstance(self._agent.hold, bool):
            self.release(lambda held: held["lane"] in lanes)
            return
        withheld = self._log.record.withheld
        for held in withheld.held_replies.values():
            if held.get("waits_in", held["lane"]) in lanes:
                withheld.hold(held | {"waits_in": outer})

    def release(self, which: Callable[[Json], bool] = lambda _: True) -> None:
        record = self._log.record
        for message_id, held in list(record.withheld.held_replies.items()):
            draft = record.drafts.by_id.get(message_id)
            if which(held) and (draft is None or draft.kept):
                record.withheld.release(message_id)
                speaker = {
                    key: value for key, value in held.items() if key not in ("text", "cited")
                }
                self._append(held, self.screen(speaker, held["text"], True)[0], held["cited"])

    def same(self, shown: str, said: str) -> bool:
        """Tell whether shown text is what the gate, if there is one, makes of a model's."""
        return shown == said or (self._gate is not None and self._core(shown) == self._core(said))

    def _core(self, text: str) -> list[str]:
        assert self._gate is not None
        whole, rest = gate.sentences(text)
        kept = (s for s in [*whole, rest] if self._gate.tools_for(s, self._tools.names) is None)
        return "".join(kept).split()

    def _append(self, speaker: Json, text: str, cited: Cited, has_calls: bool = False) -> None:
        if not text:
            return
        log, message_id, lane = self._log, speaker["id"], speaker["lane"]
        message = log.view.find(message_id) or {}
        before = text_of(message)
        gap = " " if before and not before[-1].isspace() else ""
        ours: Json = {"phase": "preamble" if has_calls or calls_of(message) else "final"}
        ours |= marks_of(message) | place(log, before + gap + text, cited)
        if speaker.get("aside"):
            ours["aside"] = True
        log.emit(events.text_start(message_id, lane, name=speaker["name"]))
        log.emit(events.text_delta(message_id, gap + text, lane))
        log.emit(events.text_end(message_id, lane, marks(**ours)))
