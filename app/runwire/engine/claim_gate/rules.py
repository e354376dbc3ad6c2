"""The claim gate's English rules: which sentences say that an action is done, and by which tool."""

import re
from collections.abc import Collection, Mapping

from runwire.engine.claim_gate import words

_FILLER = r"(?:(?:just|now|already|also|all|both|\w+ly|(?:gone|went) ahead and) )*"
_ME = rf"\b(?:i|we)(?:'ve| have)? {_FILLER}"
_BY_ME = re.compile(rf"(?<!\bhad ){_ME}$")
_BY_ME_TOO = re.compile(rf"\b(?:i|we)(?:'ve| have| \w+ed| went)\b.*(?:,| and| then) {_FILLER}$")
_BY_ANYONE = re.compile(
    rf"(?:\b(?:has|have|'s|'ve) {_FILLER}(?:been )?|\b(?:is|are|was|were|'re|got) ){_FILLER}$"
    r"|\bsuccessfully $|\bconsider (?:\w+ ){1,3}$"
)
_BARE = re.compile(rf"(?:^\W*|[,:;!—–-] ){_FILLER}$")  # noqa: RUF001
_HEADLINE = re.compile(r"(?:^\W*|[,:;!—-] )(?:[\w#$.@-]+ ){1,3}$")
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
_QUOTED = re.compile(r'["“][^"“”]* [^"“”]* [^"“”]*["”]')
_CLAUSE = re.compile(r"—|, | - | so ")


def words_of(name: str) -> list[str]:
    """Split a tool's name, whether in snake, kebab or camel case."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)]


class _Tools:
    """The tools that change something, as one sentence may refer to them."""

    def __init__(
        self, text: str, names: Collection[str], actions: Mapping[str, Collection[str]]
    ) -> None:
        named = {name: words_of(name) for name in {*names, *actions}}
        self.deeds = {
            name: {*actions.get(name, ())} or _deeds(parts)
            for name, parts in named.items()
            if name in actions or _acts(parts)
        }
        self._mentioned = {_stem(word) for word in re.findall(r"[a-z]+", text)}
        self._shared = {name: self._count({*named[name], *self.deeds[name]}) for name in self.deeds}

    def _count(self, parts: Collection[str]) -> int:
        return len({_stem(part) for part in parts} & self._mentioned)

    def closest(self, among: Collection[str], least: int = 0) -> frozenset[str]:
        """Give those whose names share the most words, and `least`, with the sentence."""
        most = max([least, *(self._shared[name] for name in among)])
        return frozenset(name for name in among if self._shared[name] == most)

    def doing(self, kinds: str) -> frozenset[str]:
        """`kinds` is groups of deeds, the most fitting first."""
        for kind in kinds.split(" / "):
            if fitting := [name for name, does in self.deeds.items() if does & {*kind.split()}]:
                return self.closest(fitting)
        return self.closest(self.deeds, 1)

    def with_deed_named(self) -> frozenset[str]:
        named = [name for name, does in self.deeds.items() if self._count(does - words.LIGHT)]
        return self.closest(named)


def _acts(parts: list[str]) -> bool:
    return words.READING.isdisjoint(parts) or parts[:2] in (["check", "in"], ["check", "out"])


def _deeds(parts: list[str]) -> set[str]:
    """`cancel_booking` cancels and does not book, but `create_booking` does."""
    verbs = [part for part in parts if part in words.VERBS] or parts[:1]
    return {*parts} if words.LIGHT.issuperset(verbs[:1]) else {verbs[0]}


def _stem(word: str) -> str:
    return re.sub(r"l*(?:ation|ment|ing|ed|es|[es])?$", "", word, count=1)[:6] or word


def needs(
    sentence: str, names: Collection[str], actions: Mapping[str, Collection[str]]
) -> list[frozenset[str]]:
    """For each action that a sentence says is done, give the tools that could have done it."""
    text = re.sub(r"[*`_]+", "", sentence.lower().replace("\u2019", "'")).strip()
    parts = re.split(r"[;:] | but ", _QUOTED.sub("it", text))
    return [needed for part in parts for needed in _needs(part, names, actions)]


def _needs(
    text: str, names: Collection[str], actions: Mapping[str, Collection[str]]
) -> list[frozenset[str]]:
    tools, found = _Tools(text, names, actions), []
    for kinds, forms in (words.OUTWARD | words.OTHER).items():
        if who := _who_did(forms, text):
            fitting = tools.doing(kinds)
            if fitting or (who == "me" and kinds in words.OUTWARD):
                found.append(fitting)
    return found or [fitting for fitting in [_otherwise(text, tools)] if fitting]


def _otherwise(text: str, tools: _Tools) -> frozenset[str]:
    # A tool may be named after any verb, as `merge_branch` is after "merged".
    stems = sorted({re.escape(_stem(deed)) for does in tools.deeds.values() for deed in does})
    own = (rf"{stem}\w*ed" for stem in stems if len(stem) > 2)
    if _who_did("|".join([words.VAGUE, *own]), text) and (named := tools.with_deed_named()):
        return named
    # Whatever else the speaker has done, other than read or think, took some tool.
    if _who_did(rf"(?!(?:{words.HARMLESS})\b)(?:\w+[^\We]ed|{words.IRREGULAR})", text) == "me":
        return tools.closest(tools.deeds)
    return frozenset()


def _who_did(forms: str, text: str) -> str | None:
    """Tell whether one of these verbs is stated as done: by `me`, or by `anyone`."""
    who = None
    for verb in re.finditer(rf"\b(?:{forms})\b", text):
        before, after = text[max(verb.start() - 200, 0) : verb.start()], text[verb.end() :][:200]
        is_asked = after.endswith("?") and not _CLAUSE.search(after)
        if is_asked or _UNSAID.search(clause := _CLAUSE.split(before)[-1]):
            continue
        if _BY_ME.search(before) or _BY_ME_TOO.search(before):
            return "me"
        clause += verb[0] + _CLAUSE.split(after)[0]
        if _is_stated(before, after) and not (_REPORTED.search(clause) or _DATED.search(clause)):
            who = "anyone"
    return who


def _is_stated(before: str, after: str) -> bool:
    ends_here = re.match(r"\W*$|[,:;!]| successfully| (?:to|for|and)\b", after)
    takes_object = re.match(r" (?:(?:your|the|it|them|that|an?|both|all)\b|\S*[\d@])", after)
    return bool(
        _BY_ANYONE.search(before)
        or (_BARE.search(before) and (ends_here or takes_object))
        or (_HEADLINE.search(before) and ends_here and not re.search(r"\byou\b", before))
    )
