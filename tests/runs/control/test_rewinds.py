"""Regenerating, editing and branches."""

import pytest

from tests.support.checks import check_problem, check_thread
from tests.support.events import ids, texts
from tests.support.script import call, echo, gate, script


def branches(chat):
    return sorted(chat.get("/branches")["branches"], key=lambda branch: branch["id"])


def noting(note):
    return script(call("store", values={"notes": [note]}))


@pytest.fixture
def talked(chat):
    return chat.tab().send("first").send("second")


@pytest.mark.parametrize("agent", ["chat", "nested", "batched"])
@pytest.mark.parametrize("way", ["command", "stock client"])
def test_regenerating_the_first_answer_gives_one_new_answer_on_a_new_branch(new_chat, agent, way):
    chat = new_chat(agent)
    tab = chat.tab().send("first")
    question, old = tab.messages

    if way == "command":
        chat.apply("rewind", messageId=question["id"])
        tab.load()
    else:
        tab.set([question]).send()

    assert texts(tab.messages) == ["first", echo("first")]
    assert old["id"] not in ids(tab.messages)
    assert [texts(given) for given in chat.probe.inputs] == [["first"], ["first"]]
    assert [(b["id"], b["parentId"], b["current"]) for b in branches(chat)] == [
        (1, None, False),
        (2, 1, True),
    ]
    assert ids(chat.get("/branches/1")["messages"]) == [question["id"], old["id"]]
    check_thread(chat, tab)


@pytest.mark.parametrize("way", ["command", "stock client"])
def test_editing_a_message_drops_what_followed_it(chat, talked, way):
    before = talked.send("third").messages

    if way == "command":
        chat.apply("rewind", messageId=before[2]["id"], content="changed")
        talked.load()
    else:
        talked.set([*before[:2], before[2] | {"content": "changed"}]).send()

    assert texts(talked.messages) == ["first", echo("first"), "changed", echo("changed")]
    assert ids(talked.messages)[:2] == ids(before)[:2]
    assert texts(chat.probe.inputs[-1]) == ["first", echo("first"), "changed"]
    assert texts(chat.get("/branches/1")["messages"]) == texts(before)
    check_thread(chat, talked)


def test_a_rewind_takes_the_state_back_too(chat):
    tab = chat.tab().send(noting("a")).send(noting("b")).send(noting("c"))

    chat.apply("rewind", messageId=tab.messages[4]["id"], content=noting("z"))

    assert tab.load().state["notes"] == chat.probe.values("state")[-1]["notes"] == ["a", "z"]
    assert chat.get("/branches/1")["state"]["notes"] == ["a", "b", "c"]
    check_thread(chat, tab)


def test_a_stock_clients_regenerate_does_not_carry_the_old_answers_state(chat):
    tab = chat.tab().send(noting("a"))

    tab.set(tab.messages[:1]).send()

    assert tab.state["notes"] == ["a"]
    check_thread(chat, tab)


def test_a_merely_stale_tab_causes_no_rewind(chat):
    stale = chat.tab().send("first")
    current = chat.tab().load().send("second")

    stale.send()

    assert texts(stale.messages) == texts(current.messages)
    assert len(chat.probe.inputs) == 2
    assert len(branches(chat)) == 1
    check_thread(chat, stale, current)


def test_a_tab_on_the_old_branch_brings_nothing_back(chat, talked):
    chat.apply("rewind", messageId=talked.messages[0]["id"], content="changed")
    chat.settled()

    talked.send("third")

    assert texts(talked.messages, "user") == ["changed", "third"]
    assert texts(chat.probe.inputs[-1]) == ["changed", echo("changed"), "third"]
    assert len(branches(chat)) == 2
    check_thread(chat, talked)


def test_a_retry_from_a_tab_on_the_old_branch_does_not_undo_an_edit(chat, talked):
    chat.apply("rewind", messageId=talked.messages[2]["id"], content="changed")
    chat.settled()

    talked.send()

    assert texts(talked.messages, "user") == ["first", "changed"]
    assert len(branches(chat)) == 2
    check_thread(chat, talked)


