"""The promises about what was decided, what acted and what the audit record says of both."""

from collections import Counter, defaultdict

from tests.chaos.evidence import lost_a_worker
from tests.faults.shop import ASKING
from tests.support.events import marks

VERDICTS = {"approve": "approved", "deny": "denied"}


def _subject(question):
    """What an act and the question that allows it have in common."""
    return question.get("step"), question.get("name"), question.get("price")


def _decided(evidence, kind):
    return {sent.about["id"]: sent.about["question"] for sent in evidence.applied(kind)}


def _gated_acts(evidence):
    return [act for act in evidence.recorded("act") if act["step"] in ASKING]


def decisions_count_once(evidence):
    yes, no = _decided(evidence, "approve"), _decided(evidence, "deny")
    for interrupt_id in yes.keys() & no.keys():
        yield f"Interrupt {interrupt_id} was both approved and denied."
    repeats = Counter(question.get("idempotencyKey") for question in yes.values())
    careful = Counter(e["key"] for e in evidence.recorded("effect") if e["policy"] == "ask")
    for key, times in careful.items():
        if times > 1 + repeats[key]:
            yield f"Effect {key} was made {times} times, and a repeat approved {repeats[key]}."


def denials_never_act(evidence):
    denied = {_subject(question)[:2] for question in _decided(evidence, "deny").values()}
    for act in _gated_acts(evidence):
        if _subject(act)[:2] in denied:
            yield f"{act} was denied."


def approvals_hold_for_what_was_shown(evidence):
    approved = set(map(_subject, _decided(evidence, "approve").values()))
    for act in _gated_acts(evidence):
        if _subject(act) not in approved:
            yield f"{act} is not what anyone approved."
    follows = [marks(record["interrupt"]).get("previous", {}) for record in evidence.approvals]
    put_again = Counter(previous.get("id") for previous in follows)
    for record in evidence.approvals:
        times = put_again[record["id"]]
        is_fair = times == 1 or (times == 0 and evidence.applied("stop"))
        if record["outcome"] == "question_changed" and not is_fair:
            yield f"{record['question']} changed, and was put again {times} times."


def finished_calls_are_not_repeated(evidence):
    """An undecorated step repeats only in its own run, if it died unstored with its worker."""
    by_step = defaultdict(list)
    for act in sorted(evidence.recorded("act"), key=lambda act: act["lease"]):
        by_step[act["step"], act["name"]].append(act)
    for step, acts in by_step.items():
        if len(runs := {act["run"] for act in acts}) > 1:
            yield f"{step} acted in the runs {sorted(runs)}."
        elif len({act["lease"] for act in acts}) < len(acts):
            yield f"{step} acted twice under one lease."
        elif len(acts) > evidence.runs[acts[0]["run"]]["attempts"]:
            yield f"{step} acted {len(acts)} times with no worker lost."
        for act in acts[:-1]:
            if act["receipt"].encode() in evidence.stored_writes:
                yield f"{step} acted again, though {act['receipt']!r} was stored."


def results_are_real(evidence):
    receipts = {act["receipt"] for act in evidence.recorded("act")}
    for tool in "refund", "wire", "buy", "ship", "book":
        for name, result in evidence.results(tool, "name").items():
            is_own = result in receipts and result.startswith(f"{tool} {name} ")
            if not is_own and not evidence.is_cut_off(result):
                yield f"{tool} {name} shows {result!r}, which it never returned."


def record_agrees(evidence):
    records = {record["id"]: record for record in evidence.approvals}
    for kind, verdict in VERDICTS.items():
        for interrupt_id, question in _decided(evidence, kind).items():
            record = records.get(interrupt_id, {})
            if (record.get("question"), record.get("verdict")) != (question, verdict):
                yield f"{question} was {verdict}, and its record is {record}."
    acted = set(map(_subject, _gated_acts(evidence)))
    given = {_subject(r["question"]) for r in records.values() if r["delivered"] or _unknown(r)}
    for subject in acted - given:
        yield f"{subject} acted, and no record says that the graph got an approval."
    for record in records.values():
        yield from _check_record(evidence, record, acted)


def _unknown(record):
    return record["outcome"] == "unknown"


def _check_record(evidence, record, acted):
    step, name, _ = subject = _subject(record["question"])
    has_excuse = _unknown(record) and any(map(lost_a_worker, evidence.runs.values()))
    if record["outcome"] in (None, "unknown") and not has_excuse:
        yield f"The record of {record['question']} does not say what came of it."
    if step is None:  # It is Runwire's own question, which declares its answer.
        return
    if record["verdict"] == "denied" and record["outcome"] not in ("call_skipped", "turn_ended"):
        yield f"The denial of {subject} is on record as {record['outcome']}."
    if record["delivered"] and subject not in acted and name not in evidence.recorded("failure"):
        yield f"The graph is said to have got the approval of {subject}, but it never acted."
