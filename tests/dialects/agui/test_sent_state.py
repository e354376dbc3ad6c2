"""Telling a value that a client has put back from one that it never saw change."""

import pytest

from tests.support.checks import check_thread
from tests.support.events import select
from tests.support.judge import user
from tests.support.script import call, echo, script

TODO = {"feedback": "todo"}


def given(chat):
    """The state of the newest model call."""
    return chat.probe.values("state")[-1]


def regenerate(tab, **state):
    return tab.set(tab.messages[:1], tab.state | state).send()


def test_a_change_after_the_last_message_can_be_put_back(repeating):
    chat = repeating("finishing")
    chat.probe.open()
    tab = chat.tab().set(state=TODO).send("first")

    tab.set(state=TODO).send("second")

    assert given(chat)["feedback"] == "todo"


def test_but_a_tab_that_was_cut_ahead_of_that_change_does_not_undo_it(repeating):
    chat = repeating("finishing")
    tab = chat.tab().set(state=TODO).start("first")
    tab.until("STEP_STARTED", stepName="finish")
    tab.abort()
    chat.probe.open()
    chat.settled()

    tab.send("second")

    assert given(chat)["feedback"] == "done"
    check_thread(chat, tab)


def test_a_change_that_a_resume_made_can_be_put_back(repeating):
    chat = repeating("confirming")
    tab = chat.tab().set(state=TODO).send("first").resume(True)
    assert tab.state["feedback"] == "done"

    tab.set(state=TODO).send("second")

    assert given(chat)["feedback"] == "todo"


def test_the_same_post_again_undoes_nothing(repeating):
    chat = repeating("confirming")
    tab = chat.tab().set(state=TODO).send("first")
    entry = {"interruptId": tab.interrupts[0]["id"], "status": "resolved", "payload": True}

    for messages, resume in [(tab.messages, [entry])] * 2 + [(tab.messages[:1], [])]:
        chat.post(chat.body(*messages, state=tab.state, resume=resume)).finish()
        assert chat.settled()["state"]["feedback"] == "done"


@pytest.mark.parametrize("agent", ["shop", "filing"])
def test_a_tick_can_be_taken_back_from_one_regeneration_to_the_next(repeating, agent):
    chat = repeating(agent)
    tab = chat.tab().set(state={"count": 0}).send("first")

    for count in (1, 0, 1, 0):
        assert regenerate(tab, count=count).state["count"] == count

    check_thread(chat, tab)


def test_if_that_may_have_been_another_tabs_tick_its_loss_is_told(repeating):
    chat = repeating("shop")
    one, other = chat.tab().set(state={"count": 0}).send("first"), chat.tab().load()
    regenerate(one, count=1)

    regenerate(other)

    (told,) = select(other.events, "CUSTOM", name="runwire.conflict")
    assert told["value"] == {"conflicts": [{"path": "/count", "kept": 0, "lost": 1}]}


def test_two_tabs_that_each_add_an_item_and_regenerate_keep_both(repeating):
    chat = repeating("shop")
    one, other = chat.tab().set(state={"data": ["x"]}).send("first"), chat.tab().load()
    regenerate(one, data=["x", "a"])

    assert regenerate(other, data=["x", "b"]).state["data"] == ["x", "a", "b"]


def test_a_tab_that_holds_the_old_answer_undoes_no_tick_of_a_regeneration(repeating):
    chat = repeating("shop")
    one, other = chat.tab().set(state={"count": 0}).send("first"), chat.tab().load()
    regenerate(one, count=1)

    assert other.send("second").state["count"] == 1


def test_nor_does_one_that_missed_a_resume(repeating):
    chat = repeating("shop")
    one = chat.tab().set(state={"data": [1]}).send(script(call("pay", to="ann", amount=5)))
    stale = one.messages
    one.set(state={"data": [1, 2]}).resume({"approved": True})

    chat.post(chat.body(*stale, "second", state={"data": [1, 3]})).finish()

    assert given(chat)["data"] == [1, 2, 3]


def test_a_stale_tab_whose_post_was_cut_at_once_is_still_stale(repeating):
    chat = repeating("shop")
    one = chat.tab().set(state={"data": ["x"], "count": 1}).send("first")
    stale = [*one.messages, user("cut")]
    one.set(state={"data": ["x", "a"], "count": 2}).send("second")
    chat.post(chat.body(*stale, state={"data": ["x", "b"], "count": 1})).close()
    chat.settled()

    chat.post(chat.body(*stale, "again", state={"data": ["x", "b", "c"], "count": 1})).finish()

    assert (given(chat)["data"], given(chat)["count"]) == (["x", "a", "b", "c"], 2)


def test_a_value_that_another_branch_had_is_an_edit(repeating):
    chat = repeating("shop")
    tab = regenerate(chat.tab().set(state={"count": 0}).send("first"), count=1)
    chat.apply("switch_branch", branchId=1)

    tab.load().set(state={"count": 1}).send("second")

    assert given(chat)["count"] == 1


def test_a_client_that_names_answers_itself_can_put_a_value_back(repeating):
    chat = repeating("finishing")
    chat.probe.open()
    asked, own = user("first"), {"id": "own", "role": "assistant", "content": echo("first")}
    chat.post(chat.body(asked, state=TODO)).finish()

    chat.post(chat.body(asked, own, "second", state=TODO)).finish()

    assert given(chat)["feedback"] == "todo"
