"""The claim gate's English rules: which sentences say that an action is done, and by which tool.

The rules miss some claims; `python -m bench.claims` counts how many. A *deed* is a verb that says
what a tool does, such as "cancel" for `cancel_booking`. All text here is in lower case.
"""

import re
from collections.abc import Collection, Mapping
from typing import Literal

from runwire.engine.claim_gate import words

# The patterns that end in `$` are matched against the words before a verb, such as "cancelled".
_FILLER = r"(?:(?:just|now|already|also|all|both|\w+ly|(?:gone|went) ahead and) )*"
_ME = rf"\b(?:i|we)(?:'ve| have)? {_FILLER}"
# "I have just …"
_BY_ME = re.compile(rf"(?<!\bhad ){_ME}$")
# "I checked the order and …"
_BY_ME_TOO = re.compile(rf"\b(?:i|we)(?:'ve| have| \w+ed| went)\b.*(?:,| and| then) {_FILLER}$")
# "Your order has been …"
_BY_ANYONE = re.compile(
    rf"(?:\b(?:has|have|'s|'ve) {_FILLER}(?:been )?|\b(?:is|are|was|were|'re|got) ){_FILLER}$"
    r"|\bsuccessfully $|\bconsider (?:\w+ ){1,3}$"
)
# "Done, …": the verb opens its clause.
_BARE = re.compile(rf"(?:^\W*|[,:;!—–-] ){_FILLER}$")  # noqa: RUF001
# "Order A1001 …"
_HEADLINE = re.compile(r"(?:^\W*|[,:;!—-] )(?:[\w#$.@-]+ ){1,3}$")
# A clause with one of these is a condition, a denial, a plan or hearsay, and asserts nothing.
_UNSAID = re.compile(
    r"\b(?:if|once|when|whenever|while|after|before|until|unless|whether|as soon as|not|never|no"
    r"|nothing|none|neither|cannot|unable|failed|will|would|could|should|might|may|can|must|to be"
    r"|let me|usually|normally|typically|fully|says?|said|shows?|mentioned)\b|n't\b|'ll\b|'d\b"
)
# What someone else did, or did at a stated time, or does as a rule, is a report and no claim.
_REPORTED = re.compile(
    r"\b(?:by (?!\d|an?\b|\w+day\b|tomorrow)\w+|yesterday|ago|last \w+|\d+ times|automatically"
    r"|every|usually|within)\b"
)
_DATED = re.compile(r"\b(?:was|were)\b.*\b(?:on|in) (?:\w+day|\d+ [a-z]{3,}|[a-z]{3,} \d|\d{4})")
# A quotation of three words or more is what someone else said.
_QUOTED = re.compile(r'["“][^"“”]* [^"“”]* [^"“”]*["”]')
_CLAUSE = re.compile(r"—|, | - | so ")
_NEARBY_CHARS = 200
"""Only so much text on each side of a verb is read, which bounds the cost of a long sentence."""


def words_of(name: str) -> list[str]:
    """Split a tool's name, whether in snake, kebab or camel case."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)]


class _Tools:
    """The tools that change something, and how well each one's name fits one piece of text."""

    def __init__(
        self, text: str, names: Collection[str], actions: Mapping[str, Collection[str]]
    ) -> None:
        self._stems = {_stem(word) for word in re.findall(r"[a-z]+", text)}
        self.deeds: dict[str, set[str]] = {}
        self._fit: dict[str, int] = {}
        for name in {*names, *actions}:
            parts = words_of(name)
            if name in actions or _changes_something(parts):
                self.deeds[name] = set(actions.get(name, ())) or _deeds(parts)
                self._fit[name] = self._count_mentioned({*parts, *self.deeds[name]})

    def _count_mentioned(self, parts: Collection[str]) -> int:
        return len({_stem(part) for part in parts} & self._stems)

    def closest(self, among: Collection[str], at_least: int = 0) -> frozenset[str]:
        """Give those whose names share the most words with the text, and `at_least` so many."""
        most = max([at_least, *(self._fit[name] for name in among)])
        return frozenset(name for name in among if self._fit[name] == most)

    def doing(self, deeds: str) -> frozenset[str]:
        """Give the tools for a row of `words`, whose key has groups of deeds, the best first."""
        for group in deeds.split(" / "):
            wanted = set(group.split())
            if fitting := [name for name, does in self.deeds.items() if does & wanted]:
                return self.closest(fitting)
        return self.closest(self.deeds, at_least=1)

    def with_deed_mentioned(self) -> frozenset[str]:
        """Give the tools whose deed the text has in any form, as "the refund" has "refund"."""
        telling = {name: does - words.LIGHT for name, does in self.deeds.items()}
        return self.closest([name for name in telling if self._count_mentioned(telling[name])])


