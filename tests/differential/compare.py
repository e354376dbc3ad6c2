"""The differences between what a spec did on bare LangGraph and on Runwire, each as a sentence."""

import difflib
import pprint
from collections import Counter

from tests.differential import deliberate
from tests.differential.bare import PLAIN_KEYS
from tests.differential.states import PRIVATE
from tests.support.checks import shown


def differences(spec, bare, served, judge):
    """Yield `(kind, text)`. The first is the likeliest cause of the others."""
    for number, (theirs, ours) in enumerate(zip(bare, served.turns, strict=False), 1):
        for kind, check in CHECKS.items():
            yield from ((kind, f"Turn {number}: {text}") for text in check(theirs, ours))
        if theirs.error and number < len(served.turns):
            repaired = served.turns[number].history[:-1]
            texts = deliberate.check_repair(repaired, theirs.state["messages"], ours.streamed)
            yield from (("repair", f"Turn {number}: {text}") for text in texts)
    yield from (("run", problem) for problem in served.problems)
    if not served.problems:
        yield from (("stream", text) for text in _streams(served, judge))


def _endings(theirs, ours):
    if bool(theirs.error) != bool(ours.error):
        yield f"LangGraph's error is {theirs.error}, and Runwire's is {ours.error}."


def _effects(theirs, ours):
    wanted, got, repeats = Counter(), Counter(), Counter()
    for effect in theirs.effects:
        wanted[_key(effect)] += 1
    for effect in ours.effects:
        got[_key(effect)] += 1
        repeats[_key(effect)] += effect.repeats
    missing, extra = wanted - got, got - wanted - repeats
    if missing:
        name, given = next(iter(missing))
        if others := [other for same, other in extra if same == name]:
            yield f"{name} was given something else:\n{_diff(given, others[0])}"
        else:
            yield f"{name} happened {got[name, given]} times, not {wanted[name, given]}."
    elif extra:
        key = next(iter(extra))
        yield f"{key[0]} happened {got[key]} times, not {wanted[key]}."


def _key(effect):
    return effect.name, repr(effect.given)


def _questions(theirs, ours):
    if sorted(theirs.questions) != sorted(ours.questions):
        yield f"It asked {ours.questions}, not {theirs.questions}."


def _states(theirs, ours):
    for key in PLAIN_KEYS:
        if (theirs.state[key] or None) != (ours.state.get(key) or None):
            yield f"Clients see {key} as {ours.state.get(key)!r}, not {theirs.state[key]!r}."


def _transcripts(theirs, ours):
    wanted, got = Counter(theirs.transcript), Counter(ours.transcript)
    missing, extra = wanted - got, got - wanted
    if theirs.error:
        extra = None
    if missing or extra:
        yield f"The transcript lacks {list(missing)}, and should not have {list(extra or ())}."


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
                yield f"The page that {name} differs:\n{_diff(repr(wanted), repr(got))}"
        except AssertionError as error:
            yield f"The page that {name}: {error}"
        finally:
            tab.close()


def _diff(wanted, got):
    lines = [pprint.pformat(eval(text), width=160).splitlines() for text in (wanted, got)]
    return "\n".join(list(difflib.unified_diff(*lines, n=1, lineterm=""))[2:])
