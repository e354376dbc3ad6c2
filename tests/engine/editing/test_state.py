"""An edit in the middle of a step applies to the state that clients were shown."""

from itertools import product
from pathlib import Path

import pytest

from tests.support.checks import check_agreement
from tests.support.events import outcome

FAILING = ("failing", "failing_in_place", "failing_delta", "failing_sent")
PAUSING = ("pausing_sent", "pausing_delta", "pausing_inside")
FIX = {"op": "replace", "path": "/notes/0", "value": "fixed"}
ADD = {"op": "add", "path": "/notes/-", "value": "added"}
REMOVE = {"op": "remove", "path": "/notes/0"}
PLAN = {"op": "add", "path": "/plan", "value": "mine"}


@pytest.fixture(scope="module")
def branching(shared_server):
    file = Path(__file__).with_name("branch_graphs.py")
    names = (*FAILING, *PAUSING, "pausing", "pausing_between", "merging_rows")
    graphs = [f"{file}:{name}" for name in names]
    with shared_server(graphs, "branches") as server:
        yield server


def test_a_branch_that_pauses_leaves_the_earlier_ones_shown(new_chat, branching):
    chat = new_chat("pausing_between", branching)
    tab = chat.tab().start("bill me")
    tab.until("STATE_DELTA", where=lambda event: "charged" in str(event))

    chat.probe.open("ask")
    tab.until("STEP_FINISHED", where=lambda event: event["stepName"] == "ask_after_charge")
    chat.probe.open("file")

    assert tab.finish().state["notes"] == ["charged", "filed"]


def test_a_pause_shows_what_a_reducer_has_changed_in_place(new_chat, branching):
    chat = new_chat("merging_rows", branching)
    tab = chat.tab().start("tidy up")
    tab.until("STATE_DELTA", where=lambda event: "open" in str(event))

    chat.probe.open("close")

    assert tab.finish().state["rows"] == [{"id": "a", "status": "closed"}, {"id": "b"}]


def go_on(chat, tab):
    tab.resume(True) if tab.interrupts else tab.send()
    assert outcome(tab.events) == "success"
    assert chat.probe.values("did").count("charge") == 1
    check_agreement(chat, tab)
    return tab.state


@pytest.mark.parametrize(
    ("agent", "way"), [*product([*FAILING, *PAUSING], ["command"]), *product(PAUSING, ["post"])]
)
def test_a_finished_branchs_item_can_be_replaced(new_chat, branching, agent, way):
    chat = new_chat(agent, branching)
    tab = chat.tab().send("bill me")
    assert tab.state["notes"] == ["charged"]

    if way == "command":
        chat.apply("edit_state", patch=[FIX])
        assert tab.load().state["notes"] == ["fixed"]
    else:
        tab.set(state=tab.state | {"notes": ["fixed"]})

    assert go_on(chat, tab) == {"notes": ["fixed", "mailed"], "plan": "paid"}
    chat.apply("edit_state", patch=[PLAN])
    assert chat.view()["state"] == {"notes": ["fixed", "mailed"], "plan": "mine"}


@pytest.mark.parametrize("agent", ["failing", "pausing_sent", "pausing_inside"])
@pytest.mark.parametrize(
    ("edits", "notes", "plan"),
    [
        ([ADD], ["charged", "added"], "paid"),
        ([REMOVE], [], "paid"),
        ([PLAN], ["charged"], "mine"),
        ([PLAN, ADD, FIX], ["fixed", "added"], "mine"),
    ],
)
def test_each_edit_holds_when_the_step_goes_on(new_chat, branching, agent, edits, notes, plan):
    chat = new_chat(agent, branching)
    tab = chat.tab().send("bill me")

    for edit in edits:
        chat.apply("edit_state", patch=[edit])

    assert tab.load().state["notes"] == notes
    assert go_on(chat, tab) == {"notes": [*notes, "mailed"], "plan": plan}


def test_state_that_is_posted_with_the_retry_holds(new_chat, branching):
    chat = new_chat("failing", branching)
    tab = chat.tab().send("bill me")

    tab.set(state={"notes": ["charged", "added"], "plan": "mine"})

    assert go_on(chat, tab) == {"notes": ["charged", "added", "mailed"], "plan": "mine"}


def test_an_edit_holds_through_a_retry_that_fails(new_chat, branching):
    chat = new_chat("failing", branching)
    tab = chat.tab().set(state={"count": 2}).send("bill me")
    chat.apply("edit_state", patch=[FIX])
    assert outcome(tab.load().send().events) == "error"

    chat.apply("edit_state", patch=[ADD])

    assert go_on(chat, tab.load())["notes"] == ["fixed", "added", "mailed"]


def test_an_edit_is_merged_with_writes_that_were_not_shown_yet(new_chat, branching):
    chat = new_chat("pausing", branching)
    tab = chat.tab().send("bill me")
    assert tab.state == {"notes": []}

    chat.apply("edit_state", patch=[ADD, PLAN])

    assert go_on(chat, tab.load()) == {"notes": ["charged", "added", "mailed"], "plan": "mine"}


def test_a_stop_keeps_the_edit_of_a_finished_branchs_item(new_chat, branching):
    chat = new_chat("pausing_sent", branching)
    chat.say("bill me")
    chat.apply("edit_state", patch=[FIX])

    chat.apply("stop")

    assert chat.settled()["state"] == {"notes": ["fixed"], "plan": "paid"}
