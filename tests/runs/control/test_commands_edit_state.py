"""Shared state, edited while a thread is idle, running or paused."""

import json

import pytest

from tests.support.checks import check_thread
from tests.support.events import outcome, texts
from tests.support.script import call, gate, script


def put(path, value):
    return {"op": "add", "path": path, "value": value}


def storing(**values):
    return script(call("store", values=values))


def hold_in_a_tool(chat):
    tab = chat.tab().load().start(script(call("lookup", key="a", gate="tool")))
    chat.probe.reached("tool")
    return tab


@pytest.fixture
def noted(chat):
    chat.say(storing(notes=["a", "b"], count=1))
    return chat


def test_an_edit_of_an_idle_thread_reaches_every_tab_with_no_model_call(noted):
    watcher = noted.tab().attach(follow=True)
    watcher.until("RUN_FINISHED")
    messages, calls = noted.view()["messages"], len(noted.probe.inputs)

    noted.apply("edit_state", patch=[put("/feedback", "thumbs up")])

    expected = {"notes": ["a", "b"], "count": 1, "feedback": "thumbs up"}
    assert noted.view()["state"] == expected
    watcher.until("RUN_FINISHED", runId=noted.runs()[-1]["id"])
    assert (watcher.state, watcher.warnings) == (expected, [])
    assert noted.view()["messages"] == messages
    assert len(noted.probe.inputs) == calls
    check_thread(noted)
    assert noted.probe.values("state")[-1] == expected


@pytest.mark.parametrize(
    ("operation", "notes"),
    [
        (put("/notes/-", "c"), ["a", "b", "c"]),
        ({"op": "remove", "path": "/notes/0"}, ["b"]),
        ({"op": "replace", "path": "/notes", "value": []}, []),
        ({"op": "move", "from": "/notes/1", "path": "/notes/0"}, ["b", "a"]),
    ],
    ids=["append", "remove", "clear", "move"],
)
def test_a_patch_of_an_appending_list_means_what_it_says(noted, operation, notes):
    noted.apply("edit_state", patch=[operation])

    tab = noted.tab().load().send(storing(notes=["z"]))

    assert tab.state["notes"] == [*notes, "z"]
    check_thread(noted, tab)


def test_repeated_edits_of_one_key_leave_the_last(noted):
    for count in (2, 3, 4):
        noted.apply("edit_state", patch=[put("/count", count)])

    check_thread(noted)
    assert noted.probe.values("state")[-1]["count"] == 4


def test_a_stale_tabs_echo_does_not_undo_an_edit(noted):
    stale = noted.tab().load()
    noted.apply("edit_state", patch=[put("/count", 2)])

    assert stale.send("next").state["count"] == 2
    check_thread(noted, stale)


def test_an_edit_of_a_running_thread_lands_at_the_next_step(noted):
    tab = hold_in_a_tool(noted)

    edit = noted.offer("edit_state", patch=[put("/notes/-", "c"), put("/count", 2)])
    assert noted.view()["state"]["count"] == 1
    noted.probe.open("tool")

    assert noted.socket.final(edit)["status"] == "applied"
    expected = {"notes": ["a", "b", "c"], "count": 2}
    assert tab.finish().state == noted.probe.values("state")[-1] == expected
    assert [name for name, _ in noted.probe.tools] == ["store", "lookup"]
    assert len(noted.probe.inputs) == 4
    check_thread(noted, tab)


def test_an_edit_and_the_running_steps_own_append_both_count(noted):
    calls = [call("lookup", key="a", gate="tool"), call("store", values={"notes": ["graph"]})]
    tab = noted.tab().load().start(script(calls))
    noted.probe.reached("tool")

    noted.offer("edit_state", patch=[put("/notes/-", "user")])
    noted.probe.open("tool")

    assert tab.finish().state["notes"] == ["a", "b", "graph", "user"]
    check_thread(noted, tab)


