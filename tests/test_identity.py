"""What an `Access` tells a policy, and what it notes of that."""

import copy
import dataclasses
import pickle
from decimal import Decimal

import orjson
import pytest

from runwire import Access, User
from runwire.identity import APPROVAL_FIELDS, OneOf


def a_refund(args=None, owner="bob"):
    return Access(User("ann"), "approve", "thread", "support", owner, "issue_refund", args)


def test_only_the_fields_that_are_read_are_noted():
    reads = (access := a_refund()).note_reads()

    assert (access.user.id, access.action, access.tool) == ("ann", "approve", "issue_refund")
    assert not access.owner_in(["cy"])
    assert access.thread_in(["thread"])

    assert reads.fields == {"tool", "thread_id"}
    assert reads.unmet == [OneOf("owner", frozenset({"cy"}))]


@pytest.mark.parametrize(
    "use",
    [
        *(repr, str, copy.copy, copy.deepcopy, pickle.dumps, orjson.dumps),
        *(dataclasses.asdict, dataclasses.astuple, dataclasses.replace),
        lambda access: access == a_refund(),
        lambda access: a_refund() == access,
    ],
)
def test_using_it_as_a_whole_reads_every_field(use):
    reads = (access := a_refund()).note_reads()

    use(access)

    assert reads.fields == APPROVAL_FIELDS


def test_the_notes_are_no_part_of_it():
    (access := a_refund()).note_reads()

    assert pickle.loads(pickle.dumps(access)) == a_refund()
    assert set(dataclasses.asdict(access)) == APPROVAL_FIELDS | {"user", "action"}


@pytest.mark.parametrize(
    ("args", "is_between"),
    [
        *(({"amount": amount}, True) for amount in (0, 0.5, 100)),
        *(({"amount": amount}, False) for amount in (-1, 100.5, "5", True, None, [5])),
        *((args, False) for args in ({}, None, [5])),
    ],
)
def test_only_a_number_is_between_others(args, is_between):
    assert a_refund(args).arg_between("amount", 0, Decimal(100)) is is_between


def test_a_thread_with_no_owner_is_in_no_team():
    assert not a_refund(owner=None).owner_in([None])


def test_one_id_is_not_taken_for_its_characters():
    with pytest.raises(TypeError, match="collection"):
        a_refund(owner="b").owner_in("bob")
