"""How a run's record is stored: one flat JSON object, in the columns named `progress`.

Stored data relies on these keys, so they stay as they are when a field is renamed.
"""

from collections.abc import Callable
from enum import Enum, auto
from functools import cache
from operator import attrgetter
from typing import Any, NamedTuple

from runwire.engine.record.drafts import Draft
from runwire.engine.record.phase import Phase
from runwire.engine.record.ways_back import Failure
from runwire_protocol.acks import Rejection
from runwire_protocol.values import Json


class Lasts(Enum):
    RUN = auto()
    """The next run starts afresh."""
    THREAD = auto()
    """It passes from run to run."""
    STEP = auto()
    """It passes on too, and tells of the graph's step. So a retry puts it back as it was."""


def _unchanged(value: Any) -> Any:
    return value


class Field(NamedTuple):
    key: str
    part: str
    attribute: str
    lasts: Lasts
    dump: Callable[[Any], Any] = _unchanged
    load: Callable[[Any], Any] = _unchanged
    is_rare: bool = False
    """It is left out while it is empty."""


def dump_drafts(drafts: dict[str, Draft]) -> Json:
    return {message_id: dict(vars(draft)) for message_id, draft in drafts.items()}


def _load_drafts(stored: Json) -> dict[str, Draft]:
    drafts = {message_id: Draft("") for message_id in stored}
    for message_id, draft in drafts.items():
        # Fields that a newer Runwire has stored are kept too, and so are stored again.
        vars(draft).update(stored[message_id])
    return drafts


def _dump_settled(settled: dict[str, Rejection | None]) -> Json:
    """A command that was applied is stored as an empty object."""
    return {command_id: rejection or {} for command_id, rejection in settled.items()}


def _load_settled(stored: Json) -> dict[str, Rejection | None]:
    return {command_id: rejection or None for command_id, rejection in stored.items()}


def _dump_failure(failure: Failure | None) -> Json | None:
    if failure is None:
        return None
    own = {"error": failure.error, "run": failure.run_with_input, "edits": failure.earlier_edits}
    return failure.snapshot | own


def _load_failure(stored: Json | None) -> Failure | None:
    if stored is None:
        return None
    snapshot = dict(stored)
    return Failure(snapshot.pop("error"), snapshot.pop("run"), snapshot.pop("edits"), snapshot)


