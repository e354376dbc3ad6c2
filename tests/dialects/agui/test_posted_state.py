"""Posted state is merged with what others have changed since the client was sent it."""

import pytest

from tests.support.checks import check_problem, check_thread
from tests.support.events import select
from tests.support.script import call, gate, script


def storing(**values):
    return script(call("store", values=values))


def change(tab, **values):
    return tab.set(state=tab.state | values)


def conflicts(tab):
    events = select(tab.events, "CUSTOM", name="runwire.conflict")
    return [conflict for event in events for conflict in event["value"]["conflicts"]]


def two_tabs(chat, **values):
    return chat.tab().send(storing(**values)), chat.tab().load()


@pytest.mark.parametrize("first", ["posted", "stored"])
def test_a_value_that_is_put_back_is_an_edit(chat, first):
    tab = chat.tab()
    if first == "posted":
        tab.set(state={"feedback": "todo"}).send(storing(feedback="done"))
    else:
        tab.send(script(*(call("store", values={"feedback": v}) for v in ("todo", "done"))))

    change(tab, feedback="todo").send("not yet")

    assert tab.state["feedback"] == chat.probe.values("state")[-1]["feedback"] == "todo"
    assert conflicts(tab) == []
    check_thread(chat, tab)


@pytest.mark.parametrize("key", ["id", "title"])
def test_two_tabs_tick_and_add_to_one_list(chat, key):
    def items(names):
        """A capital letter is ticked."""
        return [{key: name.lower(), "done": name.isupper()} for name in names]

    one, other = two_tabs(chat, data=items("abc"))

    change(one, data=items("Abcx")).send("from one")
    change(other, data=items("aBcy")).send("from the other")

    assert other.state["data"] == chat.probe.values("state")[-1]["data"] == items("ABcxy")
    assert conflicts(other) == []
    check_thread(chat, other, one.load())


def test_a_change_counts_though_another_tab_made_it_and_took_it_back(chat):
    one, other = two_tabs(chat, data={"done": False})
    change(one, data={"done": True}).send("tick")
    change(one, data={"done": False}).send("untick")

    change(other, data={"done": True}).send("tick")

    assert other.state["data"] == {"done": True}
    check_thread(chat, other)


def test_fields_of_one_object_and_an_appended_list_are_merged(chat):
    one, other = two_tabs(chat, data={"to": {"city": "Oslo", "zip": 1}, "old": 0}, notes=["a"])
    change(one, data={"to": {"city": "Rome", "zip": 1}}).send(storing(notes=["b"]))

    change(other, data={"to": {"city": "Oslo", "zip": 2}, "old": 0}, notes=["a", "c"]).send("go")

    assert other.state == {"data": {"to": {"city": "Rome", "zip": 2}}, "notes": ["a", "b", "c"]}
    check_thread(chat, other)


def test_in_a_conflict_the_post_wins_and_every_reader_is_told_what_gave_way(chat):
    one, other = two_tabs(chat, feedback="draft", count=1)
    change(one, feedback="mine", count=2).send("from one")

    change(other, feedback="theirs").send("from the other")

    assert (other.state["feedback"], other.state["count"]) == ("theirs", 2)
    assert conflicts(other) == [{"path": "/feedback", "kept": "theirs", "lost": "mine"}]
    assert conflicts(chat.tab().replay(chat.log())) == conflicts(other)
    check_thread(chat, other)


def test_a_post_that_waits_is_merged_with_what_the_run_ahead_of_it_does(chat):
    one, other = two_tabs(chat, data={"a": 0, "b": 0})
    one.start(script([gate("mid"), call("store", values={"data": {"a": 1, "b": 0}})]))
    chat.probe.reached("mid")

    change(other, data={"a": 0, "b": 2}).start("queued").until("CUSTOM", name="runwire.queued")
    chat.probe.open()

    assert other.finish().state["data"] == {"a": 1, "b": 2}
    check_thread(chat, other)


def test_an_edit_by_command_survives_a_tab_that_never_saw_it(chat):
    tab = chat.tab().send(storing(data={"a": 0, "b": 0}))
    chat.apply("edit_state", patch=[{"op": "replace", "path": "/data/a", "value": 1}])

    change(tab, data={"a": 0, "b": 2}).send("go")

    assert tab.state["data"] == {"a": 1, "b": 2}
    check_thread(chat, tab)


def test_a_client_that_names_its_cursor_can_put_back_an_edit_by_command(chat):
    tab = chat.tab().send(storing(count=1))
    chat.apply("edit_state", patch=[{"op": "replace", "path": "/count", "value": 2}])

    change(tab.load(), count=1).send("go", state_cursor=chat.view()["cursor"])

    assert tab.state["count"] == 1
    assert check_problem(chat.request(chat.body("x"), state_cursor=10**6), 400)
