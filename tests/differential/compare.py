"""The differences between what a spec did on bare LangGraph and on Runwire, each as a sentence."""

import difflib
import json
import pprint
from collections import Counter

from tests.differential import deliberate
from tests.differential.bare import PLAIN_KEYS
from tests.differential.specs import features
from tests.differential.states import PRIVATE
from tests.support.checks import shown


def differences(spec, bare, served, judge):
    """Yield `(kind, text)`. The first is the likeliest cause of the others."""
    is_parallel = {"kind=parallel", "kind=send", "calls=delegate"}.intersection(features(spec))
    checks = CHECKS if is_parallel else {**CHECKS, "order": _order}
    for number, (theirs, ours) in enumerate(zip(bare, served.turns, strict=False), 1):
        for kind, check in checks.items():
            yield from ((kind, f"Turn {number}: {text}") for text in check(theirs, ours))
        if theirs.error and number < len(served.turns):
            repaired = served.turns[number].history[:-1]
            texts = deliberate.repair_faults(repaired, theirs.state["messages"], ours)
            yield from (("repair", f"Turn {number}: {text}") for text in texts)
    yield from (("run", problem) for problem in served.problems)
    if not served.problems:
        yield from (("stream", text) for text in _streams(served, judge))


def _endings(theirs, ours):
    if bool(theirs.error) != bool(ours.error):
        yield f"LangGraph's error is {theirs.error}, and Runwire's is {ours.error}."


def _effects(theirs, ours):
    def key_of(effect):
        given = deliberate.surviving_a_kill(effect.given) if ours.was_killed else effect.given
        return effect.name, json.dumps(given)

    wanted, got = Counter(map(key_of, theirs.effects)), Counter(map(key_of, ours.effects))
    repeats = Counter(key_of(effect) for effect in ours.effects for _ in range(effect.repeats))
    missing, extra = wanted - got, got - wanted - repeats
    spared = {key_of(one) for one in ours.effects if deliberate.may_repeat_less(one, ours)}
    missing = [key for key in missing if key not in spared]
    if missing:
        name, given = next(iter(missing))
        if others := [other for same, other in extra if same == name]:
            yield f"{name} was given something else:\n{_diff(given, others[0])}"
        else:
            yield f"{name} happened {got[name, given]} times, not {wanted[name, given]}."
    elif extra:
        key = next(iter(extra))
        yield f"{key[0]} happened {got[key]} times, not {wanted[key]}."


def _questions(theirs, ours):
    wanted, got = Counter(theirs.questions), Counter(ours.questions)
    if got - wanted or not all(deliberate.may_ask_less(one, ours) for one in wanted - got):
        yield f"It asked {ours.questions}, not {theirs.questions}."


def _states(theirs, ours):
    for key in PLAIN_KEYS:
        if (theirs.state[key] or None) != (ours.state.get(key) or None):
            yield f"Clients see {key} as {ours.state.get(key)!r}, not {theirs.state[key]!r}."


def _transcripts(theirs, ours):
    wanted, got = Counter(theirs.transcript), Counter(ours.transcript)
    missing, extra = wanted - got, got - wanted
    missing = [entry for entry in missing if not deliberate.may_stay_withdrawn(entry, ours)]
    if theirs.error:
        extra = [entry for entry in extra if not deliberate.may_stay_after_failure(entry, ours)]
    if missing or extra:
        yield f"The transcript lacks {list(missing)}, and should not have {list(extra)}."


def _order(theirs, ours):
    """The replies of one step may show in any order, but not ahead of an earlier step's."""
    start = 0
    for step in theirs.steps:
        entries = [entry for entry in step if entry[0] != "user"]
        places = [ours.transcript.index(e, start) for e in entries if e in ours.transcript[start:]]
        if len(places) < len(entries):
            yield f"The transcript has {entries} too early: {ours.transcript}"
        start = max(places, default=start - 1) + 1


CHECKS = {
    "ending": _endings,
    "effects": _effects,
    "questions": _questions,
    "state": _states,
    "transcript": _transcripts,
}


def _streams(served, judge):
    """The stock client takes each stream, and ends with what the server's own view has."""
    if any(PRIVATE.encode() in frame.raw for frame in served.frames):
        yield "A client was sent a secret or an untracked value."
    pages = {"watched live": served.frames}
    for frames in served.reloads:
        cursor = frames[-1].cursor
        pages[f"reloaded at {cursor}"] = frames + served.frames[cursor:]
    for name, frames in pages.items():
        tab = judge.tab("", "", served.view["id"])
        try:
            got, wanted = shown(tab.replay(frames).report()), shown(served.view)
            if got != wanted:
                yield f"The page that {name} differs:\n{_diff(json.dumps(wanted), json.dumps(got))}"
        except AssertionError as error:
            yield f"The page that {name}: {error}"
        finally:
            tab.close()


def _diff(wanted, got):
    lines = [pprint.pformat(json.loads(text), width=160).splitlines() for text in (wanted, got)]
    return "\n".join(list(difflib.unified_diff(*lines, n=1, lineterm=""))[2:])
