"""What the policy in `graphs/secured.py` grants to others, and withholds from the owner."""

import json

import pytest
from websockets.exceptions import ConnectionClosed

from tests.support.chat import all_pages, open_stream
from tests.support.checks import check_problem
from tests.support.script import call, script
from tests.support.users import rows_of, token_for


def mailing(caller, to="everyone", agent="batched"):
    """A paused chat, and its interrupt's id."""
    chat = caller.chat(agent)
    chat.say(script(call("send_mail", to=to, body="Hello")))
    return chat, chat.view()["interrupts"][0]["id"]


def actors(chat):
    (record,) = chat.approvals("decided")
    return [decision["actor"] for decision in record["decisions"]]


def test_a_watcher_reads_and_follows_but_changes_nothing(secured, sign_in):
    chat, asked = mailing(sign_in(), to="ann")
    before = rows_of(secured.database, chat.id)
    watched = sign_in(roles=["support"]).chat("batched", chat.id)

    assert (watched.view(), watched.log()) == (chat.view(), chat.log())
    assert watched.approvals() == chat.approvals()
    assert watched.refuse("approve", interruptId=asked)["code"] == "forbidden"
    assert watched.refuse("stop")["code"] == "forbidden"
    check_problem(watched.request(watched.body("hello")), 403)
    check_problem(watched.server.http.patch(chat.path, json={"name": "mine"}), 403)
    check_problem(watched.server.http.delete(chat.path), 403)
    assert rows_of(secured.database, chat.id) == before

    watched.apply("subscribe")
    chat.apply("approve", interruptId=asked)
    watched.socket.until_event(chat.id, "TOOL_CALL_RESULT")


def test_a_socket_does_not_keep_watching_under_a_token_that_grants_less(sign_in):
    chat, _ = mailing(sign_in())
    watched = (helper := sign_in(roles=["support"])).chat("batched", chat.id)
    watched.apply("subscribe")

    watched.socket.socket.send(json.dumps({"type": "auth", "token": token_for(helper.name)}))

    with pytest.raises(ConnectionClosed, match="1012"):
        watched.socket.until(lambda _: False, "the socket to close")


def test_an_approver_decides_without_owning_or_seeing_the_thread(sign_in):
    manager = sign_in(roles=["manager"])
    chat, asked = mailing(sign_in())
    theirs = manager.chat("batched", chat.id)

    assert [(a["id"], a["owner"]) for a in theirs.approvals()] == [(asked, chat.server.name)]
    check_problem(manager.http.get(chat.path), 404)
    assert theirs.refuse("stop")["code"] == "thread_not_found"
    assert theirs.refuse("approve", interruptId="guess")["code"] == "thread_not_found"
    theirs.apply("approve", interruptId=asked, actor="the director")

    chat.settled()
    assert len(chat.probe.tools) == 1
    assert actors(chat) == [manager.name]


def test_an_approver_has_only_the_calls_that_the_policy_names(sign_in):
    chat, asked = mailing(sign_in(), to="ann")
    theirs = sign_in(roles=["manager"]).chat("batched", chat.id)
    assert theirs.approvals() == []
    assert theirs.refuse("approve", interruptId=asked)["code"] == "thread_not_found"


def test_the_requester_cannot_answer_by_any_route_but_can_cancel(sign_in):
    chat, asked = mailing(sign_in(roles=["manager"]))
    yes = {"interruptId": asked, "status": "resolved", "payload": {"approved": True}}

    assert chat.refuse("approve", interruptId=asked, actor="someone else")["code"] == "forbidden"
    assert chat.refuse("resolve", **yes)["code"] == "forbidden"
    check_problem(chat.request(chat.body(resume=[yes | {"metadata": {"actor": "else"}}])), 403)
    chat.apply("resolve", interruptId=asked, status="cancelled")

    assert chat.settled()["status"] == "idle"
    assert chat.probe.tools == []


def test_an_edit_cannot_turn_a_call_into_one_that_the_approver_may_not_approve(sign_in):
    chat, asked = mailing(sign_in(), to="ann")
    wider, narrower = ({"to": to, "body": "Hello"} for to in ("everyone", "bob"))

    assert chat.refuse("approve", interruptId=asked, editedArgs=wider)["code"] == "forbidden"
    chat.apply("approve", interruptId=asked, editedArgs=narrower)

    chat.settled()
    assert chat.probe.tools == [("send_mail", narrower)]


def test_one_user_under_two_names_is_one_approver(sign_in):
    chat, asked = mailing(sign_in(), agent="two_approvers")
    first, second = (sign_in(roles=["manager"]).chat(thread_id=chat.id) for _ in range(2))

    first.apply("approve", interruptId=asked, actor="ann")
    first.apply("approve", interruptId=asked, actor="bob")
    assert chat.settled()["status"] == "interrupted"
    second.apply("approve", interruptId=asked)

    assert chat.settled()["status"] == "idle"
    assert actors(chat) == [first.server.name, second.server.name]


def test_an_approvers_inbox_pages_past_what_is_not_theirs_and_is_live(sign_in):
    owner, manager = sign_in(), sign_in(roles=["manager"])
    with open_stream(manager, "GET", "/approvals/events") as feed:
        chats = [mailing(owner, to)[0] for to in ("everyone", "ann", "everyone", "bob")]
        feed.until(where=lambda page: chats[2].id in [a["threadId"] for a in page["approvals"]])

    inbox = all_pages(manager, "/approvals", "approvals", limit=1)
    assert [a["threadId"] for a in inbox if a["owner"] == owner.name] == [chats[2].id, chats[0].id]


@pytest.mark.parametrize("path", ["", "/events"])
def test_a_policy_that_fails_grants_nothing(sign_in, path):
    chat, _ = mailing(sign_in())
    check_problem(sign_in(roles=["support", "broken"]).http.get(chat.path + path), 404)