FIELDS = (
    Field("phase", "life", "phase", Lasts.RUN, load=Phase),
    Field("ending", "life", "planned_ending", Lasts.RUN),
    Field("settled", "life", "settled_commands", Lasts.RUN, _dump_settled, _load_settled),
    Field("checkpoint", "position", "checkpoint_id", Lasts.STEP),
    Field("boundary", "position", "boundary_namespace", Lasts.RUN),
    Field("steps", "position", "root_steps", Lasts.RUN),
    Field("step_bytes", "position", "step_bytes", Lasts.RUN),
    Field("unrepaired", "position", "needs_repair", Lasts.STEP),
    Field("cut_at", "position", "cut_at", Lasts.STEP),
    Field("cut_from", "position", "cut_from", Lasts.STEP, is_rare=True),
    Field("history_revised", "position", "is_revised", Lasts.THREAD, is_rare=True),
    Field("overwrites", "position", "overwrites", Lasts.THREAD, is_rare=True),
    Field("fork", "position", "fork_from", Lasts.STEP),
    Field("revisited", "position", "is_revisited", Lasts.STEP),
    Field("redirected", "position", "is_redirected", Lasts.RUN, is_rare=True),
    Field("posted", "position", "unapplied_edits", Lasts.STEP),
    Field("routes", "routes", "by_graph", Lasts.STEP),
    Field("unstored", "unstored", "by_checkpoint", Lasts.RUN),
    Field("abandoned", "position", "abandoned", Lasts.THREAD),
    Field("turn_message", "turn", "message_id", Lasts.THREAD),
    Field("page", "turn", "frontend", Lasts.THREAD),
    Field("context", "turn", "context", Lasts.THREAD),
    Field("job", "turn", "job_id", Lasts.THREAD),
    Field("steered", "turn", "newest_steer", Lasts.RUN),
    Field("rewind_points", "turn", "rewind_points", Lasts.RUN),
    Field("kept_texts", "turn", "kept_texts", Lasts.THREAD, list, dict.fromkeys),
    Field("shown_ids", "turn", "shown_ids", Lasts.THREAD),
    Field("unblanked", "turn", "unblanked", Lasts.THREAD, is_rare=True),
    Field("drafts", "drafts", "by_id", Lasts.STEP, dump_drafts, _load_drafts),
    Field("revisions", "drafts", "revisions", Lasts.RUN),
    Field("redactions", "drafts", "redactions", Lasts.RUN),
    Field("history_rewrites", "drafts", "history_rewrites", Lasts.STEP),
    Field("awaiting_caller", "drafts", "awaiting_caller", Lasts.STEP),
    Field("predicted", "drafts", "state_is_predicted", Lasts.RUN),
    Field("held", "withheld", "held_replies", Lasts.STEP),
    Field("claims", "withheld", "open_claims", Lasts.STEP),
    Field("made", "calls", "returned", Lasts.STEP),
    Field("denied", "calls", "denied", Lasts.STEP),
    Field("not_made", "calls", "skipped", Lasts.RUN),
    Field("handed_over", "calls", "handed_over", Lasts.STEP),
    Field("unshown", "calls", "unshown", Lasts.STEP),
    Field("results", "calls", "result_cursors", Lasts.THREAD),
    Field("asking", "questions", "asking_tasks", Lasts.STEP),
    Field("edited", "questions", "state_was_edited", Lasts.RUN),
    Field("unchecked", "questions", "recheck_on_resume", Lasts.STEP),
    Field("rewritten", "questions", "rewritten_calls", Lasts.RUN),
    Field("imported", "questions", "imported", Lasts.STEP),
    Field("failure", "ways_back", "failure", Lasts.THREAD, _dump_failure, _load_failure),
    Field(
        "stop", "ways_back", "stopped_at", Lasts.THREAD, _dump_failure, _load_failure, is_rare=True
    ),
    Field("last_reply", "ways_back", "last_reply", Lasts.THREAD),
    Field("edits", "ways_back", "edits_since", Lasts.THREAD),
    Field("refused", "attachments", "refused", Lasts.THREAD),
    Field("failing_models", "attachments", "failing_models", Lasts.THREAD),
    Field("usage", "usage", "of_run", Lasts.RUN),
    Field("lane_usage", "usage", "by_lane", Lasts.RUN),
)


@cache
def dumper_of(lasting: tuple[Lasts, ...]) -> Callable[[object], Json]:
    """Give the function that takes those fields from a record, as each commit does."""
    fields = [one for one in FIELDS if one.lasts in lasting]
    keys = [one.key for one in fields]
    values_of = attrgetter(*(f"{one.part}.{one.attribute}" for one in fields))
    converted = [one for one in fields if one.dump is not _unchanged]
    rare = [one.key for one in fields if one.is_rare]

    def dump(record: object) -> Json:
        stored = dict(zip(keys, values_of(record), strict=True))
        for one in converted:
            stored[one.key] = one.dump(stored[one.key])
        for key in rare:
            if not stored[key]:
                del stored[key]
        return stored

    return dump


def with_phase(stored: Json, has_started: bool, is_edit: bool) -> Json:
    """Older records, as of format 1, have flags. Give the record with the phase they add up to."""
    if "phase" in stored:
        return stored
    flags = ("prepared", "entered", "probe", "at_breakpoint")
    rest = {key: value for key, value in stored.items() if key not in flags}
    return rest | {"phase": _phase_by_flags(stored, is_edit) if has_started else Phase.QUEUED}


def _phase_by_flags(stored: Json, is_edit: bool) -> Phase:
    if stored.get("ending"):
        return Phase.CLOSING
    if stored.get("at_breakpoint"):
        return Phase.AT_BREAKPOINT
    # In an edit, a `full` recheck is one that the graph has gone on from. A resume made such a
    # recheck before it used its decisions, so it has yet to put edited arguments into their calls.
    if stored.get("entered") or (is_edit and stored.get("probe") == "full"):
        return Phase.RUNNING
    if stored.get("probe"):
        return Phase.RECHECKING
    return Phase.PREPARED if stored.get("prepared") else Phase.OPENED
