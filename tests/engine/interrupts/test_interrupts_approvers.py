"""Several approvers agree on what each has seen, and their decisions outlive the thread."""

from contextlib import ExitStack

import pytest

from tests.engine.interrupts.steps import (
    ASKED,
    EDITED,
    GO,
    WIRE,
    decide,
    paid,
    part,
    pause,
    record_of,
    resolve,
    still_open,
)
from tests.support.checks import check_problem, check_thread
from tests.support.events import marks, tool_calls
from tests.support.users import OPERATOR, Caller, new_user, token_for

AGENTS = [
    *("two_batched", "two_per_call", "two_tool", "two_by_hand", "two_boolean"),
    *("two_breakpoint", "two_inbox", "two_inbox_tool", "two_declared"),
]


def edited_by_cy(chat, edit=EDITED, message=WIRE):
    (old,) = pause(chat, message)
    (new,) = decide(chat, "approve", old, actor="cy", editedArgs=edit)
    return old, new


def actors(record):
    return [decision["actor"] for decision in record["decisions"]]


@pytest.mark.parametrize("agent", AGENTS)
def test_the_second_approver_is_shown_the_firsts_edit_and_approves_that(thread, agent):
    chat = thread(agent)
    old, new = edited_by_cy(chat)

    error = chat.refuse("approve", interruptId=old["id"], actor="di")

    assert "changed the arguments" in error["message"]
    assert (marks(new)["args"], marks(new)["previous"]["args"], paid(chat)) == (EDITED, ASKED, [])
    assert "20" in new["message"] and "89" not in new["message"]
    assert decide(chat, "approve", new, actor="di") == []
    assert paid(chat) == [EDITED]
    assert tool_calls(chat.view()["messages"]) == [("wire", EDITED)]
    assert part(record_of(chat, old), "outcome", "usedArgs") == ("edited", None)
    record = record_of(chat, new)
    assert (actors(record), record["usedArgs"], record["delivered"]) == (["cy", "di"], EDITED, True)
    if agent == "two_batched":
        check_thread(chat)


def test_an_edit_of_one_argument_is_approved_like_one_of_all(thread):
    chat = thread("two_by_hand")
    _, new = edited_by_cy(chat, {"amount": 20})

    assert (decide(chat, "approve", new, actor="di"), paid(chat)) == ([], [EDITED])


@pytest.mark.parametrize(
    ("agent", "yes"),
    [("two_breakpoint", None), ("two_inbox", [{"type": "accept"}])],
    ids=str,
)
def test_a_yes_in_any_form_is_for_the_edited_arguments(thread, agent, yes):
    chat = thread(agent)
    _, new = edited_by_cy(chat)

    assert (resolve(chat, new, yes, actor="di"), paid(chat)) == ([], [EDITED])


def test_free_answers_to_an_edited_call_do_not_make_the_old_one(thread):
    chat = thread("two_tool")
    _, new = edited_by_cy(chat)

    for actor in ("di", "ed"):
        resolve(chat, new, "fine", actor=actor)

    assert paid(chat) == [EDITED]


def test_an_edit_in_the_inboxs_own_form_is_put_to_the_others(thread):
    chat = thread("two_inbox")
    (old,) = pause(chat, WIRE)
    edit = [{"type": "edit", "args": {"action": "wire", "args": EDITED}}]

    (new,) = resolve(chat, old, edit, actor="cy")

    assert marks(new)["args"] == EDITED
    assert (decide(chat, "approve", new, actor="di"), paid(chat)) == ([], [EDITED])


@pytest.mark.parametrize("agent", ["two_batched", "two_tool", "two_by_hand", "two_inbox"])
@pytest.mark.parametrize("amount", [15, 89])
def test_an_edit_of_an_edit_goes_back_to_the_first_approver(thread, agent, amount):
    chat, last = thread(agent), ASKED | {"amount": amount}
    _, second = edited_by_cy(chat)

    (third,) = decide(chat, "approve", second, actor="di", editedArgs=last)

    assert (marks(third)["args"], paid(chat)) == (last, [])
    assert (decide(chat, "approve", third, actor="cy"), paid(chat)) == ([], [last])
    assert record_of(chat, third)["usedArgs"] == last


def test_a_denial_of_the_old_arguments_holds_for_the_new(thread):
    chat = thread("two_tool")
    old, new = edited_by_cy(chat)

    assert decide(chat, "deny", old, actor="di") == []

    assert (paid(chat), record_of(chat, new)["outcome"]) == ([], "call_skipped")


@pytest.mark.parametrize(
    ("agent", "message", "used"), [("two_node", GO, None), ("two_tool", WIRE, ASKED)]
)
def test_an_edit_that_is_only_part_of_the_answer_changes_no_call(thread, agent, message, used):
    chat = thread(agent)
    _, new = edited_by_cy(chat, {"memo": "rent"}, message)

    assert decide(chat, "approve", new, actor="di") == []

    record = record_of(chat, new)
    assert (paid(chat), record["usedArgs"]) == ([ASKED], used)
    assert record["answer"] == {"approved": True, "editedArgs": {"memo": "rent"}}