def test_switching_back_restores_a_branch_and_the_next_turn_goes_on_from_it(chat):
    tab = chat.tab().send(noting("old"))
    old = tab.messages
    chat.apply("rewind", messageId=old[0]["id"], content=noting("new"))
    new = tab.load().messages

    chat.apply("switch_branch", branchId=1)

    assert chat.view()["branchId"] == 1
    assert (ids(tab.load().messages), tab.state["notes"]) == (ids(old), ["old"])
    assert len(chat.probe.inputs) == 4
    check_thread(chat, tab)
    assert ids(chat.probe.inputs[-1])[:-1] == ids(old)
    assert chat.probe.values("state")[-1]["notes"] == ["old"]
    assert ids(chat.get("/branches/2")["messages"]) == ids(new)


def test_an_answer_can_be_regenerated_again_and_again(chat, talked):
    answers = {talked.messages[-1]["id"]}

    for _ in range(3):
        answers.add(talked.set(talked.messages[:-1]).send().messages[-1]["id"])

    assert len(answers) == len(branches(chat)) == 4
    assert texts(chat.probe.inputs[-1]) == ["first", echo("first"), "second"]
    check_thread(chat, talked)


def test_a_rewind_sent_twice_makes_one_branch(chat, talked):
    rewind = chat.command("rewind", messageId=talked.messages[2]["id"])

    assert [chat.socket.do(rewind)["status"] for _ in range(2)] == ["applied"] * 2

    chat.settled()
    assert len(branches(chat)) == 2
    assert len(chat.probe.inputs) == 3


def test_a_stopped_answer_can_be_regenerated(chat):
    tab = chat.tab().start(script(["one", gate("mid"), " two"])).until_text("one")
    chat.apply("stop")
    chat.probe.open("mid")

    chat.apply("rewind", messageId=tab.finish().messages[0]["id"])

    assert texts(tab.load().messages, "assistant") == ["one two"]
    check_thread(chat, tab)


def test_a_rewind_of_a_paused_thread_leaves_no_approval_of_the_old_branch_open(chat):
    tab = chat.tab().send(script(call("pay", to="ann", amount=5)))
    (interrupt,) = tab.interrupts

    chat.apply("rewind", messageId=tab.messages[0]["id"], content="never mind")

    assert texts(tab.load().messages) == ["never mind", echo("never mind")]
    assert chat.approvals() == tab.interrupts == []
    chat.refuse("approve", interruptId=interrupt["id"])
    check_thread(chat, tab)
    assert chat.probe.tools == []


@pytest.mark.parametrize("busy", ["paused", "running"])
def test_an_edited_message_first_stops_all_that_the_thread_is_doing(chat, busy):
    question = chat.tab().send("first").messages[0] | {"content": "changed"}
    if busy == "paused":
        chat.say(script(call("pay", to="ann", amount=5)))
    else:
        chat.submit(script(["one", gate("never")]))
        chat.probe.reached("never")
    chat.submit("queued")
    check_problem(chat.request(chat.body(question), if_busy="reject"), 409)

    tab = chat.tab().set([question]).send()

    assert texts(tab.messages) == ["changed", echo("changed")]
    assert chat.approvals() == chat.view()["waiting"] == chat.probe.tools == []
    check_thread(chat, tab)


def test_a_call_that_a_rewind_makes_again_needs_its_own_approval(chat):
    tab = chat.tab().send(script(call("pay", to="ann", amount=5)))
    (old,) = tab.interrupts
    tab.resume({"approved": True})

    chat.apply("rewind", messageId=tab.messages[0]["id"])

    (new,) = tab.load().interrupts
    assert new["id"] != old["id"]
    assert len(chat.probe.tools) == 1
    check_thread(chat, tab)


def test_only_a_known_user_message_or_branch_can_be_gone_back_to(chat, talked):
    chat.refuse("rewind", messageId="unknown")
    chat.refuse("rewind", messageId=talked.messages[1]["id"])
    chat.refuse("switch_branch", branchId=99)

    assert len(branches(chat)) == 1
    check_thread(chat, talked)
