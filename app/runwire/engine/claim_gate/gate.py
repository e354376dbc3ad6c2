"""The claim gate: which sentences claim an action, and whether the transcript bears them out."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Literal

from runwire.engine.claim_gate import rules
from runwire.engine.claim_gate.failures import reads_as_error
from runwire_protocol.marks import marks_of
from runwire_protocol.messages import Message, ToolCall, calls_of, text_of, this_turn

CLAIM_PROMPT = (
    "Never say that an action is done until its tool has returned a result that shows success. "
    "Before that, say what you are about to do. If a tool fails or is denied, say so plainly."
)

Truth = Literal["true", "false", "open"]
"""A claim is `open` while the tool that would make it true has not been called, or not returned."""

_SENTENCE = re.compile(r".*?(?:[.!?]+[\"')\]*_]*\s+|[\u3002\uff01\uff1f\n]+)", re.DOTALL)
# What tells one action from another of its kind: an address, a reference number, or "also".
_PARTICULARS = re.compile(r"[\w.+-]+@[\w.-]*\w|\b[A-Za-z]+-?\d{2,}\b|\b(?:also|too|another)\b")


@dataclass(frozen=True)
class ClaimGate:
    """Withholds a sentence that claims an action until that action's tool has succeeded.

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
        actions = _claimed_actions(self, sentence, tools)
        return set().union(*actions) if actions else None


def _claimed_actions(
    gate: ClaimGate, sentence: str, tools: Collection[str]
) -> list[frozenset[str]]:
    """For each action that a sentence says is done, give the tools that could have done it."""
    if gate.validator is None:
        return rules.claimed_actions(sentence, tools, gate.actions)
    needed = gate.validator(sentence.strip(), tools)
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
) -> Truth:
    """Judge a sentence by this turn's tool calls. One that claims nothing is true.

    `may_yet_call` says that the sentence's reply is still streaming. Models often announce an
    action and then call its tool, so a call that is still to come may make the sentence true.
    """
    turn = this_turn(messages)
    called = {call["function"]["name"] for message in turn for call in calls_of(message)}
    truths: set[Truth] = set()
    for needed in _claimed_actions(gate, sentence, {*tools, *called}):
        evidence = _evidence(turn, needed, lane, may_yet_call)
        truths.add(_judge_action(sentence, needed, evidence, may_yet_call))
    if "false" in truths:
        return "false"
    return "open" if "open" in truths else "true"


def _evidence(
    turn: Sequence[Message], tools: frozenset[str], lane: str | None, may_yet_call: bool
) -> Sequence[Message]:
    """Give the messages by which a lane's claim is judged.

    Parallel lanes may call the same tool for different things. So a lane that calls the tool
    itself, or still may, is judged only by its own calls.
    """
    if lane is None:
        return turn
    own = [message for message in turn if message.get("subagentRunId") == lane]
    if may_yet_call or _newest_calls(own, tools):
        return [*own, *(message for message in turn if message["role"] == "tool")]
    return turn


def _judge_action(
    sentence: str, tools: frozenset[str], turn: Sequence[Message], may_yet_call: bool
) -> Truth:
    """The newest reply that calls one of the tools decides, and all such calls must succeed."""
    calls = _newest_calls(turn, tools)
    if not calls:
        return "open"
    by_call = {message.get("toolCallId"): message for message in turn}
    results = [by_call[call["id"]] for call in calls if call["id"] in by_call]
    if any(map(_has_failed, results)):
        return "open" if may_yet_call else "false"
    if len(results) < len(calls):
        return "open"
    # "I have also refunded A1002" may be about a call that is still to come.
    done = " ".join([*(call["function"]["arguments"] for call in calls), *map(text_of, results)])
    names_another = any(word not in done for word in _PARTICULARS.findall(sentence))
    return "open" if may_yet_call and names_another else "true"


def _newest_calls(messages: Sequence[Message], tools: frozenset[str]) -> list[ToolCall]:
    """Give the calls of these tools in the last message that has any."""
    for message in reversed(messages):
        if calls := [call for call in calls_of(message) if call["function"]["name"] in tools]:
            return calls
    return []


def _has_failed(result: Message) -> bool:
    is_marked = result.get("error") or marks_of(result).get("status") == "failed"
    return bool(is_marked or reads_as_error(text_of(result)))
