"""Open approvals across threads, and the audit trail."""

from datetime import datetime

import pytest

from tests.support.chat import all_pages, open_stream, pages
from tests.support.events import ids
from tests.support.script import call, script

TO_ANN = {"to": "ann", "body": "hi"}
MAIL = script(call("send_mail", **TO_ANN))


@pytest.fixture
def paused(new_chat):
    chat = new_chat("batched")
    chat.say(MAIL)
    return chat


def threads_in_inbox(server, **filters):
    return {item["threadId"] for item in all_pages(server, "/approvals", "approvals", **filters)}


def test_an_open_approval_says_what_is_asked_and_where(paused):
    (interrupt,) = paused.view()["interrupts"]

    (approval,) = paused.approvals()

    expected = {
        "id": interrupt["id"],
        "threadId": paused.id,
        "runId": paused.runs()[0]["id"],
        "agent": "batched",
        "status": "open",
        "interrupt": interrupt,
        "tool": "send_mail",
        "args": TO_ANN,
        "approvers": 1,
        "decision": None,
        "decisions": [],
    }
    assert {key: approval[key] for key in expected} == expected
    assert paused.approvals("decided") == []


def test_the_inbox_spans_threads_and_can_be_filtered(paused, new_chat):
    per_call, asking = new_chat("per_call"), new_chat()
    per_call.say(MAIL)
    asking.say(script(call("ask", questions=["Well?"])))
    mine = {paused.id, per_call.id, asking.id}

    assert threads_in_inbox(paused.server) >= mine
    assert threads_in_inbox(paused.server, agent="per_call") & mine == {per_call.id}
    assert threads_in_inbox(paused.server, tool="send_mail") & mine == {paused.id, per_call.id}
    assert threads_in_inbox(paused.server, threadId=asking.id) == {asking.id}


def test_pages_skip_and_repeat_nothing_while_approvals_are_decided(new_chat):
    chat = new_chat("batched")
    chat.say(script([call("send_mail", to=str(number), body="hi") for number in range(5)]))
    expected = ids(chat.view()["interrupts"])

    found = []
    for page in pages(chat.server, "/approvals", "approvals", threadId=chat.id, limit=2):
        assert len(page) <= 2
        found += ids(page)
        chat.apply("deny", interruptId=page[0]["id"])

    assert sorted(found) == sorted(expected)


@pytest.mark.parametrize("kind", ["approve", "deny"])
def test_the_audit_trail_says_who_decided_when_and_why(paused, kind):
    (asked,) = paused.approvals()

    paused.apply(kind, interruptId=asked["id"], actor="ann", reason="checked the order")

    assert paused.approvals() == []
    (record,) = paused.approvals("decided")
    (vote,) = record["decisions"]
    assert (record["id"], record["status"], record["args"]) == (asked["id"], "resolved", TO_ANN)
    assert record["usedArgs"] == (TO_ANN if kind == "approve" else None)
    assert record["decision"]["payload"]["approved"] is (kind == "approve")
    assert (vote["actor"], vote["reason"]) == ("ann", "checked the order")
    created, voted = (datetime.fromisoformat(at) for at in (record["createdAt"], vote["at"]))
    assert created <= voted <= datetime.fromisoformat(record["decidedAt"])


def test_the_audit_trail_outlasts_a_rewind(paused):
    paused.apply("approve", interruptId=paused.approvals()[0]["id"], actor="ann")
    question = paused.settled()["messages"][0]
    trail = paused.approvals("decided")

    paused.apply("rewind", messageId=question["id"], content="never mind")

    paused.settled()
    assert paused.approvals("decided") == trail


def test_the_live_inbox_follows_approvals_as_they_open_and_close(new_chat):
    chat = new_chat("batched")

    with open_stream(
        chat.server, "GET", "/approvals/events", params={"threadId": chat.id}
    ) as inbox:
        assert inbox.until().event["approvals"] == []

        chat.say(MAIL)
        (approval,) = inbox.until().event["approvals"]
        assert [approval] == chat.approvals()

        chat.apply("approve", interruptId=approval["id"])
        assert inbox.until().event["approvals"] == []
