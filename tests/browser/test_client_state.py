"""Both clients say which version of the state they post."""

import pytest

from tests.browser import client_page
from tests.browser.client_page import COPILOTKITS, LATEST
from tests.support.script import call, echo, gate, script

visit = client_page.visit


def edit(chat, **values):
    """Change the state with no message, which leaves the server nothing to infer from."""
    patch = [{"op": "add", "path": f"/{key}", "value": value} for key, value in values.items()]
    chat.apply("edit_state", patch=patch)
    chat.settled()


def posts(tab):
    return [request for request in tab.network.requests if request.startswith("POST /agents/")]


@pytest.mark.parametrize(
    ("network", "sdk"), [("open", LATEST), ("open", COPILOTKITS), ("no streams", LATEST)]
)
def test_an_agents_value_put_back_is_an_edit_and_its_echo_is_none(visit, chat, network, sdk):
    chat.say(script(call("store", values={"plan": "todo", "count": 1})))
    edit(chat, plan="done")
    tab = visit(network, sdk)
    tab.agent(chat)
    tab.run("await agent.connectAgent()")
    edit(chat, count=2)
    tab.run("agent.setState({...agent.state, plan: 'todo'}); await say('again')")
    state = chat.settled()["state"]
    assert (state["plan"], state["count"]) == ("todo", 2)
    assert tab.agent_view()["state"] == state


def test_an_agent_hears_of_a_conflict(visit, chat):
    tab = visit()
    tab.agent(chat)
    tab.run("await say(text)", text=script(call("store", values={"plan": "old"})))
    edit(chat, plan="theirs")
    tab.run("agent.setState({...agent.state, plan: 'mine'}); await say('again')")
    told = tab.run("return events.find(({name}) => name === 'runwire.conflict').value")
    assert told == {"conflicts": [{"path": "/plan", "kept": "mine", "lost": "theirs"}]}


def test_a_post_that_is_repeated_names_the_same_cursor(visit, chat):
    tab = visit()
    tab.agent(chat)
    tab.run("await say('first')")
    chat.submit(script([gate("mid"), call("store", values={"plan": "theirs"})]))
    chat.probe.reached("mid")
    tab.network.requests.clear()
    tab.run("events.length = 0; window.turn = say('next')")
    tab.until("events.length === 2")
    tab.network.cut()
    tab.until("events.length === 3")
    chat.probe.open()
    tab.run("await turn")
    first, again = posts(tab)
    assert "state_cursor=" in first
    assert again == f"{first}&rejoin=true"
    assert len(chat.runs()) == 3


def test_state_that_an_agent_never_applied_does_not_move_its_cursor(visit, chat):
    chat.say(script(call("store", values={"plan": "old"})))
    tab = visit()
    tab.agent(chat)
    tab.run("await agent.connectAgent()")
    edit(chat, plan="new")
    tab.run("await agent.connectAgent({}, {onStateSnapshotEvent: () => ({stopPropagation: true})})")
    assert tab.agent_view()["state"]["plan"] == "old"
    tab.run("await say('again')")
    assert chat.settled()["state"]["plan"] == "new"


def test_an_agent_that_moves_to_another_thread_leaves_its_cursor_behind(visit, new_chat):
    tab = visit()
    tab.agent(new_chat())
    tab.run("await say('first'); await say('second')")
    tab.run("agent.threadId = id; agent.setMessages([]); await say('third')", id=new_chat().id)
    assert ["state_cursor" in post for post in posts(tab)] == [False, True, False]


def test_a_store_merges_from_the_snapshot_that_it_shows_and_keeps_the_conflicts(visit, chat):
    chat.say(script(call("store", values={"plan": "old", "count": 1})))
    tab = visit()
    tab.show(chat)
    tab.expect_last(chat, "Done.")
    tab.network.silence()
    edit(chat, plan="theirs", count=2)
    tab.run("await thread.send('chat', 'hi', {state: {...thread.get().state, plan: 'mine'}})")
    chat.say("later")
    tab.network.cut()
    tab.expect_last(chat, echo("later"))
    now = tab.snapshot(chat)
    assert (now["state"]["plan"], now["state"]["count"]) == ("mine", 2)
    assert now["conflicts"] == [{"path": "/plan", "kept": "mine", "lost": "theirs"}]


def test_a_store_takes_the_cursor_of_an_older_snapshot(visit, chat):
    chat.say(script(call("store", values={"plan": "old", "count": 1})))
    tab = visit()
    tab.show(chat)
    tab.run("window.draft = await until(thread, (now) => now.loaded)")
    edit(chat, count=2)
    tab.run(
        """await until(thread, (now) => now.state.count === 2);
        const state = {...draft.state, plan: "mine"};
        await thread.send("chat", "hi", {state, stateCursor: draft.cursor});"""
    )
    state = chat.settled()["state"]
    assert (state["plan"], state["count"]) == ("mine", 2)