def test_an_edit_that_a_declared_answer_carries_takes_both_approvers(thread):
    chat = thread("two_verdicts")
    (old,) = pause(chat, GO)
    decide(chat, "approve", old, actor="di")

    (new,) = decide(chat, "approve", old, actor="cy", editedArgs=EDITED)

    assert paid(chat) == []
    assert (decide(chat, "approve", new, actor="di"), paid(chat)) == ([], [EDITED])


@pytest.fixture
def people(signed):
    """Make signed-in users with these roles."""
    with ExitStack() as stack:
        yield lambda *roles: stack.enter_context(new_user(signed, roles=roles))


@pytest.fixture
def operator(signed):
    with Caller(signed, token_for(OPERATOR), OPERATOR) as caller:
        yield caller


def as_(user, chat):
    return user.chat(chat.agent, chat.id)


def delete(chat):
    assert chat.server.http.delete(chat.path).is_success


@pytest.mark.parametrize(
    ("kinds", "status", "outcome"),
    [
        (("approve", "approve"), "resolved", "delivered"),
        (("approve", "deny"), "resolved", "delivered"),
        (("approve",), "withdrawn", "turn_ended"),
    ],
)
def test_the_decisions_of_managers_outlive_the_thread(people, kinds, status, outcome):
    chat, managers = people().chat("two_batched"), [people("manager") for _ in kinds]
    (asked,) = pause(chat, WIRE)
    for manager, kind in zip(managers, kinds, strict=True):
        as_(manager, chat).apply(kind, interruptId=asked["id"])
    still_open(chat)

    delete(chat)

    record = record_of(as_(managers[0], chat), asked)
    assert part(record, "threadDeleted", "status", "outcome") == (True, status, outcome)
    assert (actors(record), record["args"]) == ([one.name for one in managers], ASKED)
    assert as_(managers[0], chat).approvals() == []


def test_what_only_the_owner_decided_goes_with_the_thread(people):
    chat = people("manager").chat("inbox_node")
    decide(chat, "approve", *pause(chat, WIRE))

    delete(chat)

    assert chat.approvals("decided") == []


@pytest.fixture
def outlived(people):
    """A deleted thread, on which a manager had decided."""
    chat = people().chat("inbox_node")
    (asked,) = pause(chat, WIRE)
    as_(people("manager"), chat).apply("approve", interruptId=asked["id"])
    still_open(chat)
    delete(chat)
    return chat


def test_a_record_that_outlives_its_thread_has_the_same_readers(people, outlived):
    readers = [outlived.server, people("manager"), people("auditor"), people()]

    seen = [len(as_(reader, outlived).approvals("decided")) for reader in readers]

    assert seen == [1, 1, 1, 0]


def test_one_who_takes_a_deleted_threads_id_neither_reads_nor_removes_its_records(people, outlived):
    heir = as_(people(), outlived)
    heir.say("hello")
    assert heir.approvals("decided") == []

    delete(heir)

    assert len(outlived.approvals("decided")) == 1


def test_only_an_operator_removes_the_records(people, operator, outlived):
    path = f"{outlived.path}/approvals"
    for caller in (outlived.server, people("manager", "auditor")):
        check_problem(caller.http.delete(path), 403)
    assert len(outlived.approvals("decided")) == 1

    assert [operator.http.delete(path).json() for _ in range(2)] == [{"removed": 1}, {"removed": 0}]

    assert outlived.approvals("decided") == []


def test_an_operator_cannot_remove_the_records_of_a_living_thread(people, operator):
    chat = people("manager").chat("inbox_node")
    decide(chat, "approve", *pause(chat, WIRE))

    assert operator.http.delete(f"{chat.path}/approvals").json() == {"removed": 0}

    assert len(chat.approvals("decided")) == 1


def test_the_owner_alone_lets_a_run_go_past_its_budget(people):
    chat = people().chat("two_looping")
    (first,) = pause(chat, GO)
    as_(people("auditor"), chat).refuse("approve", interruptId=first["id"])

    (second,) = decide(chat, "approve", first)

    assert (marks(first)["approvers"], second["reason"]) == (1, "runwire:budget")
    assert record_of(chat, first)["delivered"]


def test_the_policy_sees_an_edit_in_the_inboxs_own_form(people):
    chat = people("manager").chat("inbox_node")
    (asked,) = pause(chat, WIRE)
    edit = [{"type": "edit", "args": {"action": "wire", "args": ASKED | {"amount": 5000}}}]

    error = chat.refuse("resolve", interruptId=asked["id"], status="resolved", payload=edit)

    assert (error["code"], paid(chat)) == ("forbidden", [])
