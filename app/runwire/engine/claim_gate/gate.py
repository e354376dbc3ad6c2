"""The claim gate: which sentences claim an action, and whether the transcript bears them out."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Literal

from runwire.engine.claim_gate import rules
from runwire.engine.claim_gate.failures import reads_as_error
from runwire_protocol.messages import calls_of, marks_of, text_of, this_turn
from runwire_protocol.values import Message

CLAIM_PROMPT = (
    "Never say that an action is done until its tool has returned a result that shows success. "
    "Before that, say what you are about to do. If a tool fails or is denied, say so plainly."
)

Verdict = Literal["true", "false", "open"]

_SENTENCE = re.compile(r".*?(?:[.!?]+[\"')\]*_]*\s+|[\u3002\uff01\uff1f\n]+)", re.DOTALL)
_PARTICULARS = re.compile(r"[\w.+-]+@[\w.-]*\w|\b[A-Za-z]+-?\d{2,}\b|\b(?:also|too|another)\b")


@dataclass(frozen=True)
class ClaimGate:
    """Holds back a sentence that claims an action until that action's tool has succeeded.

    Attributes:
        actions: For a tool whose name does not say what it does, verbs that do, such as
            `{"op_17": ["cancel"]}`.
        validator: Stands in for the English rules. It is given a sentence and the tools' names,
            and gives `None` if that is no claim, or else the tools that would make it true.
    """

    _: KW_ONLY
    actions: Mapping[str, Collection[str]] = field(default_factory=dict)
    validator: Callable[[str, Collection[str]], Collection[str] | None] | None = None

    def tools_for(self, sentence: str, tools: Collection[str]) -> set[str] | None:
        """Give the tools whose success a sentence claims, or `None` if it claims nothing."""
        needed = self._needs(sentence, tools)
        return set().union(*needed) if needed else None

    def _needs(self, sentence: str, tools: Collection[str]) -> list[frozenset[str]]:
        if self.validator is None:
            return rules.needs(sentence, tools, self.actions)
        needed = self.validator(sentence.strip(), tools)
        return [] if needed is None else [frozenset(needed)]


def sentences(text: str) -> tuple[list[str], str]:
    """Give the whole sentences of a text, each with the space after it, and what is left."""
    whole, position = [], 0
    while found := _SENTENCE.match(text, position):
        whole.append(found[0])
        position = found.end()
    return whole, text[position:]


def judge(
    gate: ClaimGate,
    sentence: str,
    tools: Collection[str],
    messages: Sequence[Message],
    may_yet_call: bool = False,
    lane: str | None = None,
) -> Verdict:
    """Judge a sentence by this turn's tool calls. `may_yet_call` says that its reply goes on."""
    turn = this_turn(messages)
    called = {call["function"]["name"] for message in turn for call in calls_of(message)}
    verdicts = {
        _judge_action(sentence, needed, _witnesses(turn, needed, lane, may_yet_call), may_yet_call)
        for needed in gate._needs(sentence, {*tools, *called})
    }
    return "false" if "false" in verdicts else "open" if "open" in verdicts else "true"


def _witnesses(
    turn: Sequence[Message], tools: frozenset[str], lane: str | None, may_yet_call: bool
) -> Sequence[Message]:
    """A lane that makes the call itself is not borne out by another's."""
    own = [message for message in turn if message.get("subagentRunId") == lane]
    acts = any(call["function"]["name"] in tools for message in own for call in calls_of(message))
    if lane is None or not (acts or may_yet_call):
        return turn
    return [*own, *(message for message in turn if message["role"] == "tool")]


def _judge_action(
    sentence: str, tools: frozenset[str], turn: Sequence[Message], may_yet_call: bool
) -> Verdict:
    """The newest reply that calls one of the tools decides, and all such calls must succeed."""
    replies = ([c for c in calls_of(m) if c["function"]["name"] in tools] for m in reversed(turn))
    if not (calls := next(filter(None, replies), None)):
        return "open"
    by_call = {message.get("toolCallId"): message for message in turn}
    results = [by_call[call["id"]] for call in calls if call["id"] in by_call]
    if any(map(_has_failed, results)):
        return "open" if may_yet_call else "false"
    if len(results) < len(calls):
        return "open"
    # "I have also refunded A1002" may be about a call that is still to come.
    record = " ".join([*(call["function"]["arguments"] for call in calls), *map(text_of, results)])
    is_new = any(word not in record for word in _PARTICULARS.findall(sentence))
    return "open" if may_yet_call and is_new else "true"


def _has_failed(result: Message) -> bool:
    is_marked = result.get("error") or marks_of(result).get("status") == "failed"
    return bool(is_marked or reads_as_error(text_of(result)))
