"""A decision counts once: races, several approvers and expiry."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.checks import check_thread
from tests.support.control import Control
from tests.support.events import texts
from tests.support.script import call, script
from tests.support.thorough import thorough
from tests.support.waiting import wait_until

MAIL = script(call("send_mail", to="ann", body="hi"))


def pause(chat, message=MAIL):
    """Run to an interrupt, and return its id."""
    (interrupt,) = chat.say(message)[-1].event["outcome"]["interrupts"]
    return interrupt["id"]


def race(chat, sockets, kinds):
    """Send one decision through each socket, and return the acknowledgements."""
    interrupt_id = pause(chat)
    commands = [chat.command(kind, interruptId=interrupt_id) for kind in kinds]
    pairs = [(socket, socket.send(c)) for socket, c in zip(sockets, commands, strict=True)]
    return [socket.final(command) for socket, command in pairs]


def check_race(chat, kinds, acks):
    chat.feed(follow=False).finish()
    (record,) = chat.approvals("decided")
    approved = record["decision"]["payload"]["approved"]
    winner = "approve" if approved else "deny"
    assert [ack["status"] for ack in acks] == [
        "applied" if kind == winner else "rejected" for kind in kinds
    ]
    assert len(record["decisions"]) == 1
    assert len(chat.probe.tools) == int(approved)
    assert [run["status"] for run in chat.runs()] == ["interrupted", "succeeded"]


@pytest.mark.parametrize("races", [20, thorough(200)])
@pytest.mark.parametrize("rival", ["approve", "deny"])
def test_races_through_two_nodes_give_one_decision_and_at_most_one_call(
    new_chat, cluster, rival, races
):
    def run_races(chats):
        with Control(cluster.api.url) as one, Control(cluster.worker.url) as other:
            for number, chat in enumerate(chats):
                sockets = [one, other] if number % 2 else [other, one]
                kinds = ["approve", rival] if number % 4 < 2 else [rival, "approve"]
                check_race(chat, kinds, race(chat, sockets, kinds))

    chats = [new_chat("batched") for _ in range(races)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(run_races, [chats[start::4] for start in range(4)]))


def test_the_first_decision_stands_and_a_later_one_is_told_so(new_chat):
    chat = new_chat("batched")
    interrupt_id = pause(chat)
    chat.apply("approve", interruptId=interrupt_id)

    denial = chat.do("deny", interruptId=interrupt_id)
    edit = chat.do("approve", interruptId=interrupt_id, editedArgs={"to": "bob", "body": "hi"})
    chat.apply("approve", interruptId=interrupt_id)

    for ack in (denial, edit):
        assert (ack["status"], ack["error"]["code"]) == ("rejected", "already_decided")
        assert ack["decision"] == {"status": "resolved", "payload": {"approved": True}}
    check_thread(chat)
    assert chat.probe.tools == [("send_mail", {"to": "ann", "body": "hi"})]


def test_parallel_interrupts_answered_through_two_nodes_start_one_run(new_chat, cluster):
    for _ in range(10):
        chat = new_chat("per_call")
        chat.say(script([call("send_mail", to=to, body="hi") for to in ("ann", "bob")]))
        nodes = zip([chat, chat.via(cluster.worker)], chat.view()["interrupts"], strict=True)
        decisions = [(n.socket, n.command("approve", interruptId=i["id"])) for n, i in nodes]

        for socket, command in decisions:
            socket.send(command)

        assert {socket.final(command)["status"] for socket, command in decisions} == {"applied"}
        assert chat.settled()["status"] == "idle"
        assert len(chat.probe.tools) == 2
        assert [run["status"] for run in chat.runs()].count("succeeded") == 1


@pytest.fixture(params=["per agent", "per interrupt"])
def needs_two(request, new_chat):
    if request.param == "per agent":
        chat = new_chat("two_approvers")
        return chat, pause(chat)
    chat = new_chat()
    return chat, pause(chat, script(call("ask", questions=[{"approvers": 2}])))


def test_two_approvers_must_be_different_people(needs_two):
    chat, interrupt_id = needs_two

    chat.apply("approve", interruptId=interrupt_id, actor="ann")
    chat.do("approve", interruptId=interrupt_id, actor="ann")
    assert chat.settled()["status"] == "interrupted"
    assert (chat.approvals()[0]["approvers"], chat.probe.tools) == (2, [])

    assert chat.apply("approve", interruptId=interrupt_id, actor="bob")["runId"]

    check_thread(chat)
    assert len(chat.probe.tools) == 1
    assert [vote["actor"] for vote in chat.approvals("decided")[0]["decisions"]] == ["ann", "bob"]


def test_one_denial_outweighs_an_approval(new_chat):
    chat = new_chat("two_approvers")
    interrupt_id = pause(chat)
    chat.apply("approve", interruptId=interrupt_id, actor="ann")

    chat.apply("deny", interruptId=interrupt_id, actor="bob")

    chat.refuse("approve", interruptId=interrupt_id, actor="cy")
    check_thread(chat)
    assert chat.probe.tools == []


def test_approvals_of_different_arguments_do_not_add_up(new_chat):
    chat = new_chat("two_approvers")
    interrupt_id = pause(chat)
    chat.apply("approve", interruptId=interrupt_id, actor="ann")

    chat.do("approve", interruptId=interrupt_id, actor="bob", editedArgs={"to": "bob", "body": ""})

    assert chat.settled()["status"] == "interrupted"
    assert chat.probe.tools == []


def test_one_tab_cannot_pass_for_two_approvers(new_chat):
    chat = new_chat("two_approvers")
    entry = {"interruptId": pause(chat), "status": "resolved", "payload": {"approved": True}}

    for _ in range(2):
        chat.request(chat.body(resume=[entry]))

    assert chat.settled()["status"] == "interrupted"
    assert chat.probe.tools == []


@pytest.mark.parametrize(
    ("agent", "message"),
    [("expiring", MAIL), ("chat", script(call("ask", questions=[{"expiresInSeconds": 0.5}])))],
    ids=["per agent", "per interrupt"],
)
def test_an_expired_approval_ends_the_turn_and_never_reads_as_a_yes(new_chat, agent, message):
    chat = new_chat(agent)
    interrupt_id = pause(chat, message)

    wait_until(lambda: chat.view()["status"] == "idle", "the approval to expire")

    (record,) = chat.approvals("decided")
    assert (record["id"], record["status"]) == (interrupt_id, "expired")
    assert record["expiresAt"]
    chat.refuse("approve", interruptId=interrupt_id)
    assert len(chat.probe.inputs) == len(texts(chat.view()["messages"], "tool")) == 1
    check_thread(chat)
    assert chat.probe.tools == []


def test_an_approval_in_time_works(chat):
    interrupt_id = pause(chat, script(call("ask", questions=[{"expiresInSeconds": 3600}])))
    assert chat.approvals()[0]["expiresAt"]

    chat.apply("approve", interruptId=interrupt_id)

    check_thread(chat)
    assert chat.probe.tools == [("ask", {"answers": [{"approved": True}]})]