@pytest.mark.parametrize("ending", ["finishes", "is stopped"])
def test_an_edit_during_the_last_step_is_not_lost(noted, ending):
    run = noted.submit(script(["one", gate("mid")]))
    noted.probe.reached("mid")
    edit = noted.offer("edit_state", patch=[put("/count", 2)])

    if ending == "finishes":
        noted.probe.open("mid")
    else:
        noted.apply("stop", runId=run["id"])

    assert noted.socket.final(edit)["status"] == "applied"
    assert noted.settled()["state"]["count"] == 2
    assert len(noted.probe.inputs) == 3
    check_thread(noted)
    assert noted.probe.values("state")[-1]["count"] == 2


def test_an_edit_of_a_paused_thread_keeps_its_approval(noted):
    tab = noted.tab().load().send(script(call("pay", to="ann", amount=5)))
    (interrupt,) = tab.interrupts

    noted.apply("edit_state", patch=[put("/notes/-", "c")])
    noted.apply("edit_state", patch=[put("/count", 2)])

    view = noted.settled()
    assert (view["status"], view["interrupts"]) == ("interrupted", [interrupt])
    assert len(noted.probe.inputs) == 3
    assert texts(tab.resume({"approved": True}).messages)[-2] == "paid ann"
    assert tab.state == noted.probe.values("state")[-1] == {"notes": ["a", "b", "c"], "count": 2}
    check_thread(noted, tab)


def test_an_edit_does_not_let_a_run_past_interrupt_before(new_chat):
    chat = new_chat("before")
    tab = chat.tab().send(script(call("send_mail", to="ann", body="hi")))

    chat.apply("edit_state", patch=[put("/count", 2)])

    assert chat.settled()["interrupts"] == tab.interrupts
    assert chat.probe.tools == []
    check_thread(chat)


def test_an_edit_that_changes_the_question_withdraws_the_old_interrupt(new_chat):
    chat = new_chat("quote")
    tab = chat.tab().set(state={"count": 5}).send("charge me")
    (old,) = tab.interrupts

    chat.apply("edit_state", patch=[put("/count", 500)])

    (new,) = chat.settled()["interrupts"]
    assert (old["message"], new["message"]) == ("Charge 5?", "Charge 500?")
    assert new["id"] != old["id"]
    chat.refuse("approve", interruptId=old["id"])
    assert [(a["id"], a["status"]) for a in chat.approvals("decided")] == [(old["id"], "withdrawn")]
    assert chat.probe.tools == []

    chat.apply("approve", interruptId=new["id"])
    check_thread(chat, tab.load())
    assert chat.probe.tools == [("charge", {"count": 500})]


@pytest.mark.parametrize("posted", [False, True], ids=["command", "with the resume"])
def test_a_question_behind_a_model_call_is_checked_before_its_answer_is_used(new_chat, posted):
    chat = new_chat("late_quote")
    tab = chat.tab().set(state={"count": 5}).send("charge me")

    if posted:
        tab.set(state={"count": 500})
    else:
        chat.apply("edit_state", patch=[put("/count", 500)])
        assert (chat.settled()["interrupts"], len(chat.probe.inputs)) == (tab.interrupts, 1)
        tab.load()
    (new,) = tab.resume({"approved": True}).interrupts
    assert (new["message"], chat.probe.tools) == ("Charge 500?", [])

    chat.apply("edit_state", patch=[put("/feedback", "fine")])
    chat.apply("approve", interruptId=new["id"])
    assert [message["role"] for message in chat.settled()["messages"]] == ["user", "assistant"]
    check_thread(chat, tab.load())
    assert chat.probe.tools == [("charge", {"count": 500})]


def test_two_editors_lose_none_of_each_others_edits(noted, cluster):
    editors = {"x": noted, "y": noted.via(cluster.worker)}

    sent = [
        (chat, chat.socket.send(chat.command("edit_state", patch=[put("/notes/-", f"{name}{n}")])))
        for n in range(5)
        for name, chat in editors.items()
    ]

    assert {chat.socket.final(command)["status"] for chat, command in sent} == {"applied"}
    notes = noted.settled()["state"]["notes"][2:]
    for name in editors:
        assert [note for note in notes if note[0] == name] == [f"{name}{n}" for n in range(5)]
    check_thread(noted)