def _changes_something(parts: list[str]) -> bool:
    return words.READING.isdisjoint(parts) or parts[:2] in (["check", "in"], ["check", "out"])


def _deeds(parts: list[str]) -> set[str]:
    """`cancel_booking` cancels and does not book, but `create_booking` does."""
    verbs = [part for part in parts if part in words.VERBS] or parts[:1]
    return {*parts} if words.LIGHT.issuperset(verbs[:1]) else {verbs[0]}


def _stem(word: str) -> str:
    """Cut a word down, so that "cancel", "cancelled" and "cancellation" are the same."""
    return re.sub(r"l*(?:ation|ment|ing|ed|es|[es])?$", "", word, count=1)[:6] or word


def claimed_actions(
    sentence: str, names: Collection[str], actions: Mapping[str, Collection[str]]
) -> list[frozenset[str]]:
    """For each action that a sentence says is done, give the tools that could have done it.

    An empty set is an action that no tool could have done, so its claim never comes true.
    """
    text = sentence.lower().replace("\u2019", "'")
    without_markdown = re.sub(r"[*`_]+", "", text).strip()
    claimed = []
    for statement in re.split(r"[;:] | but ", _QUOTED.sub("it", without_markdown)):
        tools = _Tools(statement, names, actions)
        if found := _by_known_verbs(statement, tools):
            claimed += found
        elif fitting := _by_other_verbs(statement, tools):
            claimed.append(fitting)
    return claimed


def _by_known_verbs(text: str, tools: _Tools) -> list[frozenset[str]]:
    found = []
    for deeds, verb_forms in (words.OUTWARD | words.OTHER).items():
        if who := _who_did(verb_forms, text):
            fitting = tools.doing(deeds)
            needs_a_tool = who == "me" and deeds in words.OUTWARD
            if fitting or needs_a_tool:
                found.append(fitting)
    return found


def _by_other_verbs(text: str, tools: _Tools) -> frozenset[str]:
    # A tool may be named after any verb, as `merge_branch` is after "merged".
    stems = sorted({re.escape(_stem(deed)) for does in tools.deeds.values() for deed in does})
    tools_verbs = [rf"{stem}\w*ed" for stem in stems if len(stem) > 2]
    if _who_did("|".join([words.VAGUE, *tools_verbs]), text):
        mentioned = tools.with_deed_mentioned()
        if mentioned:
            return mentioned
    # Whatever else the model says that it has done, other than read or think, took some tool.
    any_past_verb = rf"(?!(?:{words.HARMLESS})\b)(?:\w+[^\We]ed|{words.IRREGULAR})"
    if _who_did(any_past_verb, text) == "me":
        return tools.closest(tools.deeds)
    return frozenset()


def _who_did(verb_forms: str, text: str) -> Literal["me", "anyone"] | None:
    """Tell whether one of these verbs is stated as done: by the model itself, or by anyone."""
    who: Literal["anyone"] | None = None
    for verb in re.finditer(rf"\b(?:{verb_forms})\b", text):
        before = text[max(verb.start() - _NEARBY_CHARS, 0) : verb.start()]
        after = text[verb.end() : verb.end() + _NEARBY_CHARS]
        clause_start = _CLAUSE.split(before)[-1]
        is_question = after.endswith("?") and not _CLAUSE.search(after)
        if is_question or _UNSAID.search(clause_start):
            continue
        if _BY_ME.search(before) or _BY_ME_TOO.search(before):
            return "me"
        clause = clause_start + verb[0] + _CLAUSE.split(after)[0]
        is_report = _REPORTED.search(clause) or _DATED.search(clause)
        if _is_stated(before, after) and not is_report:
            who = "anyone"
    return who


def _is_stated(before: str, after: str) -> bool:
    """Tell a verb that states a fact from one that describes, as in "cancelled orders are …"."""
    if _BY_ANYONE.search(before):
        return True
    ends_clause = re.match(r"\W*$|[,:;!]| successfully| (?:to|for|and)\b", after)
    takes_object = re.match(r" (?:(?:your|the|it|them|that|an?|both|all)\b|\S*[\d@])", after)
    if _BARE.search(before) and (ends_clause or takes_object):
        return True
    is_about_user = re.search(r"\byou\b", before)
    return bool(_HEADLINE.search(before) and ends_clause and not is_about_user)
