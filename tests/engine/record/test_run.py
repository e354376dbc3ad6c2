"""A run's record: how it is stored, what passes to the next run, and who may change it."""

import ast
import json
from dataclasses import fields
from pathlib import Path

import pytest

import runwire
from runwire.engine.record.drafts import Draft
from runwire.engine.record.format import FIELDS
from runwire.engine.record.phase import Move, Phase
from runwire.engine.record.run import RunRecord

PARTS = [field.name for field in fields(RunRecord) if field.name != "unknown"]
ERROR = {"code": "agent_error", "message": "It failed."}
CHANGING_METHODS = {"append", "extend", "insert", "pop", "remove", "clear", "update", "setdefault"}


def in_mid_turn():
    record = RunRecord()
    for move in (Move.OPEN, Move.PREPARE, Move.ROOT_CHECKPOINT):
        record.life.move(move)
    record.begin_turn([{"id": "question", "role": "user"}])
    record.position.move_to("before")
    record.drafts.add("reply", Draft("/task"))
    record.calls.note_return("call", is_complete=True)
    record.usage.count({"model": "small"}, {"inputTokens": 3}, "lane")
    return record


def test_every_field_is_stored_under_a_key_of_its_own():
    declared = {(part, one.name) for part in PARTS for one in fields(getattr(RunRecord(), part))}

    assert {(one.part, one.attribute) for one in FIELDS} == declared
    assert len({one.key for one in FIELDS}) == len(declared)


def test_a_worker_that_takes_over_reads_the_record_as_it_was():
    record = in_mid_turn()
    record.note_failure(ERROR, record.snapshot(), "run")

    assert RunRecord.decode(record.encode(), has_started=True) == record


def test_the_next_run_keeps_the_position_and_starts_its_own_life():
    record = in_mid_turn()

    following = RunRecord.decode(record.encode_for_next_run())

    assert (following.position, following.drafts) == (record.position, record.drafts)
    assert following.turn.message_id == "question"
    assert (following.life, following.usage) == (RunRecord().life, RunRecord().usage)


def test_a_retry_goes_back_to_the_failed_step_and_repeats_only_later_edits():
    record = in_mid_turn()
    record.ways_back.set_last_reply({"checkpoint": "", "subgraphs": [], "drafts": {}, "after": ""})
    record.ways_back.note_edit({"state": {"early": 1}})
    record.note_failure(ERROR, record.snapshot(), None)
    record.position.move_to("repaired")
    record.calls.note_failure("call")
    record.ways_back.note_edit({"state": {"late": 2}})

    retry = RunRecord.decode(record.encode_for_next_run()).for_retry()

    assert retry.position.checkpoint_id == "before"
    assert retry.calls.returned == {"call": True}
    assert retry.position.unapplied_edits == [{"state": {"late": 2}, "again": True}]
    assert retry.ways_back.failure is None


def test_fields_of_a_newer_release_are_stored_again():
    stored = {"later": 1, "drafts": {"reply": {"task": "", "later": 2}}}

    again = json.loads(RunRecord.decode(json.dumps(stored).encode()).encode_for_next_run())

    assert (again["later"], again["drafts"]["reply"]["later"]) == (1, 2)


@pytest.mark.parametrize(
    ("flags", "phase"),
    [
        ({}, Phase.OPENED),
        ({"prepared": True}, Phase.PREPARED),
        ({"prepared": True, "probe": "quick"}, Phase.RECHECKING),
        ({"prepared": True, "probe": "full"}, Phase.RUNNING),
        ({"prepared": True, "entered": True}, Phase.RUNNING),
        ({"prepared": True, "entered": True, "at_breakpoint": True}, Phase.AT_BREAKPOINT),
        ({"entered": True, "ending": {"status": "cancelled"}}, Phase.CLOSING),
    ],
)
def test_the_flags_of_format_1_become_a_phase(flags, phase):
    record = RunRecord.decode(json.dumps(flags).encode(), has_started=True, is_edit=True)

    assert (record.life.phase, record.unknown) == (phase, {})


def test_a_resume_of_format_1_has_not_gone_on_while_it_rechecks():
    stored = json.dumps({"prepared": True, "probe": "full"}).encode()

    assert RunRecord.decode(stored, has_started=True).life.phase is Phase.RECHECKING


def changed_attributes(tree):
    """Yield each attribute that code assigns to, or whose list or dict it changes."""
    for node in ast.walk(tree):
        is_stored = not isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
        is_attribute = isinstance(node, ast.Attribute)
        sets_item = isinstance(node, ast.Subscript) and is_stored
        calls_method = is_attribute and node.attr in CHANGING_METHODS
        if is_attribute and is_stored:
            yield node
        elif (sets_item or calls_method) and isinstance(node.value, ast.Attribute):
            yield node.value


def test_only_a_part_changes_its_own_fields():
    owned = {one.attribute for one in FIELDS} | {one.name for one in fields(Draft)}
    package = Path(runwire.__file__).parent
    sources = [path for room in ("engine", "runs") for path in (package / room).rglob("*.py")]

    trespasses = [
        f"{path.relative_to(package)}:{node.lineno} changes {node.attr}"
        for path in sources
        if path.parent.name != "record"
        for node in changed_attributes(ast.parse(path.read_bytes()))
        if node.attr in owned and ast.unparse(node.value) != "self"
    ]

    assert trespasses == []