@pytest.mark.parametrize("running", [False, True], ids=["idle", "running"])
def test_of_two_editors_who_test_the_same_value_one_wins(noted, cluster, running):
    if running:
        hold_in_a_tool(noted)
    unchanged = {"op": "test", "path": "/count", "value": 1}
    editors = {2: noted, 3: noted.via(cluster.worker)}

    sent = {
        count: chat.socket.send(chat.command("edit_state", patch=[unchanged, put("/count", count)]))
        for count, chat in editors.items()
    }
    for count, command in sent.items():
        editors[count].socket.ack(command)
    noted.probe.open("tool")

    counts = {editors[n].socket.final(command)["status"]: n for n, command in sent.items()}
    assert counts.keys() == {"applied", "rejected"}
    assert noted.settled()["state"]["count"] == counts["applied"]
    check_thread(noted)


BAD_PATCHES = {
    "a failed test": [put("/count", 2), {"op": "test", "path": "/count", "value": 9}],
    "a missing parent": [put("/nothing/here", 1)],
    "an index past the end": [put("/notes/9", "x")],
    "an unknown op": [{"op": "shuffle", "path": "/notes"}],
    "a path with no slash": [put("count", 2)],
    "no value": [{"op": "add", "path": "/count"}],
    "a number for a list": [put("/notes", 5)],
    "a number in a list of text": [put("/notes/-", 5)],
    "text for a number": [put("/count", "many")],
    "a key that the state lacks": [put("/unknown", 1)],
    "the messages": [put("/messages", [])],
    "a list for the whole state": [{"op": "replace", "path": "", "value": []}],
}


@pytest.mark.parametrize("status", ["idle", "running", "interrupted"])
def test_a_bad_patch_changes_nothing_and_the_next_good_one_works(noted, status):
    if status == "running":
        hold_in_a_tool(noted)
    elif status == "interrupted":
        noted.say(script(call("pay", to="ann", amount=5)))
    before = noted.view()
    assert before["status"] == status

    sent = {
        name: noted.socket.send(noted.command("edit_state", patch=patch))
        for name, patch in BAD_PATCHES.items()
    }
    for command in sent.values():
        noted.socket.ack(command)
    noted.probe.open("tool")

    for name, command in sent.items():
        ack = noted.socket.final(command)
        assert ack["status"] == "rejected" and ack["error"]["message"], name
    after = noted.settled()
    assert (after["state"], after["interrupts"]) == (before["state"], before["interrupts"])
    noted.apply("edit_state", patch=[put("/count", 2)])
    check_thread(noted)


@pytest.fixture
def guarded(new_chat):
    """The graph has set a read-only key, and a hidden one that no message spells out."""
    chat = new_chat("guarded")
    chat.say(script(call("store", values={"plan": "basic"}), call("store_secret")))
    return chat


def test_a_hidden_key_never_leaves_the_server(guarded):
    secret = guarded.probe.values("state")[-1]["secret"]

    seen = [guarded.view(), guarded.get("/branches/1"), guarded.tab().load().events]
    seen += [frame.event for frame in guarded.log()]

    assert secret not in json.dumps(seen)
    assert guarded.view()["state"]["plan"] == "basic"


def test_read_only_and_hidden_keys_cannot_be_patched(guarded):
    held = guarded.probe.values("state")[-1]

    for operation in (
        put("/plan", "gold"),
        {"op": "remove", "path": "/plan"},
        {"op": "move", "from": "/plan", "path": "/feedback"},
        {"op": "replace", "path": "", "value": {"plan": "gold"}},
        put("/secret", "mine"),
        {"op": "copy", "from": "/secret", "path": "/feedback"},
        {"op": "test", "path": "/secret", "value": held["secret"]},
    ):
        guarded.refuse("edit_state", patch=[operation])

    guarded.apply("edit_state", patch=[{"op": "copy", "from": "/plan", "path": "/feedback"}])
    check_thread(guarded)
    assert guarded.probe.values("state")[-1] == held | {"feedback": "basic"}


def test_posted_state_cannot_change_read_only_and_hidden_keys(guarded):
    held = guarded.probe.values("state")[-1]
    tab = guarded.tab().load().set(state={"plan": "gold", "secret": "mine", "count": 1})

    assert outcome(tab.send("upgrade me").events) == "success"

    assert guarded.probe.values("state")[-1] == held | {"count": 1}
    assert tab.state["plan"] == "basic"
    check_thread(guarded, tab)
